def run(jobs):
    if jobs:
        start(job)
    if verbose:
        wait(job)
    flush_all(jobs)
    return 0
