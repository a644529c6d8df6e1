import subprocess
from dataclasses import replace

import pytest

from patchhub.errors import ForbiddenError, NotFoundError, RefusedError, StaleError
from patchhub.service.core.callers import Caller
from patchhub.service.core.hub import Hub
from patchhub.service.patches import pull_requests
from tests.kit import oven, patched
from tests.service.patches.test_intake import request


@pytest.fixture
def head(cli, package):
    """The head of pull request 7, which is the patch `hot` of a mirrored upstream."""
    cli("package", "set", "oven", "--git", f"file://{package.path}")
    commit = request(package, oven(s5=50), oven(s5=50, s15=51))
    cli("add", "oven", "7", "--name", "hot", "--base", "1.0", "--why", "Cold.")
    return commit


def news(cli, code=0):
    return [(it["kind"], it["new"]) for it in cli.night(code=code)]


def pull():
    return pull_requests.get(Hub.open(), "oven", "hot")


def decide(head, *, take, hub=None):
    return pull_requests.decide(
        hub or Hub.open(), "oven", "hot", pull_requests.PullDecision(head=head, take=take)
    )


def test_new_commits_are_told_once_and_served_only_when_taken(cli, package, head):
    with pytest.raises(NotFoundError, match="patchhub nightly oven"):
        pull()
    assert news(cli) == []
    with pytest.raises(RefusedError, match="same change"):
        decide(head, take=True)
    old, newer = cli.served("1.0"), request(package, oven(s5=55, s15=51), start=head)
    assert news(cli, 1) == [("origin changed", True)]
    assert news(cli, 1) == [("origin changed", False)]
    assert cli.served("1.0") == old
    proposal = cli("patch", "cat", pull().proposal.sha256).out.encode()
    with pytest.raises(StaleError):
        decide(head, take=True)
    with pytest.raises(ForbiddenError):
        decide(newer, take=True, hub=replace(Hub.open(), caller=Caller("ann", "reader")))
    assert decide(newer[:12], take=True).taken == newer
    assert cli.served("1.0") == [proposal]
    assert patched(package, "v1.0", [proposal]) == oven(s5=55, s15=51)["oven.c"]
    assert cli.json("patch", "show", "oven", "hot")["why"] == "Cold."
    assert news(cli) == []


def test_what_was_dismissed_returns_only_with_another_change(cli, package, head):
    old, newer = cli.served("1.0"), request(package, oven(s5=55, s15=51), start=head)
    news(cli, 1)
    assert decide(newer, take=False).dismissed
    request(package, oven(s5=55, s15=51))  # squashed by its author
    assert news(cli) == []
    request(package, oven(s5=56))
    assert news(cli, 1) == [("origin changed", True)]
    request(package, oven(s5=50, s15=51))  # as it first was
    assert news(cli) == []
    assert cli.served("1.0") == old


def test_commits_that_give_no_patch_are_told_too(cli, package, head):
    newer = request(package, oven(), start=head)
    (finding,) = cli.night(code=1)
    assert (finding["kind"], finding["new"]) == ("origin changed", True)
    assert "changes nothing" in finding["message"]
    assert news(cli, 1) == [("origin changed", False)]
    decide(newer, take=False)
    assert news(cli) == []


@pytest.mark.parametrize("way", ["merge", "fast-forward", "squash", "rebase", "GitLab, ref deleted"])
def test_a_merge_is_told_once(cli, package, head, way):
    if way != "fast-forward":
        package.commit({"README": "See it (#7) soon.\n"}, 'Revert "Try it (#7)" (#70)\n\nAs in (#7)')
    assert news(cli) == []
    if way in {"merge", "fast-forward"}:
        package.git("merge", "-q", "--no-edit", head)
    elif way == "rebase":
        package.git("cherry-pick", f"v1.0..{head}")
    elif way == "squash":
        package.commit(oven(s5=50, s15=51), "Heat it (#7)\n\nTwo steps.")
    else:
        package.commit(oven(s5=50, s15=51), "Heat it\n\nSee merge request group/oven!7")
        package.git("update-ref", "-d", "refs/pull/7/head")
    merged = package.git("rev-parse", "HEAD")
    package.commit({"README": "Later.\n"})
    assert news(cli) == [("origin merged", True)]
    assert (pull().state, pull().merged_as) == ("merged", merged)
    assert news(cli) == [("origin merged", False)]
    assert cli.names("1.0") == ["hot"]


def test_a_request_that_is_gone_takes_its_proposal_along(cli, package, head):
    request(package, oven(s5=55), start=head)
    news(cli, 1)
    package.git("update-ref", "-d", "refs/pull/7/head")
    assert news(cli) == []
    assert (pull().state, pull().proposal) == ("gone", None)


def test_a_quiet_night_runs_git_once_for_each_upstream(cli, package, head, monkeypatch):
    request(package, oven(s25=0), ref="refs/pull/8/head")
    cli("add", "oven", "8", "--name", "cold", "--base", "1.0")
    package.git("tag", "-am", "Annotated", "v1.1")
    cli("package", "add", "pan", "--git", package.path)
    cli.add("hot", package.diff(oven(s5=50)), package="pan")
    cli("nightly")
    started, start = [], subprocess.Popen.__init__
    monkeypatch.setattr(
        subprocess.Popen, "__init__", lambda it, args, **more: started.append(args) or start(it, args, **more)
    )
    assert news(cli) == []
    assert sorted(next(word for word in args[1:] if word[0] != "-") for args in started) == [
        "for-each-ref",
        "ls-remote",
    ]


def test_a_catalog_outlasts_a_rebase_of_the_request(cli, package, head, tmp_path, monkeypatch):
    cli("export", tmp_path / "catalog")
    package.commit(oven(s7=0))
    newer = request(package, oven(s5=50, s7=0, s15=51), start="main")
    package.git("reflog", "expire", "--expire=now", "--all")
    package.git("gc", "-q", "--prune=now")
    assert news(cli) == []
    assert pull().taken == newer
    assert cli.json("sync", tmp_path / "catalog")["packages"][0]["clashes"] == []
    assert cli.json("export", tmp_path / "catalog")["written"] == ["oven"]
    assert head not in (tmp_path / "catalog/oven/package.toml").read_text()
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "colleague"))
    cli("sync", tmp_path / "catalog")
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50, s15=51)["oven.c"]
    request(package, oven(s5=5000))
    package.git("reflog", "expire", "--expire=now", "--all")
    package.git("gc", "-q", "--prune=now")
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "latecomer"))
    cli("sync", tmp_path / "catalog")
    assert "the pinned head of pull request 7" in cli("resolve", "oven", "1.0", code=1).err


@pytest.mark.parametrize("text", ["int door = 1;\nopen();\nlock();\n", "lock();\nopen();\nint door = 1;\n"])
def test_the_same_lines_in_another_order_or_place_are_a_change(cli, package, text):
    first = request(package, {"door.c": "int door = 1;\nlock();\nopen();\n"})
    cli("add", "oven", "7", "--name", "hot", "--base", "1.0")
    request(package, {"door.c": text})
    assert news(cli, 1) == [("origin changed", True)]
    assert pull().taken == first
