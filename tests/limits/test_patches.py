"""A patch past a limit is refused by that limit's name, in little memory, and nothing is written."""

import bz2
import gzip
import lzma

import pytest
import zstandard

from patchhub.diff import limits
from patchhub.diff.binary import write_binary
from patchhub.diff.model import BinaryData
from patchhub.diff.tree import File
from tests.limits.kit import capped, refusal

MEBIBYTE = 2**20
HEADER = b"--- a/f.c\n+++ b/f.c\n"
SOURCE = File(bytes(2**16))


def binary(name, block, old, new):
    head = b"diff --git a/%s b/%s\nindex %s..%s 100644\n" % (name, name, old.encode(), new.encode())
    return head + b"GIT binary patch\n" + block


def deltas(count):
    """Each makes 16 MiB of SOURCE, by copying it 256 times."""
    block = write_binary(BinaryData(is_delta=True, data=b"\x80\x80\x04\x80\x80\x80\x08" + b"\x80" * 256))
    result = File(SOURCE.data * 256).blob_id
    return b"".join(binary(b"%d.bin" % n, block, SOURCE.blob_id, result) for n in range(count))


def pasted(folder, files, count):
    """Writes the files, and returns a patch with `count` flattened changes in each."""
    patch = b""
    for name in files:
        body = b"void f%d(void)\n{\n    one();\n    two();\n}\n"
        (folder / name).write_bytes(b"".join(body % n for n in range(count)))
        patch += b"--- a/%s\n+++ b/%s\n" % (name.encode(), name.encode())
        hunk = b"@@ -%d,5 +%d,5 @@\nvoid f%d(void)\n{\n- one();\n+ once();\ntwo();\n}\n"
        patch += b"".join(hunk % (5 * n + 1, 5 * n + 1, n) for n in range(count))
    return patch


TOO_LARGE = {
    "gzip": ("bytes after decompression", lambda: gzip.compress(bytes(16 * MEBIBYTE)) * 100),
    "bzip2": ("bytes after decompression", lambda: bz2.compress(bytes(16 * MEBIBYTE)) * 100),
    "xz": ("bytes after decompression", lambda: lzma.compress(bytes(16 * MEBIBYTE), preset=0) * 100),
    "zstd": ("bytes after decompression", lambda: zstandard.compress(bytes(16 * MEBIBYTE)) * 100),
    "members": ("1,000 compressed members", lambda: gzip.compress(b"") * 10**6),
    "lines": ("500,000 lines", lambda: b"\n" * limits.MAX_BYTES),
    "files": (
        "20,000 files",
        lambda: b"".join(
            b"diff --git a/%d b/%d\nold mode 100644\nnew mode 100755\n" % (n, n)
            for n in range(limits.MAX_FILES + 1)
        ),
    ),
    "hunks": ("20,000 hunks", lambda: HEADER + b"@@ -1 +1 @@\n-a\n+b\n" * 150_000),
    "name": ("bytes in a file name", lambda: b"--- a/%s\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n" % (b"x" * 10**7)),
    "binary": ("bytes of binary data", lambda: binary(b"f", b"literal 99999999999\n", "1" * 40, "2" * 40)),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_patch_past_a_limit(tmp_path, case):
    words, make = TOO_LARGE[case]
    assert words in refusal("apply", "-", "--dir", tmp_path, stdin=make())
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["apply", "rebase --repo . --onto v1", "range --repo ."])
def test_an_endless_patch(command):
    assert f"{limits.MAX_BYTES:,} bytes" in refusal(*command.split(), "/dev/zero")


def test_small_deltas_that_add_up_to_gigabytes(tmp_path):
    for number in range(200):
        (tmp_path / f"{number}.bin").write_bytes(SOURCE.data)
    assert "bytes of binary data" in refusal("apply", "-", "--dir", tmp_path, stdin=deltas(200))
    assert (tmp_path / "0.bin").read_bytes() == SOURCE.data


@pytest.mark.parametrize(("files", "count"), [(["f.c"], 2001), (["f.c", "g.c", "h.c"], 700)])
def test_a_paste_too_large_to_repair(tmp_path, files, count):
    message = refusal("apply", "-", "--dir", tmp_path, stdin=pasted(tmp_path, files, count))
    assert "2,000 changes that have lost their indentation" in message
    assert b"once" not in (tmp_path / "f.c").read_bytes()


def test_a_patch_with_as_many_hunks_as_are_allowed_fits_under_the_cap(tmp_path):
    rows = range(limits.MAX_HUNKS)
    (tmp_path / "f.c").write_bytes(b"".join(b"a%d\nb\nc\n" % n for n in rows))
    hunks = (b"@@ -%d,3 +%d,3 @@\n a%d\n-b\n+x\n c\n" % (3 * n + 1, 3 * n + 1, n) for n in rows)
    assert capped("apply", "-", "--dir", tmp_path, stdin=HEADER + b"".join(hunks)).code == 0
    assert (tmp_path / "f.c").read_bytes() == b"".join(b"a%d\nx\nc\n" % n for n in rows)
