import os
import random
import shutil
import subprocess
from itertools import pairwise

import pytest

from patchhub.conditions.versions import SCHEMES
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import ByHandError, adapter_for
from patchhub.packaging.formats.debian.changelog import Changelog
from patchhub.packaging.formats.debian.watch import watched
from tests.kit import oven, tarball

ENTRY = "oven ({}) unstable; urgency=low\n\n  * First.\n\n"
ENTRY += " -- A Baker <baker@example.org>  Mon, 01 Jan 2024 10:00:00 +0000\n"
CONTROL = """\
Source: oven
Maintainer: Oven Team <team@example.org>
Build-Depends: debhelper-compat (= 13),
# Not yet: libfoo-dev,
 zlib1g-dev:native | libz-dev, libkvm-dev [kfreebsd-any], check <!nocheck>, stage <stage1>

Package: oven
Architecture: any
Description: bakes
"""
HEADER = b"Description: Raise a shelf\nAuthor: A Baker <baker@example.org>\nForwarded: https://example.org/pull/7\n---\n"
NEW = oven(s14=41, s5=55)


def state(folder):
    return {str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*") if it.is_file()}


def run(*command, cwd):
    environment = os.environ | {"QUILT_PATCHES": "debian/patches"}
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True, stderr=subprocess.STDOUT)


@pytest.fixture
def debian(upstream, web, tmp_path, monkeypatch):
    """For 1.0. In 2.0 `moved` would need fuzz, and `taken` is upstream."""
    monkeypatch.delenv("DEBEMAIL", raising=False)
    upstream.commit(oven(), tag="v1.0")
    files = {
        "changelog": ENTRY.format("1:1.0+dfsg2-3").encode(),
        "control": CONTROL.encode(),
        "rules": b"#!/usr/bin/make -f\n",
        "source/format": b"3.0 (quilt)\n",
        "watch": f"version=4\nopts=repack \\\n  {web.url}/ @PACKAGE@@ANY_VERSION@@ARCHIVE_EXT@\n".encode(),
        "patches/series": b"# Ours\nmoved.patch # keep\nupstream/taken.patch\nstill.diff\n",
        "patches/moved.patch": HEADER + upstream.diff(oven(s3=33)),
        "patches/upstream/taken.patch": upstream.diff(oven(s14=41)),
        "patches/still.diff": upstream.diff(oven(s25=52)),
    }
    for version, source in {"1.0": oven(), "2.0": NEW}.items():
        (web.folder / f"oven-{version}.tar.gz").write_bytes(tarball(source))
    for name, data in files.items():
        (tmp_path / "oven/debian" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "oven/debian" / name).write_bytes(data)
    return tmp_path / "oven/debian"


@pytest.mark.parametrize("path", ["..", ".", "changelog", "patches", "patches/series"])
def test_it_is_read_from_any_of_its_paths(debian, path, web):
    path = (debian / path).resolve()
    (found,) = adapter_for(path, PackageFiles()).read(path).definitions
    assert (found.format, found.name, found.version) == ("debian", "oven", "1.0")
    assert found.source.location == web.url + "/oven-{version}.tar.gz"
    assert found.dependencies == ["debhelper-compat", "zlib1g-dev", "check"]
    assert [it.link for it in found.patches] == ["https://example.org/pull/7", "", ""]


@pytest.mark.debian
def test_dpkg_source_takes_the_bump(cli, debian, web, tmp_path):
    before = state(debian)
    cli("refresh", debian, "--onto", "1.0")
    assert state(debian) == before
    cli("refresh", debian, "--onto", "latest")
    assert (debian / "patches/series").read_text() == "# Ours\nmoved.patch # keep\nstill.diff\n"
    assert (debian / "patches/moved.patch").read_bytes().startswith(HEADER)
    assert (debian / "changelog").read_bytes().endswith(b"\n\n" + before["changelog"])
    fields = run("dpkg-parsechangelog", cwd=debian.parent).splitlines()
    assert {
        "Version: 1:2.0+dfsg1-1",
        "Distribution: UNRELEASED",
        "Maintainer: Oven Team <team@example.org>",
    } < {*fields}
    assert fields[-2:] == ["   * Refresh moved.patch.", "   * Drop upstream/taken.patch."]
    (debian.parent / "oven.c").write_text(NEW["oven.c"])
    shutil.copy(web.folder / "oven-2.0.tar.gz", tmp_path / "oven_2.0+dfsg1.orig.tar.gz")
    run("dpkg-source", "--build", "oven", cwd=tmp_path)
    run("dpkg-source", "--extract", "oven_2.0+dfsg1-1.dsc", "unpacked", cwd=tmp_path)
    assert (tmp_path / "unpacked/oven.c").read_text() == oven(s14=41, s5=55, s3=33, s25=52)["oven.c"]


@pytest.mark.debian
def test_quilt_takes_a_series_that_had_options(cli, debian, upstream):
    for name in ("changelog", "source/format"):
        (debian / name).unlink()
    patches = debian / "patches"
    for name, shelves in {"moved.patch": {"s3": 33}, "still.diff": {"s25": 52}}.items():
        (debian.parent / "new.c").write_text(oven(**shelves)["oven.c"])
        command = ["diff", "-u", "--label", "oven.c", "--label", "oven.c", "new.c", upstream.path / "oven.c"]
        (patches / name).write_bytes(
            HEADER + subprocess.run(command, cwd=debian.parent, capture_output=True, check=False).stdout
        )
    (patches / "series").write_text("moved.patch -p0 -R # keep\nstill.diff -R -p0\n")
    upstream.commit(NEW, tag="v2.0")
    cli("refresh", patches, "--repo", upstream.path, "--from", "1.0", "--onto", "2.0")
    assert (patches / "series").read_text() == "moved.patch # keep\nstill.diff -R -p0\n"
    assert HEADER in (patches / "moved.patch").read_bytes()
    (debian.parent / "oven.c").write_text(NEW["oven.c"])
    run("quilt", "--quiltrc=-", "push", "-a", "--fuzz=0", cwd=debian.parent)
    assert (debian.parent / "oven.c").read_text() == oven(s14=41, s5=55, s3=33, s25=52)["oven.c"]


@pytest.mark.parametrize(("kind", "status"), [("3.0 (quilt)", "rebased"), ("1.0", "clean")])
def test_after_a_bump_by_hand_fuzz_stays_only_where_the_build_allows_it(cli, debian, kind, status):
    (debian / "source/format").write_text(kind)
    (debian / "changelog").write_text(ENTRY.format("2.0-1"))
    (debian / "patches/series").write_text("moved.patch\n")
    assert [it["status"] for it in cli.json("refresh", debian, "--onto", "2.0")["patches"]] == [status]
    assert (debian / "changelog").read_text() == ENTRY.format("2.0-1")


def test_every_vendors_series_is_carried_and_other_lists_are_spared(cli, debian):
    patches = debian / "patches"
    (patches / "series.hurd").write_text("moved.patch\n")
    cli("refresh", debian, "--onto", "2.0", code=1)
    (patches / "series.hurd").unlink()
    (patches / "ubuntu.series").write_text("upstream/taken.patch\nmoved.patch\n")
    cli("refresh", debian, "--onto", "2.0")
    assert (patches / "ubuntu.series").read_text() == "moved.patch\n"
    assert sorted(state(patches)) == ["moved.patch", "series", "still.diff", "ubuntu.series"]


def test_the_packagings_own_tags_are_releases(cli, debian, upstream):
    (debian / "watch").unlink()
    upstream.commit(NEW, tag="upstream/2.0+dfsg")
    cli("refresh", debian, "--repo", upstream.path, "--onto", "latest")
    assert (debian / "changelog").read_text().startswith("oven (1:2.0+dfsg1-1) ")


@pytest.mark.parametrize(
    ("old", "upstream", "release", "new"),
    [
        ("1.0~rc1+ds-2", "1.0~rc1", "1.0", "1.0+ds-1"),
        ("2:1.0-1ubuntu3", "1.0", "1.1-rc2", "2:1.1~rc2-0ubuntu1"),
        ("3.0+really1.0-1", "1.0", "1.1", "3.0+really1.1-1"),
        ("3.0+really1.0-1", "1.0", "3.1", "3.1-1"),
        ("0~20171227-1", "20171227", "20190702", "0~20190702-1"),
        ("1.1.1a", "1.1.1a", "1.1.1b", "1.1.1b"),
        ("1.0-1", "1.0", "0.9", None),
    ],
)
def test_the_new_version(old, upstream, release, new):
    changelog = Changelog.of(ENTRY.format(old))
    assert changelog.upstream == upstream
    if new:
        assert changelog.version_for(release) == new
    else:
        with pytest.raises(ByHandError):
            changelog.version_for(release)


def test_an_unreleased_entry_is_continued():
    entry, older = ENTRY.replace("unstable", "UNRELEASED"), "\n" + ENTRY.format("1.0-1")
    text = Changelog.of(entry.format("1.0-2") + older).with_entry("2.0-1", ["New."], "unused")
    assert text == entry.format("2.0-1").replace("First.\n", "First.\n  * New.\n") + older


@pytest.mark.parametrize(
    ("rule", "location"),
    [
        (
            r'opts="a=s%x y%z%" https://github.com/b/oven/tags .*/v?(\d\S+)\.tar\.gz',
            "https://github.com/b/oven",
        ),
        ("opts=mode=git \\\r\n https://example.org/oven.git refs/tags/v(.*)", "https://example.org/oven.git"),
        (r"https://pypi.debian.net/Oven/Oven-(.+)\.(?:zip|tgz)", "Oven"),
        (
            r"https://example.org/d/oven-([\d.]+)\.tar\.xz debian",
            "https://example.org/d/oven-{version}.tar.xz",
        ),
        (r"https://example.org/(\d+)/oven-(.*)\.tar\.gz", None),
        (r"https://sf.net/oven/ oven-(.*)\.tar\.gz", None),
        ("Version: 5\n\nTemplate: GitHub\nOwner: b\nProject: oven", "https://github.com/b/oven"),
    ],
)
def test_the_watched_source(rule, location):
    source = watched(rule if rule.startswith("Version") else f"# Why\nversion=4\n{rule}\n", "oven")
    assert (source and source.location) == location


@pytest.mark.debian
def test_versions_are_ordered_as_dpkg_orders_them():
    chance, key = random.Random(1), SCHEMES["debian"].key

    def text(most):
        return "".join(chance.choices("0019.+~aZ", k=chance.randrange(most)))

    versions = {
        chance.choice(["", "", "0:", "1:"])
        + chance.choice("01")
        + text(4)
        + chance.choice(["", f"-{text(2)}0", "-1~"])
        for _ in range(150)
    }
    pairs = pairwise(sorted(sorted(versions), key=key))
    script = (f"dpkg --compare-versions '{a}' {'eq' if key(a) == key(b) else 'lt'} '{b}'" for a, b in pairs)
    subprocess.run(["sh", "-exc", "\n".join(script)], check=True)


USUAL = r"s/(\d)[_\.\-\+]?((RC|rc|pre|dev|beta|alpha)\d*)$/$1~$2/"


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize(
    ("options", "old", "new"),
    [
        ("uversionmangle=s/^/0./", "0.1.0-1", "0.2.0-1"),
        (
            r'"repack, uversionmangle=s%(\d{1,2})\.(\d)%${1}.0$2%;tr/a-z/A-Z/, pgpmode=none"',
            "1.00-1",
            "2.00-1",
        ),
        ("uversionmangle=s/^/0~/", "0~1.0-1", "0~2.0-1"),
        (f"uversionmangle={USUAL},dversionmangle=s/@DEB_EXT@//", "1.0+ds-2", "2.0+ds-1"),
        (r"dversionmangle=s/\+nojs//", "1.0+nojs-1", None),
        (r"uversionmangle=s/(.*)/\L$1/", "1.0-1", None),
        ("uversionmangle=s/(?:(?:a{999}){999}){999}//", "1.0-1", None),
    ],
)
def test_the_new_version_is_mangled_as_watch_says(cli, debian, upstream, web, options, old, new, in_git):
    upstream.commit(NEW, tag="v2.0")
    (debian / "changelog").write_text(ENTRY.format(old))
    (debian / "watch").write_text(f"version=4\nopts={options} {web.url}/ oven-(.*)\\.tar\\.gz\n")
    place = ("--repo", upstream.path, "--onto", "2.0") if in_git else ("--onto", "latest")
    report = cli.json("refresh", debian, *place, code=int(not new))
    assert report["base"]
    assert (debian / "changelog").read_text().startswith(f"oven ({new or old})")


def test_a_pre_release_is_found_under_upstreams_name(cli, debian, web):
    (web.folder / "oven-1.0.tar.gz").rename(web.folder / "oven-2.0-rc1.tar.gz")
    (debian / "changelog").write_text(ENTRY.format("2.0~rc1-1"))
    assert cli.json("refresh", debian, "--onto", "2.0")["base"] == "2.0~rc1"


def test_a_version_that_upstream_never_tagged_is_pointed_out(cli, debian, upstream):
    upstream.commit(NEW, tag="v2.0")
    (debian / "changelog").write_text(ENTRY.format("0.7-1"))
    assert "0.7" in cli.json("refresh", debian, "--repo", upstream.path, "--onto", "latest")["todo"][0]
