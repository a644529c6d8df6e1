"""Nothing in a repository reaches this machine's files or its private addresses."""

import pytest

from patchhub.errors import InputError
from patchhub.service.core.callers import Caller
from patchhub.service.repositories import checkout, repositories
from patchhub.service.repositories.model import NewRepository
from tests.support import GitRepo


@pytest.mark.parametrize("way", ["link", "relative link", "absolute", "dots"])
def test_no_path_leaves_the_tree(cli, tree, night, unread, tmp_path, way):
    (outside := tmp_path / "secret.patch").write_bytes(tree.cold)
    files, climbing = tree.nix() | tree.buildroot("stove"), "../" * 30 + str(outside)[1:]
    if "link" not in way:
        named = str(outside) if way == "absolute" else climbing
        files["pkgs/oven/package.nix"] = files["pkgs/oven/package.nix"].replace("./hot.patch", named)
    tree.commit(files)
    if "link" in way:
        for path in ("pkgs/oven/hot.patch", "package/stove/0002-cold.patch"):
            tree.link(path, outside if way == "link" else climbing)
    cli("packaging", "add", "main", "--git", tree.path)
    assert night() == ({"held": 2} if "link" in way else {"held": 1, "added": ["stove"]})
    assert ("pkgs/oven/package.nix", 6) in unread()


def test_a_link_inside_the_tree_is_followed(cli, tree, night):
    tree.commit(tree.nix() | {"shared/hot.patch": tree.hot})
    tree.link("pkgs/oven/hot.patch", "../../shared/hot.patch")
    tree.link("loop", "loop")
    tree.link("again", ".")
    cli("packaging", "add", "main", "--git", tree.path)
    assert night() == {"added": ["oven"]}


def test_a_folder_that_becomes_a_submodule_removes_nothing(cli, followed, night, unread):
    followed.git("rm", "-rq", "pkgs")
    followed.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},pkgs")
    followed.git("commit", "-qm", "Split")
    assert night() == {"held": 1}
    assert set(unread()) == {("pkgs", 1)}
    assert cli.names("1.0") == ["hot", "cold"]


def test_limits(cli, followed, night, monkeypatch):
    monkeypatch.setattr(checkout, "MAX_FILE", 1000)
    monkeypatch.setattr("patchhub.packaging.files.MAX_FILE", 1000)
    followed.commit({"pkgs/oven/hot.patch": b"Long.\n" * 200 + followed.hot})
    assert night() == {"held": 1}
    monkeypatch.setattr(checkout, "MAX_ENTRIES", 4)
    followed.commit({})
    assert "problem" in night(code=1)


@pytest.mark.parametrize("spelling", ["{}", "file://{}"])
@pytest.mark.parametrize("added_as", ["a URL", "a path through the API"])
def test_only_a_local_path_may_name_local_upstreams(cli, hub, tree, night, monkeypatch, spelling, added_as):
    monkeypatch.setenv("PATCHHUB_ALLOW", str(tree.path.parent))
    tree.commit(tree.nix(url=spelling.format(tree.upstream.path)))
    if added_as == "a URL":
        cli("packaging", "add", "main", "--git", f"file://{tree.path}")
    else:
        repositories.add(hub.acting(Caller("ann", "admin")), NewRepository(name="main", git=str(tree.path)))
    assert night() == {"held": 1}


def test_addresses_pass_the_guard_even_in_a_local_repository(cli, tree, night, web, monkeypatch):
    files = tree.nix(url=f"{web.url}/oven.git") | tree.nix("grill")
    download = f'(fetchurl {{ url = "{web.url}/hot.patch"; hash = ""; }})'
    files["pkgs/grill/package.nix"] = files["pkgs/grill/package.nix"].replace("./hot.patch", download)
    (web.folder / "hot.patch").write_bytes(tree.hot)
    tree.commit(files)
    cli("packaging", "add", "main", "--git", tree.path, "--path", "pkgs/*")
    assert (night(), web.asked) == ({"held": 2}, [])
    monkeypatch.setenv("PATCHHUB_ALLOW", "127.0.0.1")
    assert night(code=1) == {"added": ["grill", "oven"]}
    monkeypatch.delenv("PATCHHUB_ALLOW")
    web.asked.clear()
    night(code=1)
    assert web.asked == []


def test_an_api_caller_names_no_private_address_and_no_other_variable(hub, tree, web):
    remote, public = hub.acting(Caller("ann", "admin")), "https://code.test/tree.git"
    for given in (
        {"git": str(tree.path)},
        {"git": web.url},
        {"git": public, "fork": web.url},
        {"git": public, "forge_api": web.url},
        {"git": public, "token_variable": "PATCHHUB_DATABASE_URL"},
    ):
        with pytest.raises(InputError):
            repositories.add(remote, NewRepository(name="main", **given))
    assert (repositories.list_repositories(hub), web.asked) == ([], [])


def test_a_login_shows_nowhere(cli, web, tmp_path):
    tree = GitRepo(tmp_path / "tree")
    tree.commit({"README": "Bakes.\n"})
    tree.git("clone", "-q", "--bare", ".", str(web.folder / "tree.git"))
    tree.git("--git-dir", str(web.folder / "tree.git"), "update-server-info")
    url = web.url.replace("://", "://ann:hunter2@")
    answers = [
        cli("packaging", "add", "main", "--git", f"{url}/tree.git", "--fork", f"{url}/fork.git", "--json"),
        cli("nightly"),
        cli("packaging", "set", "main", "--git", f"{url}/gone.git"),
        cli("nightly", "--json", code=3),
        *(cli(*it, "--json") for it in (("packaging", "show", "main"), ("packaging", "list"), ("history",))),
        cli("run", "report", 2),
    ]
    assert "Reading main" in answers[1].err
    assert not [it for it in answers if "hunter2" in it.out + it.err]
