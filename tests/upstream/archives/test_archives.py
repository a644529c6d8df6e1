import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile

import pytest

from patchhub.diff.tree import EXECUTABLE, SYMLINK, File
from patchhub.errors import InputError
from patchhub.upstream.archives import commits
from patchhub.upstream.git.export import export
from patchhub.upstream.git.repo import Repo, Snapshot
from patchhub.upstream.locations import ForgeLink, forge_link, same_repo
from tests.kit import tarball

PLAIN = gzip.decompress(tarball({"a": "a", "b": "b"}))


def packed(program, data=PLAIN):
    return subprocess.run(program.split(), input=data, capture_output=True, check=True).stdout


def imported(tmp_path, data, cache="cache"):
    (tmp_path / "archive").write_bytes(data)
    store = commits.Archives("test", tmp_path / cache)
    return Snapshot(store.repo, store.commit(str(tmp_path / "archive"), None)[0])


def test_modes_links_and_odd_names_survive(tmp_path):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:xz") as tar:
        for name, kind, target in [
            ("./p/run", tarfile.REGTYPE, ""),
            ('p/a "b"\né', tarfile.LNKTYPE, "./p/run"),
            ("p/link", tarfile.SYMTYPE, "/etc"),
            ("p/.git/config", tarfile.REGTYPE, ""),
            ("p/device", tarfile.CHRTYPE, ""),
        ]:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode, entry.size = (
                kind,
                target,
                0o755,
                2 * (kind == tarfile.REGTYPE),
            )
            tar.addfile(entry, io.BytesIO(b"hi"))
    tree = imported(tmp_path, out.getvalue())
    assert {path: tree.read(path) for path in tree.paths()} == {
        "run": File(b"hi", EXECUTABLE),
        'a "b"\né': File(b"hi", EXECUTABLE),
        "link": File(b"/etc", SYMLINK),
    }


def test_equal_files_give_one_commit_in_any_format_and_cache(tmp_path):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("other/src/a.c", "int a;\n")
    assert (
        imported(tmp_path, out.getvalue()).commit
        == imported(tmp_path, tarball({"src/a.c": "int a;\n"}), "2").commit
    )


@pytest.mark.parametrize(
    "data",
    [
        PLAIN,
        bz2.compress(PLAIN),
        gzip.compress(PLAIN) + b"Other bytes",
        lzma.compress(PLAIN[:700]) + bytes(8) + lzma.compress(PLAIN[700:], preset=9),
        lzma.compress(PLAIN, lzma.FORMAT_ALONE),
    ],
    ids=range(5),
)
def test_every_packing_of_a_tar_is_read(data):
    assert commits.unpack(data, 1 << 20) == {"oven/a": b"a", "oven/b": b"b"}


@pytest.mark.parametrize("program", ["zstd", "zstd --long=27", "pzstd", "lzip"])
def test_zstd_and_lzip_are_read_whole_or_refused(program):
    data = packed(program, PLAIN[:700]) + packed(program, PLAIN[700:])
    assert commits.unpack(data, 1 << 20) == {"oven/a": b"a", "oven/b": b"b"}
    for damaged in (packed(program, PLAIN[:1024]) + data[:9], data[:-3], data[:30] + b"????" + data[34:]):
        with pytest.raises(InputError, match="no whole"):
            commits.unpack(damaged, 1 << 20)


def test_a_packing_that_is_not_read_is_named():
    with pytest.raises(InputError, match="packed with 7-Zip"):
        commits.unpack(b"7z\xbc\xaf\x27\x1c", 1 << 20)


@pytest.mark.parametrize(
    ("names", "paths"),
    [
        (".DS_Store ._oven __MACOSX/oven/._a oven/a", "a"),
        ("pax_global_header oven/src/a", "src/a"),
        ("README oven-1.1.sha256 oven-1.1/a", "a"),
        ("README src/a", "README src/a"),
        ("Makefile zlib-1.3/a", "Makefile zlib-1.3/a"),
        ("oven-1.1/a tools-2.0/a", "oven-1.1/a tools-2.0/a"),
    ],
)
def test_stray_files_do_not_hide_the_top_folder(tmp_path, names, paths):
    tree = imported(tmp_path, tarball(dict.fromkeys(names.split(), "x"), top=""))
    assert sorted(tree.paths()) == paths.split()


def test_a_zip_from_windows_has_folders(tmp_path):
    out, entry = io.BytesIO(), zipfile.ZipInfo("oven\\src\\a.c")
    entry.create_system = 0
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(entry, "int a;\n")
    assert imported(tmp_path, out.getvalue()).paths() == {"src/a.c"}


def test_nothing_is_written_through_a_link(tmp_path):
    (tmp_path / "victim").mkdir()
    link = tarfile.TarInfo("oven/out")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "victim")
    tree = imported(tmp_path, link.tobuf() + gzip.decompress(tarball({"out/file": "x"})))
    export(tree.repo, tree.commit, "", tmp_path / "tree")
    assert (tmp_path / "tree/out/file").read_text() == "x"
    assert list((tmp_path / "victim").iterdir()) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (tarball({"../a": "x"}), "outside"),
        (tarball({"/a": "x"}, top=""), "outside"),
        (tarball({"a": "x" * 5000}), "more than"),
        (tarball({}), "no files"),
        (tarball({"a": "".join(map(str, range(900)))})[:-400], "no whole"),
        (b"<html>Not found</html>", "no whole"),
        (PLAIN[:1100], "no whole"),
        (PLAIN[:1024] + b"????" + PLAIN[1028:], "no whole"),
        (gzip.compress(PLAIN[:3072])[:-8] + bytes(8), "no whole"),
        (lzma.compress(PLAIN)[:-40], "no whole"),
        (b"BZh9junk", "no whole"),
        (b"PK\3\4junk", "no whole"),
        (tarball({"a\0" + "b" * 200: "x"}), "outside"),
    ],
    ids=range(13),
)
def test_a_bad_archive_is_refused(tmp_path, monkeypatch, data, cause):
    monkeypatch.setattr(commits, "MAX_UNPACKED", 4096)
    with pytest.raises(InputError, match=cause):
        imported(tmp_path, data)


def test_an_export_ignores_attributes_and_lists_what_is_missing(upstream, tmp_path):
    commit = upstream.commit({".gitattributes": "a export-ignore\n", "a": "a\n", "sub/big": "big\n"})
    blob = upstream.git("rev-parse", "HEAD:sub/big")
    (upstream.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with Repo(upstream.path) as repo:
        assert export(repo, commit, "", tmp_path / "out") == ["sub/big"]
    assert (tmp_path / "out/a").read_text() == "a\n"


@pytest.mark.parametrize(
    ("tail", "pull", "commit"),
    [
        ("/pull/12", 12, None),
        ("/pull/12.patch?full_index=1", 12, None),
        ("/pull/12/files#diff-1", 12, None),
        ("/-/merge_requests/12/diffs", 12, None),
        ("/pull/12/commits/abcdef123", None, "abcdef123"),
        ("/-/merge_requests/12/diffs?commit_id=abcdef123", None, "abcdef123"),
        ("/-/commit/abcdef123.diff", None, "abcdef123"),
    ],
)
def test_forge_links(tail, pull, commit):
    assert forge_link(f"https://example.org/a/b{tail}") == ForgeLink("https://example.org/a/b", pull, commit)


def test_one_repository_has_several_addresses():
    assert same_repo("git@example.org:A/b.git", "https://example.org/a/b/")
    assert not same_repo("https://example.org/fork/b", "https://example.org/a/b")
