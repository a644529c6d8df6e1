"""Python build requirements: resolved by uv from wheels alone, and unpacked without running any."""

import os
import platform
import subprocess
import sys
import tomllib
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.sources import WheelFile
from uv import find_uv_bin

from patchhub.builder import disk
from patchhub.builder.toolchains import registry
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import GLIBC, ROOT, Locked, UnavailableError
from patchhub.builder.toolchains.wheels import Wheels
from patchhub.upstream.listing import pypi_index

SITE = f"{ROOT}/site"
_EARLIEST = date(2023, 7, 1)
"""Older build tools have no wheels for the default Python, or do not run on it."""
_SECONDS = 600


class Requirements:
    def __init__(self, cache: Cache, wheels: Wheels) -> None:
        self._cache, self._wheels, self._index = cache, wheels, pypi_index()

    def lock(self, specs: Sequence[str], python: str, released: date | None) -> list[Locked]:
        """The newest wheels that a release's authors could have had, or else the newest of all."""
        until = released and str(max(released, _EARLIEST) + timedelta(days=1))

        def choose() -> list[Locked]:
            if until:
                with suppress(UnavailableError):
                    return self._resolve(specs, python, "--exclude-newer", until)
            return self._resolve(specs, python)

        return self._cache.lock([self._index, platform.machine(), sorted(specs), python, until], choose)

    def layer(
        self, wheels: Sequence[Locked], program: str, python: str, finish: Callable[[Path], None]
    ) -> Path:
        """A virtual environment of the Python at `program`, for the path `SITE`."""

        def fill(folder: Path) -> None:
            packages = folder / f"lib/python{python}/site-packages"
            packages.mkdir(parents=True)
            (folder / "bin").mkdir()
            (folder / "pyvenv.cfg").write_text(
                f"home = {Path(program).parent}\ninclude-system-site-packages = true\n"
            )
            for name in ("python", "python3", f"python{python}"):
                (folder / "bin" / name).symlink_to(program)
            places = {"purelib": packages, "platlib": packages, "scripts": folder / "bin", "data": folder}
            for wheel in wheels:
                scheme = places | {"headers": packages / wheel["name"] / "include"}
                target = SchemeDictionaryDestination(
                    {name: str(path) for name, path in scheme.items()}, f"{SITE}/bin/python", "posix"
                )
                with (
                    self._wheels.open(wheel, whole=True) as archive,
                    warnings.catch_warnings(action="ignore"),
                ):
                    try:
                        installer.install(WheelFile(archive), target, {})
                    except (installer.exceptions.InstallerError, ValueError, KeyError, OSError) as error:
                        disk.check_room(folder)
                        message = f"The wheel of {wheel['name']} cannot be installed: {error}."
                        raise UnavailableError(message, hint="Name another version in `requires`.") from None
            finish(folder)

        return self._cache.layer([SITE, program, python, sorted(it["sha256"] for it in wheels)], fill)

    def _resolve(self, specs: Sequence[str], python: str, *options: str) -> list[Locked]:
        target = f"{platform.machine()}-manylinux_{GLIBC.replace('.', '_')}"
        env = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
        with disk.scratch(self._cache.work) as folder:
            (folder / "excluded").write_text("torch\n")  # an axis of its own
            command = [find_uv_bin(), "pip", "compile", "-", "--no-config", "--no-cache", "--system-certs"]
            command += ["--only-binary", ":all:", "--excludes", "excluded", "--format", "pylock.toml"]
            command += ["--python", sys.executable, "--python-version", python, "--python-platform", target]
            try:
                done = subprocess.run(
                    [*command, *options],
                    input="\n".join(specs),
                    env=env | {"UV_DEFAULT_INDEX": self._index, "TMPDIR": str(folder)},
                    cwd=folder,
                    capture_output=True,
                    text=True,
                    timeout=_SECONDS,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                raise registry.unreachable(self._index, f"no answer in {_SECONDS} seconds") from None
        said = " ".join(done.stderr.split())[-600:]
        if "No solution found" in done.stderr or "parse requirement" in done.stderr:
            raise UnavailableError(
                f"PyPI has no wheels of {', '.join(specs)} for Python {python}.",
                hint="Check the names and versions, or give another with --with python=VERSION.",
                details={"solver": registry.without_addresses(said)},
            )
        if done.returncode:
            raise registry.unreachable(self._index, said)
        chosen = tomllib.loads(done.stdout).get("packages", [])
        return [self._wheels.lock(f"{it['name']}=={it['version']}", python) for it in chosen]
