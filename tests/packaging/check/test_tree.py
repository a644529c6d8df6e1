"""What needs no source: entries, files that nothing names, and the packages that a change touches."""

import json

import pytest

from tests.nix.expressions import ANY_PATCH
from tests.packaging.check.kit import changelog, makefile, nix, recipe

PLAIN = nix("  patches = [ ./a.patch ];")


def some(*names):
    return dict.fromkeys(names, ANY_PATCH)


def test_each_entry_without_a_file_is_found(check, tree):
    tree.write(
        {
            "a/default.nix": nix("  patches = [\n./gone.patch ];"),
            "b/meta.yaml": recipe("gone.patch  # [win]"),
            "c/series": "one.patch\n# a comment\ntwo.patch\n",
            "data/series": "1990\n1991\n",
            "package/d/d.mk": makefile("d"),
        }
    )
    (tree.path / "package/d/0001-gone.patch").symlink_to("../e/0001-gone.patch")
    places = [
        ("a/default.nix", 15),
        ("b/meta.yaml", 7),
        ("c/series", 1),
        ("c/series", 3),
        ("package/d/0001-gone.patch", 1),
    ]
    assert check("--offline")[0] == [*(("missing", *it) for it in places), ("unreadable", "data/series", 1)]


@pytest.mark.parametrize(
    ("condition", "kinds"),
    [
        ("cudaSupport", []),
        ("(cudaSupport && !cudaSupport)", ["never-holds"]),
        ("(stdenv.isDarwin && stdenv.isLinux)", ["never-holds"]),
        ("false", ["never-holds"]),
        ('(cudaPackages.cudaOlder "12.0" && cudaPackages.cudaAtLeast "13.0")', ["never-holds"]),
        ('(lib.versionOlder finalAttrs.version "1.5")', ["never-holds"]),
        ('(lib.versionOlder finalAttrs.version "2.5")', []),
        ('(lib.versionAtLeast finalAttrs.version "2.5")', ["unused"]),
    ],
)
def test_conditions_that_cannot_hold(check, tree, condition, kinds):
    tree.write({"default.nix": nix(f"  patches = lib.optional {condition} ./a.patch;"), **some("a.patch")})
    assert check("--offline", code=int("never-holds" in kinds))[0] == [
        (it, "default.nix", 14) for it in kinds
    ]


def test_a_selector_that_cannot_hold(check, tree):
    text = recipe("a.patch  # [linux and win]", "b.patch  # [osx]") + "test:\n  files:\n    - c.patch\n"
    tree.write({"meta.yaml": text, **some("a.patch", "b.patch", "c.patch")})
    assert check("--offline")[0] == [("never-holds", "meta.yaml", 7)]


BUILDER = """{ version }: { lib, stdenv, fetchurl }: stdenv.mkDerivation {
  pname = "oven"; inherit version;
  src = fetchurl { url = "https://example.org/oven-${version}.tar.gz"; };
  patches = [ ./b.patch ] ++ lib.optional (lib.versionOlder version "2") ./a.patch;
}"""
SHARED = {
    "builder/generic.nix": BUILDER,
    **{f"oven-{it}/default.nix": f'import ../builder/generic.nix {{ version = "{it}.0"; }}' for it in "12"},
    **some("builder/a.patch", "builder/b.patch"),
}


def test_a_shared_builders_condition_needs_only_one_user(check, tree):
    tree.write(SHARED)
    assert check("--offline", code=0)[0] == []
    assert "never-holds" not in [it[0] for it in check("--offline", path="oven-2", code=0)[0]]


@pytest.mark.parametrize(
    "package",
    [
        {
            "oven/default.nix": nix("  patches = [ ./a.patch\n # ./old.patch\n ];"),
            "oven/README.md": "old.patch",
        },
        {"oven/default.nix": nix(""), "oven/a.patch": None},
        {"oven/meta.yaml": recipe("a.patch")},
        {"oven/series": "a.patch\n#old.patch\n"},
        {"oven/meta.yaml": recipe("a.patch"), "oven/build.sh": "cp $RECIPE_DIR/vendored/*.patch ."},
        {"oven/default.nix": PLAIN, "stove/meta.yaml": recipe("old.patch"), **some("stove/old.patch")},
    ],
)
def test_a_patch_file_that_nothing_names(check, tree, package):
    tree.write(some("oven/a.patch", "oven/old.patch"))
    tree.write(package)
    assert check("--offline")[0] == [("unnamed", "oven/old.patch", 1)]


def test_unnamed_files_of_debian_and_buildroot(check, tree):
    tree.write(
        {"debian/changelog": changelog(), "debian/patches/series": "", "package/c/c.mk": makefile("c")}
    )
    tree.write(some("debian/patches/old.patch", "package/c/1.0/0001-old.patch", "board/x/linux/0001-a.patch"))
    assert [it[:2] for it in check("--offline")[0]] == [
        ("unnamed", "debian/patches/old.patch"),
        ("unnamed", "package/c/1.0/0001-old.patch"),
    ]


@pytest.mark.parametrize(
    "user",
    [
        {"oven/build.sh": 'patch -p1 < "$RECIPE_DIR/more/x-1.patch"'},
        {"oven/bld.bat": r"git apply %RECIPE_DIR%\more\x-1.patch"},
        {"oven/build.sh": "for it in $RECIPE_DIR/more/*; do git apply $it; done"},
        {"oven/build.sh": "git apply more/x-${ABI}.patch"},
        {"oven/other.nix": "{ lib }: lib.filesystem.listFilesRecursive ./."},
        {"oven/other.nix": "{ patches = [ "},
        {"configs/board": 'PATCH_DIR="oven/more"'},
        {"scripts/vendor.py": 'apply("oven/more/x-1.patch")'},
    ],
)
def test_a_patch_file_that_is_used_in_another_way_raises_no_alarm(check, tree, user):
    tree.write({"oven/meta.yaml": recipe("a.patch"), **some("oven/a.patch", "oven/more/x-1.patch"), **user})
    assert check("--offline", code=0)[1]["findings"] == []


def test_an_empty_patch_is_suspect_and_not_unnamed(check, tree):
    tree.write({"a/meta.yaml": recipe("a.patch"), "a/a.patch": "", "c/c.mk": makefile("c"), "c/1.patch": ""})
    assert check("--offline", code=0)[0] == [("suspect", "a/a.patch", 1), ("suspect", "c/1.patch", 1)]


@pytest.mark.parametrize("saved", ["\ufeff{}", "{}\n\n", "{}"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_recipe_as_editors_save_it(check, tree, saved, end):
    text = saved.format(recipe("a.patch  # [linux and win]", "gone.patch").rstrip()).replace("\n", end)
    tree.write({"meta.yaml": text, **some("a.patch", "old.patch")})
    expected = [("never-holds", "meta.yaml", 7), ("missing", "meta.yaml", 8), ("unnamed", "old.patch", 1)]
    assert check("--offline")[0] == expected


def test_no_path_leaves_the_tree(check, cli, tree, tmp_path):
    (tmp_path / "secret.patch").write_bytes(ANY_PATCH)
    tree.write({"a/default.nix": nix("  patches = [ ../../secret.patch ../../absent.patch ];"), "b/x": ""})
    (tree.path / "b/series").symlink_to("../.git/config")
    found, report = check("--offline")
    assert ({it[0] for it in found}, len(found), report["packages"][0]["patches"]) == ({"unreadable"}, 3, 0)
    assert "core" not in json.dumps(report)
    assert check("--offline", "--trust", path="a")[1]["packages"][0]["patches"] == 2
    (tree.path / "out").symlink_to(tmp_path)
    cli("check", tree.path / "out", code=2)


@pytest.fixture
def touched(check, tree):
    recipes = {f"{it}/meta.yaml": recipe("../common/s.patch", "own.patch", name=it) for it in ("one", "two")}
    patches = some("common/s.patch", "one/own.patch", "two/own.patch", "two/old.patch", "plain/a.patch")
    tree.commit({**SHARED, **recipes, **patches, "plain/default.nix": PLAIN, "README.md": ""}, tag="base")

    def run(change, code=0):
        tree.commit(change)
        found, report = check("--offline", "--since", "base", code=code)
        return [f"{it['name']} {it['version']}" for it in report["packages"]], [it[:2] for it in found]

    return run


@pytest.mark.parametrize(
    ("change", "packages", "found"),
    [
        ({"README.md": "New"}, [], []),
        ({"one/own.patch": ANY_PATCH + b"\n"}, ["one 2.0"], []),
        ({"one/own.patch": None}, ["one 2.0"], [("missing", "one/meta.yaml")]),
        ({"one/new.patch": ANY_PATCH}, ["one 2.0"], [("unnamed", "one/new.patch")]),
        ({"one/meta.yaml": None}, [], [("unnamed", "one/own.patch")]),
        ({"plain/default.nix": nix("")}, [], [("unnamed", "plain/a.patch")]),
        (
            {"common/s.patch": None},
            ["one 2.0", "two 2.0"],
            [("missing", "one/meta.yaml"), ("missing", "two/meta.yaml")],
        ),
        ({"builder/generic.nix": BUILDER + "\n"}, ["oven 1.0", "oven 2.0"], []),
        ({"oven-1/default.nix": SHARED["oven-1/default.nix"].replace("1.0", "1.1")}, ["oven 1.1"], []),
    ],
)
def test_since_checks_what_a_change_touches(touched, change, packages, found):
    assert touched(change, code=int(bool(found))) == (packages, found)


def test_since_leaves_out_what_the_other_branch_did_and_takes_what_is_not_committed(touched, check, tree):
    tree.commit({"two/own.patch": ANY_PATCH + b"\n"})
    tree.git("checkout", "-q", "-b", "topic", "base")
    (tree.path / "one/new.patch").write_bytes(ANY_PATCH)
    found, report = check("--offline", "--since", "main")
    assert (found, [it["name"] for it in report["packages"]]) == ([("unnamed", "one/new.patch", 1)], ["one"])


def test_files_limit_the_check(touched, check, tree):
    for arguments, path in (([tree.path / "one/own.patch"], ""), ([], "one/meta.yaml")):
        assert [it["name"] for it in check("--offline", *arguments, path=path, code=0)[1]["packages"]] == [
            "one"
        ]


def test_bad_usage_is_refused(touched, cli, tree, upstream, tmp_path):
    for options in (
        ["--since=nowhere"],
        ["--since="],
        ["--repo", upstream.path],
        ["--repo", f"one={tmp_path}"],
    ):
        cli("check", tree.path, "--offline", *options, code=2)
    cli("check", tree.path / "one", tree.path / "two", code=2)
    cli("check", tree.path / "one/meta.yaml", tree.path / "two/meta.yaml", code=2)
    cli("check", upstream.path, code=2)
    cli("check", tmp_path / "absent", code=2)


def test_annotations_keep_a_files_name_as_text(cli, tree):
    name = "a,b:50%\n::error::c.patch"
    tree.write({"series": "", name: ANY_PATCH})
    command, _ = cli("check", tree.path, "--format", "github", code=1).out.splitlines()
    assert command.startswith("::error file=a%2Cb%3A50%25%0A%3A%3Aerror%3A%3Ac.patch,line=1,title=")
    assert "a,b:50%25%0A::error::c.patch" in command
    (issue,) = json.loads(cli("check", tree.path, "--format", "gitlab", code=1).out)
    assert (issue["location"], issue["severity"]) == ({"path": name, "lines": {"begin": 1}}, "major")
