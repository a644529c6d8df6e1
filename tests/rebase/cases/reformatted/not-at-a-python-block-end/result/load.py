def load(path):
    with lock():
        handle = open_device(path)
        table = read_table(handle)
        check(table)
    return table
