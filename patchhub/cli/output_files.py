"""Writing the files that --output names. A command can be repeated, and never loses an existing file."""

from collections.abc import Collection, Mapping
from pathlib import Path

from patchhub.cli.options import read_input
from patchhub.diff import read_patch
from patchhub.errors import InputError
from patchhub.files import spare_name, write_files

_ANOTHER = "Name another --output."


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def require_patch(path: Path) -> None:
    """A mistyped --output must not overwrite a source file."""
    if has_content(path):
        try:
            read_patch(read_input(path))
        except InputError:
            raise InputError(
                f"{path} exists, and is not a patch. Nothing was written.", hint=_ANOTHER
            ) from None


def write(files: Mapping[Path, bytes], inputs: Collection[Path] = ()) -> list[str]:
    """Write all files or none. A replaced file is backed up as FILE.~N~, unless it is one of `inputs`."""
    read = {path.resolve() for path in inputs}
    try:
        spares = {
            path: spare_name(path)
            for path, data in files.items()
            if has_content(path) and path.resolve() not in read and path.read_bytes() != data
        }
        streams = [path for path in files if path.exists() and not path.is_file()]
        for path in streams:  # such as /dev/stdout
            path.write_bytes(files[path])
        write_files(
            {spare: path.read_bytes() for path, spare in spares.items()}
            | {path: data for path, data in files.items() if path not in streams}
        )
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.", hint=_ANOTHER) from None
    return [f"Kept the former {path} as {spare.name}." for path, spare in spares.items()]
