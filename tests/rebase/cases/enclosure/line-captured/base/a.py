def run(jobs):
    for job in jobs:
        start(job)
        wait(job)
    flush_all(jobs)
    return 0
