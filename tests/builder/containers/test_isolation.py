"""What a build cannot see or do, under every back end."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading

import pytest

from patchhub.builder import UnavailableError
from tests.builder.kit import CACHE, alive, until

CONNECT = """
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
  struct sockaddr_in to = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
  puts(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&to, sizeof to) ? "refused" : "reached");
}
"""
HOARD = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *kept;
int main() { memset(kept = malloc(400 << 20), 1, 400 << 20); sleep(60); }
"""


@pytest.fixture
def nap():
    """A length of sleep that tells this test's processes from all others."""
    return f"100.{secrets.randbelow(10**9)}"


def test_a_server_on_the_hosts_loopback_is_out_of_reach(anywhere):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        build = anywhere.build({"connect.c": CONNECT}, command=f"gcc connect.c -o connect; ./connect {port}")
        assert build.log.endswith("\nrefused\n")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        socket.create_connection(("127.0.0.1", port)).close()


def test_the_hosts_files_and_environment_are_out_of_sight(anywhere, tmp_path, monkeypatch):
    secret = secrets.token_hex()
    (tmp_path / "secret").write_text(secret)
    monkeypatch.setenv("PATCHHUB_TEST_SECRET", secret)
    monkeypatch.setenv("no_proxy", secret)
    monkeypatch.setenv("PATCHHUB_DATABASE_URL", f"postgresql://me:{secret}@127.0.0.1/db")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    proxies = dict.fromkeys(
        ("httpProxy", "httpsProxy", "ftpProxy", "allProxy"), f"http://me:{secret}@127.0.0.1"
    )
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": proxies}}))
    source = anywhere.source({})
    (source / "link").symlink_to(tmp_path / "secret")
    hidden = [tmp_path / "secret", "link", CACHE, __file__]
    looks = "".join(f"ls -L {path} 2>/dev/null || echo hidden; " for path in hidden)
    build = anywhere.build(source, command=f"{looks} env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline || :")
    assert build.result == "passed"
    assert build.log.splitlines().count("hidden") == len(hidden)
    assert "HOME=/tmp" in build.log
    assert secret not in build.model_dump_json()


def test_only_the_throw_away_tree_can_be_written(anywhere):
    source = anywhere.source({"kept.txt": "pristine"})
    attempts = "for at in /x /bin/x /opt/patchhub/env/x; do touch $at 2>/dev/null || echo refused; done"
    command = f"echo spoilt > kept.txt; touch new; cat kept.txt; {attempts}"
    build = anywhere.build(source, axes={"cuda": "12.8"}, command=command)
    assert build.log.splitlines()[1:] == ["spoilt", "refused", "refused", "refused"]
    assert (source / "kept.txt").read_text() == "pristine"
    assert not (source / "new").exists()


def test_nothing_outlives_the_time_limit(anywhere, nap):
    build = anywhere.build(command=f"trap '' TERM HUP; (sleep {nap} &); sleep {nap}", limits={"seconds": 2})
    assert (build.result, build.diagnostics) == ("error", ())
    assert "limits.seconds = 2" in build.reason
    assert not alive("sleep", nap)


def test_nothing_outlives_a_build_that_passes(anywhere, nap):
    assert anywhere.build(command=f"sleep {nap} >/dev/null 2>&1 &").result == "passed"
    until(lambda: not alive("sleep", nap))


def test_cancelling_ends_running_and_waiting_jobs(anywhere, nap):
    jobs = [anywhere.job(command=f"sleep {nap} & sleep {nap}") for _ in range(5)]
    cancel = threading.Event()
    watcher = threading.Thread(target=lambda: (until(lambda: alive("sleep", nap) >= 2), cancel.set()))
    watcher.start()
    builds = [build for _, build in anywhere.builder.build(jobs, cancel=cancel)]
    watcher.join()
    assert [(build.result, build.reason) for build in builds] == [("error", "The build was cancelled.")] * 5
    assert not alive("sleep", nap)


def test_a_build_dies_with_patchhub(anywhere, nap, tmp_path):
    script = (
        "import sys; from tests.builder.kit import Bench; "
        f"Bench(sys.argv[1], {anywhere.where!r}).build(command='sleep {nap}')"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as worker:
        try:
            until(lambda: alive("sleep", nap))
        finally:
            worker.kill()
    until(lambda: not alive("sleep", nap))
    if engine := anywhere.where.get("container"):
        until(lambda: not subprocess.check_output([engine, "ps", "--all", "--quiet"]))
    assert anywhere.build(command="true").result == "passed"


def test_the_memory_limit_is_an_error_and_not_a_failure(anywhere, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(here := tmp_path_factory.mktemp("current"))
    build = anywhere.build(
        {"hoard.c": HOARD}, command="gcc hoard.c -o hoard; ./hoard", limits={"memory_mb": 128}
    )
    assert (build.result, build.unenforced) == ("error", ())
    assert "limits.memory_mb = 128" in build.reason
    assert not list(here.iterdir())


def test_the_process_limit_is_an_error_and_not_a_failure(anywhere, nap):
    build = anywhere.build(command=f"sleep {nap} & " * 40 + "wait", limits={"processes": 20})
    assert build.result == "error"
    assert "limits" in build.reason
    assert not alive("sleep", nap)


def test_a_long_log_keeps_its_start_and_its_end(anywhere, monkeypatch):
    monkeypatch.setattr("patchhub.builder.engine.LARGEST_LOG", 4096)
    build = anywhere.build(command="echo first; yes | head -n 500000; echo last")
    assert build.result == "passed"
    assert len(build.log) < 5000
    assert "\nfirst\n" in build.log
    assert "bytes left out" in build.log
    assert build.log.endswith("\nlast\n")


def test_the_printed_command_reproduces_a_failure(anywhere):
    source = anywhere.source({"it's here.cpp": "int f() { return gone; }\n"})
    build = anywhere.build(source, touched=["it's here.cpp"])
    again = subprocess.run(
        ["sh", "-c", build.reproduce], cwd=source, capture_output=True, text=True, check=False
    )
    assert again.returncode == 1
    assert build.diagnostics[0].message in again.stderr


@pytest.mark.oci
def test_an_image_must_hold_the_version_in_its_name(bench, podman, monkeypatch):
    for name, value in podman.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UnavailableError, match=r"cuda 13\.0 was asked for, but the container has none"):
        bench.job(axes={"cuda": "13.0"}, container="podman", image="localhost/patchhub-test:{cuda}")


def test_a_set_up_is_as_isolated_as_a_build(anywhere, tmp_path, monkeypatch, nap):
    secret = secrets.token_hex()
    (tmp_path / "secret").write_text(secret)
    monkeypatch.setenv("PATCHHUB_TEST_SECRET", secret)
    with socket.create_server(("127.0.0.1", 0)) as server:
        tries = [
            f"./connect {server.getsockname()[1]}",
            f"ls {tmp_path}/secret {CACHE} 2>/dev/null || echo hidden",
            "touch /opt/patchhub/stand-ins/x 2>/dev/null || echo read-only",
            f"echo spoilt > kept.txt; env; sleep {nap} >/dev/null 2>&1 &",
        ]
        rules = "all: connect\n" + "".join(f"\t@{line}\n" for line in tries)
        source = anywhere.source({"Makefile": rules, "connect.c": CONNECT, "kept.txt": "pristine"})
        build = anywhere.build(source, touched=["connect.c"])
    assert {"refused", "hidden", "read-only"} <= set(build.log.splitlines()), build.log
    assert secret not in build.model_dump_json()
    assert (source / "kept.txt").read_text() == "pristine"
    until(lambda: not alive("sleep", nap))


@pytest.mark.parametrize(
    ("line", "limits"),
    [("sleep 100", {"seconds": 2}), ("head -c 9000000 /dev/zero > big; sleep 100", {"disk_mb": 4})],
    ids=["seconds", "disk"],
)
def test_a_set_up_is_held_to_the_limits(anywhere, line, limits):
    build = anywhere.build({"Makefile": f"all:\n\t{line}\n", "a.c": ""}, touched=["a.c"], limits=limits)
    assert (build.result, f"limits.{next(iter(limits))}" in build.reason) == ("error", True)


def test_a_build_sees_none_of_the_hosts_programs_or_headers(bench):
    build = bench.build(
        command="ls -d /usr/include /usr/share 2>/dev/null || readlink -f $(which gcc sh make)"
    )
    assert all(line.startswith("/opt/patchhub/") for line in build.log.splitlines()[1:])
    assert "/usr/include" not in build.reproduce.partition(" -- ")[0]


@pytest.mark.root
def test_a_host_without_an_ordinary_usr_builds_all_the_same(bench, tmp_path):
    """The worker starts, and then finds /usr empty but for the libraries that bubblewrap itself needs."""
    bench.build({"a.c": ""}, touched=["a.c"])
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("bwrap"), tmp_path / "bin")
    script = (
        "import os, sys; from tests.builder.kit import Bench; assert not os.listdir('/usr/bin'); "
        "files = {'Makefile': 'a.o: a.c', 'a.c': '#include <stdio.h>'}; "
        "print(Bench(sys.argv[1]).build(files, touched=['a.c']).checked)"
    )
    python = shutil.copy(os.path.realpath(sys.executable), tmp_path / "bin/python")
    hidden = [
        it
        for folder in ("bin", "sbin", "include", "libexec", "lib/gcc")
        for it in ("--tmpfs", f"/usr/{folder}")
    ]
    env = {"PATH": str(tmp_path / "bin"), "PYTHONHOME": sys.base_prefix, "PYTHONPATH": ":".join(sys.path)}
    said = subprocess.check_output(
        [shutil.which("bwrap"), "--dev-bind", "/", "/", *hidden, python, "-c", script, tmp_path],
        env=os.environ | env,
        text=True,
    )
    assert said == "('a.c',)\n"
