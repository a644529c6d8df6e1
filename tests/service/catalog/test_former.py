"""The catalog follows removals and new names, and `sync` brings nothing back."""

import shutil

import pytest

from tests.kit import oven


@pytest.fixture(params=["exported", "synced"])
def catalog(request, cli, package, tmp_path):
    cli.add("hot", package.diff(oven(s5=50)))
    cli.add("cold", package.diff(oven(s25=0)))
    cli("release", "pin", "oven", "9.9", "--commit", "v1.0")
    cli("export", folder := tmp_path / "catalog")
    manifest = folder / "oven/package.toml"
    manifest.write_text("# Handle with care.\n" + manifest.read_text())
    if request.param == "synced":
        cli("sync", folder)
    return folder


def files(folder):
    return sorted(str(it.relative_to(folder)) for it in folder.rglob("*") if it.is_file())


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_removed_patch_and_pin_stay_removed(cli, catalog, tmp_path):
    clone = shutil.copytree(catalog, tmp_path / "clone")
    cli("patch", "remove", "oven", "hot", "--yes")
    cli("release", "drop", "oven", "9.9", "--yes")
    assert len(cli.json("sync", catalog)["packages"][0]["notes"]) == 2
    assert cli.json("export", catalog)["removed"] == ["oven/hot.patch"]
    assert files(catalog) == ["oven/cold.patch", "oven/package.toml"]
    for folder in (catalog, clone):
        cli("sync", folder)
        assert cli.names("1.0") == ["cold"]
    cli("resolve", "oven", "9.9", code=1)
    edit(clone / "oven/hot.patch", "= 50", "= 51")
    cli("sync", clone, code=1)
    assert cli.names("1.0") == ["cold"]
    cli("sync", clone, "--force")
    assert cli.names("1.0") == ["hot", "cold"]


def test_a_removed_package_stays_removed_and_fills_no_namesake(cli, catalog, package):
    cli("package", "remove", "oven", "--yes")
    cli("sync", catalog)
    assert cli.json("package", "list")["packages"] == []
    cli("package", "add", "oven", "--git", package.path)
    cli("sync", catalog)
    assert cli.names("1.0") == []
    cli("export", catalog)
    assert files(catalog) == ["oven/package.toml"]


def test_an_export_deletes_a_removed_package_but_no_unsynced_edit(cli, catalog):
    cli("package", "remove", "oven", "--yes")
    edit(catalog / "oven/hot.patch", "= 50", "= 51")
    cli("sync", catalog, code=1)
    cli("export", catalog, code=2)
    edit(catalog / "oven/hot.patch", "= 51", "= 50")
    cli("export", catalog, "oven")
    assert list(catalog.iterdir()) == []


def test_new_names_reach_the_files(cli, catalog):
    cli("patch", "rename", "oven", "hot", "warm")
    edit(catalog / "oven/package.toml", 'name = "hot"', 'name = "hot"\nwhy = "Brr."')
    assert cli.json("sync", catalog)["packages"][0]["changes"] == ["patch warm: why"]
    cli("export", catalog)
    assert files(catalog) == ["oven/cold.patch", "oven/package.toml", "oven/warm.patch"]
    cli("package", "rename", "oven", "stove")
    cli("sync", catalog)
    cli("export", catalog)
    assert files(catalog) == ["stove/cold.patch", "stove/package.toml", "stove/warm.patch"]
    assert "# Handle with care." in (catalog / "stove/package.toml").read_text()
    assert cli.json("sync", catalog)["packages"] == [
        {"name": "stove", "changes": [], "clashes": [], "notes": []}
    ]
    assert [it["name"] for it in cli.json("package", "list")["packages"]] == ["stove"]
    cli("package", "rename", "stove", "Stove")
    assert cli.json("export", catalog)["unchanged"] == ["stove"]
