import pytest

from tests.kit import oven

SOURCE = 'src = fetchFromGitHub { owner = "b"; repo = "oven"; tag = "v${version}"; hash = ""; };'


def package(patch, version='version = "1.0";'):
    return f'mk rec {{ pname = "oven"; {version} {SOURCE} patches = [ {patch} ]; }}'


@pytest.fixture
def tree(cli, upstream, tmp_path):
    """Writes a packaging repository, refreshes its first file, and gives the report and the changed files."""
    upstream.commit(oven(), tag="v1.0")
    patches = {
        "a/oven/moved.patch": upstream.diff(oven(s3=33)),
        "a/oven/taken.patch": upstream.diff(oven(s14=41)),
    }
    upstream.commit(oven(s14=41, s5=55), tag="v2.0")
    top = tmp_path / "packages"
    (top / ".git").mkdir(parents=True)

    def run(files, *options, code=0):
        before = patches | {name: text.encode() for name, text in files.items()}
        for name, data in before.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(data)
        cli("refresh", top / next(iter(files)), "--repo", upstream.path, "--onto", "2.0", *options, code=code)
        return {
            name.rpartition("/")[2]
            for name, data in before.items()
            if not (top / name).exists() or (top / name).read_bytes() != data
        }

    return run


@pytest.mark.parametrize(
    "use",
    [
        "../../a/oven/NAME.patch",
        '(../../a/oven + "/NAME.patch")',
        "(lib.filesystem.listFilesRecursive ../../a/oven)",
    ],
)
def test_a_patch_file_that_another_package_uses_stays_as_it_is(tree, use):
    def files(name):
        return {
            "a/oven/default.nix": package(f"./{name}.patch"),
            "b/lts/default.nix": package(use.replace("NAME", name)),
        }

    assert tree(files("moved"), code=1) == set()
    assert tree(files("taken")) == {"default.nix"}


@pytest.mark.parametrize("patch", ["moved", "taken"])
def test_a_builder_that_another_version_calls_stays_as_it_is(tree, patch):
    call = 'import ./generic.nix { version = "1.0"; }'
    files = {
        "a/oven/2.nix": call,
        "a/oven/generic.nix": "{ version }: " + package(f"./{patch}.patch", "inherit version;"),
    }
    assert tree(files) >= {"2.nix", f"{patch}.patch"}
    assert tree(files | {"a/oven/1.nix": call}, code=1) == set()


def test_a_version_that_another_package_imports_is_not_set(tree):
    user = package("", "inherit (import ./common.nix) version;")
    files = {"a/oven/default.nix": user, "a/oven/common.nix": '{ version = "1.0"; }'}
    assert tree(files) == {"default.nix", "common.nix"}
    assert tree(files | {"a/oven/gui.nix": user}, code=1) == set()


@pytest.mark.parametrize(
    ("other", "code"),
    [
        ('oven.overrideAttrs (old: { version = "0.9"; })', 1),
        ('callPackage ./a/oven { version = "0.9"; }', 1),
        ('oven.overrideAttrs { version = "0.9"; patches = [ ]; }', 0),
        ("callPackage ./a/oven { }", 0),
    ],
)
def test_a_package_that_another_file_pins(tree, other, code):
    own = '{ version ? "1.0" }: ' + package("./moved.patch", "inherit version;")
    assert bool(tree({"a/oven/default.nix": own, "all.nix": f"{{ old = {other}; }}"}, code=code)) == (
        code == 0
    )


def test_an_override_in_the_same_file(tree):
    base = package("./moved.patch")
    both = f'rec {{ oven = {base}; oven_0 = oven.overrideAttrs (old: {{ version = "0.9"; }}); }}'
    assert tree({"a/oven/default.nix": both}, "--package", "oven", code=1) == set()
    assert tree({"a/oven/default.nix": both.replace('version = "0.9"', "doCheck = false")})
    result = f'({base.replace("1.0", "0.9")}).overrideAttrs (old: rec {{ version = "1.0"; {SOURCE} }})'
    assert tree({"a/oven/default.nix": result}) == {"default.nix", "moved.patch"}


def test_an_argument_that_a_caller_gives_stays(tree, tmp_path):
    own = "{ lib, mk }: " + package("(lib.optional true ./taken.patch)")
    tree({"a/oven/default.nix": own, "all.nix": "import ./a/oven { inherit lib mk; }"})
    assert (tmp_path / "packages/a/oven/default.nix").read_text().startswith("{ lib, mk }")


def test_variants_of_one_builder(tree):
    entry = '(lib.optional (packageAtLeast "1.0") ./moved.patch)'
    files = {
        "a/oven/default.nix": """mkManyVariants {
          variants = ./variants.nix; genericBuilder = ./generic.nix; defaultSelector = p: p.v1; }""",
        "a/oven/generic.nix": "{ version, packageAtLeast, ... }: { mk }: "
        + package(entry, "inherit version;"),
        "a/oven/variants.nix": '{ v1.version = "1.0"; small.isSmall = true; v0.version = "0.9"; }',
    }
    assert tree(files) >= {"variants.nix", "moved.patch"}
    files["a/oven/variants.nix"] = files["a/oven/variants.nix"].replace("0.9", "1.0.1")
    assert tree(files, code=1) == set()


@pytest.mark.parametrize(
    ("other", "code"),
    [
        ("inherit (oven) src version;", 0),
        ("inherit (oven) version src patches;", 0),
        ("inherit (oven) src version; patches = [ ./own.patch ];", 1),
        ('version = "1.0"; src = pkgs.oven.src;', 1),
        ("inherit (big-oven) src; patches = [ ./own.patch ];", 0),
    ],
)
def test_a_package_that_takes_the_source_must_be_able_to_follow(tree, other, code):
    files = {"a/oven/default.nix": package("./moved.patch"), "b/gui/default.nix": f"mk {{ {other} }}"}
    assert bool(tree(files, code=code)) != bool(code)
