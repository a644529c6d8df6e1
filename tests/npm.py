"""Files from packages of npm's registry, which are downloaded once."""

import base64
import hashlib
import io
import os
import re
import ssl
import tarfile
from pathlib import Path

import httpx

from patchhub.files import write_files
from tests.builder.kit import CACHE


def registry():
    """As npm is set up, which need not be installed."""
    named = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY")  # noqa: SIM112
    settings = Path.home() / ".npmrc"
    found = re.search(r"(?m)^registry\s*=\s*(\S+)", settings.read_text() if settings.exists() else "")
    return (named or (found and found[1]) or "https://registry.npmjs.org").rstrip("/")


def npm_file(name, version, sha512, file):
    path = CACHE / f"{name.rpartition('/')[2]}-{version}.tgz"
    if path.exists():
        data = path.read_bytes()
    else:
        address, trusted = f"{registry()}/{name}/-/{path.name}", ssl.create_default_context()
        data = (
            httpx.get(address, verify=trusted, follow_redirects=True, timeout=120).raise_for_status().content
        )
    assert base64.b64encode(hashlib.sha512(data).digest()).decode() == sha512
    CACHE.mkdir(parents=True, exist_ok=True)
    write_files({path: data})
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return archive.extractfile(next(it for it in archive if it.name == f"package/{file}")).read().decode()
