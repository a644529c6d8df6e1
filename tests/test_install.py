"""The product as a user gets it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import httpx
import pytest

from tests.kit import free_port, oven

TOP = Path(__file__).parents[1]
README = (TOP / "README.md").read_text()


@pytest.fixture
def installed(tmp_path):
    """The wheel, built from the sdist, in an environment that borrows only our dependencies."""
    env = tmp_path / "env"
    subprocess.run(
        ["uv", "build", "-q", "--system-certs", "--out-dir", tmp_path / "dist"], cwd=TOP, check=True
    )
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, env], check=True)
    wheel = next((tmp_path / "dist").glob("*.whl"))
    subprocess.run(["uv", "pip", "install", "-q", "--no-deps", "--python", env, wheel], check=True)
    (next(env.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return env / "bin/patchhub"


def test_the_wheel_runs_the_main_job_from_another_folder(installed, upstream, tmp_path):
    upstream.commit(oven(), tag="v1.0")
    (tmp_path / "oven").mkdir()
    (tmp_path / "oven/hot.patch").write_bytes(patch := upstream.diff(oven(s5=50)))
    (tmp_path / "oven/package.toml").write_text(
        '[upstream]\ngit = "../upstream"\n[[patch]]\nname = "hot"\nfile = "hot.patch"\nbase = "1.0"\n'
    )
    upstream.commit({"oven.c": "fn main() {}\n"}, tag="v2.0")
    command = [installed, "serve", "--port", "0", "--sync", "oven", "--nightly"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while "patchhub edit oven hot 2.0" not in said:
                line = server.stderr.readline()
                assert line, said
                said += line
            assert str(tmp_path / "home/admin-token") in said
            with httpx.Client(base_url=re.search(r"http://127\.0\.0\.1:\d+", said)[0], timeout=60) as client:
                assert client.get("/healthz").is_success
                assert "conflict" in client.get("/").text
                assert client.get("/static/style.css").is_success
                (served,) = client.get("/api/v1/packages/oven/resolve?version=1.0").json()["patches"]
                assert client.get(served["path"]).content == patch
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()


@pytest.mark.downloads
def test_the_readmes_first_bump_prints_what_the_readme_shows(installed, tmp_path):
    command, shown = re.search(r"```console\n\$ (.*?)\n(.*?)```", README, re.DOTALL).groups()
    shutil.copytree(TOP / "examples", tmp_path / "examples")
    done = subprocess.run([installed, *command.split()[1:]], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout.decode() == shown


@pytest.mark.usefixtures("toolchains")
@pytest.mark.long
def test_the_tutorial_works_from_the_wheel(installed, tmp_path):
    """One shell runs every command. Each must end as its comment says, and print the lines under it."""
    page = (TOP / "docs/tutorial.md").read_text().replace("8000", str(free_port()))
    blocks = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = [step.splitlines() for step in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]
    script = "".join(f'{command}\necho "<ended $?>"\n' for command, *_ in steps) + "wait\n"
    (folder := tmp_path / "tutorial").mkdir()
    env = os.environ | {"PATH": f"{installed.parent}:{os.environ['PATH']}", "NO_PROXY": "127.0.0.1"}
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1\n{script}"],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        check=True,
    )
    answers = re.findall(r"(.*?)<ended (\d+)>", done.stdout, re.DOTALL)
    assert len(steps) > 20
    for (command, *shown), (said, code) in zip(steps, answers, strict=True):
        assert code == (command.partition("# exit code ")[2] or "0"), (command, said)
        assert [line for line in shown if line not in said] == [], (command, said)
