"""The patches are judged on the files that the build has, by `refresh` and in the store alike."""

import subprocess

import pytest

from patchhub.builder.coverage.lines import changed_lines
from patchhub.diff import read_patch
from patchhub.packaging.fetchpatch import as_fetched
from patchhub.packaging.refresh.patch_files import compress
from tests.kit import oven
from tests.nix.expressions import SOURCE, contents, expression, reading, write

CHECKOUT = 'fetchgit { url = "https://oven.test/oven"; tag = "v${finalAttrs.version}"; }'


def crlf(files):
    return {name: text.replace("\n", "\r\n") for name, text in files.items()}


def patch_of(old, new, newline="\n"):
    return (
        b"--- a/oven.c\n+++ b/oven.c\n@@ -1,5 +1,5 @@\n"
        + "".join(
            f"-{a}{newline}+{b}{newline}" if a != b else f" {a}{newline}"
            for a, b in zip(old["oven.c"].split("\n")[:5], new["oven.c"].split("\n"), strict=False)
        ).encode()
    )


@pytest.fixture(params=["refresh", "store"])
def carried(request, cli, upstream, tmp_path):
    """The package's one patch for 2.0, or None if it needs a person."""

    def run(patch, body="patches = [ ./fix.patch ];", source=SOURCE, *, code=0):
        file = write(tmp_path / "oven", expression(body, source=source), fix=patch)
        if request.param == "refresh":
            cli("refresh", file, "--repo", upstream.path, "--onto", "2.0", code=code)
            patches = [it for name, it in contents(file.parent).items() if name != file.name and it]
            return None if code else patches[0]
        cli("nix", "import", file, "--git", upstream.path)
        cli("resolve", "oven", "2.0", code=code)
        return None if code else cli.served("2.0")[0]

    return run


@pytest.fixture
def built(upstream, tmp_path):
    """oven.c of 2.0, as Nix would patch it."""

    def run(patch, hook="true"):
        (tmp_path / "source").mkdir()
        script = f"git -C {upstream.path} archive v2.0 | tar x && {hook}"
        subprocess.run(["bash", "-c", script], cwd=tmp_path / "source", check=True)
        subprocess.run(["patch", "-p1", "-F0"], cwd=tmp_path / "source", input=patch, check=True)
        return {"oven.c": (tmp_path / "source/oven.c").read_bytes().decode()}

    return run


@pytest.mark.parametrize("source", [SOURCE, CHECKOUT])
def test_line_ends_that_upstreams_attributes_give(carried, built, upstream, source):
    upstream.commit(oven() | {".gitattributes": "*.c text eol=crlf\n"}, tag="v1.0")
    upstream.commit(oven(s5=55), tag="v2.0")
    assert built(carried(patch_of(oven(), oven(s2=22), "\r\n"), source=source)) == crlf(oven(s2=22, s5=55))


def test_a_line_that_the_archive_fills_in(carried, built, upstream):
    upstream.commit(oven(), tag="v1.0")
    commit = upstream.commit(oven(s5="$Format:%H$") | {".gitattributes": "oven.c export-subst\n"}, tag="v2.0")
    assert built(carried(patch_of(oven(), oven(s2=22)))) == oven(s2=22, s5=commit)


@pytest.mark.parametrize(("source", "code"), [(SOURCE, 1), (CHECKOUT, 0)])
def test_a_file_that_only_a_checkout_has(carried, upstream, source, code):
    upstream.commit(oven(), tag="v1.0")
    upstream.commit({".gitattributes": "oven.c export-ignore\n"}, tag="v2.0")
    assert bool(carried(patch_of(oven(), oven(s2=22)), source=source, code=code)) == (code == 0)


@pytest.mark.parametrize("hook", ["dos2unix *.c", "find . -type f -name '*.c' -exec sed -i 's/\\r$//' {} +"])
def test_line_ends_that_a_hook_converts(carried, built, upstream, hook):
    upstream.commit(crlf(oven()), tag="v1.0")
    upstream.commit(crlf(oven(s5=55)), tag="v2.0")
    body = f"prePatch = ''{hook}\n''; patches = [ ./fix.patch ];"
    assert built(carried(patch_of(oven(), oven(s2=22)), body), hook) == oven(s2=22, s5=55)


@pytest.mark.parametrize(
    ("hook", "status"),
    [
        ('prePatch = "sed -i 4d oven.c";', "unchecked"),
        ('prePatch = "./bootstrap";', "unchecked"),
        ('prePatch = lib.optionalString cudaSupport "dos2unix oven.c";', "unchecked"),
        ('prePatch = "substituteInPlace oven.c --replace-fail shelf_4 ${kernel}";', "unchecked"),
        ('postUnpack = "sed -i 4d $sourceRoot/oven.c";', "unchecked"),
        ('prePatch = "sed -i 4d door.c; echo oven.c; chmod +w oven.c; unix2dos */oven.c";', "rebased"),
    ],
)
def test_a_command_that_cannot_be_followed(cli, upstream, tmp_path, hook, status):
    upstream.commit(oven(), tag="v1.0")
    upstream.commit(oven(s5=55), tag="v2.0")
    file = write(
        tmp_path / "oven", expression(f"{hook} patches = [ ./fix.patch ];"), fix=patch_of(oven(), oven(s2=22))
    )
    report = cli.json(
        "refresh", file, "--repo", upstream.path, "--onto", "2.0", code=int(status == "unchecked")
    )
    assert report["patches"][0]["status"] == status


def test_a_shells_glob_stays_in_its_folder(tmp_path):
    (found,) = reading(
        tmp_path, expression('prePatch = "cd src; dos2unix -q *.c"; patches = [ ./a.patch ];')
    ).definitions
    assert [(it.kind, it.files, it.is_shallow) for it in found.preparations] == [
        ("dos2unix", ("src/*.c",), True)
    ]


@pytest.mark.parametrize("fetcher", ["fetchpatch", "fetchpatch2"])
def test_fetchpatch_drops_binary_parts_and_pure_renames(carried, built, upstream, fetcher):
    upstream.commit(oven() | {"logo": "\0a", "old.c": "int old;\n"}, tag="v1.0")
    upstream.git("checkout", "-qb", "fix")
    upstream.git("mv", "old.c", "new.c")
    commit = upstream.commit(oven(s2=22) | {"logo": "\0b"})
    upstream.git("checkout", "-q", "main")
    upstream.commit(oven(s5=55), tag="v2.0")
    body = f'patches = [ ({fetcher} {{ url = "https://github.com/bakery/oven/commit/{commit}.patch"; }}) ];'
    patch = carried(b"", body)
    assert [it.paths for it in read_patch(patch).files] == [["b/oven.c", "a/oven.c"]]
    assert built(patch) == oven(s2=22, s5=55)


def test_only_fetchpatch2_keeps_names_and_modes():
    header = b"diff --git a/a b/b\nold mode 100644\nnew mode 100755\nrename from a\nrename to b\n"
    data = header + b"--- a/a\n+++ b/b\n@@ -1 +1 @@\n-x\n+y\n"
    assert as_fetched(data, "fetchpatch2") == data
    (part,) = read_patch(as_fetched(data, "fetchpatch")).files
    assert (part.paths, part.new_mode) == (["b/a", "a/a"], part.old_mode)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".lzma", ".lz", ".zst"])
def test_a_rewritten_patch_is_packed_as_its_name_says(suffix):
    data = patch_of(oven(), oven(s2=22))
    tool = {".gz": "gzip", ".bz2": "bzip2", ".zst": "zstd"}.get(suffix, "xz")
    assert subprocess.check_output([tool, "-d"], input=compress(data, suffix)) == data


@pytest.mark.parametrize(("option", "status"), [("", "absent"), ("-warn", "absent"), ("-fail", "gone")])
def test_only_replace_fail_needs_its_text(cli, upstream, tmp_path, option, status):
    upstream.commit(oven(), tag="v1.0")
    upstream.commit(oven(s5=55), tag="v2.0")
    body = (
        f'postPatch = "substituteInPlace oven.c --replace{option} \\"= 5;\\" x"; patches = [ ./fix.patch ];'
    )
    file = write(tmp_path / "oven", expression(body), fix=patch_of(oven(), oven(s2=22)))
    cli("nix", "import", file, "--git", upstream.path)
    cli("resolve", "oven", "2.0", code=int(status == "gone"))
    report = cli.json("refresh", file, "--repo", upstream.path, "--onto", "2.0", code=int(status == "gone"))
    assert report["substitutions"][0]["status"] == status


@pytest.mark.parametrize(("text", "status"), [("/usr/share", "present"), ("DATA", "gone")])
def test_a_text_behind_a_link(cli, upstream, tmp_path, text, status):
    (upstream.path / "include").symlink_to("src")
    upstream.commit({"src/oven.h": "/usr/share\n"}, tag="v1.0")
    upstream.commit({"src/oven.h": f"\n{text}\n"}, tag="v2.0")
    file = write(
        tmp_path / "oven", expression('postPatch = "substituteInPlace include/oven.h --replace-fail /usr x";')
    )
    report = cli.json("refresh", file, "--repo", upstream.path, "--onto", "2.0", code=int(status == "gone"))
    assert report["substitutions"][0]["status"] == status


def test_line_ends_are_no_changed_code():
    assert changed_lines(b"int a;\r\nint b;\r\n", b"int a;\nint c;\n") == {2}
