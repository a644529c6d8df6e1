"""Write a series as a quilt folder."""

from collections.abc import Iterable
from pathlib import Path

from patchhub.errors import InputError


def require_empty(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(
            f"{folder} is not an empty folder.", hint="Name a new one, so that no stale patch is mixed in."
        )


def as_series(patches: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
    """Numbered patches, then a quilt `series` file."""
    files = {f"{n:04}-{name}.patch": data for n, (name, data) in enumerate(patches, 1)}
    if unsafe := next((name for name in files if Path(name).name != name or not name.isprintable()), None):
        raise InputError(f"{unsafe!r} cannot name a file.", hint="Check that this is a patchhub server.")
    return files | {"series": "".join(f"{name}\n" for name in files).encode()}
