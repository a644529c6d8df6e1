import pytest

from patchhub.capture import capture
from patchhub.errors import RefusedError
from patchhub.upstream.git.repo import Repo
from tests.diff.tools import GIT, diff, files, lay_out, run_tool
from tests.support import patchhub

ONE = {
    "lib.rs": "mod a;\nmod b;\n",
    "a.rs": "fn a() {}\n",
    "b.rs": "fn b() {}\n",
    "tests/t.rs": "t\n",
    "VERSION": "1\n",
}
TWO = ONE | {"a.rs": "fn a() { 2 }\n", "VERSION": "2\n"}
THREE = TWO | {"b.rs": "fn b() { 3 }\n", "VERSION": "3\n"}
EDIT = {"lib.rs": "mod a;\npub mod b;\n"}


def inside(state):
    return {f"crates/kiln/{path}": text for path, text in state.items()}


@pytest.fixture
def repo(upstream):
    upstream.commit(inside(ONE) | {".gitignore": "*.log\n", "crates/other/lib.rs": "other\n"}, tag="v1")
    upstream.commit(inside(TWO), tag="v2")
    upstream.commit(inside(THREE), tag="v3")
    with Repo(upstream.path) as opened:
        yield opened


def test_the_command_finds_release_and_folder_and_writes_the_edits(repo, tmp_path):
    edits = EDIT | {"c.rs": "fn c() {}\n", "b.rs": None}
    copy = lay_out(TWO | edits, tmp_path / "copy")
    answer = patchhub("capture", copy, "--repo", repo.git_dir, "--output", copy / "out.patch", "--json").json
    assert (answer["base"], answer["subdir"], answer["confidence"]) == ("v2", "crates/kiln", "high")
    expected = {path: text for path, text in inside(TWO | edits).items() if text}
    assert run_tool(GIT, (copy / "out.patch").read_bytes(), inside(TWO)) == files(expected)


def test_what_copying_and_building_did_is_left_out_and_named(repo, tmp_path):
    windows = {path: text.replace("\n", "\r\n") for path, text in (TWO | EDIT).items()}
    output = {"target/debug/kiln": "x", "a.o": "x", "run.log": "x", "kiln": b"\x7fELF", "tests/t.rs": None}
    copy = lay_out(windows | output, tmp_path / "copy")
    found = capture(copy, repo, subdir="crates/kiln")
    assert (found.base, found.patch) == ("v2", diff(inside(TWO), inside(EDIT)))
    assert found.left_out.keys() >= {"target/", "a.o", "run.log", "kiln", "tests/", "lib.rs"}
    assert "crates/kiln/a.o" in capture(copy, repo, everything=True).files


def test_the_nearest_lines_decide_when_the_telling_files_are_edited(repo, tmp_path):
    found = capture(lay_out({"VERSION": "2\nlocal\n", "lib.rs": ONE["lib.rs"]}, tmp_path / "copy"), repo)
    assert (found.base, found.files) == ("v2", ("crates/kiln/VERSION",))


def test_a_copy_from_between_releases_is_noticed(upstream, repo, tmp_path):
    later = THREE | {"a.rs": "fn a() { 4 }\n"}
    commit = upstream.commit(inside(later))
    copy = lay_out(later, tmp_path / "copy")
    found = capture(copy, repo)
    assert (found.base, found.confidence) == ("v3", "medium")
    assert f"--base {commit[:12]}" in found.warnings[0]
    assert capture(copy, repo, base=commit).patch == b""


def test_equal_releases_are_named(upstream, repo, tmp_path):
    upstream.commit({"README": "new\n"}, tag="v3.1")
    found = capture(lay_out(THREE | EDIT, tmp_path / "kiln-3.1"), repo)
    assert (found.base, found.equally_close, found.confidence) == ("v3.1", ("v3",), "high")


def test_an_unrelated_folder_is_refused_or_gets_low_confidence(repo, tmp_path):
    with pytest.raises(RefusedError, match="No release has any file"):
        capture(lay_out({"x": "x\n"}, tmp_path / "one"), repo)
    assert capture(lay_out({"a.rs": "else\n"}, tmp_path / "two"), repo).confidence == "low"


def test_a_build_folder_is_known_by_its_content_and_a_source_folder_is_not_mistaken(repo, tmp_path):
    sources = {"tests/target/arm.rs": "arm\n", "build-aux/check.sh": "true\n", "glaze.d": "module glaze;\n"}
    output = dict.fromkeys(["out/Makefile", "out/CMakeFiles/x", "a.o", "a.d", "compile_commands.json"], "x")
    found = capture(lay_out(TWO | sources | output, tmp_path / "copy"), repo)
    assert found.files == tuple(sorted(inside(sources)))


@pytest.mark.parametrize("edit", ["", "local\n"])
def test_a_file_that_moved_out_of_its_folder_is_not_kept_twice(upstream, repo, tmp_path, edit):
    release = THREE | {"tests/t.rs": "t\nu\nv\n"}
    upstream.commit(inside(release), tag="v4")
    copy = lay_out(release | {"tests/t.rs": None, "checks/t.rs": "t\nu\nv\n" + edit}, tmp_path / "copy")
    assert capture(copy, repo, base="v4").files == ("crates/kiln/checks/t.rs", "crates/kiln/tests/t.rs")
