def run(jobs):
    if jobs:
        start(job)
    if verbose:
        wait(job)
    else:
        idle()
    flush_all(jobs)
    return 0
