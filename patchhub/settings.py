"""Where patchhub keeps things."""

import os
from pathlib import Path


def home() -> Path:
    """The data folder: the database, the first token and the cache."""
    if named := os.environ.get("PATCHHUB_HOME"):
        return Path(named).expanduser().resolve()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "patchhub"


def cache() -> Path:
    """Mirrors, source trees and toolchains. All of it can be made again."""
    if named := os.environ.get("PATCHHUB_CACHE"):
        return Path(named).expanduser().resolve()
    return home() / "cache"
