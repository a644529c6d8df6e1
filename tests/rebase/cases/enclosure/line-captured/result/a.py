def run(jobs):
    for job in jobs:
        start(job)
    if jobs:
        wait(jobs)
        reap(job)
    flush_all(jobs)
    return 0
