"""Fetch the uv that uv.lock names, so that `make` needs neither pip nor venv: get_uv.py TARGET."""

import hashlib
import io
import platform
import sys
import urllib.request
import zipfile
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("patchhub needs Python 3.11 or newer. Name one with `make PYTHON=python3.11 ...`.")

import tomllib


def main(target: Path) -> None:
    lock = tomllib.loads((Path(__file__).parents[1] / "uv.lock").read_text(encoding="utf-8"))
    wheels = next(package["wheels"] for package in lock["package"] if package["name"] == "uv")
    system = {"linux": "musllinux", "darwin": "macosx"}.get(sys.platform, sys.platform)  # musl's is static
    wheel = next(
        (it for it in wheels if system in it["url"] and f"_{platform.machine()}." in it["url"]), None
    )
    if wheel is None:
        sys.exit("No uv is built for this machine. Install patchhub with `pip install .` instead.")
    try:
        with urllib.request.urlopen(wheel["url"], timeout=60) as response:  # noqa: S310
            data = response.read()
    except OSError as error:
        sys.exit(f"Cannot download uv: {error}. Check the network, or name your own with `make UV=uv ...`.")
    if f"sha256:{hashlib.sha256(data).hexdigest()}" != wheel["hash"]:
        sys.exit("The download of uv does not have the hash in uv.lock. Try again.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        program = archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv")))
    partial = target.with_suffix(".partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(program)
    partial.chmod(0o755)
    partial.replace(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
