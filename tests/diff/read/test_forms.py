"""Every form in which one change may arrive gives the same tree."""

import base64
import bz2
import gzip
import lzma
import quopri
import textwrap

import pytest
import zstandard

from patchhub.diff import MisfitError, read_patch
from patchhub.diff.tree import EXECUTABLE, File
from patchhub.errors import InputError
from tests.diff.tools import applied, diff, files, fitted

BEFORE = {"src/kiln.c": "int heat = 900;\n\nint hours = 8;\nint vents = 2;\n"}
AFTER = {"src/kiln.c": "int heat = 900;\n\nint hours = 12;\nint vents = 2;\n"}
GIT_DIFF = diff(BEFORE, AFTER)
HUNK = GIT_DIFF[GIT_DIFF.index(b"@@") :]
MAIL = b"From: Test <test@example.org>\nSubject: [PATCH] Fire longer\n"
CONTEXT_HUNK = (
    b"***************\n*** 1,4 ****\n  int heat = 900;\n\n! int hours = 8;\n  int vents = 2;\n"
    b"--- 1,4 ----\n  int heat = 900;\n\n! int hours = 12;\n  int vents = 2;\n"
)
ATTACHED = (
    b"Content-Type: multipart/mixed; boundary=cut\n\n--cut\nContent-Type: text/plain\n\nSee it.\n--cut\n"
    b"Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n%s--cut--\n"
)

SOUND = {
    "git": GIT_DIFF,
    "mail": MAIL + b"\nIt cracks.\n---\n src/kiln.c | 2 +-\n\n" + GIT_DIFF + b"-- \n2.39.5\n\n",
    "backup name": b"--- kiln-1/src/kiln.c.orig\t2024-01-01 10:00:00 +0100\n+++ kiln-1/src/kiln.c\n" + HUNK,
    "new name": b"--- kiln-1/src/kiln.c\n+++ kiln-1/src/kiln.c.new\n" + HUNK,
    "mercurial": b"# HG changeset patch\n# User Test\ndiff -r 1a -r 2b src/kiln.c\n"
    b"--- a/src/kiln.c\tMon Jan 01 10:00:00 2024 +0000\n+++ b/src/kiln.c\tMon Jan 01 11:00:00 2024 +0000\n"
    + HUNK,
    "trimmed blank context": GIT_DIFF.replace(b"\n \n", b"\n\n"),
}
REWRITTEN = {
    "level 0": b"--- src/kiln.c\n+++ src/kiln.c\n" + HUNK,
    "level 3": b"--- a/vendor/kiln/src/kiln.c\n+++ b/vendor/kiln/src/kiln.c\n" + HUNK,
    "absolute": b"--- /tmp/kiln/src/kiln.c\n+++ /tmp/kiln/src/kiln.c\n" + HUNK,
    "date after spaces": b"--- a/src/kiln.c   Mon Jan  1 10:00:00 2024\n"
    b"+++ b/src/kiln.c  Mon Jan  1 11:00:00 2024\n" + HUNK,
    "dated 1970": b"--- a/src/kiln.c\t1970-01-01 00:00:00 +0000\n"
    b"+++ b/src/kiln.c\t1970-01-01 00:00:00 +0000\n" + HUNK,
    "cvs": b"Index: src/kiln.c\n" + b"=" * 67 + b"\nRCS file: /cvs/src/kiln.c,v\nretrieving revision 1.4\n"
    b"diff -u -r1.4 kiln.c\n--- src/kiln.c\t1 Jan 2004 10:00:00 -0000\t1.4\n"
    b"+++ src/kiln.c\t2 Jan 2004 10:00:00 -0000\n" + HUNK,
    "old cvs": b"Index: src/kiln.c\n--- kiln.c\t1 Jan 2004 10:00:00 -0000\t1.4\n"
    b"+++ kiln.c\t2 Jan 2004 10:00:00 -0000\n" + HUNK,
    "backslashes": b"--- a\\src\\kiln.c\n+++ b\\src\\kiln.c\n" + HUNK,
    "context": b"*** a/src/kiln.c\n--- b/src/kiln.c\n" + CONTEXT_HUNK,
    "context with one name": b"*** a/src/kiln.c\n" + CONTEXT_HUNK,
    "normal": b"diff -r a/src/kiln.c b/src/kiln.c\n3c3\n< int hours = 8;\n---\n> int hours = 12;\n",
    "no --- line": b"+++ b/src/kiln.c\n" + HUNK,
    "no name lines": b"diff --git a/src/kiln.c b/src/kiln.c\n" + HUNK,
    "single @": GIT_DIFF.replace(b"@@ -", b"@ -"),
    "no line numbers": GIT_DIFF.replace(b"@@ -1,4 +1,4 @@", b"@@"),
    "counts too low": GIT_DIFF.replace(b"-1,4 +1,4", b"-1,2 +1,2"),
    "counts too high": GIT_DIFF.replace(b"-1,4 +1,4", b"-1,7 +1,9"),
    "no last context": GIT_DIFF.removesuffix(b" int vents = 2;\n"),
    "no final newline": GIT_DIFF[:-1],
    "gzip": gzip.compress(GIT_DIFF[:50]) + gzip.compress(GIT_DIFF[50:]),
    "bzip2": bz2.compress(GIT_DIFF),
    "xz": lzma.compress(GIT_DIFF),
    "zstd": zstandard.compress(GIT_DIFF),
    "compressed twice": gzip.compress(zstandard.compress(GIT_DIFF)),
    "joined from compressed and plain files": bz2.compress(GIT_DIFF[:50]) + b"\0\0" + GIT_DIFF[50:],
    "byte order mark": b"\xef\xbb\xbf" + GIT_DIFF,
    "utf-16": GIT_DIFF.decode().replace("\n", "\r\n").encode("utf-16"),
    "unmarked utf-16": GIT_DIFF.decode().encode("utf-16-be"),
    "crlf": GIT_DIFF.replace(b"\n", b"\r\n"),
    "cr": GIT_DIFF.replace(b"\n", b"\r"),
    "double spaced": GIT_DIFF.replace(b"\n", b"\n\n"),
    "colours": b"".join(b"\x1b[1m%s\x1b[m\n" % line for line in GIT_DIFF.splitlines()),
    "base64": base64.encodebytes(GIT_DIFF),
    "base64 mail": MAIL + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(GIT_DIFF),
    "quoted-printable": MAIL
    + b"Content-Transfer-Encoding: quoted-printable\n\n"
    + quopri.encodestring(GIT_DIFF),
    "headless quoted-printable": quopri.encodestring(GIT_DIFF),
    "attachment": MAIL + ATTACHED % base64.encodebytes(GIT_DIFF),
    "flowed": MAIL + b"Content-Type: text/plain; format=flowed\n\n" + GIT_DIFF.replace(b"\n ", b"\n  "),
    "indented": b"Try this:\n\n" + textwrap.indent(GIT_DIFF.decode(), "    ").encode() + b"\nThanks\n",
    "quoted reply": b"".join(b"> " + line for line in GIT_DIFF.splitlines(keepends=True)),
    "non-breaking spaces": GIT_DIFF.replace(b" ", b"\xc2\xa0"),
    "wrapped": GIT_DIFF.replace(b"hours = ", b"hours\n= "),
}
NOT_PATCHES = {
    "empty": b" \n",
    "no diff": b"Just words.\n",
    "HTML": b"\n<!doctype html>\n<title>Not found</title>",
    "archive": b"PK\x03\x04...",
    "LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "combined diff": b"diff --cc src/kiln.c\n",
    "submodule": b"diff --git a/lib b/lib\nindex 1234567..89abcde 160000\n",
    "belongs to no file": HUNK,
    "no file or hunk: 9c9": GIT_DIFF + b"9c9\n< a\n---\n> b\n",
    "looks like part of a diff": GIT_DIFF + b"Also:\n+int fans = 1;\n",
    "truncated.*compressed": gzip.compress(GIT_DIFF)[:-12],
    "truncated.*compressed data": zstandard.compress(GIT_DIFF)[:-3],
    "Cannot decompress": gzip.compress(GIT_DIFF)[:-8] + bytes(8),
    "truncated.*stops": GIT_DIFF[: GIT_DIFF.index(b"+int")],
    "truncated.*no hunk": GIT_DIFF.removesuffix(HUNK),
    "truncated.*header": GIT_DIFF + b"diff --git a/src/glaze.c b/src/gl",
}


@pytest.mark.parametrize("form", SOUND)
def test_a_patch_that_every_tool_takes_keeps_its_bytes(form):
    result = fitted(SOUND[form], BEFORE)
    assert (result.after, result.canonical, result.repairs) == (files(AFTER), SOUND[form], ())


@pytest.mark.parametrize("form", REWRITTEN)
def test_any_other_form_gives_the_same_change(form):
    result = fitted(REWRITTEN[form], BEFORE)
    assert result.after == files(AFTER)
    assert result.canonical.endswith(GIT_DIFF)


@pytest.mark.parametrize("cause", NOT_PATCHES)
def test_what_is_no_whole_patch_is_refused_with_its_cause(cause):
    with pytest.raises(InputError, match=cause):
        read_patch(NOT_PATCHES[cause])


def test_a_mailbox_is_applied_in_order_and_keeps_every_author(upstream):
    upstream.commit(BEFORE)
    upstream.commit(AFTER | {"notes": "one\ntwo\nthree\n"}, "Fire longer")
    upstream.commit({"notes": None, "doc/notes": "one\ntwo\nthree\nfour\n"}, "Move the notes")
    result = fitted(upstream.raw("format-patch", "--stdout", "-2"), BEFORE)
    assert result.after == files(AFTER | {"doc/notes": "one\ntwo\nthree\nfour\n"})
    provenance = read_patch(result.canonical).provenance
    assert provenance.subjects == ("Fire longer", "Move the notes")
    assert provenance.commits == tuple(upstream.git("rev-list", "--reverse", "-2", "HEAD").split())


def test_a_diff_quoted_in_a_commit_message_is_not_applied():
    quoted = textwrap.indent(diff({"src/kiln.c": "a\n"}, {"src/kiln.c": "b\n"}).decode(), "  ").encode()
    result = fitted(MAIL + b"\nThis did not help:\n\n" + quoted + b"---\n" + GIT_DIFF, BEFORE)
    assert result.after == files(AFTER)
    assert "quoted in the description" in result.warnings[0]
    assert b"|   @@ -1 +1 @@" in result.canonical


def test_a_binary_delta_applies_and_warns_about_nix(upstream):
    old = bytes(range(256)) * 8 + bytes(range(255, 0, -3))
    upstream.commit({"cone.bin": old})
    patch = upstream.diff({"cone.bin": old + b"more"})
    result = fitted(patch, {"cone.bin": old})
    assert b"\ndelta " in patch
    assert result.after == files({"cone.bin": old + b"more"})
    assert "Nix would lose" in result.warnings[0]


def test_a_binary_change_without_data_is_refused():
    with pytest.raises(MisfitError, match=r"cone\.bin is binary"):
        fitted(GIT_DIFF + b"Binary files a/cone.bin and b/cone.bin differ\n", BEFORE | {"cone.bin": b"\0"})


def test_a_copy_is_made_from_the_file_as_it_was_before_the_commit():
    copy = b"diff --git a/src/kiln.c b/src/oven.c\ncopy from src/kiln.c\ncopy to src/oven.c\n"
    assert applied(GIT_DIFF + copy, BEFORE) == files(AFTER | {"src/oven.c": BEFORE["src/kiln.c"]})
    assert applied(GIT_DIFF + copy, AFTER | {"src/oven.c": BEFORE["src/kiln.c"]}, reverse=True) == files(
        BEFORE
    )


def test_an_edit_keeps_the_mode_that_the_file_has():
    script = File(BEFORE["src/kiln.c"].encode(), EXECUTABLE)
    assert applied(GIT_DIFF, {"src/kiln.c": script})["src/kiln.c"].mode == EXECUTABLE
