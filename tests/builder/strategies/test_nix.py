"""A derivation as the build, with the real Nix and the real command."""

import json
import os
import shutil
import subprocess
import threading

import pytest

from patchhub.builder import BuildConfig, Builder, Job
from tests.builder.kit import until
from tests.nix.real_nix import CONFIG
from tests.support import GitRepo

pytestmark = pytest.mark.nix

BROKEN = "int heat(void) { return degrees; }\n#ifdef GRILL\nint grill = 1;\n#endif\n"
SOUND = BROKEN.replace("degrees", "200")
COMPILE = "gcc -c $src/oven.c -o $out"
PRELUDE = """let
  make = attrs: derivation ({
    name = "oven"; system = "SYSTEM"; builder = "/bin/sh"; PATH = "/usr/bin";
    args = [ "-ec" "eval \\"$script\\"" ];
  } // attrs);
  tool = name: make { inherit name; script = "touch $out"; };
  download = make { name = "oven.tar"; script = "exit 1"; };
  overridable = attrs: make attrs // { overrideAttrs = change: overridable (attrs // change attrs); };
in """.replace("SYSTEM", f"{os.uname().machine}-linux")


def oven(more="", script=COMPILE, make="make"):
    return f"{make} {{ src = download; script = ''{script}''; {more} }}"


@pytest.fixture(autouse=True)
def pkgs(tmp_path, monkeypatch):
    """The folder for definitions. Nix has a store of its own, and no address to ask."""
    (tmp_path / "registry.json").write_text('{"flakes": [], "version": 2}')
    own = f"store = {tmp_path}/store\nflake-registry = {tmp_path}/registry.json\n"
    monkeypatch.setenv("NIX_CONFIG", CONFIG + own)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NIX_PATH", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my pkgs").mkdir()
    return tmp_path / "my pkgs"


@pytest.fixture
def verify(cli, upstream, pkgs):
    """Verifies a release that compiles only with its patch."""
    upstream.commit({"oven.c": BROKEN, "lib/timer.sh": "exit 1\n"}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path)
    cli.add("heat", upstream.diff({"oven.c": SOUND}))

    def run(definition, *options, code=0, nix="my pkgs/default.nix"):
        if definition:
            (pkgs / "default.nix").write_text(PRELUDE + definition)
        return cli.json("verify", "oven", "1.0", "--nix", nix, *options, code=code)["builds"][0]

    return run


def needs(report):
    return [it["need"] for it in report["patches"]]


def test_a_file_shows_that_a_patch_is_needed(verify, tmp_path):
    report = verify(f"{{ }}: {{ a.oven = {oven()}; }}", nix="./my pkgs/default.nix#a.oven")
    assert (needs(report), report["patched"], report["depth"]) == (["needed"], "passed", "build")
    without, patched = report["unpatched_build"]["build"], report["patched_build"]["build"]
    assert [(it["file"], it["line"]) for it in without["diagnostics"]] == [("oven.c", 1)]
    assert (without["phase"], patched["checked"]) == ("build", ["oven.c"])
    assert not list(tmp_path.glob("home/**/layers/*"))
    (tmp_path / "copy").mkdir()
    for text, code in ((BROKEN, 100), (SOUND, 0)):
        (tmp_path / "copy/oven.c").write_text(text)
        assert subprocess.run(["sh", "-c", patched["reproduce"]], cwd="copy", check=False).returncode == code


@pytest.mark.parametrize("kind", ["folder", "committed", "edited"])
def test_a_flake_shows_that_a_patch_is_needed(verify, pkgs, kind):
    outputs = f"{{ packages.{os.uname().machine}-linux.oven = import ./oven.nix; }}"
    files = {"flake.nix": f"{{ outputs = _: {outputs}; }}", "oven.nix": PRELUDE + oven()}
    repo = GitRepo(pkgs.with_name("flake"))
    repo.commit(files | ({"oven.nix": "1"} if kind == "edited" else {}))
    repo.write(files)
    if kind == "folder":
        shutil.rmtree(repo.path / ".git")
    assert needs(verify("", nix="./flake#oven")) == ["needed"]
    (repo.path / "oven.nix").write_text(PRELUDE + f"builtins.readFile {pkgs.parent}/registry.json")
    assert "forbidden" in verify("", nix="./flake#oven", code=3)["reason"]


def test_a_file_that_takes_packages_is_called_by_nixpkgs(verify, tmp_path, monkeypatch):
    tools = "{ stdenv.mkDerivation = overridable; }"
    (tmp_path / "nixpkgs").mkdir()
    (tmp_path / "nixpkgs/default.nix").write_text(f"{PRELUDE} _: {{ callPackage = it: _: it {tools}; }}")
    monkeypatch.setenv("NIX_PATH", f"nixpkgs={tmp_path}/nixpkgs")
    assert needs(verify("{ stdenv }: " + oven(make="stdenv.mkDerivation"))) == ["needed"]


def test_a_recipe_file_names_a_definition_beside_it(verify, cli, pkgs):
    verify(oven())
    (pkgs / "recipe.toml").write_text('nix = "default.nix"')
    cli("package", "set", "oven", "--recipe", pkgs / "recipe.toml")
    assert needs(cli.json("verify", "oven", "1.0")["builds"][0]) == ["needed"]
    assert "cannot be combined with command" in cli("verify", "oven", "1.0", "--command", "make", code=2).err


def test_results_follow_the_definition_and_survive_a_full_store(verify, pkgs, tmp_path):
    (pkgs / "flags").write_text("")
    definition = oven(script=COMPILE + " $(cat ${./flags})")
    first = verify(definition)["patched_build"]["id"]
    assert verify(definition)["patched_build"]["id"] == first
    shutil.rmtree(tmp_path / "store/nix/var/log")
    again = verify(definition + " # the same derivation")
    assert (needs(again), again["patched"]) == (["needed"], "passed")
    assert again["patched_build"]["id"] != first
    (pkgs / "flags").write_text("-Ddegrees=1")
    assert verify("")["unpatched"] == "passed"


def test_the_series_replaces_patches_version_and_source_root(verify):
    more = 'patches = [ download ]; version = "0.9"; sourceRoot = "oven-0.9/lib";'
    script = '[ "$patches,$version,$sourceRoot" = ,1.0,source/lib ]; ' + COMPILE
    report = verify(oven(more, script, "overridable"))
    assert needs(report) == ["needed"]
    assert "own patches (1)" in report["reason"]
    assert "version 0.9" in report["reason"]


def test_only_lines_that_reach_the_compiler_are_verified(verify, cli, upstream):
    cli.add("grill", upstream.diff({"oven.c": BROKEN.replace("= 1", "= 2")}))
    report = verify(oven(script=f"cat $src/oven.c; {COMPILE}"), code=1)
    assert report["patched_build"]["build"]["unreached"] == {"oven.c": [[3, 3]]}
    assert verify(oven(script=f"{COMPILE} -DGRILL -Werror"))["patched"] == "passed"
    assert verify(oven(script="cat $src/oven.c; touch $out"), code=1)["unchecked"]


def test_any_language_is_checked(verify, cli, upstream):
    cli.add("timer", upstream.diff({"lib/timer.sh": "exit 0\n"}))
    report = verify(oven(script=f"sh $src/lib/timer.sh; {COMPILE}"))
    assert (needs(report), report["patched"]) == (["needed", "needed"], "passed")


def test_a_derivation_that_ignores_its_source_checks_nothing(cli, upstream, pkgs):
    upstream.commit({"timer.sh": "exit 1\n"}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path)
    cli.add("timer", upstream.diff({"timer.sh": "exit 0\n"}))
    for script, code, need in (
        ("sh $src/timer.sh; touch $out", 0, "needed"),
        ("touch $out", 1, "no evidence"),
    ):
        (pkgs / "default.nix").write_text(PRELUDE + oven(script=script))
        [report] = cli.json("verify", "oven", "1.0", "--nix", pkgs, code=code)["builds"]
        assert (needs(report), report["unchecked"]) == ([need], bool(code))


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("{ oven = ; }", "syntax error"),
        ("{ }", "no derivation"),
        ("{ stdenv }: 1", "no nixpkgs"),
        ('tool "wrapper"', "no single `src`"),
        (oven('outputHash = "";'), "output is fixed"),
        (oven("other = download;"), "still builds from its own source"),
        (oven('a = make { name = "flour"; script = "echo a.c:1: error: no; exit 1"; };'), "flour.drv"),
        (oven('a = import (tool "made");'), "Evaluation may not build"),
        (oven("a = builtins.readFile ../registry.json;"), "only its own repository"),
        (oven("__noChroot = true;"), "could not start"),
        (oven('builder = "/no/shell";'), "could not start"),
    ],
)
def test_a_fault_of_the_definition_says_nothing_of_the_patch(verify, definition, words):
    report = verify(definition, code=3)
    assert words in report["reason"]
    assert (report["patched"], set(needs(report)) - {"error"}) == ("error", set())
    assert not report["patched_build"] or report["patched_build"]["build"]["phase"] == "dependencies"


def test_a_build_sees_no_file_or_variable_of_the_worker(verify, monkeypatch, pkgs):
    monkeypatch.setenv("OVEN_SECRET", "swordfish")
    script = f'[ -z "$seen$OVEN_SECRET" ]; [ ! -e "{pkgs}" ]; {COMPILE}'
    assert needs(verify(oven('seen = builtins.getEnv "OVEN_SECRET";', script))) == ["needed"]


def test_an_attribute_is_text(verify):
    name = '${throw "code"}'.replace('"', "'")
    assert f"no attribute {name}" in verify("{ }", nix=f"my pkgs/default.nix#{name}", code=3)["reason"]


def test_a_report_names_only_the_cuda_that_was_used(verify):
    fixed = oven('nvcc = tool "cuda12.8-cuda_nvcc-12.8.93";')
    assert verify(fixed, "--cuda", "12.8")["toolchain"] == {"cuda": "12.8"}
    for definition, cuda, words in (
        (fixed, "13.0", "with cuda 12.8"),
        (fixed, "none", "with cuda 12.8"),
        (oven(), "13.0", "with no cuda"),
    ):
        report = verify(definition, "--cuda", cuda, code=2)
        assert report["unavailable"]
        assert words in report["reason"]


def test_axes_reach_the_definition(verify):
    by_file = "{ cudaVersion }: " + oven('nvcc = tool "cuda_nvcc-${cudaVersion}.88";')
    assert verify(by_file, "--cuda", "13.0")["toolchain"] == {"cuda": "13.0"}
    switched = "{ isHot, isCold }: assert isHot && !isCold; " + oven()
    assert needs(verify(switched, "--with", "is-hot=on", "--with", "is-cold=false")) == ["needed"]
    package = oven("nvcc = if args.cudaSupport then args.cudaPackages.nvcc else null;")
    by_override = f"""{{
      cudaPackages_13_0.nvcc = tool "cuda_nvcc-13.0.88";
      oven = {oven()} // {{
        override.__functionArgs = {{ cudaSupport = true; cudaPackages = false; }};
        override.__functor = _: args: {package};
      }};
    }}"""
    report = verify(by_override, "--cuda", "13.0", nix="my pkgs/default.nix#oven")
    assert (report["toolchain"], needs(report)) == ({"cuda": "13.0"}, ["needed"])


@pytest.mark.parametrize("sandbox", ["true", "relaxed", "false"])
def test_a_daemon_that_ignores_our_options_must_have_its_sandbox_on(verify, monkeypatch, tmp_path, sandbox):
    """The store lies where its name says, since Nix confines any other."""
    for name in ("STORE", "STATE", "LOG"):
        monkeypatch.setenv(f"NIX_{name}_DIR", str(tmp_path / name))
    own = os.environ | {"NIX_CONFIG": f"{CONFIG}store = local\ntrusted-users =\nsandbox = {sandbox}"}
    monkeypatch.setenv("NIX_CONFIG", "store = daemon")
    with subprocess.Popen(["nix-daemon"], env=own, stderr=subprocess.DEVNULL) as daemon:
        try:
            until((tmp_path / "STATE/daemon-socket/socket").exists)
            if sandbox == "true":
                assert needs(verify(oven())) == ["needed"]
            else:
                assert "ran outside it" in verify(oven(), code=3)["reason"]
        finally:
            daemon.kill()


def test_a_build_ends_at_its_limit_or_when_it_is_cancelled(pkgs, tmp_path):
    (pkgs / "default.nix").write_text(PRELUDE + oven(script="while :; do echo baking; sleep 0.1; done"))
    (tmp_path / "source").mkdir()
    cancel = threading.Event()
    builder = Builder(tmp_path / "cache", output=lambda lines: "baking" in lines and cancel.set())
    for limits, event, words in (({}, cancel, "cancelled"), ({"seconds": 3}, None, "limits.seconds = 3")):
        recipe = BuildConfig(nix=str(pkgs), limits=limits)
        job = Job(tmp_path / "source", {}, (), recipe, builder.toolchain({}, recipe))
        [(_, build)] = builder.build([job], cancel=event)
        assert build.result == "error"
        assert words in build.reason


@pytest.mark.parametrize(
    "nix", ["default.nix", "./flake#a", "--help", "git+https://me:secret@host.invalid/a"]
)
def test_a_stored_recipe_names_a_whole_place_and_no_password(nix):
    with pytest.raises(ValueError, match="must"):
        BuildConfig.model_validate_json(json.dumps({"nix": nix}))
