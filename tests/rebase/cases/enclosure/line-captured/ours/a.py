def run(jobs):
    for job in jobs:
        start(job)
    if jobs:
        wait(jobs)
    flush_all(jobs)
    return 0
