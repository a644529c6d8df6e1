import os


def helper(x):
    return x + 1


def run(job):
    cfg = load(job)
    check(cfg)
    start(cfg)
    wait(cfg)
    return report(cfg)
