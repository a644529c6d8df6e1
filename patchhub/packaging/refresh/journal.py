"""Write the files of a refresh, all or none, also if the process is killed.

The old and new contents are recorded in the data folder first. The next refresh of the same definition
finds a record that was left behind, and puts the old files back.
"""

import os
from base64 import b64decode, b64encode
from contextlib import suppress
from json import dumps, loads
from pathlib import Path

from patchhub import settings
from patchhub.errors import InputError, PatchhubError
from patchhub.files import digest, write_files
from patchhub.packaging.files import Edits

_Changes = dict[Path, tuple[bytes | None, bytes | None]]


def _record(file: Path) -> Path:
    return settings.home() / "refresh" / f"{digest(os.path.realpath(file.parent))}.json"


def write(file: Path, before: Edits, after: Edits) -> None:
    """`file` is the definition. `before` has each file as it was read; one that it lacks must not exist."""
    from filelock import FileLock  # noqa: PLC0415 - slow to import, and most runs write nothing

    changes, record = {path: (before.get(path), data) for path, data in after.items()}, _record(file)
    record.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(record.with_name("lock")):
        if changed := [path for path, (old, _) in changes.items() if _content(path) != old]:
            raise InputError(
                f"{changed[0]} changed during the refresh. Nothing was written.", hint="Run it again."
            )
        rows = {
            str(path): [it if it is None else b64encode(it).decode() for it in pair]
            for path, pair in changes.items()
        }
        write_files({record: dumps(rows).encode()})
        try:
            _put(after)
        except BaseException as error:
            _undo(changes)
            record.unlink()
            if isinstance(error, OSError):
                raise PatchhubError(
                    f"Cannot write {error.filename2 or error.filename}: {error.strerror}. "
                    "Nothing was changed.",
                    hint="Check the permissions and the free space.",
                ) from None
            raise
        record.unlink()


def is_interrupted(file: Path) -> bool:
    return _record(file).exists()


def recover(file: Path) -> None:
    """Undo a write that was cut off. A file that someone has edited since is left as it is."""
    from filelock import FileLock  # noqa: PLC0415

    record = _record(file)
    with FileLock(record.with_name("lock")), suppress(FileNotFoundError):  # the writer may just have finished
        rows = loads(record.read_bytes())
        decoded = {
            Path(path): [it if it is None else b64decode(it) for it in pair] for path, pair in rows.items()
        }
        changes = {path: (old, new) for path, (old, new) in decoded.items()}
        for folder in {Path(os.path.realpath(path)).parent for path in changes}:
            for draft in folder.glob(f".{'[0-9a-f]' * 16}.part"):
                draft.unlink()
        if any(_content(path) == old for path, (old, _) in changes.items()):  # else it was complete
            _undo(changes)
        record.unlink()


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _undo(changes: _Changes) -> None:
    _put({path: old for path, (old, new) in changes.items() if _content(path) == new})


def _put(edits: Edits) -> None:
    write_files({path: data for path, data in edits.items() if data is not None})
    for path, data in edits.items():
        if data is None:
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()  # only if that leaves it empty
