"""Small archives that would fill the memory or the disk are refused under the cap."""

import gzip
import io
import lzma
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import pytest
import zstandard

from patchhub.errors import InputError
from patchhub.upstream.archives import unpacking
from patchhub.upstream.archives.commits import unpack
from tests.limits.kit import refusal, under_cap

MB = 1 << 20
ZEROS = gzip.compress(bytes(MB))
IMPORT = """
import sys
from pathlib import Path
from patchhub.errors import InputError
from patchhub.upstream.archives.commits import Archives
from patchhub.upstream.git.export import export
store = Archives("oven", Path(sys.argv[1]).parent)
try:
    export(store.repo, store.commit(sys.argv[1], None)[0], "", Path(sys.argv[1]).with_name("tree"))
except InputError as error:
    print(error)
"""


def header(name, size=0, kind=tarfile.REGTYPE, link="", **pax):
    entry = tarfile.TarInfo(name)
    entry.size, entry.type, entry.linkname, entry.pax_headers = size, kind, link, pax
    return entry.tobuf(tarfile.PAX_FORMAT if pax else tarfile.GNU_FORMAT)


def zeros(kind, megabytes=1024):
    return gzip.compress(header("a", megabytes * MB, kind)) + ZEROS * (megabytes + 1)


def zipped(method, data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        archive.writestr("a", data)
    return out.getvalue()


def long_zip_index():
    one = zipped(zipfile.ZIP_STORED, "")
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    index = one[start:end] * 1_000_000
    return one[:start] + index + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(index), start, 0)


def large_dictionary():
    data = bytearray(lzma.compress(header("a") + bytes(1024)))
    data[16] = 38  # 2 GB, in the block's header
    data[20:24] = struct.pack("<L", zlib.crc32(data[12:20]))
    return data


BOMBS = {
    "zeros": (lambda: zeros(tarfile.REGTYPE), "200 times its own size"),
    "an entry of no known kind": (lambda: zeros(b"Z"), "200 times"),
    "a name": (lambda: zeros(tarfile.GNUTYPE_LONGNAME), "header"),
    "a pax header": (lambda: zeros(tarfile.XHDTYPE), "header"),
    "headers without end": (lambda: header("a", kind=tarfile.XHDTYPE) * 5000, "header"),
    "a sparse file": (
        lambda: header("a", **{"GNU.sparse.map": "0,0", "GNU.sparse.size": str(1 << 40)}),
        "200 times",
    ),
    "hard links": (
        lambda: gzip.compress(header("a", MB) + bytes(MB) + header("b", kind=tarfile.LNKTYPE, link="a") * 99),
        "200 times",
    ),
    "a size that leads back": (lambda: header("a") + header("b", -512) + bytes(1024), "no whole"),
    "depth": (lambda: header("a/" * 5000 + "b"), "100 deep"),
    "folders": (
        lambda: gzip.compress(b"".join(header(f"{n}{'/a' * 99}") for n in range(5100))),
        "500,000 entries",
    ),
    "a zip of zeros": (lambda: zipped(zipfile.ZIP_DEFLATED, bytes(65 * MB)), "200 times"),
    "bzip2 in a zip": (lambda: zipped(zipfile.ZIP_BZIP2, "a"), "deflate"),
    "a zip's index": (long_zip_index, "index is too long"),
    "zeros in zstd": (lambda: zstandard.compress(header("a", 60 * MB) + bytes(60 * MB)) * 99, "200 times"),
    "zstd's window": (lambda: b"\x28\xb5\x2f\xfd\0\xa0" + bytes(99), "200 MB of memory"),
    "lzip's dictionary": (lambda: b"LZIP\1\x1d" + bytes(99), "200 MB of memory"),
    "xz's dictionary": (large_dictionary, "200 MB of memory"),
}


def imported(path, data, **cap):
    path.write_bytes(data)
    return subprocess.run(
        under_cap(sys.executable, "-c", IMPORT, path, **cap), capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_is_refused(tmp_path, bomb):
    make, cause = BOMBS[bomb]
    assert cause in imported(tmp_path / "archive", make())


def test_the_command_names_the_limit(cli, tmp_path):
    (tmp_path / "oven-1.tgz").write_bytes(gzip.compress(header("a", 9 << 30)) + bytes(45 * MB))
    cli("package", "add", "oven", "--tarball", tmp_path / "oven-{version}.tgz")
    assert "more than 8 GB" in refusal("release", "pin", "oven", "1")


@pytest.mark.parametrize(
    ("limit", "value", "cause"), [("MAX_IN_FOLDER", 9, "one folder"), ("MAX_NAMES", 20, "names")]
)
def test_folders_count_as_entries(monkeypatch, limit, value, cause):
    monkeypatch.setattr(unpacking, limit, value)
    with pytest.raises(InputError, match=cause):
        unpack(b"".join(header(f"a/{n}", kind=tarfile.DIRTYPE) for n in range(10)), MB)


def test_a_file_larger_than_the_memory_is_imported_and_written_out(tmp_path):
    assert imported(tmp_path / "archive", zeros(tarfile.REGTYPE, 130) + bytes(MB), megabytes=120) == ""
    assert (tmp_path / "tree/a").stat().st_size == 130 * MB
