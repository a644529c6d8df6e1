"""Runs on a real worker, with each kind of database."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from patchhub.errors import InputError, RefusedError, StoreError
from patchhub.jobs import durable
from patchhub.jobs.worker import Worker
from patchhub.service.builds.verify import BuildRequest, Verified
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import Night
from patchhub.service.records import runs, workers
from tests.jobs.kit import Process, ended, night, until
from tests.kit import oven

NAP = "1234.5"


@pytest.fixture
def hot(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s3=33), tag="v1.1")


def news(run):
    return [
        (it.kind, it.package) for package in run.outcome(Night).packages for it in package.findings if it.new
    ]


def is_napping():
    def command(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return any(command(path) == f"sleep\0{NAP}\0".encode() for path in Path("/proc").glob("[0-9]*/cmdline"))


def test_one_failing_package_harms_no_other(hub, cli, hot, package, worker, handlers):
    def rebase(own, package, **more):
        if package == "cursed":
            raise ZeroDivisionError
        return real(own, package, **more)

    real = handlers["rebase"]
    handlers["rebase"] = rebase
    cli("package", "add", "cursed", "--git", package.path)
    cli.add("hot", package.diff(oven(s3=33, s5=50)), package="cursed", base="1.1")
    package.commit(oven(s3=34), tag="v1.2")
    assert news(ended(hub, night(hub))) == [("error", "cursed"), ("rebased", "oven")]
    assert news(ended(hub, night(hub))) == []
    handlers["rebase"] = real
    assert news(ended(hub, night(hub))) == [("rebased", "cursed")]


def test_equal_requests_are_one_run_until_a_person_changes_something(hub, cli, hot):
    with ThreadPoolExecutor(4) as pool:
        assert {run.id for run in pool.map(lambda _: night(hub), range(4))} == {1}
    assert night(hub, "OVEN").id == night(hub, "oven").id == 2
    runs.begin(hub, 1)
    assert night(hub).id == 1
    cli("patch", "set", "oven", "hot", "--when", "cuda")
    assert (night(hub).id, night(hub, "oven").id) == (3, 2)


def test_a_command_takes_a_run_that_no_worker_does(hub, cli, hot):
    queued = night(hub)
    assert [it["kind"] for it in cli.night()] == ["rebased"]
    assert [(it.id, it.status) for it in runs.list_runs(hub, 9).items] == [(queued.id, "done")]


def test_a_worker_finishes_the_run_of_a_killed_command(hub, hot, silent, tmp_path):
    with Process(tmp_path / "log", "nightly") as doomed, silent.accept()[0]:
        doomed.kill()
    silent.close()
    own = Worker(hub)
    own.start()
    try:
        assert news(ended(hub, runs.get(hub, 1))) == [("rebased", "oven"), ("unreachable", "slow")]
    finally:
        own.stop()


@pytest.mark.usefixtures("toolchains")
def test_a_cancel_kills_the_build_and_frees_its_queue(hub, hot, worker):
    def verify(command):
        return start.start(hub, "oven", BuildRequest(version="1.0", recipe={"command": command}))

    run = verify(f"echo preheating; sleep {NAP}")
    until(lambda: any("preheating" in line.text for line in runs.lines(hub, run.id)) and is_napping())
    assert runs.cancel(hub, run.id).status == "cancelled"
    until(lambda: not is_napping())
    done = ended(hub, verify("grep -q 50 oven.c"))
    assert [(it.patched, it.unpatched) for it in done.outcome(Verified).builds] == [("passed", "failed")]
    assert runs.get(hub, run.id).status == "cancelled"
    with pytest.raises(RefusedError, match="has ended"):
        runs.cancel(hub, done.id)
    assert ended(hub, start.retry(hub, done.id)).result["builds"][0]["patched"] == "passed"


@pytest.mark.usefixtures("toolchains")
def test_gpu_work_is_compiled_where_no_worker_has_a_gpu(hub, hot):
    own = Worker(hub, ["rebase", "build"])
    own.start()
    try:
        recipe = {"command": "true", "check": "true", "gpu": True}
        done = ended(hub, start.start(hub, "oven", BuildRequest(version="1.0", recipe=recipe)))
    finally:
        own.stop()
    assert done.request["gpu"]
    assert done.outcome(Verified).builds[0].patched_build.build.result == "passed"


def test_a_run_for_one_package_goes_before_a_pass_over_all(hub, hot):
    own = Worker(hub, ["build"])
    own.start()
    try:
        for package in (None, "oven"):
            run = night(hub, package)
            until(lambda: runs.get(hub, run.id).activity)  # noqa: B023
        first, second = durable.DBOS.list_workflows(status="ENQUEUED")
        assert second.priority < first.priority
    finally:
        own.stop()


def test_an_upgrade_strands_no_run(hub, hot, monkeypatch):
    old, run = Worker(hub, ["build"]), night(hub)
    old.start()
    try:
        until(lambda: "patchhub worker --queue rebase" in runs.get(hub, run.id).activity)
    finally:
        assert old.stop()
    assert workers.alive(hub) == []
    monkeypatch.setattr(durable, "_VERSION", "newer")
    new = Worker(hub)
    new.start()
    try:
        assert news(ended(hub, run)) == [("rebased", "oven")]
        monkeypatch.setattr(durable, "_RETENTION", timedelta())
        assert durable.DBOS.list_workflows(status="ENQUEUED")
        durable.forget([])
        assert durable.DBOS.list_workflows(status="ENQUEUED") == []
    finally:
        new.stop()


def test_orderly_restarts_do_not_count_against_a_task(hub, hot, handlers):
    def rebase(own, package, **more):
        starts.append(package)
        if len(starts) <= restarts:
            own.stopping.wait()
            own.stop_if_asked()
        return real(own, package, **more)

    real, starts, restarts = handlers["rebase"], [], durable._MAX_RECOVERIES + 2  # noqa: SLF001
    handlers["rebase"] = rebase
    run = night(hub)
    for count in range(restarts + 1):
        own = Worker(hub, handlers=handlers)
        own.start()
        try:
            until(lambda: len(starts) > count or not runs.get(hub, run.id).is_active)  # noqa: B023
            if count == restarts:
                assert news(ended(hub, run)) == [("rebased", "oven")]
        finally:
            assert own.stop()


def test_a_task_waits_out_a_database_that_fails_for_a_moment(hub, hot, worker, handlers):
    def conclude(*args, **more):
        handlers["conclude"] = real
        raise StoreError("The database failed: it is away.")

    real = handlers["conclude"]
    handlers["conclude"] = conclude
    run = ended(hub, night(hub))
    assert news(run) == [("rebased", "oven")]
    assert any("it is away" in line.text for line in runs.lines(hub, run.id))


def test_missed_nights_are_made_up_once(hub):
    def tick(day, hour):
        moment = datetime(2030, 1, day, hour, tzinfo=UTC)
        with ThreadPoolExecutor(3) as pool:
            started = set(pool.map(lambda _: start.keep_schedule(hub, "0 3 * * *", moment), range(3))) - {
                None
            }
        for run in started:
            runs.finish(hub, run, "done", {}, "")
        return len(started)

    moments = [(1, 12), (2, 2), (2, 3), (2, 4), (9, 1), (9, 2), (9, 3)]
    assert [tick(*moment) for moment in moments] == [0, 0, 1, 0, 1, 0, 1]


def test_a_worker_keeps_the_schedule(hub, hot, monkeypatch):
    monkeypatch.setenv("PATCHHUB_SCHEDULE", "every night")
    with pytest.raises(InputError, match="cron line"):
        Worker(hub)
    monkeypatch.setenv("PATCHHUB_SCHEDULE", "0 3 1 1 *")
    start.keep_schedule(hub, "0 3 1 1 *", datetime.fromtimestamp(time.time() - 4e8, UTC))
    own = Worker(hub)
    own.start()
    try:
        (run,) = until(lambda: runs.list_runs(hub, 9).items)
        assert (run.created_by, news(ended(hub, run))) == ("schedule", [("rebased", "oven")])
    finally:
        own.stop()
