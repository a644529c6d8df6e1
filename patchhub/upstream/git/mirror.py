"""A git upstream: a local repository read in place, or a URL with a mirror in the cache."""

import os
import re
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from patchhub import settings
from patchhub.errors import InputError, NotFoundError, UnreachableError
from patchhub.upstream.git.cache import MIRRORS, CachedRepo
from patchhub.upstream.git.process import GitError, run_git
from patchhub.upstream.git.remote import Remote
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.http import guard
from patchhub.upstream.http.download import timeout
from patchhub.upstream.locations import is_url, redact

FETCH_SECONDS = 3600
FETCH_MB = 16_000
DEFAULT_BRANCH = "refs/upstream/HEAD"

# Nothing is ever pruned, so that a pinned commit outlives the tag that named it. A pack arrives whole or
# not at all, while of loose objects a commit comes before its files.
_KEEP = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.unpackLimit=1")
_FETCH = ("fetch", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_NO_SUCH = re.compile(r"couldn't find remote ref|not our ref|unadvertised object|Cannot obtain needed")
_NOT_OURS = re.compile(r"unable to (?:access|connect)|RPC failed|Authentication failed|ssh: ")
_MAX_PACKS = 50


def pull_refs(number: int) -> list[str]:
    """The refs in which forges, and clones of them, keep a pull request's head."""
    clone = f"refs/remotes/origin/pr/{number}"
    return [f"refs/pull/{number}/head", f"refs/merge-requests/{number}/head", f"{clone}/head", clone]


class GitUpstream:
    def __init__(
        self,
        location: str,
        cache: Path,
        progress: Callable[[str], None] = lambda _: None,
        stopping: threading.Event | None = None,
        *,
        guarded: bool = False,
    ) -> None:
        if guarded:
            guard.check(location)
        self.location, self.local = location, not is_url(location)
        self._cache, self._progress, self.guarded = cache, progress, guarded
        self._stopping = stopping or threading.Event()
        self._too_large: InputError | None = None
        self._remote = Remote(location, self._stopping, guarded=guarded)

    @cached_property
    def _mirror(self) -> CachedRepo:
        return CachedRepo(self._cache / MIRRORS, self.location, self._stopping, guarded=self.guarded)

    @cached_property
    def repo(self) -> Repo:
        try:
            return Repo(Path(self.location)) if self.local else self._mirror
        except InputError as error:
            raise UnreachableError(error.message, hint=error.hint) from None

    def close(self) -> None:
        for name in ("repo", "_mirror"):
            if repo := vars(self).pop(name, None):
                repo.close()

    def refs(self, pulls: Collection[int] = ()) -> dict[str, str]:
        """The commits of upstream's tags and branches today; with `pulls`, of those and `HEAD` too.

        This costs one listing and no download.
        """
        wanted = [name for number in pulls for name in pull_refs(number)]
        if self.local:
            head = self.default_branch() if pulls else None
            return self.repo.refs("refs/tags", "refs/heads", *wanted) | ({"HEAD": head} if head else {})
        if pulls:
            return self._list((), ("HEAD", "refs/tags/*", "refs/heads/*", *wanted))
        return self._list(("--tags", "--heads"))

    def head(self, branch: str = "") -> tuple[str, str]:
        """A branch, or the default one, and its commit today. The name is empty for a detached HEAD."""
        ref = f"refs/heads/{branch}" if branch else "HEAD"
        if self.local:
            named = os.fsdecode(self.repo.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)))
            commit = self.repo.find(ref) or (branch and self.repo.find(f"refs/remotes/origin/{branch}"))
        else:
            try:
                options = ("ls-remote", "--heads" if branch else "--symref")
                named = os.fsdecode(self._remote.run(options, (ref,), seconds=timeout() * 8))
            except GitError as error:
                raise self._remote.unreachable(error) from None
            commit = next(iter(re.findall(rf"(?m)^([0-9a-f]+)\t{re.escape(ref)}$", named)), None)
        if not commit:
            raise NotFoundError(
                f"{redact(self.location)} has no {f'branch {branch!r}' if branch else 'default branch'}.",
                hint="Name one that has a commit, with --branch.",
            )
        return branch or next(iter(re.findall(r"^(?:ref: )?refs/heads/(\S+)", named)), ""), commit

    def _list(self, options: tuple[str, ...], patterns: tuple[str, ...] = ()) -> dict[str, str]:
        # Only options filter on the server. Without them it lists every pull request, which is slow.
        seconds = timeout() * (1 if options else 8)
        try:
            listing = self._remote.run(("ls-remote", *options), patterns, seconds=seconds)
        except GitError as error:
            raise self._remote.unreachable(error) from None
        rows = re.findall(r"(?m)^([0-9a-f]{40}|[0-9a-f]{64})\t(\S+)$", os.fsdecode(listing))
        return {name.removesuffix("^{}"): commit for commit, name in rows}  # a peeled tag comes second

    def update(self) -> None:
        """Bring every tag and branch into the mirror."""
        if self.local:
            return
        refs = self.refs()  # an unresponsive upstream times out here, within seconds
        self._progress(f"Fetching {redact(self.location)}")
        if any(len(commit) == 64 for commit in refs.values()):
            with self._mirror.writing():
                for setting in (("core.repositoryFormatVersion", "1"), ("extensions.objectFormat", "sha256")):
                    run_git(["config", f"--file={self._mirror.git_dir / 'config'}", *setting])
        everything = ("+refs/tags/*:refs/tags/*", "+refs/heads/*:refs/heads/*")
        if refs and not self._fetch(*everything, f"+HEAD:{DEFAULT_BRANCH}"):
            self._fetch(*everything)

    def fetch_ref(self, ref: str) -> str | None:
        """The commit of a ref outside tags and branches, such as a pull request's."""
        return self.repo.find(ref) if self.local or self._fetch(f"+{ref}:{ref}") else None

    def commit(self, revision: str) -> str:
        """The commit that a revision names, downloaded if the mirror lacks it."""
        if self.local:
            return self.repo.commit(revision)
        is_id = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision)
        if not (is_id and self.repo.find(revision)):
            self.update()
            if is_id and not self.repo.find(revision):  # no ref leads to it; most servers give it anyway
                self._fetch(f"{revision}:refs/pins/{revision}")
        if commit := self.repo.find(revision):
            return commit
        raise NotFoundError(
            f"{redact(self.location)} has no tag, branch or commit {revision!r}.",
            hint="Check the spelling.",
        )

    def remotes(self) -> list[str]:
        """The addresses that a local clone was made from."""
        listing = self.repo.run("config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1))
        return [line.partition(" ")[2] for line in os.fsdecode(listing).splitlines()]

    def default_branch(self) -> str | None:
        """The head of the branch that pull requests go to."""
        names = ("refs/remotes/origin/HEAD", "HEAD") if self.local else (DEFAULT_BRANCH,)
        return next(filter(None, map(self.repo.find, names)), None)

    def _check_size(self, start: int) -> None:
        limit = settings.number("PATCHHUB_FETCH_LIMIT_MB", FETCH_MB)
        if self._mirror.size() - start > limit << 20:
            self._too_large = InputError(
                f"{redact(self.location)} sends more than the limit of {limit:,} MB for a git fetch.",
                hint="Check the address, name a local clone, or raise PATCHHUB_FETCH_LIMIT_MB.",
            )
            raise self._too_large

    def _fetch(self, *refspecs: str) -> bool:
        """False if upstream lacks one of them."""
        if self._too_large:  # or each release would download it again
            raise self._too_large
        mirror = self._mirror
        git = (f"--git-dir={mirror.git_dir}", *_KEEP)
        try:
            with mirror.writing():
                watch = partial(self._check_size, mirror.size())
                self._remote.run((*git, *_FETCH), refspecs, seconds=FETCH_SECONDS, watch=watch)
                if len(list(mirror.git_dir.glob("objects/pack/*.pack"))) > _MAX_PACKS:
                    with suppress(GitError):  # this only keeps reading fast
                        run_git([*git, "repack", "-d", "-n", "--quiet", "--geometric=2"])
        except GitError as error:
            if _NO_SUCH.search(error.message):
                return False
            if not _NOT_OURS.search(error.message):
                mirror.check_for_damage(error)
            raise self._remote.unreachable(error) from None
        return True


def open_repo(location: str) -> Repo:
    """The repository at a path, or an up-to-date mirror of the one at a URL."""
    if not is_url(location):
        return Repo(Path(location))
    upstream = GitUpstream(location, settings.cache())
    upstream.update()
    return upstream.repo
