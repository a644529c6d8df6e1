"""A commit, a range or a pull request as one change, read from git refs with no forge token."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from patchhub.diff import read_patch
from patchhub.diff.tree import Files
from patchhub.errors import InputError, NotFoundError
from patchhub.upstream.git import history
from patchhub.upstream.git.mirror import GitUpstream, pull_refs
from patchhub.upstream.git.process import GitError
from patchhub.upstream.git.repo import SUBMODULE, Repo, Snapshot
from patchhub.upstream.http import download
from patchhub.upstream.locations import redact

_FORMAT = "From %H Mon Sep 17 00:00:00 2001%nFrom: %an <%ae>%nDate: %aD%nSubject: [PATCH] %s%n%n%b"


class NoSuchPullError(NotFoundError):
    """The repository has no ref for it."""


@dataclass(frozen=True)
class CommitRange:
    """The combined change of the commits after `start`, up to `head`."""

    start: str
    head: str
    commits: tuple[str, ...]
    message: bytes
    before: Files
    after: Files
    notes: tuple[str, ...]


def _words(repo: Repo, *args: str) -> list[str]:
    return os.fsdecode(repo.run(*args, ok=(0, 1))).split()


def _read_range(repo: Repo, start: str, head: str, notes: tuple[str, ...] = ()) -> CommitRange:
    commits = _words(repo, "rev-list", "--reverse", "--no-merges", head, f"^{start}") or [head]
    fields = repo.run("diff-tree", "-r", "-z", "--no-renames", start, head).split(b"\0")[:-1]
    paths = []
    for info, path in zip(fields[::2], map(os.fsdecode, fields[1::2]), strict=True):
        if b"%o" % SUBMODULE in info.lstrip(b":").split()[:2]:
            raise InputError(
                f"{head[:12]} moves the submodule {path}, which a patch cannot do.",
                hint="Add the change as a file, without that part.",
            )
        paths.append(path)
    if not paths:
        raise InputError(f"{start[:12]}..{head[:12]} changes nothing.", hint="Check the commits.")
    message = repo.run("show", "-s", f"--format={_FORMAT}", commits[0]).rstrip() + b"\n"
    if later := commits[1:]:
        rest = repo.run("show", "-s", "--format=* %s (%an, %h)%n%w(0,2,2)%b", "--abbrev=12", *later)
        message += b"\n" + rest.rstrip() + b"\n"
    # A diff that a commit message quotes must not be read as a part of the patch.
    message = re.sub(rb"(?m)^(?=[ \t]*(?:diff -|Index: |(?:---|\+\+\+|\*\*\*|@@)(?:\s|$)))", b"> ", message)
    old, new = Snapshot(repo, start), Snapshot(repo, head)
    before, after = ({path: tree.read(path) for path in paths} for tree in (old, new))
    return CommitRange(start, head, tuple(commits), message, before, after, notes)


def read_commits(upstream: GitUpstream, revisions: str) -> CommitRange:
    """One commit (a merge counts against its first parent), or the range `A..B`."""
    first, dots, last = revisions.replace("...", "..").rpartition("..")
    repo, head = upstream.repo, upstream.commit(last)
    if dots:
        start = next(iter(_words(repo, "merge-base", upstream.commit(first), head)), None)
    else:
        start = repo.find(f"{head}^")
    if start is None:
        raise InputError(f"{revisions} has no earlier commit to compare with.", hint="Check the commits.")
    return _read_range(repo, start, head)


def read_pull(upstream: GitUpstream, number: int, pinned: str | None = None) -> CommitRange:
    """A pull or merge request up to its head, or up to the `pinned` commit if one is given."""
    repo = upstream.repo
    upstream.update()
    for ref in pull_refs(number):
        if head := upstream.fetch_ref(ref):
            break
    else:
        if not pinned:
            hint = f"A local clone needs `git fetch origin +refs/pull/{number}/head:refs/pull/{number}/head`."
            raise NoSuchPullError(
                f"{redact(upstream.location)} has no pull request {number}.",
                hint=hint if upstream.local else "Check the number.",
            )
    try:
        head = upstream.commit(pinned) if pinned else str(head)
    except NotFoundError:
        raise NotFoundError(
            f"{redact(upstream.location)} lacks {pinned}, the pinned head of pull request {number}.",
            hint="If its author rewrote it, read the request as it is now, and pin that head.",
        ) from None
    # While a request is open, its forge keeps a trial merge whose first parent is on the target branch.
    trial = upstream.fetch_ref(ref.removesuffix("/head") + "/merge")
    target = (trial and repo.find(f"{trial}^1")) or upstream.default_branch()
    start = _fork_point(repo, head, target) if target else None
    if start is None:
        raise InputError(
            f"The history does not tell where pull request {number} (head {head[:12]}) begins.",
            hint=f"Name its commits as a range, such as {head[:12]}~2..{head[:12]}.",
        )
    return _read_range(repo, start, head, () if trial else _shared_commits(repo, start, head, number))


def download_request(upstream: GitUpstream, number: int) -> bytes | None:
    """Download a GitLab merge request's patch. GitLab deletes its ref 14 days after it is closed."""
    if not upstream.location.startswith(("http://", "https://")):
        return None
    url = f"{upstream.location.rstrip('/').removesuffix('.git')}/-/merge_requests/{number}.patch"
    try:
        read_patch(data := download.read(url, guarded=upstream.guarded))
    except InputError:  # not there, or a page that asks to sign in
        return None
    return data


def pull_head(refs: Mapping[str, str], number: int) -> str | None:
    """A request's head in a listing that `GitUpstream.refs` made with its number."""
    return next((refs[name] for name in pull_refs(number) if name in refs), None)


def merged_as(upstream: GitUpstream, refs: Mapping[str, str], number: int, head: str) -> str | None:
    """The commit on the default branch that merged a request, squashed it, or ends its rebased commits."""
    if "HEAD" not in refs:
        return None
    repo, target = upstream.repo, upstream.commit(refs["HEAD"])
    try:
        head = upstream.commit(head)
    except NotFoundError:
        return None
    if repo.is_ancestor(head, target):
        holders = _descendants(repo, head, target)
        return [it for it in _words(repo, "rev-list", "--first-parent", target) if it in holders][-1]
    signs = rf"(?m:^See merge request \S*!{number}$)"
    if pull_head(refs, number) and f"refs/merge-requests/{number}/head" not in refs:  # else `#` is an issue
        signs += rf"|\A(?:.* \(#{number}\)(?:\n|\Z)|Merge pull request #{number} )"
    for commit, (_, message) in history.commits(repo, [target], head).items():
        if re.search(signs, message):
            return commit
    with suppress(GitError):  # a partial clone may lack the content to compare
        sides = ("rev-list", "--cherry-mark", "--no-merges", "--topo-order", f"{target}...{head}")
        if {it[0] for it in _words(repo, *sides, "--right-only")} == {"="}:
            return next((it[1:] for it in _words(repo, *sides, "--left-only") if it[0] == "="), None)
    return None


def _descendants(repo: Repo, commit: str, tips: str) -> set[str]:
    """The commit, and those on the way from it to `tips`."""
    return {commit, *_words(repo, "rev-list", "--ancestry-path", tips, f"^{commit}")}


def _fork_point(repo: Repo, head: str, target: str) -> str | None:
    """The newest commit of the target branch that the request has, before it was merged."""
    if repo.is_ancestor(head, target):
        holders = _descendants(repo, head, target)
        mainline = _words(repo, "rev-list", "--first-parent", target)
        if head in mainline:  # fast-forwarded: nothing marks its first commit
            return None
        target = next((commit for commit in mainline if commit not in holders), head)
    # Commits in a tag that lacks the head belong to a maintenance branch, not to this request.
    tags = {*repo.refs("refs/tags").values()} - _descendants(repo, head, "--tags")
    tips = "".join(f"^{tip}\n" for tip in (target, *tags)).encode()
    listed = repo.run("rev-list", "--boundary", "--stdin", head, data=tips).decode().split()
    edges = [word[1:] for word in listed if word.startswith("-")]
    newest = _words(repo, "merge-base", "--independent", *edges) if edges else []
    return newest[0] if len(newest) == 1 else None


def _shared_commits(repo: Repo, start: str, head: str, number: int) -> tuple[str, ...]:
    """A warning if the request may be meant for another branch, whose commits it would then include."""
    first = _words(repo, "rev-list", "--reverse", "--topo-order", head, f"^{start}")[0]
    forks = (
        _descendants(repo, first, "--branches") - _descendants(repo, head, "--branches")
        if first != head
        else ()
    )
    branches = [
        ref.removeprefix("refs/heads/") for ref, tip in repo.refs("refs/heads").items() if tip in forks
    ]
    return tuple(
        f"The branch {branch} has the first commits of pull request {number} too. If the request is meant "
        f"for that branch, add the range {branch}..{head[:12]} instead."
        for branch in branches[:1]
    )
