import os


def run(job):
    cfg = load(job)
    check(cfg)
    start(cfg)
    wait(cfg)
    collect(cfg)
    return report(cfg)
