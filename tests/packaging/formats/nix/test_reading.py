import json
import subprocess
from itertools import product

import pytest

from patchhub.conditions.logic import at_version, given
from patchhub.conditions.syntax import ALWAYS, NEVER
from patchhub.errors import InputError
from patchhub.packaging.formats.nix.conditions import NIX
from patchhub.packaging.formats.nix.reading import read_path
from patchhub.packaging.formats.nix.spelling import sha256_of
from patchhub.packaging.formats.nix.syntax import NixFiles
from patchhub.packaging.model import Source
from tests.nix.expressions import ANY_PATCH, expression, reading, write
from tests.nix.real_nix import Nix


@pytest.fixture
def read(tmp_path):
    def one(body, **options):
        (derivation,) = reading(tmp_path, expression(body, **options)).definitions
        return derivation

    return one


TESTS = {
    "cudaSupport": "cuda",
    'cudaSupport && cudaPackages.cudaAtLeast "12.8"': "cuda >= 12.8",
    'cudaPackages.cudaAtLeast "12.8.0"': "cuda >= 12.9",
    'cudaPackages.cudaOlder "13"': "cuda < 13",
    'lib.versionOlder "12.8" cudaPackages.cudaMajorMinorVersion': "cuda >= 12.9",
    'cudaPackages.cudaMajorMinorVersion == "12.8"': "cuda == 12.8",
    'cudaPackages.cudaMajorVersion != "12"': "not cuda == 12",
    'lib.elem cudaPackages.cudaMajorVersion [ "11" "13" ]': "cuda == 11 or cuda == 13",
    'lib.versionAtLeast cudaPackages.cudnn.version "9.1"': "cudnn >= 9.1",
    'lib.versionOlder finalAttrs.version "1.5"': "version < 1.5",
    'lib.versionOlder "1.0" finalAttrs.version': "version > 1.0",
    'lib.versions.major finalAttrs.version == "1"': "version == 1.*",
    'lib.versionOlder "5.4" kernel.version': "kernel > 5.4.0",
    "stdenv.hostPlatform.isDarwin -> cudaSupport": "not is-darwin or cuda",
    'stdenv.hostPlatform.system == "x86_64-linux"': "system == x86_64-linux",
}


@pytest.mark.parametrize(("test", "when"), TESTS.items())
def test_a_nix_test_becomes_a_condition(read, test, when):
    assert str(read(f"patches = lib.optional ({test}) ./a.patch;").patches[0].when) == when


@pytest.mark.nix
def test_nix_chooses_the_same_patches(tmp_path):
    tests = list(TESTS)
    files = {f"p{n}{side}": ANY_PATCH for n in range(len(tests)) for side in "yn"}
    parts = (f"(if {test} then [ ./p{n}y.patch ] else [ ./p{n}n.patch ])" for n, test in enumerate(tests))
    text = expression(f"patches = {' ++ '.join(parts)};").replace('"1.0";', "version;")
    file = write(tmp_path / "oven", text.replace("  kernel,", '  kernel,\n  version ? "1.0",'), **files)
    (derivation,) = read_path(file, NixFiles()).definitions
    points = list(product(["1.0", "1.0.1", "1.10", "2.0"], ["11.8", "12.8", "12.9", "13.0"], [False, True]))
    chosen = Nix(tmp_path / "nix").eval(f"""
        let
          older = a: b: builtins.compareVersions a b < 0;
          major = version: builtins.head (builtins.splitVersion version);
          build = point: let at = builtins.elemAt point; cuda = at 1; in import {file} {{
            version = at 0;
            lib = builtins // {{ versionOlder = older; versionAtLeast = a: b: !older a b;
              versions.major = major; }};
            stdenv.mkDerivation = f: let self = f self; in self;
            stdenv.hostPlatform = {{ isDarwin = at 2; system = "x86_64-linux"; }};
            kernel.version = if at 2 then "5.4.3" else "5.3.9";
            cudaSupport = true;
            cudaPackages = {{ cudaAtLeast = it: !older cuda it; cudaOlder = older cuda;
              cudaMajorMinorVersion = cuda; cudaMajorVersion = major cuda; cudnn.version = "9.1.0.7"; }};
            fetchFromGitHub = null; fetchpatch = null;
          }};
        in map (point: map baseNameOf (build point).patches) (builtins.fromJSON ''{json.dumps(points)}'')
    """)
    for (version, cuda, darwin), wanted in zip(points, chosen, strict=True):
        axes = {"cuda": f"{cuda}.1", "cudnn": "9.1.0.7", "system": "x86_64-linux"}
        axes |= {"is-darwin": "true" if darwin else "none", "kernel": "5.4.3" if darwin else "5.3.9"}
        left = {it.path.name: given(at_version(it.when, version, NIX), axes) for it in derivation.patches}
        assert set(left.values()) <= {ALWAYS, NEVER}
        assert [name for name, when in left.items() if when == ALWAYS] == wanted


@pytest.mark.nix
def test_nix_and_bash_read_the_same_texts(tmp_path):
    script = r"""''
        substituteInPlace a.c src/{b,c}.c \
          --replace-fail 'two
            lines' "say \"hi\" \''${X} \n" \
          --replace-fail '$'{prefix}/lib x'it'"'"'s' # a comment
        cat <<EOF >/dev/null
        substituteInPlace no.c --replace-fail it's not
        EOF
      '' + "substituteInPlace d.c --replace-fail a\\ b '\t${toString 3}'"
    """
    (derivation,) = reading(tmp_path, expression(f"postPatch = {script};")).definitions
    code = "substituteInPlace() { printf '%s\\0' \"$@\"; }\n" + Nix(tmp_path / "nix").eval(script)
    words = subprocess.run(["bash", "-c", code], capture_output=True, text=True, check=True).stdout
    assert words.split("\0")[:-1] == [
        word
        for it in derivation.replacements
        for word in (*it.files, *(w for rule in it.rules for w in ("--replace-fail", rule.old, rule.new)))
    ]


@pytest.mark.parametrize(
    ("before", "is_touched"),
    [
        ("echo x > a.c", True),
        ("find . -type f -exec sed -i s/y/x/ {} +", True),
        ("echo a.c; echo x >> b.c; patchShebangs .", False),
    ],
)
def test_a_substitution_in_a_file_that_the_hook_has_changed_stays_in_the_hook(read, before, is_touched):
    (found,) = read(f"postPatch = ''{before}; substituteInPlace a.c --replace-fail x z'';").replacements
    assert bool(found.obstacle) == is_touched


def test_an_unreadable_test_is_a_flag_that_is_reported(read):
    found = read("""patches = lib.optionals (lib.hasPrefix "1." finalAttrs.version) [ ./a.patch ]
      ++ lib.optional (lib.hasPrefix "2." finalAttrs.version) ./b.patch;""")
    flags = [str(diff.when) for diff in found.patches]
    assert len(set(flags)) == 2
    assert [(it.kind, it.line) for it in found.remarks] == [("condition", 14), ("condition", 15)]
    assert all(f"`{flag}`" in it.message for flag, it in zip(flags, found.remarks, strict=True))


@pytest.mark.parametrize(
    ("source", "origin"),
    [
        (
            """fetchFromGitLab { domain = "code.test"; group = "g"; owner = "o"; repo = finalAttrs.pname;
              rev = "refs/tags/oven-${lib.replaceStrings ["."] ["_"] finalAttrs.version}"; }""",
            Source("git", "https://code.test/g/o/oven", "oven-{version}"),
        ),
        (
            'fetchgit { url = "https://code.test/o.git"; rev = "v1.0"; }',
            Source("git", "https://code.test/o.git", "v{version}"),
        ),
        ("fetchPypi { inherit (finalAttrs) pname version; }", Source("pypi", "oven")),
        (
            """with finalAttrs;
              fetchurl { urls = [ "mirror://gnu/${lib.versions.major version}/o-${version}.tgz" ]; }""",
            Source("tarball", "https://ftp.gnu.org/gnu/1/o-{version}.tgz"),
        ),
        (
            'fetchurl { url = "https://github.com/b/oven/archive/v${finalAttrs.version}.tar.gz"; }',
            Source("git", "https://github.com/b/oven", "v{version}"),
        ),
        ("other.src", None),
    ],
)
def test_sources(read, source, origin):
    assert read("patches = [ ./a.patch ];", source=source).source == origin


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ("", (1, "", "")),
        ("stripLen = 1;", (2, "", "")),
        ('stripLen = 1; extraPrefix = "";', (1, "", "")),
        ('stripLen = 2; extraPrefix = "include/";', (2, "include", "")),
        ('relative = "lib/x"; extraPrefix = "include/";', (1, "include", "lib/x")),
    ],
)
def test_fetchpatch_rewrites_paths(read, arguments, paths):
    (diff,) = read(
        f'patches = [ (fetchpatch2 {{ url = "https://code.test/x.diff"; {arguments} }}) ];'
    ).patches
    assert (diff.strip, diff.directory, diff.relative) == paths


def test_lists_are_followed_through_names_functions_and_files(tmp_path):
    (tmp_path / "more.nix").write_text("{ lib, cudaSupport, }: lib.optional cudaSupport ./c.patch")
    (found,) = reading(
        tmp_path,
        """{ lib, callPackage, ... }: with lib;
        let
          inherit (lib.lists) optionals;
          commit = id: fetchpatch { url = "https://code.test/o/commit/${id}.patch"; revert = true; };
          extras = fetchFromGitHub { owner = "o"; repo = "extras"; rev = "abc1234"; };
          generic = { version, patches ? [ ] }: stdenv.mkDerivation (rec {
            name = "oven-${version}";
            inherit patches;
          } // optionalAttrs withDoor { cargoPatches = [ (./. + "/a.patch") ]; });
        in generic {
          version = "1.0";
          patches = map commit [ "1234567" ] ++ callPackage ./more.nix { } ++ [
            (replaceVars ./b.patch { tool = "x"; kept = null; })
            "${extras}/door.patch"
            ({ "12.9" = ./d.patch; "13.0" = ./e.patch; }.${cudaMajorMinorVersion} or null)
          ];
        }""",
    ).definitions
    assert (found.name, found.version, found.unread) == ("oven", "1.0", [])
    assert [(it.name, str(it.when)) for it in found.patches] == [
        ("a", "with-door"),
        ("commit-1234567", ""),
        ("c", "cuda"),
        ("b", ""),
        ("door", ""),
        ("d", "cuda == 12.9"),
        ("e", "cuda == 13.0"),
    ]
    assert (found.patches[1].reverse, found.patches[3].parameters) == (True, ("tool",))
    assert found.patches[4].url == "https://github.com/o/extras/raw/abc1234/door.patch"
    assert found.patches[5].group == found.patches[6].group != ""


def test_comments_are_reasons(read):
    found = read("""patches = [
        # Keeps the door shut.
        #   error: the door is open
        ./a.patch
        ./b.patch # Only this one.
        # These two patches warm it.
        ./c.patch
        ./d.patch
      ]
      # Needed with a GPU.
      ++ lib.optionals cudaSupport [ ./e.patch ];""")
    assert [it.why for it in found.patches] == [
        "Keeps the door shut.\n  error: the door is open",
        "Only this one.",
        *["These two patches warm it."] * 2,
        "Needed with a GPU.",
    ]


@pytest.mark.parametrize(
    "body",
    [
        "patches = [ ./missing.patch ];",
        "patches = [ ./default.nix ];",
        "patches = kernel.patches or [ ];",
        "patches = lib.filter wanted [ ./a.patch ];",
        'patches = [ "${finalAttrs.src}/extra/x.patch" ];',
        'patches = [ (fetchpatch { url = "https://code.test/x"; postFetch = "sed -i 1d $out"; }) ];',
        'patches = [ (fetchpatch { url = "https://code.test/x"; includes = wanted; }) ];',
        'patches = [ ./a.patch ]; patchFlags = [ "-R" ];',
        'patches = [ ./a.patch ]; patchPhase = "true";',
        """patches = [ ./a.patch ]; prePatch = ''patches="$patches debian/x"'';""",
        "patches = finalAttrs.patches;",
        "passthru.spare = ./a.patch;",
    ],
)
def test_nothing_is_dropped_silently(tmp_path, body):
    found = reading(tmp_path, expression(body))
    remarks = [*found.remarks, *(it for derivation in found.definitions for it in derivation.unread)]
    assert {(it.kind, it.line) for it in remarks} == {("unread", 14)}


def test_hooks_move_the_folder_and_only_plain_literal_substitutions_can_be_patches(read):
    found = read("""sourceRoot = "${finalAttrs.src.name}/lib";
      prePatch = "pushd core";
      patches = [ ./a.patch ];
      postPatch = ''
        popd
        substituteInPlace ./a.c --replace-fail 0.0 ${finalAttrs.version}
        substituteInPlace b.c --replace-fail /usr ${kernel}
        for n in 1 2; do substituteInPlace c.c --replace-fail x y; done
        sed -i 1d d.c
        substituteInPlace d.c --replace-fail x y
        (cd sub; substituteInPlace e.c --replace-fail x y)
      '';""")
    assert found.root == "lib/core"
    assert [(it.line, it.files, bool(it.obstacle)) for it in found.replacements] == [
        (19, ("lib/a.c",), False),
        (20, ("lib/b.c",), True),
        (21, ("lib/c.c",), True),
        (23, ("lib/d.c",), True),
        (24, (), True),
    ]
    assert found.replacements[0].rules[0].new == "@version@"


def test_windows_line_ends_change_nothing(tmp_path):
    text = expression("postPatch = ''\n  substituteInPlace a.c \\\n    --replace-fail 'x\n\n  y' z\n'';")
    (found,) = reading(tmp_path, text.replace("\n", "\r\n")).definitions[0].replacements
    assert (found.files, found.rules[0].old, found.obstacle) == (("a.c",), "x\n\ny", "")


def test_a_table_of_variants_takes_the_first_that_fits(tmp_path):
    text = '{ "a.patch" = [ { after = "18"; path = ./.; } { after = "16"; before = "19"; path = ./.; } ]; }'
    diffs = reading(tmp_path, text).definitions[0].patches
    assert [
        str(at_version(it.when, "18.1", NIX)) for it in diffs if at_version(it.when, "18.1", NIX) != NEVER
    ] == ["uses-a"]
    assert str(at_version(diffs[1].when, "17", NIX)) == "uses-a"


def test_a_version_that_no_variant_fits_takes_the_file_in_its_own_folder(tmp_path):
    table = '{ "a.patch" = [ { after = "18"; path = ./.; } ]; }'
    (tmp_path / "llvm").mkdir()
    (only,) = reading(tmp_path / "llvm", table).definitions[0].patches
    for major in ("17", "18"):
        (only.path.parents[1] / major).mkdir()
        (only.path.parents[1] / major / "a.patch").write_bytes(only.data)
    diffs = reading(tmp_path / "llvm", table).definitions[0].patches
    assert [(it.name, str(at_version(it.when, "17.0.6", NIX))) for it in diffs[1:]] == [("a-17", "uses-a")]


def test_a_comment_above_the_list_that_speaks_of_one_patch_is_the_firsts(read):
    found = read("""
      # Keeps the door shut.
      patches = [
        ./a.patch
        ./b.patch
      ];""")
    assert [it.why for it in found.patches] == ["Keeps the door shut.", ""]


def test_endless_and_broken_files_are_reported(tmp_path):
    endless = reading(tmp_path, "let f = n: [ ] ++ f n; in mk { patches = f 1; }")
    assert [it.message for it in endless.remarks] == ["It computes too much to be followed."]
    with pytest.raises(InputError, match=r"default\.nix:2 is not valid Nix"):
        reading(tmp_path, "{\n  patches = [ ./a.patch ; }")


@pytest.mark.nix
def test_hashes_in_each_spelling():
    digest = bytes(range(32)).hex()
    for form in ("--to-base32", "--to-base16"):
        spelled = subprocess.check_output(["nix-hash", "--type", "sha256", form, digest], text=True)
        assert sha256_of(spelled.strip()) == digest
    assert sha256_of("sha256-AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=") == digest
    assert sha256_of("sha256-" + "A" * 43 + "=") is None


@pytest.mark.parametrize(("value", "has"), [("true", True), ("false", False), ("cudaSupport", True)])
def test_submodules_are_read_from_their_switch(tmp_path, value, has):
    source = f'fetchgit {{ url = "https://example.org/oven"; rev = "v1.0"; fetchSubmodules = {value}; }}'
    [derivation] = reading(tmp_path, expression("patches = [ ./a.patch ];", source=source)).definitions
    assert derivation.source.has_submodules == has


def test_dependencies(read):
    found = read("""patches = [ ./a.patch ]; nativeBuildInputs = [ cmake (lib.getBin perl) ];
      buildInputs = [ zlib.dev ] ++ lib.optionals cudaSupport [ cudaPackages.cudnn cmake ];""")
    assert found.dependencies == ["cmake", "perl", "zlib", "cudaPackages.cudnn"]


def test_a_name_that_is_null_is_a_parameter_too(read):
    assert read("patches = [ (replaceVars ./a.patch { tool = null; }) ];").patches[0].parameters == ("tool",)


def test_a_source_root_that_a_script_sets(read):
    found = read(
        """patches = [ ./a.patch ]; setSourceRoot = "sourceRoot=$(pwd)/${finalAttrs.src.name}/lib";"""
    )
    assert (found.root, found.unread) == ("lib", [])


def test_a_folder_gives_each_caller_of_a_builder_despite_bad_files(tmp_path):
    text = expression("patches = [ ./a.patch ];").replace('"1.0"', "version").replace("  lib,", "  version,")
    write(tmp_path, text, a=ANY_PATCH)
    for version in "12":
        (tmp_path / f"{version}.nix").write_text(f'callPackage ./default.nix {{ version = "{version}"; }}')
    (tmp_path / "broken.nix").write_bytes(b"{ patches = \xff")
    (tmp_path / "deep.nix").write_text("mk { patches = " + "[" * 3000 + "]" * 3000 + "; }")
    (tmp_path / "dangling.nix").symlink_to("nowhere")
    found = read_path(tmp_path, NixFiles())
    assert [it.version for it in found.definitions] == ["1", "2"]
    assert {it.file.rpartition("/")[2] for it in found.remarks} == {"broken.nix", "deep.nix", "dangling.nix"}
