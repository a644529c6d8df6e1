"""`export` replaces only what the store has read."""

import shutil

import pytest

from patchhub.service.catalog.comments import carry_comments
from tests.kit import oven
from tests.service.catalog.test_catalog import (
    edit,
    folder,  # noqa: F401
    sync,
    when,
)

# ruff: noqa: F811


@pytest.fixture
def clone(cli, package, tmp_path):
    """A copy of the export of a package that was never synced."""
    package.git("tag", "v1.1")
    cli.add("hot", package.diff(oven(s5=50)), "--when", "cuda >= 13", "--why", "Cold.")
    cli("release", "pin", "oven", "1.5", "--commit", "v1.0")
    cli("export", tmp_path / "catalog")
    return shutil.copytree(tmp_path / "catalog", tmp_path / "clone") / "oven"


@pytest.mark.parametrize(
    ("old", "new"),
    [('when = "cuda >= 13"\n', ""), ('why = "Cold."\n', ""), (">= 13", ">= 12"), ('"1.5"', '"1.6"')],
)
def test_an_edit_in_a_clone_is_kept(cli, clone, old, new):
    edit(clone, old, new)
    before = (clone / "package.toml").read_text()
    assert "not in the store" in cli("export", clone.parent, code=2).err
    assert (clone / "package.toml").read_text() == before


def test_a_sync_takes_what_was_removed_in_a_clone(cli, clone):
    edit(clone, 'when = "cuda >= 13"\n', "")
    assert sync(cli, clone)["changes"] == ["patch hot: when"]
    assert when(cli) == ""


def test_a_clone_that_is_only_behind_is_written(cli, clone):
    cli("patch", "set", "oven", "hot", "--when", "cuda >= 12")
    cli("export", clone.parent)
    assert "cuda >= 12" in (clone / "package.toml").read_text()


def test_a_table_that_was_removed_comes_back_only_after_a_sync_has_said_so(cli, clone):
    text = (clone / "package.toml").read_text()
    edit(clone, text[text.index("[[release]]") : text.index("[[patch]]")], "")
    cli("export", clone.parent, code=2)
    assert sync(cli, clone)["notes"] == ["release 1.5 is in the store alone, and stays."]
    cli("export", clone.parent)
    assert (clone / "package.toml").read_text() == text


def test_a_decision_that_was_taken_out_of_a_clone_is_an_edit(cli, folder, tmp_path):
    sync(cli, folder)
    cli("patch", "set", "oven", "hot", "--why", "Cold.")
    cli("export", folder.parent)
    clone = shutil.copytree(folder.parent, tmp_path / "clone") / "oven"
    edit(clone, 'why = "Cold."\n', "")
    cli("export", clone.parent, code=2)


def test_a_store_that_never_read_the_catalog_does_not_overwrite_it(cli, folder, upstream):
    assert "no package" in cli("export", folder.parent).out
    cli("package", "add", "oven", "--git", upstream.path)
    cli("export", folder.parent, code=2)


def test_files_keep_their_names_and_a_stranger_is_never_overwritten(cli, folder, upstream):
    (folder / "hot.patch").rename(folder / "0001.patch")
    edit(folder, "hot.patch", "0001.patch")
    sync(cli, folder)
    for name in ("hot.patch", "cold.patch"):
        (folder / name).write_text("A draft.")
    cli.add("hot", hotter := upstream.diff(oven(s5=51)), "--replace", base="1.10")
    cli("export", folder.parent)
    assert (folder / "0001.patch").read_bytes() == hotter
    cli.add("cold", cold := upstream.diff(oven(s25=0)), base="1.10")
    assert "cold.patch is in the way" in cli("export", folder.parent, code=2).err
    assert "cold" not in (folder / "package.toml").read_text()
    cli("export", folder.parent, "--force")
    assert [(folder / it).read_bytes() for it in ("hot.patch", "cold.patch")] == [b"A draft.", cold]


def test_a_new_patch_does_not_take_the_file_of_another(cli, folder, upstream):
    hot = (folder / "hot.patch").rename(folder / "cold.patch").read_bytes()
    edit(folder, "hot.patch", "cold.patch")
    sync(cli, folder)
    cli.add("cold", cold := upstream.diff(oven(s25=0)), base="1.10")
    cli("export", folder.parent)
    assert [(folder / it).read_bytes() for it in ("cold.patch", "cold-2.patch")] == [hot, cold]


def test_an_export_keeps_comments(cli, folder):
    edit(folder, '>= 13"', '>= 13"  # Asked for by the GPU team.')
    sync(cli, folder)
    cli("patch", "set", "oven", "hot", "--when", "cuda >= 12")
    cli("export", folder.parent)
    text = (folder / "package.toml").read_text()
    assert text.startswith("# A comment.\nformat = 1\n")
    assert 'when = "cuda >= 12"  # Asked for by the GPU team.\n' in text


def test_a_comment_follows_its_key_or_else_its_table():
    old = (
        'format = 1\r\n# On a.\r\n[[patch]]\r\nName = "a"\r\nwhy = """\r\n# text\r\n"""\r\n'
        'when = "x" # Gone.\r\n'
        "[[patch]] # On b.\nname = 'b'\nsymptoms = [\n  '#error [', # Inner.\n]\n[matrix] # No table.\n# End."
    )
    new = 'format = 1\n\n[[patch]]\nname = "b"\nsymptoms = ["#error ["]\n\n'
    new += '[[patch]]\nname = "a"\nwhy = """\n# text\n\n"""\n'
    assert carry_comments(old, new) == (
        'format = 1\n\n[[patch]]  # On b.\nname = "b"\n# Inner.\nsymptoms = ["#error ["]\n\n'
        '# On a.\n# Gone.\n[[patch]]\nname = "a"\nwhy = """\n# text\n\n"""\n\n# No table.\n# End.\n'
    )


def test_an_export_names_what_it_could_not_pin(cli, folder, web, tmp_path):
    edit(folder, 'file = "hot.patch"', f'url = "{web.url}/hot.patch"')
    sync(cli, folder)
    for out in (tmp_path / "out", folder.parent):
        said = cli("export", out).out
        assert "oven hot has no pin" in said
        assert "404" in said
    shutil.copy(folder / "hot.patch", web.folder)
    assert cli.json("export", folder.parent)["unpinned"] == []
    assert "sha256" in (folder / "package.toml").read_text()
