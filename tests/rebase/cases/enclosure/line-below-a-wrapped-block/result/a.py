import os


def run(job):
    cfg = load(job)
    if job.on:
        check(cfg)
        start(cfg)
        wait(cfg)
    collect(cfg)
    return report(cfg)
