import os


def run(job):
    cfg = load(job)
    check(cfg)
    start(cfg)
    wait(cfg)
    return report(cfg)
