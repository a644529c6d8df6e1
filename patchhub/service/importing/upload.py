"""What an import reads from the caller's disk, as an archive for a server."""

from contextlib import suppress
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.formats.adapter import adapter_for
from patchhub.upstream.archives.commits import pack


def pack_upload(path: Path) -> bytes:
    """Only the files that the import opens, wherever they lie, under their paths from the root."""
    files = PackageFiles()
    adapter_for(path, files).read(absolute(path))
    for file in files.listed:
        with suppress(InputError):
            files.read(file)
    return pack({str(absolute(file)).lstrip("/"): data for file, data in files.seen.items()})
