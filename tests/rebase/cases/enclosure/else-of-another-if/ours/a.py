def run(jobs):
    if jobs:
        start(job)
        wait(job)
    else:
        idle()
    flush_all(jobs)
    return 0
