class A:
    def close(self):
        self.flush()
        self.sync_all()
        self.fd.close()
        self.fd = None


