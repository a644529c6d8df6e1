"""Get a patch from a URL, a commit or a pull request, and say how its paths are to be read."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from patchhub.diff import read_patch, render
from patchhub.errors import InputError, RefusedError
from patchhub.packaging.fetchpatch import Moves, as_fetched, filter_patch
from patchhub.packaging.model import Fetcher
from patchhub.rebase.history.find_base import PatchInput
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.pulls import CommitRange, read_commits, read_pull
from patchhub.upstream.http import download
from patchhub.upstream.locations import ForgeLink, forge_link, is_url, redact, same_repo


class PathOptions(Protocol):
    """What `patch` and `fetchpatch` are told about a patch's paths."""

    @property
    def strip(self) -> int | None: ...
    @property
    def directory(self) -> str: ...
    @property
    def relative(self) -> str: ...
    @property
    def include(self) -> Sequence[str]: ...
    @property
    def exclude(self) -> Sequence[str]: ...
    @property
    def reverse(self) -> bool: ...
    @property
    def fetcher(self) -> Fetcher | None: ...


@dataclass(frozen=True)
class FromGit:
    commits: CommitRange
    message: bytes
    pin: str
    """The commit or range that gives the same change again."""

    @property
    def data(self) -> bytes:
        return render(self.commits.before, self.commits.after, self.message)


def git_link(url: str) -> ForgeLink | None:
    """The commit or pull request that a forge's or cgit's URL names."""
    cgit = re.fullmatch(r"(.+)/patch/?\?id=([0-9a-f]{12,64})", url)
    return ForgeLink(cgit[1], None, cgit[2]) if cgit else forge_link(url)


def is_clone_of(upstream: GitUpstream, repo: str, *known: str) -> bool:
    """A local clone with no remote and no other `known` address is taken at its user's word."""
    remotes = upstream.remotes() if upstream.local else []
    addresses = list(filter(is_url, [upstream.location, *remotes, *known])) or remotes
    return not addresses or any(same_repo(address, repo) for address in addresses)


def read_from_git(upstream: GitUpstream, link: ForgeLink, url: str = "", head: str | None = None) -> FromGit:
    """`head` pins a pull request that may have moved on."""
    commits = read_pull(upstream, link.pull, head) if link.pull else read_commits(upstream, link.commit or "")
    pin = (
        f"{commits.start}..{commits.head}" if not link.pull and ".." in (link.commit or "") else commits.head
    )
    trailer = f"\nUpstream: {redact(url)}\n" if url else ""
    return FromGit(commits, commits.message + f"{trailer}---\n".encode(), pin)


def download_patch(url: str, *, guarded: bool = False) -> bytes:
    if not url.startswith(("https://", "http://")):
        raise InputError(f"{redact(url)} is not a web address.", hint="Use http or https.")
    return download.read(url, guarded=guarded)


def check_hash(data: bytes, sha256: str | None) -> bytes:
    if sha256 not in {None, found := hashlib.sha256(data).hexdigest()}:
        raise RefusedError(
            f"The patch has the SHA-256 {found}, but {sha256} is on record.",
            hint="Read what changed; if it is sound, give the new hash.",
        )
    return data


def moves_of(options: PathOptions) -> Moves:
    level = 1 if options.strip is None else options.strip
    return Moves(
        relative=options.relative,
        strip=level if options.directory and not options.relative else level - 1,
        prefix=options.directory and f"{options.directory}/",
    )


def patch_input(name: str, data: bytes, options: PathOptions, root: str = "") -> PatchInput:
    """The patch after its filters, to be applied in the folder `root`."""
    data, strip, directory = as_fetched(data, options.fetcher), options.strip, options.directory
    if options.relative or options.include or options.exclude:
        data = filter_patch(data, **moves_of(options), include=options.include, exclude=options.exclude)
        strip, directory = 1, ""
    return PatchInput(name, read_patch(data), strip, f"{root}/{directory}".strip("/"), options.reverse)
