class A:
    pass


class B:
    def close(self):
        self.flush()
        self.fd.close()
        self.fd = None


