def run(jobs):
    if jobs:
        start(job)
        wait(job)
    flush_all(jobs)
    return 0
