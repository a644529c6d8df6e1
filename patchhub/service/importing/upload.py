"""What an import reads from the caller's disk, as an archive for a server."""

from contextlib import suppress
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.service.importing.discover import read_definitions
from patchhub.upstream.archives.commits import pack


def pack_upload(path: Path) -> bytes:
    """Only the files that the import opens, wherever they lie, under their paths from the root."""
    files = PackageFiles()
    read_definitions(path, files)
    for file in files.listed:
        with suppress(InputError):
            files.read(file)
    return pack({str(absolute(file)).lstrip("/"): data for file, data in files.seen.items()})
