import sys


def size():
    return 1
