def load(path):
    handle = open_device(path)
    if handle:
        table = read_table(handle, strict=False)
    return table
