"""Archives as commits, so that the engines know only git trees.

An archive is never unpacked to disk. Its commit has no parent and a fixed date, so the same archive
gives the same commit on every machine.
"""

import gzip
import io
import re
import tarfile
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from patchhub.diff.filenames import quote
from patchhub.diff.tree import SYMLINK
from patchhub.errors import InputError, NotFoundError, RefusedError, StoppedError
from patchhub.upstream.archives.unpacking import members
from patchhub.upstream.git.cache import ARCHIVES, CachedRepo, explain_full_disk
from patchhub.upstream.git.process import GitError, run_git
from patchhub.upstream.http.download import download
from patchhub.upstream.listing import is_on_index, with_other_suffixes
from patchhub.upstream.locations import redact

MAX_DOWNLOAD = 2 << 30
MAX_UNPACKED = 8 << 30

# Always a pack, which arrives whole or not at all; and no large file in memory.
_IMPORT = ("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--force", "--big-file-threshold=16m")
_STRAY = re.compile(r"__MACOSX|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|pax_global_header|PaxHeaders?[.\d]*")
_VERSIONED = re.compile(r"[-_.][vV]?\d+[._]\d|-[vVr]?\d+$")
_SOURCE = re.compile(
    r"(?i)(?:gnu)?makefile.*|configure.*|cmakelists.txt|meson.build|.*\.(?:c|cc|cpp|cu|h|py|toml)"
)


def _top(paths: Collection[str]) -> str:
    """The archive's top folder, with its slash; empty if the sources are at the root.

    Other files beside a single folder are ignored if they are an archiver's litter, or if the folder's name
    has a version and they are not source or build files.
    """
    names = {"".join(path.partition("/")[:2]) for path in paths}
    names = {name for name in names if not _STRAY.fullmatch(name.rstrip("/"))}
    folders = [name for name in names if name.endswith("/")]
    if len(folders) != 1 or any(map(_SOURCE.fullmatch, names - {folders[0]})):
        return ""
    return folders[0] if len(names) == 1 or _VERSIONED.search(folders[0][:-1]) else ""


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"Cannot read {what}: {error.message}.", hint="Check that it is the right file."
        ) from None


class Archives:
    """The imported archives of one upstream."""

    def __init__(
        self,
        location: str,
        cache: Path,
        progress: Callable[[str], None] = lambda _: None,
        stopping: threading.Event | None = None,
        *,
        guarded: bool = False,
        any_packing: bool = False,
    ) -> None:
        """With `any_packing`, an archive that is missing is looked for under the other suffixes."""
        self._any_packing = any_packing
        self._progress, self._stopping, self._guarded = progress, stopping or threading.Event(), guarded
        self._is_pypi = "/" not in location  # a project's name, and no address
        self.repo = CachedRepo(cache / ARCHIVES, location, self._stopping, guarded=guarded)

    def close(self) -> None:
        self.repo.close()

    def commit(self, url: str, sha256: str | None, downloaded: Path | None = None) -> tuple[str, str]:
        """An archive's commit and hash. With no `sha256`, the download is trusted on first use."""
        if sha256 and (commit := self._cached(sha256)):
            return commit, sha256
        try:
            return self._import(url, sha256, downloaded)
        except NotFoundError:
            for other in with_other_suffixes(url)[1:] if self._any_packing else ():
                with suppress(NotFoundError):
                    return self._import(other, sha256)
            raise

    def _cached(self, sha256: str) -> str | None:
        """Release 0.1 could miss an archive's top folder, so its imports are used only if it did not."""
        if commit := self.repo.find(f"refs/sources/{sha256}"):
            return commit
        old = self.repo.find(f"refs/archives/{sha256}")
        return None if old is None or _top(self.repo.entries(old)) else old

    def _import(self, url: str, sha256: str | None, downloaded: Path | None = None) -> tuple[str, str]:
        shown, folder = redact(url), self.repo.git_dir
        self._progress(f"Downloading {shown.rpartition('/')[2]}")
        with (
            explain_full_disk(self.repo.cache),
            tempfile.TemporaryFile(dir=folder) as archive,
            tempfile.TemporaryFile(dir=folder) as stream,
        ):
            guarded = self._guarded and not (self._is_pypi and is_on_index(url))
            found = download(
                str(downloaded or url), archive, self._stopping, limit=MAX_DOWNLOAD, guarded=guarded
            )
            if sha256 and found != sha256:
                raise RefusedError(
                    f"{shown} has the SHA-256 {found}, but {sha256} is on record.",
                    hint="If upstream replaced it and you trust the new one, run `patchhub release pin`.",
                    details={"found": found},
                )
            ref = f"refs/sources/{found}"
            with _reading(shown):
                self._write_commit(archive, stream, ref)
            try:
                with self.repo.writing():
                    run_git([f"--git-dir={folder}", *_IMPORT], data=stream)
            except GitError as error:
                self.repo.check_for_damage(error)
                raise
        return self.repo.commit(ref), found

    def _write_commit(self, archive: IO[bytes], stream: IO[bytes], ref: str) -> None:
        """Write the input of `git fast-import`."""
        files: dict[str, tuple[int, int]] = {}
        for mark, member in enumerate(members(archive, MAX_UNPACKED), 1):
            if self._stopping.is_set():
                raise StoppedError
            if "/.git/" in f"/{member.path.lower()}/":
                continue
            if member.same_as is None:
                stream.write(b"blob\nmark :%d\ndata %d\n" % (mark, member.size))
                stream.writelines(member.pieces)
                files[member.path] = (member.mode, mark)
            elif member.same_as in files:
                files[member.path] = files[member.same_as]
        if not files:
            raise InputError("it holds no files")
        top = _top(files)
        files = {path.removeprefix(top): file for path, file in files.items() if path.startswith(top)}
        stream.write(f"commit {ref}\ncommitter patchhub <> 0 +0000\ndata 8\nArchive\n".encode())
        stream.writelines(b"M %o :%d %s\n" % (*file, quote(path)) for path, file in files.items())
        stream.seek(0)


def unpack(data: bytes, limit: int) -> dict[str, bytes]:
    """The plain files of a small archive, in memory."""
    files: dict[str, bytes] = {}
    with _reading("the archive"):
        for member in members(io.BytesIO(data), limit):
            if member.same_as in files:
                files[member.path] = files[member.same_as]
            elif member.same_as is None and member.mode != SYMLINK:
                content = io.BytesIO()
                content.writelines(member.pieces)
                files[member.path] = content.getvalue()
    return files


def pack(files: Mapping[str, bytes]) -> bytes:
    """A reproducible .tar.gz."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return gzip.compress(out.getvalue(), mtime=0)
