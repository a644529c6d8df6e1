"""`sync` checks what `add` checks: at once if it can, or else at first use."""

import re

import pytest

from tests.kit import oven


@pytest.fixture
def sync(cli, package, tmp_path):
    def load(keys="", patch=None, code=0):
        (folder := tmp_path / "catalog/oven").mkdir(parents=True, exist_ok=True)
        (folder / "hot.patch").write_bytes(patch or package.diff(oven(s5=50)))
        origin = "" if "url" in keys else 'file = "hot.patch"\n'
        head = f'[upstream]\ngit = "{package.path}"\n[[patch]]\nname = "hot"\nbase = "1.0"\n'
        (folder / "package.toml").write_text(head + origin + keys)
        return cli("sync", folder, code=code)

    return load


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("cuad >= 12.8", "`cuda` meant"),
        ("verison < 2", "`version` meant"),
        ("cudnn_frontend >= 1.1", "`cudnn-frontend` meant"),
        ("troch >= 2", "`torch` meant"),
        ("cuda >= 12.8 and cuda < 12", "never hold"),
        ("version < 1 and version > 2", "never hold"),
    ],
)
def test_a_slip_in_a_condition_is_refused_everywhere(cli, package, sync, when, cause):
    assert cause in sync(f'when = "{when}"', code=2).err
    assert cause in cli.add("hot", package.diff(oven(s5=50)), "--when", when, code=2).err
    sync()
    assert cause in cli("patch", "set", "oven", "hot", "--when", when, code=2).err
    assert cause in sync(f'when = "{when}"', code=2).err
    assert cli.names("1.0") == ["hot"]


def test_real_axes_are_taken(cli, sync):
    sync('when = "blas == mkl and not rocm and (cudf or cudart or cuda12 or cython or pytorch)"')
    cli("package", "set", "oven", "--matrix", "cudb=1")
    cli("patch", "set", "oven", "hot", "--when", "cudb")


def test_a_parameter_must_be_in_the_patch(cli, sync):
    sync()
    assert cli.names("1.0") == ["hot"]
    assert "no @ptxas@" in cli("patch", "set", "oven", "hot", "--parameter", "ptxas", code=2).err
    assert "no @ptxas@" in sync('parameters = ["ptxas"]', code=2).err


def test_a_patch_that_was_cut_short_is_not_served(cli, package, sync):
    whole = package.diff(oven(s5=50, s25=250))
    cut = whole[: whole.index(b" int shelf_7 ")]
    assert "truncated" in cli.add("hot", cut, code=1).err
    sync(patch=cut)
    assert "truncated" in cli("resolve", "oven", "1.0", code=1).err
    sync(patch=re.sub(rb"index .*\n", b"", cut))
    assert "cut short?" in cli("resolve", "oven", "1.0", code=1).err
    sync(patch=whole[: whole.rindex(b"@@ -")])  # a hand may have taken the last hunk out
    assert "cut short?" in cli("resolve", "oven", "1.0").err


@pytest.mark.parametrize("options", [[], ["--include", "oven.c"]])
def test_a_cut_patch_that_is_stored_already_is_not_served(cli, package, monkeypatch, options):
    whole = package.diff(oven(s5=50, s25=250))
    with monkeypatch.context() as as_released:
        as_released.setattr("patchhub.diff.repair.file._Target._stops_early", lambda *_: False)
        as_released.setattr("patchhub.diff.apply.on_base._as_gnu", lambda *_, **__: None)
        cli.add("hot", whole[: whole.index(b" int shelf_7 ")], *options)
    (problem,) = cli.json("resolve", "oven", "1.0", code=1)["problems"]
    assert (problem["name"], "truncated" in problem["reason"]) == ("hot", True)
    cli.add("hot", whole.replace(b"= 50", b"= 51"), "--replace")  # edited by hand, but whole
    assert cli.names("1.0") == ["hot"]


@pytest.mark.parametrize(("glob", "hint"), [("tests/", "`tests/*`"), ("tset/*", "oven.c")])
def test_a_glob_that_matches_nothing_is_refused(cli, package, sync, glob, hint):
    patch = package.diff(oven(s5=50) | {"tests/hot.c": "int hot;\n"})
    assert hint in cli.add("hot", patch, "--exclude", glob, code=2).err
    sync(f'include = ["oven.c", "{glob}"]', patch)
    assert hint in cli("resolve", "oven", "1.0", code=1).err
    sync('exclude = ["tests/*"]', patch)
    assert b"tests/" not in cli.served("1.0")[0]


def test_an_export_pins_a_download_that_nothing_has_used_yet(cli, package, sync, web, tmp_path, monkeypatch):
    (web.folder / "hot.patch").write_bytes(package.diff(oven(s5=50)))
    sync(f'url = "{web.url}/hot.patch"')
    assert web.asked == []
    cli("export", tmp_path / "out")
    (web.folder / "hot.patch").write_bytes(package.diff(oven(s5=51)))
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "second"))
    cli("sync", tmp_path / "out")
    assert "on record" in cli("resolve", "oven", "1.0", code=1).err
