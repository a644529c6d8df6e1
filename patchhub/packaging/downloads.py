"""Source archives, downloaded once in a run, for their hashes and their files."""

import hashlib
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from patchhub import settings
from patchhub.errors import InputError, PatchhubError
from patchhub.upstream.archives.commits import MAX_DOWNLOAD, Archives
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.repo import Snapshot
from patchhub.upstream.http.download import download
from patchhub.upstream.listing import is_on_index
from patchhub.upstream.locations import is_url, local_path, redact

_COMMIT_TREE = ("-c", "user.name=patchhub", "-c", "user.email=", "commit-tree", "-m", "Unpack")


class Downloads(ExitStack):
    """`location` names the cached repository that holds the unpacked archives."""

    def __init__(
        self,
        location: str,
        progress: Callable[[str], None],
        *,
        guarded: bool = False,
        may_name_paths: bool = False,
    ) -> None:
        super().__init__()
        self._location, self._progress, self._guarded = location, progress, guarded
        self._files: dict[str, Path] = {}
        self._archives: Archives | None = None
        self._may_name_paths = may_name_paths and local_path(location) is not None

    def guards(self, address: str) -> bool:
        """Whether an address must pass the guard. Only a source that is itself local may lead to a path."""
        return self._guarded and not (self._may_name_paths and local_path(address))

    def file(self, url: str) -> Path:
        if url not in self._files:
            self._progress(f"Downloading {redact(url)}")
            settings.cache().mkdir(parents=True, exist_ok=True)
            out = self.enter_context(tempfile.NamedTemporaryFile(dir=settings.cache()))  # noqa: SIM115
            guarded = self.guards(url) and not is_on_index(url)
            download(url, out, threading.Event(), limit=MAX_DOWNLOAD, guarded=guarded)
            out.flush()
            self._files[url] = Path(out.name)
        return self._files[url]

    def first(self, urls: Sequence[str]) -> str:
        """The first of an archive's addresses that gives it. If none does, the first one's error."""
        errors = []
        for url in sorted(urls, key=lambda it: it not in self._files):
            try:
                self.file(url)
            except PatchhubError as error:
                errors.append(error)
            else:
                return url
        raise errors[0]

    def digest(self, url: str, algorithm: str = "sha256") -> str:
        """In hexadecimal digits."""
        with self.file(url).open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest()

    def repository(self, address: str) -> GitUpstream:
        """One that upstream's own files name, as a submodule. Away from the source's host, it is guarded."""
        is_near = not is_url(self._location) or urlsplit(address)[:2] == urlsplit(self._location)[:2]
        location = str(local_path(address) or address)
        git = GitUpstream(
            location, settings.cache(), self._progress, guarded=self.guards(address) or not is_near
        )
        self.callback(git.close)
        return git

    def tree(self, url: str, strip_components: int = 1) -> Snapshot:
        """The archive's files, without its top folder, or without more of them as for `tar`."""
        if self._archives is None:
            self._archives = Archives(self._location, settings.cache())
            self.callback(self._archives.close)
        commit, _ = self._archives.commit(url, self.digest(url), self.file(url))
        repo = self._archives.repo
        for _ in range(1, strip_components):
            folders = repo.run("ls-tree", "-d", "--format=%(objectname)", commit).decode().split()
            if len(folders) != 1:
                raise InputError(
                    f"{redact(url)} has no one folder at depth {strip_components}.",
                    hint="Rebase its patches with `patchhub rebase --directory`.",
                )
            with repo.writing():
                commit = repo.run(*_COMMIT_TREE, folders[0]).decode().strip()
        return Snapshot(repo, commit)
