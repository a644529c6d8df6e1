import sys


def size():
    return 1


def load(path):
    handle = open_the_device(path)
    table = read_the_table(handle, sys.argv)
    return finish_the_table(table)
