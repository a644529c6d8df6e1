"""The proposers of the commands that have no store, and the files in which resolutions are remembered."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from patchhub import settings
from patchhub.diff.tree import File, Files
from patchhub.files import write_files
from patchhub.rebase.candidates.propose import Proposer
from patchhub.rebase.candidates.remembered import FileResolution, Remembered
from patchhub.rebase.candidates.resolver import Resolver


def local_proposers(resolver: str | None, *, is_accepting: bool, remembers: bool = True) -> list[Proposer]:
    proposers: list[Proposer] = [Remembered(_recall)] if remembers else []
    if resolver is not None:
        proposers.append(Resolver(resolver, results=settings.cache() / "resolver", replays=is_accepting))
    return proposers


def remember(resolutions: Iterable[FileResolution]) -> None:
    for it in resolutions:
        saved = {"path": it.path, "origin": it.origin, "before": _pack(it.before), "after": _pack(it.after)}
        with suppress(OSError):  # a read-only home must not stop the refresh
            write_files({_file(it.key): json.dumps(saved).encode()})


def _file(key: str) -> Path:
    return settings.home() / "resolutions" / f"{key[:20]}.json"


def _recall(key: str) -> list[FileResolution]:
    try:
        saved = json.loads(_file(key).read_bytes())
    except (OSError, ValueError):
        return []
    origin = f"{saved['origin']} (to forget that, delete {_file(key)})"
    return [FileResolution(key, saved["path"], _unpack(saved["before"]), _unpack(saved["after"]), origin)]


def _pack(files: Files) -> dict[str, object]:
    return {path: it and [b64encode(it.data).decode(), it.mode] for path, it in files.items()}


def _unpack(files: dict[str, Any]) -> Files:
    return {path: it and File(b64decode(it[0]), it[1]) for path, it in files.items()}
