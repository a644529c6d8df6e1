import os


def run(job):
    cfg = load(job)
    if job.on:
        check(cfg)
    text = """
    hello
    """
        start(cfg)
        wait(cfg)
    return report(cfg)
