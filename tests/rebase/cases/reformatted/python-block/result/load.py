def load(path):
    with lock():
        handle = open_device(path)
        if handle:
            table = read_table(handle, strict=False)
    return table
