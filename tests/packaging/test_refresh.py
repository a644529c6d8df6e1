import gzip
import subprocess
from pathlib import Path

import pytest

from tests.kit import oven, patched, tarball
from tests.nix.expressions import contents, expression, write
from tests.nix.real_nix import Nix


@pytest.fixture
def fixes(upstream):
    """Patches for 1.0. In 2.0 `moved` needs new context, `taken` is upstream, and `clash` meets an edit."""
    upstream.commit(oven(), tag="v1.0")
    made = {"moved": {"s3": 33}, "taken": {"s14": 41}, "still": {"s21": 12}, "clash": {"s29": 92}}
    found = {name: upstream.diff(oven(**shelves)) for name, shelves in made.items()}
    upstream.commit(oven(s14=41), "Raise a shelf", tag="fix")
    upstream.commit(oven(s14=41, s5=55, s29=7), tag="v2.0")
    return found


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "oven"


@pytest.fixture
def refresh(cli, upstream, folder):
    def run(*options, code=0, onto="2.0"):
        return cli.json(
            "nix", "refresh", folder, "--repo", upstream.path, "--onto", onto, *options, code=code
        )

    return run


def statuses(report):
    return [it["status"] for it in report["patches"]]


def parses(file):
    return Nix(file.parent.parent / "nix").run("nix-instantiate", file.read_text(), "--parse").returncode == 0


TAKEN = "    # Raises a shelf.\n    # Drop it with 2.0.\n    ./taken.patch # merged\n\n"
BODY = f"""  patches = [
{TAKEN}    # Stays.
    ./still.patch
  ]
  ++ lib.optionals cudaSupport [ ./moved.patch ];"""


@pytest.mark.nix
@pytest.mark.parametrize(("version", "newline"), [("1.0", "\n"), ("2.0", "\r\n")])
def test_it_rebases_and_removes_whether_or_not_the_file_is_bumped(
    refresh, fixes, folder, upstream, version, newline
):
    file = write(folder, expression(BODY, version).replace("\n", newline), **fixes)
    before = contents(folder)
    assert statuses(refresh("--dry-run")) == ["upstreamed", "clean", "rebased"]
    assert contents(folder) == before
    report = refresh()
    after = contents(folder)
    assert after["default.nix"].decode() == expression(BODY.replace(TAKEN, ""), version).replace(
        "\n", newline
    )
    assert parses(file)
    assert (after["still.patch"], "taken.patch" in after) == (fixes["still"], False)
    result = patched(upstream, "v2.0", [after["still.patch"], after["moved.patch"]])
    assert result == oven(s3=33, s5=55, s14=41, s21=12, s29=7)["oven.c"]
    assert upstream.git("rev-parse", "fix") in report["summary"]
    assert any("Set `version`" in it for it in report["todo"]) == (version == "1.0")
    assert statuses(refresh()) == ["clean", "clean"]
    assert contents(folder) == after


def test_nothing_is_written_while_a_patch_needs_a_person(refresh, fixes, folder):
    write(folder, expression("patches = [ ./moved.patch ./clash.patch ./still.patch ];"), **fixes)
    before = contents(folder)
    assert statuses(refresh(code=1)) == ["rebased", "review", "blocked"]
    assert contents(folder) == before
    refresh("--partial", code=1)
    assert [name for name, data in contents(folder).items() if data != before[name]] == ["moved.patch"]


def test_a_conflict_is_shown_with_its_evidence(cli, fixes, folder, upstream):
    upstream.commit({"oven.c": "void bake(void);\n"}, tag="v3.0")
    file = write(folder, expression("patches = [ ./moved.patch ];"), **fixes)
    before = contents(folder)
    summary = cli("nix", "refresh", file, "--repo", upstream.path, "--onto", "3.0", "--partial", code=1).out
    assert "| `moved` |  | **conflict** |" in summary
    assert "int shelf_3 = 33;" in summary
    assert contents(folder) == before


def test_a_proposal_waits_for_accept(refresh, upstream, folder):
    upstream.commit(oven(), tag="v1.0")
    fix = upstream.diff(oven(s3=33, s20=22))
    upstream.commit({"oven.c": oven()["oven.c"].replace("int shelf_3 ", "long shelf_3 ")}, tag="v2.0")
    write(folder, expression("patches = [ ./fix.patch ];"), fix=fix)
    (waiting,) = refresh(code=1)["patches"]
    assert (waiting["status"], contents(folder)["fix.patch"]) == ("review", fix)
    refresh("--accept", "fix.patch")
    assert "long shelf_3 = 33;" in patched(upstream, "v2.0", [contents(folder)["fix.patch"]])


@pytest.mark.nix
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[ ./taken.patch ./still.patch ]", "[ ./still.patch ]"),
        ("lib.optional cudaSupport ./taken.patch", "[ ]"),
        ("[ ./still.patch ]\n  # Why.\n  ++ lib.optional cudaSupport ./taken.patch", "[ ./still.patch ]"),
        (
            "\n  # Why.\n  lib.optional cudaSupport ./taken.patch\n  ++ [ ./still.patch ]",
            "\n  [ ./still.patch ]",
        ),
        (
            "[\n  # Both patches.\n  ./taken.patch\n  ./still.patch\n]",
            "[\n  # Both patches.\n  ./still.patch\n]",
        ),
        ('map (it: ./. + "/${it}.patch") [ "still" "taken" ]', 'map (it: ./. + "/${it}.patch") [ "still" ]'),
    ],
)
def test_removal_in_each_form_of_list(refresh, fixes, folder, old, new):
    file = write(folder, expression(f"patches = {old};"), **fixes)
    refresh()
    assert file.read_text() == expression(f"patches = {new};")
    assert parses(file)


def test_an_edit_that_would_change_other_entries_is_left_to_a_person(refresh, fixes, folder):
    write(
        folder, expression("patches = [ (if cudaSupport then ./taken.patch else ./still.patch) ];"), **fixes
    )
    before = contents(folder)
    assert [it["action"] for it in refresh(code=1)["patches"]] == ["by-hand", "none"]
    assert contents(folder) == before


def test_a_patch_file_that_another_derivation_uses_stays(refresh, fixes, folder):
    older = 'passthru.older = mk { name = "older-1.0"; patches = [ ./moved.patch ./taken.patch ]; };'
    write(folder, expression(f"patches = [ ./moved.patch ./taken.patch ];\n{older}"), **fixes)
    assert [it["action"] for it in refresh("--partial", code=1)["patches"]] == ["by-hand", "remove"]
    assert [contents(folder)[f"{it}.patch"] for it in ("moved", "taken")] == [fixes["moved"], fixes["taken"]]


def test_commits_and_pull_requests_come_from_the_clone(refresh, fixes, folder, upstream):
    upstream.git("checkout", "-q", "v1.0")
    upstream.git("update-ref", "refs/pull/7/head", upstream.commit(oven(s3=33), "Lower a shelf"))
    upstream.git("checkout", "-q", "main")
    forge = "https://github.com/bakery/oven"
    commit = f'(fetchpatch {{ url = "{forge}/commit/{upstream.git("rev-parse", "fix")}.patch"; }})'
    pull = f'(fetchpatch {{ name = "lower.patch"; url = "{forge}/pull/7.diff"; }})'
    file = write(folder, expression(f"patches = [ {commit} {pull} ];"))
    report = refresh()
    assert [it["action"] for it in report["patches"]] == ["remove", "vendor"]
    assert file.read_text() == expression("patches = [ ./lower.patch ];")
    assert f"{forge}/pull/7".encode() in contents(folder)["lower.patch"]
    assert "shelf_3 = 33" in patched(upstream, "v2.0", [contents(folder)["lower.patch"]])
    assert any("no longer uses its argument `fetchpatch`" in it for it in report["todo"])


@pytest.mark.parametrize(("level", "prefix"), [(0, b""), (1, b"a/"), (2, b"a/lib/")])
def test_the_new_patch_suits_the_flags_the_folder_and_the_suffix(refresh, upstream, folder, level, prefix):
    upstream.commit({"lib/oven.c": oven()["oven.c"]}, tag="v1.0")
    hunks = upstream.diff({"lib/oven.c": oven(s3=33)["oven.c"]}).partition(b"@@")
    upstream.commit({"lib/oven.c": oven(s5=55)["oven.c"]}, tag="v2.0")
    body = f'sourceRoot = "source/lib"; patchFlags = [ "-p{level}" ]; patches = [ ./fix.patch.gz ];'
    file = write(folder, expression(body)).with_name("fix.patch.gz")
    file.write_bytes(gzip.compress(b"--- %soven.c\n+++ %soven.c\n" % (prefix, prefix) + b"".join(hunks[1:])))
    assert statuses(refresh(onto="1.0")) == ["clean"]
    assert statuses(refresh()) == ["rebased"]
    command = ["patch", f"-p{level}", "-F0"]
    subprocess.run(command, cwd=upstream.path / "lib", input=gzip.decompress(file.read_bytes()), check=True)
    assert (upstream.path / "lib/oven.c").read_text() == oven(s3=33, s5=55)["oven.c"]


def test_conditions_on_the_version_and_variants(refresh, fixes, folder, upstream):
    upstream.git("checkout", "-q", "v1.0")
    other = upstream.diff(oven(s3=44))
    body = """patches = lib.optional (lib.versionOlder finalAttrs.version "2") ./clash.patch
      ++ [ (if cudaSupport then ./moved.patch else ./other.patch) ];"""
    write(folder, expression(body), other=other, **fixes)
    assert statuses(refresh(onto=upstream.git("rev-parse", "main"))) == ["unused", "rebased", "rebased"]
    assert "shelf_3 = 44" in patched(upstream, "v2.0", [contents(folder)["other.patch"]])


def test_a_text_that_is_gone_is_reported(refresh, fixes, folder):
    body = """patches = [ ./still.patch ];
      postPatch = ''
        substituteInPlace oven.c --replace-fail "shelf_21 = 12" "shelf_21 = ${kernel}"
        substituteInPlace oven.c --replace-fail "shelf_29 = 29" ""
        substituteInPlace made.h --replace-fail a b
      '';"""
    write(folder, expression(body), **fixes)
    found = refresh(code=1)["substitutions"]
    assert [(it["line"], it["status"]) for it in found] == [(16, "present"), (17, "gone"), (18, "unchecked")]


def test_archives_and_downloads(cli, fixes, folder, web):
    for version, files in {"1.0": oven(), "2.0": oven(s5=55, s14=41)}.items():
        (web.folder / f"oven-{version}.tar.gz").write_bytes(tarball(files))
    (web.folder / "taken.patch").write_bytes(fixes["taken"])
    source = f'fetchurl {{ url = "{web.url}/oven-${{finalAttrs.version}}.tar.gz"; }}'
    fetched = " ".join(f'(fetchpatch {{ url = "{web.url}/{it}.patch"; }})' for it in ("taken", "lost"))
    file = write(folder, expression(f"patches = [ ./moved.patch {fetched} ];", "2.0", source), **fixes)
    report = cli.json("nix", "refresh", file, "--onto", "2.0", code=1)
    assert statuses(report) == ["rebased", "upstreamed", "unchecked"]
    assert "lost.patch" in file.read_text()


def test_a_failed_write_is_undone(cli, fixes, folder, upstream, monkeypatch):
    write(folder, expression(BODY), **fixes)
    before, unlink = contents(folder), Path.unlink

    def refusing(path, **options):
        if path.name == "taken.patch":
            raise PermissionError(13, "Permission denied", str(path))
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", refusing)
    answer = cli("nix", "refresh", folder, "--repo", upstream.path, "--onto", "2.0", code=3)
    assert "Nothing was changed" in answer.err
    assert contents(folder) == before


def test_mistakes_are_named(refresh, fixes, folder):
    write(folder, expression(BODY), **fixes)
    assert "no tag, branch or commit '9'" in refresh(onto="9", code=2)["message"]
    assert "moved, still, taken" in refresh("--accept", "other", code=2)["hint"]
    assert "oven" in refresh("--package", "stove", code=2)["hint"]


@pytest.mark.parametrize(
    ("other", "text", "action"),
    [
        ("old.nix", "{ patches = [ ./moved.patch ]; }", "by-hand"),
        ("0.9/default.nix", "{ patches = [ ../moved.patch ]; }", "by-hand"),
        ("0.9/default.nix", "# Unlike ../moved.patch\n{ patches = [ ./moved.patch ]; }", "rewrite"),
    ],
)
def test_a_file_that_another_expression_uses_is_not_rewritten(refresh, fixes, folder, other, text, action):
    write(folder, expression("patches = [ ./moved.patch ];"), **fixes)
    (folder / other).parent.mkdir(exist_ok=True)
    (folder / other).write_text(text)
    [patch] = refresh(code=int(action == "by-hand"))["patches"]
    assert patch["action"] == action
    assert ((folder / "moved.patch").read_bytes() == fixes["moved"]) == (action == "by-hand")
