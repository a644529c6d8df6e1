"""One small package in each format, whose source is an archive."""

import codecs
import hashlib

import pytest

from tests.kit import oven, tarball

NEW = oven(s14=41, s5=55)
CONDA = """\
package:
  name: oven
  version: "1.0"
source:
  url: URL/oven-1.0.tar.gz
  sha256: HASH
  patches:
    - moved.patch
    - taken.patch
"""
DEFINITIONS = {
    "nix": {
        "package.nix": """\
mk rec {
  pname = "oven";
  version = "1.0";
  src = fetchurl { url = "URL/oven-${version}.tar.gz"; sha256 = "HASH"; };
  patches = [ ./moved.patch ./taken.patch ];
}
"""
    },
    "conda": {"meta.yaml": CONDA},
    "buildroot": {"oven.mk": "OVEN_VERSION = 1.0\nOVEN_SITE = URL\n"},
    "debian": {
        "debian/changelog": "oven (1.0-1) unstable; urgency=low\n\n  * First.\n\n"
        " -- A Baker <baker@example.org>  Mon, 01 Jan 2024 10:00:00 +0000\n",
        "debian/watch": "version=4\nURL/ oven-(.*)\\.tar\\.gz\n",
        "debian/patches/series": "moved.patch\ntaken.patch\n",
    },
}


def state(folder):
    return {it.name: it.read_bytes() for it in folder.rglob("*") if it.is_file()}


@pytest.fixture
def package(upstream, web, tmp_path):
    """Writes one, with texts replaced. In 2.0 `moved` needs new context, and `taken` is upstream."""
    upstream.commit(oven(), tag="v1.0")
    patches = {"moved.patch": upstream.diff(oven(s3=33)), "taken.patch": upstream.diff(oven(s14=41))}
    upstream.commit(NEW, tag="v2.0")
    for version, files in {"1.0": oven(), "2.0": NEW}.items():
        (web.folder / f"oven-{version}.tar.gz").write_bytes(tarball(files))
    digest = hashlib.sha256((web.folder / "oven-1.0.tar.gz").read_bytes()).hexdigest()

    def write(kind, changes=None, name="oven"):
        folder = tmp_path / "my packages" / name
        (own := folder / "debian/patches" if kind == "debian" else folder).mkdir(parents=True)
        for file, data in patches.items():
            (own / file).write_bytes(data)
        for file, template in DEFINITIONS[kind].items():
            text = template
            for old, new in {**(changes or {}), "URL": web.url, "HASH": digest}.items():
                text = text.replace(old, new)
            (folder / file).write_text(text)
        return folder

    return write


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_read_only_files_as_windows_saves_them(cli, package, kind):
    folder = package(kind)
    files = [it for it in folder.rglob("*") if it.is_file()]
    for file in files:
        file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n"))
        file.chmod(0o444)
    report = cli.json("refresh", folder, "--onto", "latest")
    assert [it["action"] for it in report["patches"]] == ["rewrite", "remove"]
    assert {it.stat().st_mode & 0o777 for it in files if it.exists()} == {0o444}


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_a_patch_is_not_rewritten_through_a_link_that_leaves_the_package(cli, package, kind, tmp_path):
    folder = package(kind)
    link = next(folder.rglob("moved.patch"))
    link.symlink_to(link.rename(tmp_path / "shared.patch"))
    before = state(folder)
    assert cli.json("refresh", folder, "--onto", "2.0", code=1)["patches"][0]["action"] == "by-hand"
    assert state(folder) == before


def test_a_link_within_the_package_is_written_through(cli, package):
    link = package("conda") / "moved.patch"
    link.symlink_to(link.rename(link.with_name("real.patch")))
    cli("refresh", link.parent, "--onto", "2.0")
    assert link.is_symlink()
    assert b"= 55" in link.read_bytes()


def test_nothing_is_deleted_in_a_linked_folder(cli, package, tmp_path):
    folder = package("conda", {"taken.patch": "common/taken.patch"})
    (shared := tmp_path / "shared").mkdir()
    (folder / "taken.patch").rename(shared / "taken.patch")
    (folder / "common").symlink_to(shared)
    assert cli.json("refresh", folder, "--onto", "2.0")["deleted"] == []


def test_a_recipe_that_links_to_a_patch_under_another_name_shares_it(cli, package):
    folder, other = package("conda"), package("conda", {"moved.patch": "alias.patch"}, name="lts")
    (other / "alias.patch").symlink_to(folder / "moved.patch")
    assert cli.json("refresh", folder, "--onto", "2.0", code=1)["patches"][0]["action"] == "by-hand"


@pytest.mark.parametrize("kind", ["nix", "buildroot", "debian"])
def test_an_empty_patch_file_is_reported_and_stops_nothing(cli, package, kind):
    folder = package(kind)
    next(folder.rglob("taken.patch")).write_bytes(b"")
    report = cli.json("refresh", folder, "--onto", "2.0")
    assert [it["kind"] for it in report["remarks"]] == ["left"]


def test_a_version_is_not_set_without_its_source(cli, package):
    folder = package("buildroot", {"URL\n": "URL\nOVEN_SOURCE = oven-1.0.tar.gz\n"})
    assert cli.json("refresh", folder, "--onto", "2.0", code=1)["problems"]


@pytest.mark.parametrize(
    ("kind", "old", "more", "named"),
    [
        ("nix", "  patches", '  sourceRoot = "oven-1.0";\n', "package.nix:5"),
        ("buildroot", "OVEN_SITE", "OVEN_CPE_ID_VERSION = 1.0\n", "oven.mk:2"),
        ("conda", "  patches", f"  content_sha256: {'a' * 64}\n", "meta.yaml:7"),
    ],
)
def test_what_still_belongs_to_the_old_release_is_a_next_step(cli, package, kind, old, more, named):
    (step,) = cli.json("refresh", package(kind, {old: more + old}), "--onto", "2.0")["todo"]
    assert named in step


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("nix", 'oven_${replaceStrings ["."] ["_"] version}'),
        ("nix", "oven_1_0"),
        ("conda", "oven_1_0"),
        ("buildroot", "oven_$(subst .,_,$(OVEN_VERSION))"),
    ],
)
def test_an_address_may_spell_the_version_with_underscores(cli, package, web, kind, name):
    changes = {"oven-${version}": name, "oven-1.0": name, "= URL\n": f"= URL\nOVEN_SOURCE = {name}.tar.gz\n"}
    folder = package(kind, changes)
    for version in ("1", "2"):
        archive = (web.folder / f"oven-{version}.0.tar.gz").rename(web.folder / f"oven_{version}_0.tar.gz")
    assert cli.json("refresh", folder, "--onto", "latest")["version"] == "2.0"
    text = b"".join(state(folder).values()).decode()
    assert "1_0" not in text
    assert kind == "buildroot" or hashlib.sha256(archive.read_bytes()).hexdigest() in text


@pytest.mark.parametrize("kind", ["nix", "conda"])
def test_a_bump_begun_by_hand_gets_its_hash(cli, package, web, kind):
    folder = package(
        kind, {"1.0": "2.0", " ./moved.patch ./taken.patch": "", CONDA[CONDA.index("  patches") :]: ""}
    )
    cli("refresh", folder, "--from", "1.0", "--onto", "2.0")
    digest = hashlib.sha256((web.folder / "oven-2.0.tar.gz").read_bytes()).hexdigest()
    assert digest.encode() in b"".join(state(folder).values())


def test_a_relative_git_url_starts_at_the_recipe(cli, package):
    source = "  git_url: ../../upstream\n  git_rev: v1.0\n"
    folder = package("conda", {"  url: URL/oven-1.0.tar.gz\n  sha256: HASH\n": source})
    cli("refresh", folder, "--onto", "latest")
    assert source.replace("1.0", "2.0") in (folder / "meta.yaml").read_text()


def test_git_stands_in_for_an_old_archive_that_is_gone(cli, package, web, upstream):
    folder = package("conda")
    (web.folder / "oven-1.0.tar.gz").unlink()
    assert "--repo" in cli("refresh", folder, "--onto", "2.0", code=2).err
    assert cli.json("refresh", folder, "--onto", "2.0", "--repo", upstream.path)["is_finished"]


@pytest.mark.parametrize(
    ("kind", "word"),
    [("nix", "`version`"), ("conda", "build number"), ("buildroot", "OVEN_VERSION"), ("debian", "changelog")],
)
def test_the_step_after_a_commit_is_in_the_formats_own_words(cli, package, upstream, kind, word):
    folder = package(kind)
    upstream.commit({"lamp.c": "int lamp;\n"})
    assert word in cli.json("refresh", folder, "--onto", "main", "--repo", upstream.path)["todo"][0]


@pytest.mark.parametrize("name", ["conda.yaml", "meta.yml", "cuda-recipe.yaml"])
def test_a_recipe_may_have_any_name(cli, package, name):
    changes = {"package:": 'context:\n  version: "1.0"\npackage:', "oven-1.0": "oven-${{ version }}"}
    changes = {'"1.0"': "${{ version }}"} | changes if "recipe" in name else {}
    folder = package("conda", changes)
    assert cli.json("refresh", (folder / "meta.yaml").rename(folder / name), "--onto", "2.0")["is_finished"]


@pytest.mark.parametrize("name", ["moved.patch", "."])
def test_another_path_is_refused_with_the_formats(cli, package, name):
    folder = package("conda")
    (folder / "meta.yaml").unlink()
    assert "Buildroot" in cli("refresh", folder / name, "--onto", "2.0", code=2).err


@pytest.mark.parametrize(("second", "code"), [(NEW, 0), (oven(s5=55), 1)])
def test_an_entry_over_several_addresses_goes_if_all_have_the_patch(cli, package, web, second, code):
    urls = "  url: URL/oven-1.0.tar.gz  # [unix]\n  url: URL/win-1.0.tar.gz  # [win]\n"
    folder = package("conda", {"  url: URL/oven-1.0.tar.gz\n  sha256: HASH\n": urls})
    (web.folder / "win-1.0.tar.gz").write_bytes(tarball(oven()))
    (web.folder / "win-2.0.tar.gz").write_bytes(tarball(second))
    cli("refresh", folder, "--onto", "2.0", code=code)
    assert ("taken" in (folder / "meta.yaml").read_text()) == (folder / "taken.patch").exists() == bool(code)
    assert (b"= 55" in (folder / "moved.patch").read_bytes()) != bool(code)
