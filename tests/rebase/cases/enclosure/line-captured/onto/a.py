def run(jobs):
    for job in jobs:
        start(job)
        wait(job)
        reap(job)
    flush_all(jobs)
    return 0
