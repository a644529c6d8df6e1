"""The overlay after a plain import, evaluated by the real Nix."""

import json
import shutil

import pytest

from tests.kit import oven
from tests.nix.expressions import write
from tests.nix.real_nix import STAND_IN, TOP, Nix

pytestmark = pytest.mark.nix


class Imported:
    """The package `oven`, whose patch sN.patch sets shelf N."""

    def __init__(self, cli, upstream, folder):
        self.cli, self.upstream, self.folder, self.nix = cli, upstream, folder, Nix(folder / "nix")
        upstream.commit(oven(), tag="v1.0")
        self.fixes = {f"s{n}": upstream.diff(oven(**{f"s{n}": 99})) for n in (3, 11, 19, 27)}

    def write(self, takes, body):
        head = f"{{ lib, stdenv, fetchFromGitHub, {takes} }}: stdenv.mkDerivation rec {{"
        source = 'fetchFromGitHub { owner = "bakery"; repo = "oven"; tag = "v${version}"; }'
        text = f'{head} pname = "oven"; version = "1.0"; src = {source};\n{body}\n}}'
        return write(self.folder / "oven", text, **self.fixes)

    def load(self, takes, body, *lock):
        self.cli("import", self.write(takes, body), "--git", self.upstream.path)
        self.lock(*lock)

    def lock(self, *options):
        options = options or ("--vendor", self.folder / "vendored")
        self.cli("nix", "lock", *options, "--output", self.folder / "patchhub.lock")

    def code(self, expression, given="", options="", pkgs="", more=""):
        overlay = (
            f"import {TOP}/nix/overlay.nix {{ lock = ../patchhub.lock; packages.oven = {{ {options} }}; }}"
        )
        own = f"final: with final; {{ oven = callPackage ../oven {{ {given} }}; {more} }}"
        return f"(with {STAND_IN} {{ overlay = {overlay}; packages = {own}; {pkgs} }}; {expression})"

    def names(self, package="oven", **settings):
        name = 'it: builtins.head (builtins.split "-[0-9a-f]{12}" (baseNameOf it))'
        return self.code(f"toString (map ({name}) ({package}).patches)", **settings)

    def check(self, *cases):
        assert self.nix.eval(f"[ {' '.join(code for code, _ in cases)} ]") == [it for _, it in cases]


@pytest.fixture
def it(cli, upstream, tmp_path):
    return Imported(cli, upstream, tmp_path)


def test_the_series_follows_every_override(it):
    it.load(
        "cudaPackages, withCuda ? true",
        """patches = lib.optional withCuda ./s3.patch
             ++ lib.optional (withCuda && cudaPackages.cudaAtLeast "13") ./s11.patch;""",
    )
    late, more = (
        "cudaPackages = cudaPackages_13;",
        'overrideAttrs (old: { patches = old.patches ++ [ "mine" ]; })',
    )
    it.check(
        (it.names(), "s3"),
        (it.names(given=late), "s3 s11"),
        (it.names(f"oven.override {{ {late} }}"), "s3 s11"),
        (it.names(f"(oven.override {{ {late} }}).override {{ withCuda = false; }}"), ""),
        (it.names(f"(oven.{more}).override (_: {{ {late} }})"), "s3 s11 mine"),
        (it.names(given="withCuda = false;", pkgs="cudaSupport = true;"), ""),
        (it.names(options='axes.cuda = "13.1";'), "s3 s11"),
    )
    assert "oven 2.0: the lock does not cover" in it.nix.error(
        it.names('oven.overrideAttrs (_: { version = "2.0"; })')
    )


def test_a_switch_that_is_off_by_default_is_off_whatever_the_configuration(it):
    it.load("enableCuda ? false", "patches = lib.optional enableCuda ./s3.patch;")
    it.check(
        (it.names(pkgs="cudaSupport = true;"), ""), (it.names("oven.override { enableCuda = true; }"), "s3")
    )


def test_the_platform_the_switches_and_the_dependencies_are_read(it):
    it.load(
        "blas, fan, rocmSupport ? false",
        """patches = lib.optional (stdenv.hostPlatform.isDarwin && stdenv.hostPlatform.isx86_64) ./s3.patch
             ++ lib.optional (stdenv.hostPlatform != stdenv.buildPlatform
               && !stdenv.buildPlatform.isDarwin) ./s11.patch
             ++ lib.optional rocmSupport ./s19.patch
             ++ lib.optional (blas.pname == "mkl" && lib.versionAtLeast fan.version "2.10") ./s27.patch;""",
    )
    old = 'blas = { pname = "mkl"; version = "1"; }; fan.version = "2.9";'
    it.check(
        (it.names(given=old), ""),
        (it.names(given=old, pkgs="isDarwin = true;"), "s3 s11"),
        (it.names('oven.override { rocmSupport = true; fan.version = "2.10"; }', given=old), "s19 s27"),
    )


def test_what_cannot_be_known_throws_and_can_be_stated(it):
    it.load(
        "kernel ? null, cudaSupport ? true, enableCuda ? false",
        "patches = lib.optional (kernel != null) ./s3.patch ++ lib.optional cudaSupport ./s11.patch;",
    )
    assert "default of `kernel`" in it.nix.error(it.names())
    assert "disagree" in it.nix.error(it.names(options="axes.kernel = null;"))
    it.check((it.names(options="axes.kernel = true; cudaSupport = true;"), "s3 s11"))


def test_only_imported_patches_give_way_to_the_series(it):
    it.load("", "patches = [ ./s3.patch ];")
    it.check((it.names(), "s3"))
    it.write("", "patches = [ ./s3.patch ./s11.patch ];")
    assert "s11.patch was not imported" in it.nix.error(it.names())
    it.write("", "patches = [ ./s11.patch ];")
    it.check((it.names(), "s11.patch s3"), (it.names(options="replace = true;"), "s3"))


def test_a_substitution_is_made_once(it):
    it.load("", r"""postPatch = ''substituteInPlace oven.c --replace-fail '= 30;' "= \"${version}\";"'';""")
    it.check((it.names(), ""), (it.names('oven.overrideAttrs (_: { postPatch = ""; })'), "substitute-oven.c"))


def test_the_strip_level_is_that_of_the_served_patches(it):
    it.fixes["s3"] = it.fixes["s3"].replace(b" a/", b" ").replace(b" b/", b" ")
    it.load("", 'patches = [ ./s3.patch ]; patchFlags = [ "-Np0" "--binary" ];')
    it.check((it.code("oven.patchFlags"), ["-N", "--binary", "-p1"]))
    assert "needs -p1" in it.nix.error(it.names(options="replace = false;"))


def test_a_template_keeps_its_values_and_its_other_names(it, cli):
    it.fixes["s3"] = it.upstream.diff(oven(s3="@heat@", s4="@prefix@"))
    it.load("replaceVars", 'patches = [ (replaceVars ./s3.patch { heat = "451"; prefix = null; }) ];')
    cli("patch", "set", "oven", "s3", "--parameter", "heat")
    it.lock()
    deriving = "replaceVars = src: values: stdenv.mkDerivation { inherit src values; };"
    stated = it.code("builtins.head oven.patches", options='replace = true; parameters.heat = "9";')
    reused = it.code("map (it: [ (toString it.src) it.values.heat ]) oven.patches", more=deriving)
    own, given = it.nix.eval(f"[ {reused} {stated} ]")
    assert [("/vendored/oven/s3-" in file, heat) for file, heat in own] == [(True, "451")]
    assert json.loads(given.partition(" with ")[2]) == {"heat": "9", "prefix": None}
    assert '{ inherit heat; "prefix" = null; }' in cli("nix", "show", "oven", "1.0").out


def test_a_download_needs_no_curl(it):
    it.load("", "patches = [ ./s3.patch ];", "--url", "http://127.0.0.1:9")
    boot = """fetchurl = throw "curl needs oven";
      stdenv = { mkDerivation = (%s { }).stdenv.mkDerivation; fetchurlBoot = { url, hash }: "boot"; };"""
    it.check((it.code("oven.patches", more=boot % STAND_IN), ["boot"]))


def test_the_first_release_s_lock_is_still_read(it):
    old = TOP / "tests/releases/0.1"
    shutil.copy(old / "patchhub.lock", it.folder)
    shutil.copytree(old / "vendored", it.folder / "vendored")
    it.write("cudaPackages", "")
    it.check(
        (it.names(), "hot cold door floor"),
        (it.names(given="cudaPackages = cudaPackages_13;"), "hot cold door menu floor"),
    )
