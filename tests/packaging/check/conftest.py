import pytest

from tests.kit import oven
from tests.support import GitRepo


@pytest.fixture
def patches(upstream):
    """For 1.0. 2.0 has `taken`, and breaks `stale`. `hot` and `cold` change one line; 3.0 has `hot`."""
    upstream.commit(oven(), tag="v1.0")
    changes = {"hot": oven(s3=99), "cold": oven(s3=0), "taken": oven(s14=41), "stale": oven(s25=1)}
    found = {name: upstream.diff(files) for name, files in changes.items()}
    upstream.commit(oven(s3=99))
    found["hotter"] = upstream.diff(oven(s3=100))
    upstream.git("reset", "-q", "--hard", "v1.0")
    upstream.commit(oven(s14=41, s25=52), tag="v2.0")
    upstream.commit(oven(s3=99, s14=41, s25=52), "Heat the third shelf", tag="v3.0")
    return found


@pytest.fixture
def tree(tmp_path):
    return GitRepo(tmp_path / "tree")


@pytest.fixture
def check(cli, tree):
    """The findings and what was not checked, each as (kind, file, line), and the whole report."""

    def run(*options, code=1, path=""):
        report = cli.json("check", tree.path / path, *options, code=code)
        found = [(it["kind"], it["file"], it["line"]) for it in (*report["findings"], *report["unchecked"])]
        return found, report

    return run
