"""With no forge, the branch is the result."""

import pytest

from tests.kit import oven
from tests.support import GitRepo

BRANCH = "patchhub/oven"


@pytest.fixture
def pushing(cli, tree, night):
    """`oven` has the patches `hot` and `cold`. In 1.1, upstream has taken `cold`, and edited near `hot`."""
    tree.commit(tree.nix(hot=tree.hot, cold=tree.cold))
    cli("packaging", "add", "main", "--git", tree.path, "--push")
    assert night() == {}
    tree.upstream.commit(oven(s25=250), "Cool the oven")
    tree.upstream.commit(oven(s25=250, s3=33), tag="v1.1")
    return tree


def branches(tree):
    listed = tree.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads/patchhub")
    return dict(line.split() for line in listed.splitlines())


def file_on(tree, path, branch=BRANCH):
    return tree.git("show", f"{branch}:{path}")


def test_a_bump_is_one_commit_on_the_branch_and_the_next_night_is_quiet(database, cli, pushing, night):
    base = pushing.git("rev-parse", "main")
    assert night() == {"oven 1.1": "open"}
    assert (pushing.git("rev-parse", f"{BRANCH}^"), pushing.git("rev-parse", "main")) == (base, base)
    assert pushing.git("log", "-1", "--format=%s", BRANCH) == "oven: 1.0 -> 1.1"
    definition = file_on(pushing, "pkgs/oven/package.nix")
    assert 'version = "1.1"' in definition
    assert 'hash = "sha256-' in definition
    assert "cold" not in definition + pushing.git("ls-tree", "-r", BRANCH)
    assert "shelf_3 = 33" in file_on(pushing, "pkgs/oven/hot.patch")
    body = cli.json("bump", "show", "oven")["body"]
    assert "**dropped**" in body
    assert pushing.upstream.git("rev-parse", "v1.1^") in body

    before = branches(pushing)
    pushing.commit({"README": "Bakes.\n"})
    assert night() == {"oven 1.1": "open"}
    assert branches(pushing) == before

    pushing.git("merge", "-q", "--no-edit", BRANCH)
    assert night() == {"oven 1.1": "merged"}
    assert night() == {}
    assert branches(pushing) == before
    assert cli.names("1.1") == ["hot"]


@pytest.mark.parametrize(
    ("kind", "subject", "changed"),
    [
        ("conda", "stove v1.1", "recipes/stove/meta.yaml"),
        ("buildroot", "package/stove: bump to version 1.1", "package/stove/stove.mk"),
        ("debian", "stove: New upstream release 1.1", "stove/debian/changelog"),
    ],
)
def test_each_format_gets_its_own_kind_of_commit(cli, tree, night, kind, subject, changed):
    tree.commit(getattr(tree, kind)("stove"))
    cli("packaging", "add", "main", "--git", tree.path, "--push")
    tree.upstream.commit(oven(s3=33), tag="v1.1")
    assert night() == {"stove 1.1": "open"}
    assert tree.git("log", "-1", "--format=%s", "patchhub/stove") == subject
    assert "1.1" in file_on(tree, changed, "patchhub/stove")


def test_nothing_is_pushed_without_push_or_in_a_dry_run(cli, pushing, night):
    said = cli("nightly", "--no-build", "--dry-run").out
    assert all(it in said for it in ("oven: 1.0 -> 1.1", '+  version = "1.1";', "### Patches"))
    cli("packaging", "set", "main", "--no-push")
    assert night() == {"oven 1.1": "ready"}
    assert branches(pushing) == {}
    cli("packaging", "set", "main", "--push")
    assert night() == {"oven 1.1": "open"}


def test_a_newer_release_takes_the_branch_and_a_candidate_does_not(pushing, night):
    night()
    pushing.upstream.commit({"door.c": "int door;\n"}, tag="v1.2")
    pushing.upstream.commit({"door.c": "long door;\n"}, tag="v2.0rc1")
    assert night() == {"oven 1.1": "dropped", "oven 1.2": "open"}
    assert pushing.git("log", "--format=%s", f"main..{BRANCH}") == "oven: 1.0 -> 1.2"


@pytest.mark.parametrize("how", [(), ("--amend",)])
def test_a_persons_commit_is_never_replaced(cli, pushing, night, how):
    night()
    pushing.git("checkout", "-q", BRANCH)
    (pushing.path / "NOTES").write_text("Mine.\n")
    pushing.git("add", "NOTES")
    pushing.git("commit", "-q", "-m", "oven: 1.0 -> 1.1", *how)
    pushing.git("checkout", "-q", "main")
    theirs = branches(pushing)
    pushing.upstream.commit({"door.c": "int door;\n"}, tag="v1.2")
    assert night(code=1)["oven 1.2"] == "held"
    assert branches(pushing) == theirs
    assert "bump waits" in {it["kind"] for it in cli.night("--no-build", code=1)}
    pushing.git("branch", "-D", BRANCH)
    assert night()["oven 1.2"] == "open"


def test_a_deleted_branch_is_not_pushed_again_until_someone_asks(cli, pushing, night):
    night()
    pushing.git("branch", "-D", BRANCH)
    assert night() == {"oven 1.1": "closed"}
    assert (night(), branches(pushing)) == ({}, {})
    cli("bump", "retry", "oven")
    assert night() == {"oven 1.1": "open"}


def test_an_edit_of_the_definition_is_not_undone_by_the_branch(pushing, night):
    night()
    path = "pkgs/oven/package.nix"
    pushing.commit({path: "# Keep it hot.\n" + (pushing.path / path).read_text()})
    assert night() == {"oven 1.1": "open"}
    assert pushing.git("rev-parse", f"{BRANCH}^") == pushing.git("rev-parse", "main")
    assert file_on(pushing, path).startswith("# Keep it hot.")


def test_a_conflict_waits_and_its_settlement_is_pushed(cli, pushing, night, tmp_path):
    pushing.upstream.commit(oven(s25=250, s5=7), tag="v1.2")
    assert night(code=1) == {"oven 1.2": "waiting"}
    assert branches(pushing) == {}
    cli("edit", "oven", "hot", "1.2", "--dir", tmp_path / "work")
    (tmp_path / "work/oven.c").write_text(oven(s25=250, s5=57)["oven.c"])
    cli("save", tmp_path / "work")
    assert night() == {"oven 1.2": "open"}
    assert "+int shelf_5 = 57;" in file_on(pushing, "pkgs/oven/hot.patch")


def test_a_decision_about_todays_version_goes_back_as_a_commit(cli, tree, night):
    tree.commit(tree.nix(hot=tree.hot, cold=tree.cold))
    cli("packaging", "add", "main", "--git", tree.path, "--push")
    night()
    cli("retire", "oven", "cold", "--from", "1.0", "--why", "Fixes #12, says @ann.")
    assert night() == {"oven 1.0": "open"}
    message = tree.git("log", "-1", "--format=%B", BRANCH)
    assert message.startswith("oven: drop patch cold")
    assert "#12" not in message
    assert "@ann" not in message
    assert "cold" not in file_on(tree, "pkgs/oven/package.nix")


def test_a_fork_gets_the_branch_and_the_repository_nothing(cli, pushing, night, tmp_path):
    pushing.git("clone", "-q", "--bare", ".", fork := tmp_path / "fork.git")
    cli("packaging", "set", "main", "--fork", fork)
    assert night() == {"oven 1.1": "open"}
    assert branches(pushing) == {}
    assert pushing.git("ls-remote", fork, BRANCH)


def test_one_package_that_cannot_be_bumped_stops_no_other(cli, pushing, night, tmp_path):
    pushing.commit(pushing.nix("stove", url=tmp_path / "gone"))
    assert night(code=1) == {"oven 1.1": "open"}


@pytest.mark.parametrize(("shelf", "status"), [("int shelf_9 = 9;", "open"), ("int shelf_9 = ;", "waiting")])
def test_a_bump_is_compiled_before_it_is_pushed(toolchains, cli, tree, shelf, status):
    tree.commit(tree.nix())
    cli("packaging", "add", "main", "--git", tree.path, "--push")
    tree.upstream.commit(
        {"oven.c": oven()["oven.c"].replace("int shelf_9 = 9;", shelf), "NEWS": "1\n"}, tag="v1.1"
    )
    cli("nightly", code=int(status == "waiting"))
    bump = cli.json("bump", "show", "oven")
    assert (bump["status"], bool(branches(tree))) == (status, status == "open")
    if status == "open":
        assert "Changed lines compiled: `oven.c:5`" in bump["body"]
    else:
        cli("bump", "retry", "oven", "--no-build")
        assert cli.json("nightly")["bumps"][0]["status"] == "open"


def test_an_open_bump_follows_to_a_new_fork(cli, pushing, night, tmp_path):
    pushing.git("clone", "-q", "--bare", ".", fork := tmp_path / "fork.git")
    night()
    cli("packaging", "set", "main", "--fork", fork)
    assert night() == {"oven 1.1": "open"}
    assert pushing.git("ls-remote", fork, BRANCH)


def test_a_held_bump_is_pushed_again_once_the_branch_is_deleted(pushing, night):
    night()
    pushing.git("checkout", "-q", BRANCH)
    pushing.commit({"NOTES": "Mine.\n"})
    pushing.git("checkout", "-q", "main")
    path = "pkgs/oven/package.nix"
    pushing.commit({path: "# Keep it hot.\n" + (pushing.path / path).read_text()})
    assert night(code=1) == {"oven 1.1": "held"}
    pushing.git("branch", "-D", BRANCH)
    assert night() == {"oven 1.1": "open"}


def test_the_sources_of_a_recipe_share_one_bump_and_their_decisions(cli, tree, night, tmp_path):
    (extra := GitRepo(tmp_path / "extra")).commit(oven(), tag="v1.0")
    source = "  - git_url: {}\n    git_rev: v{{{{ version }}}}\n{}    patches:\n      - {}.patch\n"
    recipe = '{% set version = "1.0" %}\npackage:\n  name: stove\n  version: {{ version }}\nsource:\n'
    recipe += source.format(tree.upstream.path, "", "hot") + source.format(
        extra.path, "    folder: extra\n", "cold"
    )
    tree.commit({"recipe/meta.yaml": recipe, "recipe/hot.patch": tree.hot, "recipe/cold.patch": tree.cold})
    cli("packaging", "add", "main", "--git", tree.path, "--push")
    tree.upstream.commit(oven(s15=1), tag="v1.1")
    extra.commit(oven(s25=7), tag="v1.1")
    assert night(code=1) == {"stove 1.1": "waiting"}
    cli("retire", "stove-extra", "cold", "--from", "1.1")
    assert night("stove-extra") == {}
    assert list(branches(tree)) == ["patchhub/stove"]
    assert "cold" not in file_on(tree, "recipe/meta.yaml", "patchhub/stove")
