def load(path):
    handle = open_the_device(path)
    table = read_the_table(handle)
    return finish_the_table(table)
