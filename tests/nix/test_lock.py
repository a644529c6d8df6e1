import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.kit import oven
from tests.nix.real_nix import STAND_IN, TOP, Nix, value

needs_nix = pytest.mark.nix
URL = "http://127.0.0.1:9"


@pytest.fixture
def nix(tmp_path):
    return Nix(tmp_path / "nix")


@pytest.fixture
def lock(cli, package, tmp_path):
    """`near` has other bytes after `new` than without it."""
    cli.add("new", package.diff(oven(s5=50)), "--when", "cuda >= 13", "--why", "CUDA 13 runs cold.")
    cli.add("near", package.diff(oven(s7=70)))
    package.commit(oven(s5=50), tag="v1.1")
    cli("nightly")
    return tmp_path / "pkg/patchhub.lock"


def patches(lock, version="1.0", more="", **axes):
    arguments = f'lock = {lock}; package = "oven"; version = "{version}"; axes = {value(axes)}; {more}'
    return f"((import {TOP}/nix/lib.nix).patchesFor {{ {arguments} }})"


def derivation(files, source):
    return f"""derivation {{
      name = "oven"; system = builtins.currentSystem; builder = "/bin/sh"; PATH = "/usr/bin";
      patches = {files};
      source = builtins.toFile "oven.c" {json.dumps(source)};
      args = [ "-ec" "cat $source >oven.c; for p in $patches; do patch -p1 -F0 <$p; done; cp oven.c $out" ];
    }}"""


@contextmanager
def live_server():
    command = [Path(sys.executable).with_name("patchhub"), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            server.terminate()


@needs_nix
def test_nix_builds_from_a_live_server_and_from_vendored_files(cli, nix, lock, tmp_path):
    source = oven()["oven.c"]
    with live_server() as url:
        cli("nix", "lock", "--url", url, "--output", lock)
        assert nix.build(derivation(patches(lock, cuda="12.8"), source)) == oven(s7=70)["oven.c"]
        late = patches(lock, cuda="13.0", more="fetchurl = import <nix/fetchurl.nix>;")
        assert nix.build(derivation(late, source)) == oven(s5=50, s7=70)["oven.c"]
        first, second = re.findall(r'"sha256": "(\w+)"', lock.read_text())[:2]
        lock.write_text(lock.read_text().replace(first, second))
        assert "hash mismatch" in Nix(tmp_path / "fresh").error(patches(lock, cuda="13.0"))
    cli("nix", "lock", "--vendor", lock.parent / "patches", "--output", lock)
    offline = Nix(tmp_path / "offline")
    assert offline.build(derivation(patches(lock, cuda="13.0"), source)) == oven(s5=50, s7=70)["oven.c"]
    (file,) = lock.parent.glob("patches/oven/new-*")
    file.write_bytes(file.read_bytes().replace(b"50", b"51"))
    assert "not the locked one" in offline.error(patches(lock, cuda="13.0"))


@needs_nix
def test_what_the_lock_cannot_answer_throws(cli, nix, lock, package):
    package.commit({"oven.c": "fn main() {}\n"}, tag="v2.0")
    cli("nightly", code=1)
    assert cli.json("nix", "lock", "--url", URL, "--output", lock, code=1)["refused"][0]["version"] == "2.0"
    assert "refused: near (conflict)" in nix.error(patches(lock, "2.0", cuda="13"))
    assert "does not cover this version, only: 1.0 1.1 2.0" in nix.error(patches(lock, "3.0"))
    assert "cuda is missing" in nix.error(patches(lock))
    assert "as a string" in nix.error(patches(lock, cuda=12.10))
    assert nix.eval(f"builtins.length {patches(lock, '1.1')}") == 1


@needs_nix
def test_a_template_needs_its_parameters(cli, nix, package, tmp_path):
    cli.add("hot", package.diff(oven(s5="@heat@")), "--parameter", "heat")
    lock = tmp_path / "patchhub.lock"
    cli("nix", "lock", "--vendor", tmp_path / "patches", "--output", lock)
    assert "`parameters` for: heat" in nix.error(patches(lock))
    filled = patches(lock, more='parameters.heat = "451";')
    assert nix.build(derivation(filled, oven()["oven.c"])) == oven(s5=451)["oven.c"]


def test_the_lock_is_stable_and_check_notices_every_change(cli, lock, package):
    command = ["nix", "lock", "oven", "--vendor", lock.parent / "patches", "--output", lock]
    assert "stale" in cli(*command, "--check", code=1).out
    assert not lock.exists()
    cli(*command)
    cli("nightly")
    assert cli.json(*command)["changed"] == []
    cli(*command, "--check")
    (file,) = lock.parent.glob("patches/oven/new-*")
    file.write_text("Spoilt.")
    cli(*command, "--check", code=1)
    cli(*command, "--force")
    (lock.parent / "patches/oven/mine.patch").write_text("Not the lock's.")
    cli("retire", "oven", "new", "--from", "all")
    cli(*command)
    assert not file.exists()
    assert (lock.parent / "patches/oven/mine.patch").exists()


def test_an_unreachable_package_is_recorded_as_refused(cli, tmp_path):
    cli("package", "add", "oven", "--git", f"file://{tmp_path}/nowhere")
    cli("nix", "lock", "--url", URL, "--output", tmp_path / "lock", code=1)
    assert json.loads((tmp_path / "lock").read_text())["packages"] == {"oven": {"refused": "unreachable"}}


@needs_nix
def test_the_overlay_takes_axes_from_nixpkgs_and_downloads_nothing(cli, nix, lock):
    cli("nix", "lock", "--url", URL, "--output", lock)
    overlay = f"""import {TOP}/nix/overlay.nix {{
      lock = {lock}; packages.oven = {{ }}; pythonPackages.pyoven = _: {{ package = "oven"; }};
    }}"""

    def expected(cuda):
        served = cli.json("resolve", "oven", "1.0", "--cuda", cuda)["patches"]
        return [f"fetch {URL}{it['path']} {it['sri']}" for it in served]

    for support, cuda in (("true", "13.0.2"), ("true", "12.8.1"), ("false", "13.0.2")):
        pkgs = f'{STAND_IN} {{ cudaSupport = {support}; cuda = "{cuda}"; overlay = {overlay}; }}'
        top, python = nix.eval(f"with {pkgs}; [ oven.patches python3Packages.pyoven.patches ]")
        assert top == ["nixpkgs' own", *expected(cuda if support == "true" else "none")]
        assert python == expected(cuda)


@needs_nix
def test_the_flake_offers_a_package_a_shell_and_a_module(nix):
    package, shell, plain, builder = nix.eval(f"""
      let
        pkgs = {STAND_IN} {{ }};
        nixpkgs = {{ inherit (pkgs) lib; legacyPackages.x86_64-linux = pkgs; }};
        flake = (import {TOP}/flake.nix).outputs {{ inherit nixpkgs; }};
        defaults = builtins.mapAttrs (_: it: it.default or (defaults it));
        units = chosen: let
          options = defaults module.options.services.patchhub;
          config.services.patchhub = options // {{ enable = true; }} // chosen;
          config.nix = {{ package = "/nix"; nixPath = [ "nixpkgs=/pkgs" ]; }};
          module = flake.nixosModules.default {{ inherit config pkgs; inherit (pkgs) lib; }};
        in module.config.systemd.services;
      in [
        flake.packages.x86_64-linux.default.installPhase
        flake.devShells.x86_64-linux.default.UV
        (units {{ }})
        (units {{
          server.enable = false;
          schedule = null;
          keepDays = null;
          settings.PATCHHUB_PRIVATE = "1";
          workers.big = {{ queues = [ "build" "gpu" ]; settings.PATCHHUB_BUILD_CORES = "8"; }};
        }})
      ]
    """)
    for wheel in ("/py_rattler-", "/psycopg_binary-", "-cp312-cp312-manylinux", "/fastapi-"):
        assert wheel in package
    assert "/pytest-" not in package
    assert shell == "uv"
    commands = {name: it["serviceConfig"]["ExecStart"] for name, it in (plain | builder).items()}
    assert commands == {
        "patchhub": "/patchhub/bin/patchhub serve --host 127.0.0.1 --port 8000",
        "patchhub-clean": "/patchhub/bin/patchhub clean --days 30",
        "patchhub-worker-big": "/patchhub/bin/patchhub worker --queue build --queue gpu",
    }
    assert plain["patchhub"]["environment"]["PATCHHUB_SCHEDULE"] == "0 3 * * *"
    assert plain["patchhub"]["path"] == ["/nix", "/usr"]
    assert {"postgresql.service", "postgresql.target"} <= set(plain["patchhub"]["after"])
    assert list(builder) == ["patchhub-worker-big"]
    assert builder["patchhub-worker-big"]["environment"] == {
        "NIX_PATH": "nixpkgs=/pkgs",
        "PATCHHUB_HOME": "/var/lib/patchhub",
        "PATCHHUB_SCHEDULE": "off",
        "PATCHHUB_PRIVATE": "1",
        "PATCHHUB_BUILD_CORES": "8",
    }


@needs_nix
def test_show_prints_what_a_maintainer_would_write(cli, nix, lock):
    code = cli("nix", "show", "oven", "1.0", "--url", URL).out
    assert 'lib.optionals (cudaSupport && cudaPackages.cudaAtLeast "13") [\n  # CUDA 13 runs cold.\n' in code
    for cuda in ("12.8.1", "13.0.2"):
        scope = f'with {STAND_IN} {{ cuda = "{cuda}"; }}; let cudaSupport = true; {code} in patches'
        served = cli.json("resolve", "oven", "1.0", "--cuda", cuda)["patches"]
        assert nix.eval(scope) == [f"fetch {URL}{it['path']} {it['sri']}" for it in served]
