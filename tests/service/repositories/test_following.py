"""Each night makes the store what the repository says."""

import shutil

import pytest

from patchhub.errors import StoppedError
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.records import runs
from patchhub.service.repositories import follow, loading
from tests.jobs.kit import until
from tests.kit import oven, patched

BUILDER = """{ stdenv, fetchgit, pname, version }:
stdenv.mkDerivation {
  inherit pname version;
  src = fetchgit { url = "URL"; rev = "v${version}"; hash = ""; };
  patches = [ ./hot.patch ];
}
"""


def names(cli):
    return [it["name"] for it in cli.json("package", "list")["packages"]]


@pytest.mark.usefixtures("database")
def test_a_mix_of_formats_and_a_quiet_second_night(cli, tree, night, unread, upstream):
    tree.commit(tree.nix() | tree.conda("grill") | tree.buildroot("stove") | tree.debian("kiln"))
    cli("packaging", "add", "main", "--git", tree.path)
    assert (sorted(night().get("added", ())), unread()) == (["grill", "kiln", "oven", "stove"], [])
    for name in names(cli):
        assert patched(upstream, "v1.0", cli.served("1.0", package=name)) == oven(s5=50)["oven.c"]
    history = cli.json("history")
    assert "Reading" not in cli("nightly").err
    tree.commit({"README": "Bakes.\n"})
    assert night() == {}
    assert cli.json("history") == history
    tree.commit({"package/stove/0001-hot.patch": tree.cold})
    assert night() == {"changed": ["stove"]}
    assert patched(upstream, "v1.0", cli.served("1.0", package="stove")) == oven(s25=250)["oven.c"]


@pytest.mark.parametrize(
    ("kind", "folder"), [("nix", "pkgs/oven/"), ("conda", "recipes/oven/"), ("debian", "oven/")]
)
def test_a_repository_of_one_package(cli, tree, night, kind, folder):
    tree.commit({path.removeprefix(folder): it for path, it in getattr(tree, kind)("oven").items()})
    cli("packaging", "add", "main", "--git", tree.path)
    assert night() == {"added": ["oven"]}


def test_with_a_worker(cli, hub, tree, worker):
    tree.commit(tree.nix())
    cli("packaging", "add", "main", "--git", tree.path)
    number = start.start(hub, None, NightlyRequest()).id
    until(lambda: not runs.get(hub, number).is_active)
    assert start.result_of(runs.get(hub, number)).repositories[0].added == ["oven"]
    assert cli.cells() == {"1.0": ["clean"]}


def test_a_shared_builder_changes_its_packages_and_breaks_none(cli, tree, night, unread):
    builder = BUILDER.replace("URL", str(tree.upstream.path))
    call = '{{ callPackage }}: callPackage ../lib/build.nix {{ pname = "{}"; version = "1.0"; }}\n'
    files = {f"pkgs/{it}.nix": call.format(it) for it in ("grill", "oven")}
    tree.commit(files | {"lib/build.nix": builder, "lib/hot.patch": tree.hot, "lib/cold.patch": tree.cold})
    cli("packaging", "add", "main", "--git", tree.path, "--path", "pkgs")
    assert night() == {"added": ["grill", "oven"]}
    assert [it["file"] for it in cli.json("packaging", "show", "main")["packages"]] == list(files)
    tree.commit({"lib/build.nix": builder.replace("./hot.patch", "./hot.patch ./cold.patch")})
    assert night() == {"changed": ["grill", "oven"]}
    tree.commit({"lib/build.nix": builder[:-3]})
    assert night() == {"held": 2}
    assert unread()
    assert cli.names("1.0") == ["hot", "cold"]


def test_an_included_list_that_breaks_takes_no_patch_away(cli, tree, night):
    files = tree.nix(hot=tree.hot, cold=tree.cold)
    text = files["pkgs/oven/package.nix"].replace(" ./cold.patch ]", " ] ++ import ./more.nix")
    tree.commit(files | {"pkgs/oven/package.nix": text, "pkgs/oven/more.nix": "[ ./cold.patch ]"})
    cli("packaging", "add", "main", "--git", tree.path)
    night()
    tree.commit({"pkgs/oven/more.nix": "[ ./cold.patch"})
    assert night() == {"held": 1}
    assert cli.names("1.0") == ["hot", "cold"]


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        ("nix", "pkgs/oven/package.nix"),
        ("nix", "pkgs/oven/hot.patch"),
        ("conda", "recipes/oven/meta.yaml"),
        ("buildroot", "package/oven/oven.mk"),
        ("debian", "oven/debian/changelog"),
        ("debian", "oven/debian/patches/series"),
    ],
)
def test_an_unreadable_file_removes_nothing_and_stops_no_other(cli, tree, night, unread, kind, file):
    files = getattr(tree, kind)("oven")
    tree.commit(files | tree.nix("grill"))
    cli("packaging", "add", "main", "--git", tree.path)
    night()
    tree.commit({file: "{ [ (: }}\n"} | tree.nix("grill", cold=tree.cold))
    assert night() == {"held": 1, "changed": ["grill"]}
    assert unread()
    assert cli.names("1.0") == ["hot"]
    tree.commit(files)
    assert (night(), unread()) == ({}, [])


def test_a_removed_package_comes_back_with_its_settings(cli, followed, night):
    cli("package", "set", "oven", "--maintainer", "ann")
    shutil.rmtree(followed.path / "pkgs")
    followed.commit({})
    assert (night(), names(cli)) == ({"removed": ["oven"]}, [])
    followed.commit(followed.nix(folder="by-name/ov/oven"))
    assert night() == {"added": ["oven"]}
    assert cli.json("package", "show", "oven")["package"]["maintainers"] == ["ann"]
    assert cli.names("1.0") == ["hot"]


def test_a_moved_package_stays_the_same(cli, followed, night):
    followed.git("mv", "pkgs", "tools")
    followed.commit({})
    assert night() == {"changed": ["oven"]}
    assert cli.json("packaging", "show", "main")["packages"][0]["file"] == "tools/oven/package.nix"


@pytest.mark.parametrize("kind", ["nix", "buildroot"])
def test_a_package_that_loses_its_last_patch_serves_none(cli, tree, night, kind):
    files = getattr(tree, kind)("oven")
    tree.commit(files)
    cli("packaging", "add", "main", "--git", tree.path)
    night()
    tree.commit(tree.nix(hot=None) if kind == "nix" else {"package/oven/0001-hot.patch": None})
    assert night() == {"changed": ["oven"]}
    assert cli.names("1.0") == []
    assert cli.json("packaging", "show", "main")["packages"][0]["status"] == "unpatched"
    tree.commit(files)
    assert night() == {"changed": ["oven"]}
    assert cli.names("1.0") == ["hot"]


def test_a_namesake_is_reported_and_never_overwritten(cli, tree, night, unread):
    cli("package", "add", "Oven", "--git", tree.upstream.path)
    cli.add("cold", tree.cold)
    tree.commit(tree.nix())
    cli("packaging", "add", "main", "--git", tree.path)
    assert (night(), unread()) == ({"held": 1}, [("pkgs/oven/package.nix", 2)])
    assert cli.names("1.0") == ["cold"]
    cli("package", "rename", "Oven", "mine")
    assert night() == {"added": ["oven"]}
    cli("packaging", "add", "second", "--git", tree.path)
    assert [(it["loaded"], it["held"]) for it in cli.json("nightly")["repositories"]] == [(1, 0), (0, 1)]


def test_paths_and_branch_choose_what_is_followed(cli, tree, night, unread):
    tree.commit(tree.nix() | tree.nix("grill") | tree.conda("stove"))
    tree.git("branch", "stable")
    tree.commit(tree.nix("otter"))
    cli("packaging", "add", "main", "--git", tree.path, "--branch", "stabel", code=2)
    cli("packaging", "add", "main", "--git", tree.path, "--path", "../*", code=2)
    cli(
        "packaging",
        "add",
        "main",
        "--git",
        tree.path,
        "--branch",
        "stable",
        "--path",
        "pkgs/o*",
        "--path",
        "no",
    )
    assert (night(), unread()) == ({"added": ["oven"]}, [("no", 1)])
    cli("packaging", "set", "main", "--branch", "", "--path", "**/meta.yaml", "--path", "pkgs/ot*/*.nix")
    assert night() == {"added": ["otter", "stove"], "removed": ["oven"]}


def test_a_commit_as_the_version(cli, tree, night, upstream):
    commit = upstream.commit(oven(s15=1))
    upstream.commit(oven(s15=2), tag="v1.1")
    tree.commit(tree.buildroot("oven", commit))
    cli("packaging", "add", "main", "--git", tree.path)
    assert night() == {"added": ["oven"]}
    assert list(cli.cells()) == ["1.1", f"0-git-{commit[:12]}"]


def test_a_repository_that_cannot_be_read_keeps_its_packages(cli, followed, night):
    followed.path.rename(followed.path.with_name("moved"))
    assert list(night(code=1)) == ["problem"]
    assert cli.json("packaging", "list")["repositories"][0]["problem"]
    assert cli.names("1.0") == ["hot", "cold"]
    cli("packaging", "set", "main", "--git", followed.path.with_name("moved"))
    assert night() == {}


def test_a_pass_that_was_cut_off_is_finished_by_the_next(cli, hub, tree, night, monkeypatch):
    tree.commit(tree.nix("grill") | tree.nix())
    cli("packaging", "add", "main", "--git", tree.path)

    def store(*args, real=loading.store):
        if real(*args) and args[3].name == "oven":
            raise StoppedError

    with monkeypatch.context() as patch, pytest.raises(StoppedError):  # noqa: PT012
        patch.setattr(loading, "store", store)
        follow.follow(hub, "main")
    assert night() == {"added": ["oven"]}
    assert names(cli) == ["grill", "oven"]


def test_removing_the_repository(cli, followed, night):
    cli("packaging", "remove", "main", code=2)
    cli("packaging", "remove", "main", "--yes")
    assert names(cli) == []
    cli("packaging", "add", "main", "--git", followed.path)
    assert night() == {"added": ["oven"]}
    cli("packaging", "remove", "main", "--yes", "--keep-packages")
    cli("patch", "remove", "oven", "hot", "--yes")
    assert cli.names("1.0") == ["cold"]


def test_a_backup_holds_it(cli, followed, night, tmp_path, monkeypatch):
    cli("backup", tmp_path / "backup.gz")
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "new"))
    cli("restore", tmp_path / "backup.gz")
    followed.commit(followed.nix(hot=followed.hot))
    assert night() == {"changed": ["oven"]}
