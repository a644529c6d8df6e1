"""A deliberately broken writer is caught by unidiff or by git, before its patch is used."""

import subprocess
import sys
from dataclasses import replace

import pytest

from patchhub.diff import read_patch, relocate, render, rendering
from patchhub.diff.cross_check import WriterError, check_renamed
from patchhub.diff.tree import EXECUTABLE, SYMLINK, File
from patchhub.packaging.fetchpatch import filter_patch
from patchhub.upstream.git.cross_check import check_with_git
from tests.diff.tools import files

TEXT = "".join(f"line {n}\n" for n in range(30))
EDITED = TEXT.replace("line 2\n", "two\n").replace("line 29\n", "end")
BEFORE, AFTER = files({"lib/f": TEXT}), {"lib/f": File(EDITED.encode(), EXECUTABLE)}
SOUND = render(BEFORE, AFTER)
WRITERS = {
    "render": lambda: render(BEFORE, AFTER),
    "relocate": lambda: relocate(SOUND, "lib", "src"),
    "filter": lambda: filter_patch(SOUND, include=["lib/*"]),
}
BREAKS = {
    "a wrong count": lambda text: text.replace(b"@@ -1,6", b"@@ -1,7"),
    "a wrong line number": lambda text: text.replace(b"@@ -27,", b"@@ -26,"),
    "a lost hunk": lambda text: text[: text.index(b"@@ -27")],
    "a lost newline marker": lambda text: text[: text.index(b"\\ No newline")],
    "a changed line": lambda text: text.replace(b"+two", b"+too"),
    "another name": lambda text: text.replace(b"/f", b"/g"),
    "a lost mode": lambda text: text.replace(b"new mode 100755\n", b""),
    "a file twice": lambda text: text * 2,
    "nothing": lambda _: b"",
}
FOR_GIT = {
    "binary": ({"f": b"\0old"}, {"f": b"\0new"}),
    "rename": ({"f": TEXT, "g": None}, {"f": None, "g": EDITED}),
    "spaces": ({"a b/c b/d": TEXT}, {"a b/c b/d": EDITED}),
    "quotes": ({'é"\n': TEXT, "other": TEXT}, {'é"\n': EDITED}),
    "a folder for a link": ({"f": File(b"/", SYMLINK)}, {"f": None, "f/g": "x\r\n"}),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("fault", BREAKS)
def test_a_broken_writer_is_a_fault_of_ours(monkeypatch, writer, fault):
    assert WRITERS[writer]()
    write = rendering._write_file  # noqa: SLF001
    monkeypatch.setattr(rendering, "_write_file", lambda part: BREAKS[fault](write(part)))
    with pytest.raises(WriterError) as caught:
        WRITERS[writer]()
    assert (caught.value.code, caught.value.exit_code) == ("fault", 3)


@pytest.mark.parametrize(
    "spoil",
    [lambda hunks: hunks[:1], lambda hunks: [replace(it, old_start=it.old_start + 1) for it in hunks]],
)
def test_hunks_that_do_not_give_the_new_file(monkeypatch, spoil):
    hunks = rendering._hunks  # noqa: SLF001
    monkeypatch.setattr(rendering, "_hunks", lambda old, new: spoil(list(hunks(old, new))))
    with pytest.raises(WriterError, match="lib/f"):
        render(BEFORE, AFTER)


def test_a_description_cannot_pass_for_a_diff(monkeypatch):
    message = b"Binary file x has changed\n\\ No newline at end of file\n--- so\n" + SOUND
    assert len(read_patch(render(BEFORE, AFTER, message)).files) == 1
    monkeypatch.setattr(rendering, "quote_diff_lines", bytes)
    with pytest.raises(WriterError):
        render(BEFORE, AFTER, message)


@pytest.mark.parametrize("form", FOR_GIT)
def test_git_checks_the_forms_that_unidiff_cannot_read(form):
    before, after = map(files, FOR_GIT[form])
    check_with_git(render(before, after), before, after)
    other = {path: file and File(file.data + b"more") for path, file in after.items()}
    for broken in (render(before, other), render(before, after).replace(b"\n", b"\n\n")):
        with pytest.raises(WriterError, match="git"):
            check_with_git(broken, before, after)


def test_filtering_keeps_wrong_counts_and_a_subversion_mode():
    short = b"--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n-a\n+b\n c\n"
    assert filter_patch(short, include=["f"]) == short
    svn = b"Property changes on: trunk/f\n_____\nAdded: svn:executable\n   + *\n"
    assert read_patch(filter_patch(svn, include=["f"])).files[0].new_mode == EXECUTABLE


def test_applying_a_damaged_patch_does_not_load_unidiff(tmp_path):
    (tmp_path / "f").write_text("a\n")
    script = "from patchhub.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, "apply", "-", "--dir", tmp_path]
    done = subprocess.run(command, input=b"--- f\n+++ f\n@@\n-a\n+b\n", capture_output=True, check=True)
    assert (tmp_path / "f").read_text() == "b\n"
    assert b"patchhub.diff" in done.stderr
    assert b"unidiff" not in done.stderr


def test_changed_paths_must_leave_the_hunks_alone():
    patch = b"--- a/f\n+++ b/f\n@@ -1 +1 @@\n--- a/x\n+++ b/x\n"
    check_renamed(patch, patch.replace(b"a/f", b"f").replace(b"b/f", b"f"))
    with pytest.raises(WriterError):
        check_renamed(patch, patch.replace(b"a/", b"").replace(b"b/", b""))
