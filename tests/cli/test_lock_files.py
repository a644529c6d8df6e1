"""A lock and its vendored files outlast a store that knows less."""

import json

import pytest

from tests.kit import oven


@pytest.fixture
def lock(cli, package, tmp_path, monkeypatch):
    """Runs the project's usual command, once `oven` and `kiln` are locked."""
    cli("package", "add", "kiln", "--git", package.path)
    for name in ("oven", "kiln"):
        cli.add("hot", package.diff(oven(s5=50)), package=name)
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")

    def run(*args, code=0):
        return cli("nix", "lock", "--vendor", "vendored", *args, code=code)

    run()
    return run


@pytest.fixture
def files(tmp_path):
    return lambda: {it: it.read_bytes() for it in (tmp_path / "checkout").rglob("*") if it.is_file()}


def locked(tmp_path):
    packages = json.loads((tmp_path / "checkout/patchhub.lock").read_text())["packages"]
    return {name: [it["name"] for it in each["releases"]["1.0"]] for name, each in packages.items()}


def test_a_store_that_knows_less_changes_nothing(cli, lock, package, files, tmp_path, monkeypatch):
    package.git("tag", "v1.1")
    cli("nightly")
    lock()
    before = files()
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "other"))
    assert "the package kiln" in lock(code=2).err
    package.git("tag", "-d", "v1.1")
    cli("package", "add", "oven", "--git", package.path)
    assert "the patch hot of oven" in lock("oven", code=2).err
    cli.add("hot", package.diff(oven(s5=50)))
    assert "the release 1.1 of oven" in lock("oven", code=2).err
    assert files() == before
    lock("--force")
    assert locked(tmp_path) == {"oven": ["hot"]}


def test_a_colleague_s_revision_of_a_known_patch_stays(cli, lock, package, files, tmp_path, monkeypatch):
    before = files()
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "other"))
    cli("package", "add", "oven", "--git", package.path)
    cli.add("hot", package.diff(oven(s5=40)))
    assert "a revision of the patch hot" in lock("oven", code=2).err
    assert files() == before


def test_a_release_that_someone_locked_stays_and_is_kept_current(cli, lock, package, tmp_path):
    def versions():
        releases = json.loads((tmp_path / "checkout/patchhub.lock").read_text())["packages"]["oven"]
        return {version: len(series) for version, series in releases["releases"].items()}

    package.git("tag", "v1.1-rc1")
    cli("nightly")
    lock("oven", "--version", "1.1-rc1")
    assert versions() == {"1.0": 1, "1.1-rc1": 1}
    cli.add("cold", package.diff(oven(s25=0)))
    lock()
    assert versions() == {"1.0": 2, "1.1-rc1": 2}
    lock("--check")
    lock("--force")
    assert versions() == {"1.0": 2}


def test_a_store_that_cannot_reach_upstream_keeps_the_series(cli, lock, files, tmp_path, monkeypatch):
    before = files()
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "other"))
    cli("package", "add", "oven", "--git", f"file://{tmp_path}/nowhere")
    assert "its entry was kept" in lock("oven", code=1).out
    assert files() == before


def test_locking_one_package_keeps_the_others(cli, lock, package, files, tmp_path):
    cli.add("cold", package.diff(oven(s25=0)))
    lock("oven")
    assert locked(tmp_path) == {"kiln": ["hot"], "oven": ["hot", "cold"]}
    lock("--check")
    before = files()
    assert "kiln would lose" in cli("nix", "lock", "oven", "--vendor", "elsewhere", code=2).err
    assert files() == before


def test_an_edited_vendored_file_is_neither_overwritten_nor_deleted(cli, lock, tmp_path):
    (file,) = tmp_path.glob("checkout/vendored/oven/*")
    file.write_text("An edit.")
    assert "was edited" in lock(code=2).err
    assert "was edited" in cli("nix", "show", "oven", "1.0", "--vendor", file.parent, code=2).err
    cli("retire", "oven", "hot", "--from", "all")
    lock()
    assert file.read_text() == "An edit."


def test_a_file_that_another_lock_names_stays(cli, lock, tmp_path):
    lock("--output", "stable.lock")
    cli("retire", "oven", "hot", "--from", "all")
    lock()
    assert list(tmp_path.glob("checkout/vendored/oven/*"))


@pytest.mark.parametrize("text", ['{"nodes": {}}', '{"format": 2, "packages": {}}', "<<<<<<< ours\n", "[]"])
def test_only_a_lock_is_replaced(lock, tmp_path, text):
    (other := tmp_path / "checkout/flake.lock").write_text(text)
    assert "not a lock file" in lock("--output", other, code=2).err
    assert other.read_text() == text
    lock("--output", other, "--force")


def test_a_login_in_an_earlier_lock_is_taken_out_and_strands_nothing(lock, tmp_path):
    plain, private = "http://127.0.0.1/hub", "http://ann:hunter2@127.0.0.1/hub"
    lock("--url", plain)
    file = tmp_path / "checkout/patchhub.lock"
    file.write_text((clean := file.read_text()).replace(plain, private))
    lock("oven", "--url", private)
    assert file.read_text() == clean
