"""Which back ends work, on the host and in a worker's own container."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from patchhub.builder import runtimes
from tests.builder.conftest import IMAGE

TOP = Path(__file__).parents[3]
WORKER = """
from pathlib import Path
from patchhub.builder import Builder, Job, BuildConfig, Toolchain
from patchhub.diff.tree import File
Path("/scratch/source").mkdir()
recipe = BuildConfig(command="cat new; env; cat /proc/[0-9]*/environ || :")
toolchain = Toolchain(env={"PATH": "/usr/bin"})
job = Job(Path("/scratch/source"), {"new": File(b"patched")}, ("new",), recipe, toolchain)
[(_, build)] = Builder(Path("/scratch/cache")).build([job])
print(build.model_dump_json())
"""


def test_each_back_end_says_why_it_does_not_work(tmp_path, monkeypatch):
    for name, said in {"bwrap": "Can't mount proc on /newroot/proc", "docker": "the daemon is away"}.items():
        (tmp_path / name).write_text(f'#!/bin/sh\necho "{said}" >&2; exit 1\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    bubblewrap, podman, docker = found = runtimes(tmp_path / "cache")
    assert [it.works for it in found] == [False] * 3
    assert "systempaths=unconfined" in bubblewrap.hint
    assert podman.detail == "podman is not installed."
    assert docker.detail == "docker does not answer: the daemon is away"


@pytest.mark.oci
def test_all_back_ends_work(tmp_path, monkeypatch, podman, docker):
    for name, value in (podman | docker).items():
        monkeypatch.setenv(name, value)
    assert [(it.name, it.works) for it in runtimes(tmp_path)] == [
        ("bubblewrap", True),
        ("podman", True),
        ("docker", True),
    ]


@pytest.mark.oci
@pytest.mark.parametrize("withheld", [None, "seccomp", "systempaths"])
def test_an_unprivileged_worker_in_docker_builds_or_names_the_privilege_that_it_lacks(docker, withheld):
    line = ["docker", "run", "--rm", "--pull=never", "--network=none", "--user=12345", "--cap-drop=all"]
    line += ["--security-opt=no-new-privileges", "--tmpfs=/tmp", "--env=TOKEN=0pen5esame"]
    line += ["--tmpfs=/scratch:exec,mode=1777", "--env=TMPDIR=/scratch"]  # the checkout may be under /tmp
    line += [
        f"--security-opt={it}=unconfined" for it in ("seccomp", "systempaths", "apparmor") if it != withheld
    ]
    shown = {"/usr", "/bin", "/lib", "/lib64", sys.prefix, sys.base_prefix, str(TOP)}
    line += [f"--volume={it}:{it}:ro" for it in shown if Path(it).exists()]
    said = subprocess.check_output(
        [*line, f"--workdir={TOP}", IMAGE, sys.executable, "-c", WORKER], env=os.environ | docker
    )
    build = json.loads(said)
    if withheld:
        assert (build["result"], f"{withheld}=unconfined" in build["reason"]) == ("error", True), build
    else:
        assert (build["result"], "\npatched" in build["log"], build["unenforced"]) == ("passed", True, []), (
            build
        )
    assert b"0pen5esame" not in said
