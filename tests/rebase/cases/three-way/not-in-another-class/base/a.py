class A:
    def close(self):
        self.flush()
        self.fd.close()
        self.fd = None


