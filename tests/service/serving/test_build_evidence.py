"""What builds showed holds as long as its inputs do, and no longer."""

import pytest

from patchhub.builder.containers import gpu
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages import packages, releases
from patchhub.service.packages.mounts import mount
from tests.kit import oven
from tests.support import GitRepo

pytestmark = pytest.mark.usefixtures("toolchains")


def kinds(cli, code=0):
    return [it["kind"] for it in cli.night(code=code)]


def test_a_further_source_that_changes_is_built_again(cli, hub, package, tmp_path):
    extra = GitRepo(tmp_path / "extra")
    extra.commit({"tray": "good\n"}, tag="a")
    extra.commit({"tray": "bad\n"}, tag="b")
    cli.add("hot", package.diff(oven(s5=50)))
    source = {"git": str(extra.path), "path": "extra", "rev": "a"}
    recipe = {"command": "grep good extra/tray oven.c"}
    packages.update(hub, "oven", {"sources": {"extra": source}, "build": recipe})
    assert kinds(cli) == []
    assert cli.names("1.0", "--require-verified") == ["hot"]
    packages.update(hub, "oven", {"sources": {"extra": {"rev": "b"}}})
    assert "not been built" in cli("resolve", "oven", "1.0", "--require-verified", code=1).err
    assert kinds(cli, code=1) == ["build fails"]


def test_a_worker_without_a_gpu_keeps_a_failed_check(cli, hub, package, monkeypatch):
    cli.add("hot", package.diff(oven(s5=50)))
    packages.update(hub, "oven", {"build": {"command": "true", "check": "false", "gpu": True}})
    monkeypatch.setattr(gpu, "with_gpu", lambda run: run)
    for has_one in (True, False):
        monkeypatch.setattr(gpu, "gpu_present", lambda has_one=has_one: has_one)
        cli("verify", "oven", "1.0", code=1)
        cli("resolve", "oven", "1.0", "--require-verified", code=1)


def test_a_check_that_did_not_run_verifies_nothing(cli, hub, package, monkeypatch):
    cli.add("hot", package.diff(oven(s5=50)))
    packages.update(hub, "oven", {"build": {"command": "cat oven.c", "check": "true", "gpu": True}})
    monkeypatch.setattr(gpu, "gpu_present", lambda: False)
    cli("verify", "oven", "1.0")
    assert "no GPU" in cli("resolve", "oven", "1.0", "--require-verified", code=1).err


def test_a_toolchain_that_left_the_matrix_is_not_reported(cli, hub, package):
    cli.add("hot", package.diff(oven(s5=50)))
    packages.update(hub, "oven", {"build": {"command": "false"}, "matrix": {"fan": ["fast"]}})
    assert kinds(cli, code=1) == ["build fails"]
    packages.update(hub, "oven", {"matrix": {"fan": ["slow"]}})
    assert cli.json("package", "show", "oven")["findings"] == []


def test_a_retired_patch_is_not_too_narrow(cli, hub, package):
    cli.add("door", package.diff({"door.c": "int door = 2;\n"}))
    cli.add("hot", package.diff(oven(s5=50)), "--when", "fan == fast")
    packages.update(hub, "oven", {"build": {"command": "grep 50 oven.c"}})
    cli("verify", "oven", "1.0", "--with", "fan=slow", code=1)
    assert [it["kind"] for it in cli.json("package", "show", "oven")["findings"]] == ["too narrow"]
    cli("retire", "oven", "hot", "--from", "1.0")
    assert [it["kind"] for it in cli.json("package", "show", "oven")["findings"]] == ["build fails"]


def test_a_submodule_of_an_old_head_is_not_pinned_for_the_new_one(cli, hub, package, tmp_path):
    extra = GitRepo(tmp_path / "extra")

    def advance():
        commit = extra.commit({})
        package.git("update-index", "--add", "--cacheinfo", f"160000,{commit},extra")
        package.git("commit", "-q", "-m", "Advance")
        releases.refresh(LoadedPackage(hub, "oven"))
        return commit

    source = {"git": str(extra.path), "path": "extra"}
    packages.update(hub, "oven", {"upstream": {"branch": "main"}, "sources": {"extra": source}})
    old = advance()
    with LoadedPackage(hub, "oven") as slow:
        new = advance()
        assert mount(slow, slow.known("main"), "extra").commit == old
    with LoadedPackage(hub, "oven") as project:
        assert mount(project, project.known("main"), "extra").commit == new


def test_a_reload_takes_the_new_settings(hub, package):
    """A verdict's key is made from the package's row, and its tree from the settings."""
    project = LoadedPackage(hub, "oven")
    assert project.settings.sources == {}
    packages.update(hub, "oven", {"sources": {"extra": {"git": str(package.path), "path": "extra"}}})
    project.reload()
    assert list(project.settings.sources) == ["extra"]
