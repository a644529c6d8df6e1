"""A preview says what a correction does, and stores nothing."""

import pytest

from tests.kit import oven, patched, tarball


@pytest.fixture
def stacked(cli, package):
    """`hotter` is made on top of `hot`."""
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s5=50))
    hotter = package.diff(oven(s5=500))
    package.git("reset", "-q", "--hard", "v1.0")
    cli.add("hotter", hotter)
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    cli("nightly")
    return package


def effects(cli, *command, **options):
    def state():
        return [cli.json(*it) for it in (["history"], ["runs"], ["patch", "revisions", "oven", "hot"])]

    before, seen = state(), cli(*command, "--dry-run", "--json", **options).json
    assert state() == before
    return [(it["versions"], it["after"], it["refused"]) for it in seen["effects"]]


def test_each_correction_is_previewed(database, cli, stacked):
    both = ["1.0", "1.1"]
    assert effects(cli, "patch", "remove", "oven", "hotter") == [(both, ["hot"], False)]
    assert effects(cli, "patch", "remove", "oven", "hot") == [(both, ["hotter"], True)]
    assert effects(cli, "patch", "reorder", "oven", "hotter", "hot") == [(both, ["hotter", "hot"], True)]
    assert effects(cli, "patch", "rename", "oven", "hot", "warm") == [(both, ["warm", "hotter"], False)]
    assert effects(cli, "patch", "set", "oven", "hotter", "--when", "version < 1.1") == [
        (["1.1"], ["hot"], False)
    ]
    assert effects(cli, "package", "remove", "oven") == [(both, None, False)]
    assert effects(cli, "package", "rename", "oven", "stove") == []
    assert effects(cli, "package", "set", "oven", "--watch", "version > 1.0") == [
        (["1.0"], ["hot", "hotter"], False)
    ]
    replace = ["patch", "replace", "oven", "hot", "-", "--base", "1.0"]
    assert effects(cli, *replace, stdin=stacked.diff(oven(s5=7))) == [(both, ["hot", "hotter"], True)]
    cli("package", "add", "stove", "--git", stacked.path)
    assert cli.json("package", "rename", "oven", "Stove", "--dry-run", code=2)["error"] == "exists"


def test_a_renamed_patch_still_carries_the_one_on_top(cli, stacked):
    served = cli.served("1.1")
    cli("patch", "rename", "oven", "hot", "warm")
    cli("package", "rename", "oven", "stove")
    cli("resolve", "oven", "1.1", code=2)
    assert cli.served("1.1", package="stove") == served
    assert cli.json("patch", "show", "stove", "hotter")["anchors"][0]["after"] == ["warm"]


def test_a_replacement_is_undone(cli, stacked):
    served = cli.served("1.0")
    cli("patch", "replace", "oven", "hotter", "-", "--base", "1.0", stdin=stacked.diff(oven(s20=0)))
    assert patched(stacked, "v1.0", cli.served("1.0")) == oven(s5=50, s20=0)["oven.c"]
    cli("undo", "oven", "hotter")
    assert cli.served("1.0") == served


def test_the_kind_of_upstream_changes_under_its_patches(cli, stacked, tmp_path):
    (tmp_path / "oven-1.0.tar.gz").write_bytes(tarball(oven()))
    served, change = (
        cli.served("1.0"),
        ["package", "set", "oven", "--tarball", tmp_path / "oven-{version}.tar.gz"],
    )
    assert effects(cli, *change) == [(["1.1"], None, False)]
    cli(*change)
    assert (cli.served("1.0"), cli.json("resolve", "oven", "1.0")["commit"]) == (served, None)


def test_a_forgotten_subdir_fits_the_patches_again(cli, upstream):
    upstream.commit({"lib/oven.c": oven()["oven.c"]}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path)
    cli.add("hot", upstream.diff({"lib/oven.c": oven(s5=50)["oven.c"]}))
    assert b"+++ b/lib/oven.c" in cli.served("1.0")[0]
    cli("package", "set", "oven", "--subdir", "lib")
    assert b"+++ b/oven.c" in cli.served("1.0")[0]


def test_a_refused_series_is_not_shown_as_unchanged(cli, stacked):
    stacked.git("tag", "-f", "v1.0")
    cli("release", "list", "oven", "--refresh")
    assert effects(cli, "patch", "remove", "oven", "hotter") == [
        (["1.1"], ["hot"], False),
        (["1.0"], [], True),
    ]
