install-tests:
	install -d $(DESTDIR)/tests
	install run.sh $(DESTDIR)/tests
	install $(top_srcdir)/pool-merge $(DESTDIR)/tests
