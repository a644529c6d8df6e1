import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from patchhub.errors import StoppedError
from patchhub.jobs import tasks
from patchhub.service.nightly import stages
from patchhub.service.records import runs
from patchhub.upstream.git.process import GitError
from tests.jobs.kit import night
from tests.kit import oven


def test_only_what_changed_is_new(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    assert cli.night() == []
    package.commit({"oven.c": "fn main() {}\n"}, tag="v2.0")
    (first,) = cli.night(code=1)
    assert (first["kind"], first["patch"], first["new"]) == ("conflict", "hot", True)
    assert first["next_step"] == "patchhub edit oven hot 2.0"
    assert [it["new"] for it in cli.night(code=1)] == [False]
    package.commit({"README": "Rust.\n"}, tag="v2.1")
    assert [(it["versions"], it["new"]) for it in cli.night(code=1)] == [(["2.0", "2.1"], False)]


def test_a_pass_takes_over_from_one_that_was_killed(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s3=33), tag="v1.1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        cli("package", "add", "slow", "--git", package.path)
        (cli.folder / "slow").mkdir()
        (cli.folder / "slow/package.toml").write_text(
            f'upstream.git = "http://127.0.0.1:{silent.getsockname()[1]}/r"'
        )
        cli("sync", cli.folder / "slow", "--force")
        with (
            subprocess.Popen([Path(sys.executable).with_name("patchhub"), "nightly"]) as doomed,
            silent.accept()[0],
        ):
            assert [it["status"] for it in cli.json("runs")["runs"]] == ["running"]
            os.kill(doomed.pid, signal.SIGKILL)
    assert [(it["kind"], it["new"]) for it in cli.night("oven")] == [("rebased", True)]
    assert [it["status"] for it in cli.json("runs")["runs"]] == ["done", "queued"]


def test_every_change_says_who_and_when(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    cli("patch", "set", "oven", "hot", "--when", "cuda")
    changes = cli.json("history", "oven")["changes"]
    assert [it["action"] for it in changes] == ["change patch", "add patch", "add package"]
    assert changes[0]["details"] == {"when": {"old": "", "new": "cuda"}}
    assert all(it["created_by"].startswith("user:") and it["created_at"].endswith("Z") for it in changes)


@pytest.mark.parametrize("error", [None, GitError.of(-signal.SIGTERM, "")])
def test_what_a_task_found_while_it_was_stopped_is_no_outcome(hub, error):
    """The signal that stops a worker often reaches its git processes too."""

    def work(own):
        own.stopping.set()
        if error:
            raise error

    with pytest.raises(StoppedError):
        tasks.perform(hub, night(hub), tasks.task("survey"), threading.Event(), {"survey": work})


def test_a_night_ends_with_any_number_of_faults(hub, package):
    run = night(hub)
    stages.finish_night(hub, run.id, None, {f"p{n}": "No." for n in range(300_000)} | {"oven": "No."})
    assert runs.get(hub, run.id).summary == "New: 1 error."
