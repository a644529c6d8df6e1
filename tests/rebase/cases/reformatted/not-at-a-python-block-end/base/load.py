def load(path):
    handle = open_device(path)
    table = read_table(handle)
    return table
