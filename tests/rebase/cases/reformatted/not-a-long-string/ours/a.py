import os


def run(job):
    cfg = load(job)
    check(cfg)
    text = """
    hello
    """
    start(cfg)
    wait(cfg)
    return report(cfg)
