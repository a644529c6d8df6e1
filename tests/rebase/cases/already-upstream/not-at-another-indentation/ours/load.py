def load(path):
    with lock():
        handle = open_device(path)
        table = read_table(handle)
        verify(table)
    return table
