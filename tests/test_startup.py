"""The commands that need no server load nothing of one."""

import os
import subprocess

import pytest

from tests.limits.kit import PATCHHUB
from tests.support import GitRepo

WEB = {"fastapi", "starlette", "uvicorn", "httpx", "jinja2", "prometheus_client"}
DATABASE = {"sqlalchemy", "alembic", "psycopg", "sqlite3"}
JOBS = {"dbos", "rattler"}


def loaded(*args, cwd=None):
    """The top-level modules that a command imports. It must succeed."""
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([PATCHHUB, *args], cwd=cwd, env=env, capture_output=True, text=True, check=True)
    names = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "patchhub" in names
    return names


@pytest.fixture
def folder(tmp_path):
    repo = GitRepo(tmp_path / "repo")
    repo.commit({"a.c": "one\ntwo\nthree\nfour\n"}, tag="v1")
    (tmp_path / "fix.patch").write_bytes(repo.diff({"a.c": "one\ntwo\nthree\nfixed\n"}))
    repo.commit({"a.c": "zero\none\nTWO\nthree\nfour\n"}, tag="v2")
    repo.git("checkout", "-q", "v1")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "--help",
        "apply fix.patch --dir=repo",
        "rebase fix.patch --repo repo --onto v2 --output new.patch",
        "range fix.patch --repo repo",
        "capture repo --repo repo --output edits.patch",
    ],
)
def test_no_web_database_or_job_library_is_loaded(folder, line):
    assert not loaded(*line.split(), cwd=folder) & (WEB | DATABASE | JOBS)


def test_the_help_of_a_command_on_the_store_loads_none_either():
    assert not loaded("resolve", "--help") & (WEB | DATABASE | JOBS)


def test_apply_does_not_load_git(folder):
    assert not loaded("apply", "fix.patch", "--dir", "repo", cwd=folder) & {"git", *DATABASE}
    assert (folder / "repo/a.c").read_text().endswith("fixed\n")
