"""Removing mirrors and archives that are no longer used."""

import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from patchhub.upstream.git.cache import ARCHIVES, MIRRORS, VALID_MARKER, try_lock

_OURS = f"*-{'[0-9a-f]' * 16}.*.git"
"""Only names that `CachedRepo` makes: the cache folder may also hold someone's own mirrors."""


def prune(cache: Path, days: int) -> tuple[list[str], int]:
    """Remove what is damaged or was not used for `days`, unless it is open. Returns the names and bytes."""
    names, freed, limit = [], 0, time.time() - days * 86400
    for folder in sorted(it for parent in (MIRRORS, ARCHIVES) for it in cache.glob(f"{parent}/{_OURS}")):
        with suppress(FileNotFoundError), ExitStack() as stack:  # another process may be quicker
            with try_lock(folder.parent):
                mark = folder / VALID_MARKER
                is_fresh = mark.exists() and mark.stat().st_mtime > limit
                if is_fresh or not stack.enter_context(try_lock(folder, wait=False)):
                    continue
                mark.unlink(missing_ok=True)
            size = sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
            shutil.rmtree(folder)
            names.append(f"{folder.parent.name}/{folder.name}")
            freed += size
    return names, freed
