"""The source of a definition's own version, and its downloaded patches. Each is downloaded once."""

import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property

from patchhub import settings
from patchhub.errors import InputError, NotFoundError
from patchhub.files import digest
from patchhub.packaging import fetch
from patchhub.packaging.carry import Bump, content_of
from patchhub.packaging.model import Definition, PatchEntry
from patchhub.packaging.refresh.releases import LATEST, Releases
from patchhub.upstream.archives.commits import Archives
from patchhub.upstream.git.cache import CachedRepo
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.repo import Snapshot
from patchhub.upstream.http import guard
from patchhub.upstream.listing import PLACEHOLDER
from patchhub.upstream.locations import redact

HASH = re.compile(rb"(?i)\b[0-9a-z]{52}\b|\b[0-9a-f]{32,128}\b|sha\d+-[\w+/]+")


class Sources(ExitStack):
    """`repo` is the user's own word, and needs no guard.

    `hashes` are those that the package's files name. A download is taken from the cache while they stay.
    """

    def __init__(
        self,
        definition: Definition,
        repo: str | None,
        hashes: list[str],
        progress: Callable[[str], None],
        *,
        guarded: bool,
        offline: bool,
    ) -> None:
        super().__init__()
        self._definition, self._source, self._repo = definition, definition.source, repo
        self._hashes, self._progress, self._guarded = hashes, progress, guarded
        self._offline = offline
        self._git: GitUpstream | None = None
        self._patches: dict[str, bytes] = {}

    @property
    def may_lack_files(self) -> bool:
        """A release's archive has files that its repository lacks, such as `configure`."""
        return bool(self._repo and self._source and self._source.kind != "git")

    @cached_property
    def _releases(self) -> Releases:
        source, guarded = self._source, self._guarded and not self._repo
        if guarded and source and source.kind != "pypi":
            try:
                guard.check(source.url or source.location)
            except InputError:
                raise InputError(
                    f"{redact(source.url or source.location)} is no public http, https or git address.",
                    hint="If you trust this tree, add --trust.",
                ) from None
        releases = Releases(self._definition, self._repo, lambda _: None, self._progress, guarded=guarded)
        return self.enter_context(releases)

    @cached_property
    def _cache(self) -> CachedRepo:
        """The repository into which `Releases` unpacks archives."""
        archives = Archives(self._source.location if self._source else "downloads", settings.cache())
        self.callback(archives.close)
        return archives.repo

    def _ref(self, *what: object) -> str:
        return f"refs/downloads/{digest(*what, self._hashes, self._guarded)}"

    def _keep(self, ref: str, object_id: str) -> None:
        with self._cache.writing():
            self._cache.run("update-ref", ref, object_id)

    def tree(self, version: str) -> tuple[Snapshot, bool]:
        """Also whether it is from git, and so not yet as the build fetches it."""
        source, is_own = self._source, version == self._definition.version
        if source and not self._repo:
            if source.kind != "git":
                return self._archive(version, lambda: self._releases.archive(version)), False
            if source.url and is_own:  # far less to download than the history
                with suppress(NotFoundError):  # a private repository, or a forge that has other addresses
                    return self._archive(version, lambda: self._releases.downloads.tree(source.url)), False
        if not (is_own or self._repo or (source and PLACEHOLDER in source.rev)):
            raise InputError(f"The source of {version} cannot be told from that of the other versions.")
        own = source.ref or source.rev if source and source.kind == "git" and not version else ""
        bump = self._releases.bump(version or own or "HEAD", None)[0]
        self._git = bump.git
        return bump.target, True

    def _archive(self, version: str, download: Callable[[], Snapshot]) -> Snapshot:
        source = self._source
        assert source  # noqa: S101
        ref = self._ref(source.url, version, source.strip_components)
        if commit := self._cache.find(ref):
            return Snapshot(self._cache, commit)
        tree = download()
        self._keep(ref, tree.commit)
        return tree

    def latest(self) -> Bump:
        return self._releases.bump(LATEST, None)[0]

    def with_contents(self) -> Definition:
        """The definition with only the patches that were read, and nothing left to download."""
        known = (it for it in self._definition.patches if it.name in self._patches)
        return replace(self._definition, patches=[replace(it, data=self._patches[it.name]) for it in known])

    def patch(self, entry: PatchEntry) -> bytes:
        if entry.name not in self._patches:
            self._patches[entry.name] = self._read(entry)
        return self._patches[entry.name]

    def _read(self, entry: PatchEntry) -> bytes:
        link = fetch.git_link(entry.url)
        is_at_hand = link and link.commit and self._git and self._git.repo.find(link.commit)
        if self._offline and not (entry.data or is_at_hand):
            raise InputError("It is a download, and --offline allows none.")
        if entry.data or is_at_hand or (link and link.pull):  # a pull request may have moved on
            return content_of(entry, self._definition, self._git, guarded=self._guarded)
        ref = self._ref(entry.url, entry.sha256)
        if found := self._cache.object(ref):
            return found[1]
        data = content_of(entry, self._definition, None, guarded=self._guarded)
        with self._cache.writing():
            blob = self._cache.run("hash-object", "-w", "--stdin", data=data).decode().strip()
        self._keep(ref, blob)
        return data
