install-tests:
	install -d $(DESTDIR)/tests
	install run.sh $(DESTDIR)/tests
	install $(top_srcdir)/src/pool-merge $(DESTDIR)/tests
