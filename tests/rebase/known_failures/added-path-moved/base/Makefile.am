install-tests:
	install -d $(DESTDIR)/tests
	install run.sh $(DESTDIR)/tests
