"""Find the commit that patches were made against, when nobody says."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from patchhub.diff import AlreadyAppliedError, Fit, MisfitError, Patch, fit, fit_on_base
from patchhub.diff.line_diff import split_lines
from patchhub.diff.paths import folder_prefix, strip_path
from patchhub.diff.tree import Tree
from patchhub.errors import RefusedError
from patchhub.upstream.git import history
from patchhub.upstream.git.cross_check import check_with_git
from patchhub.upstream.git.repo import MissingObjectError, Repo, Snapshot
from patchhub.upstream.git.tags import Tags

_MOST_COMMITS = 300
_DEEPEST_STRIP = 3


@dataclass(frozen=True)
class PatchInput:
    """A patch as a user gave it, with how to read its paths."""

    name: str
    patch: Patch
    strip: int | None = None
    directory: str = ""
    reverse: bool = False
    packaged: bool = False
    """A package definition names it, so it means what GNU patch makes of it."""

    @property
    def paths(self) -> list[str]:
        """Every path that it may mean."""
        levels = range(_DEEPEST_STRIP + 1) if self.strip is None else [self.strip]
        names = (strip_path(name, n) for part in self.patch.files for name in part.paths for n in levels)
        return [folder_prefix(self.directory) + name for name in names if name]

    def as_packaged(self) -> "PatchInput":
        return replace(self, packaged=True)

    def fit(self, tree: Tree) -> Fit:
        """With no fuzz and no guess, as on a tree that the patch may not be made for."""
        return fit(self.patch, tree, strip=self.strip, directory=self.directory, reverse=self.reverse)

    def fit_on_base(self, tree: Tree) -> Fit:
        """As GNU patch places it. Only for the tree that it is known to be used on."""
        found = fit_on_base(
            self.patch,
            tree,
            strip=self.strip,
            directory=self.directory,
            reverse=self.reverse,
            packaged=self.packaged,
        )

        def checked() -> bytes:
            if found.canonical is not self.patch.data:
                check_with_git(found.canonical, found.before, found.after)
            return found.canonical

        return replace(found, write=checked)


@dataclass(frozen=True)
class Base:
    """A commit, and what each patch of a series does there after those before it."""

    name: str
    commit: str
    found_by: str
    fits: Sequence[Fit]
    is_fuzzy: bool = False


def paths_of(sources: Sequence[PatchInput]) -> list[str]:
    return sorted({path for source in sources for path in source.paths})


def given_base(repo: Repo, sources: Sequence[PatchInput], revision: str) -> Base:
    commit = repo.commit(revision)
    try:
        return Base(revision, commit, "--from", _fits(repo, sources, commit, _fit_even_if_applied))
    except MisfitError as error:
        raise type(error)(
            f"On {revision}: {error.message}",
            hint="Name the revision that the patch was made for, or leave --from out to search for it.",
        ) from None


def find_base(
    repo: Repo,
    sources: Sequence[PatchInput],
    onto: str | None,
    tags: Tags | None = None,
    *,
    fuzz: bool = True,
) -> Base:
    """The base that the patches fit exactly. Failing that, and with `fuzz`, one that GNU patch accepts."""
    tags = tags or Tags(repo, [onto] if onto else [], paths_of(sources))
    if exact := _exact_base(repo, sources, onto, tags):
        with suppress(MisfitError):
            fits = _fits(repo, sources, exact.commit, PatchInput.fit_on_base)
            # On a base that is only inferred, the hunks' own evidence outweighs GNU patch's choice.
            if [it.after for it in fits] == [it.after for it in exact.fits]:
                return replace(exact, fits=fits)
        return exact
    if fuzz and (fuzzy := _fuzzy_base(repo, sources, onto, tags)):
        return fuzzy
    raise RefusedError(
        f"{sources[0].name if len(sources) == 1 else 'The series'} fits no release of this repository.",
        hint="Name its base with --from to see which hunk fails, or check --repo and --directory.",
    )


def _fuzzy_base(repo: Repo, sources: Sequence[PatchInput], onto: str | None, tags: Tags) -> Base | None:
    """Only a release before the target: that fuzz finds a place on the target itself proves nothing."""
    found: dict[object, Base | None] = {}
    paths, how = paths_of(sources), "the newest release that it fits with the least fuzz"
    for name, commit in reversed(tags.up_to(onto) if onto else tags.releases):
        with suppress(MisfitError, MissingObjectError):
            if commit != onto and (state := tuple(repo.entry(commit, path) for path in paths)) not in found:
                found[state] = None
                fits = _fits(repo, sources, commit, PatchInput.fit_on_base)
                fits = [replace(it, doubts=it.alerts) for it in fits]  # no build vouches for a guessed base
                found[state] = Base(name, commit, how, fits, is_fuzzy=True)
    return min(
        filter(None, found.values()),
        key=lambda base: (sum(len(it.alerts) for it in base.fits), sum(it.fuzz for it in base.fits)),
        default=None,
    )


def _exact_base(repo: Repo, sources: Sequence[PatchInput], onto: str | None, tags: Tags) -> Base | None:
    """By the patch's blob ids; else the newest release that it fits, on its own line numbers if any does.

    A patch can also fit a later release by accident, in the wrong place, so a mere fit ranks last.
    """
    best: tuple[int, Base] | None = None
    seen = set()
    paths = paths_of(sources)
    has_ids = any(part.old_id for part in sources[0].patch.files)
    for name, commit, is_release in _candidates(repo, onto, paths, tags):
        if best and not is_release and not has_ids:
            break
        with suppress(MisfitError, MissingObjectError):
            if (state := tuple(repo.entry(commit, path) for path in paths)) in seen:
                continue
            seen.add(state)
            fits = _fits(repo, sources, commit, PatchInput.fit)
            if has_ids and _has_blobs(sources[0].patch, fits[0]):
                return Base(name, commit, "the patch's blob ids", fits)
            rank = 2 * _in_place(sources[0].patch, fits[0]) + (not fits[0].repairs)
            if best is None or (is_release and rank > best[0]):
                where = "on its own line numbers" if rank > 1 else "at all"
                kind = "release" if is_release else "commit"
                best = rank, Base(name, commit, f"the newest {kind} that it fits {where}", fits)
            if rank == 3 and not has_ids:
                break
    return best[1] if best else None


def _candidates(
    repo: Repo, onto: str | None, paths: Sequence[str], tags: Tags
) -> Iterator[tuple[str, str, bool]]:
    """Releases before the target, newest first; then the others; then commits that changed the files."""
    releases = [*tags.foreign, *tags.releases]
    for name, commit in (*reversed(tags.up_to(onto) if onto else []), *reversed(releases)):
        yield name, commit, True
    tips = {onto or repo.find("HEAD"), *(commit for _, commit in releases)} - {None}
    if onto:
        yield onto[:12], onto, False
    touches = history.touches(repo, sorted(filter(None, tips)), None, paths) if tips else []
    for touch in reversed(touches[-_MOST_COMMITS:]):
        for commit in filter(None, (touch.commit, history.first_parent(repo, touch.commit))):
            yield commit[:12], commit, False


def _fits(
    repo: Repo, sources: Sequence[PatchInput], commit: str, how: Callable[[PatchInput, Snapshot], Fit]
) -> list[Fit]:
    tree, fits = Snapshot(repo, commit), []
    for source in sources:
        try:
            fits.append(how(source, tree))
        except MisfitError as error:
            raise type(error)(f"{source.name} does not fit. {error.message}") from None
        tree = tree.changed(fits[-1].after)
    return fits


def _fit_even_if_applied(source: PatchInput, tree: Snapshot) -> Fit:
    """A patch that the tree already holds is fitted to the tree without it."""
    with suppress(AlreadyAppliedError):
        return source.fit_on_base(tree)
    found = source.fit(tree.changed(replace(source, reverse=not source.reverse).fit(tree).after))
    return replace(found, warnings=(*found.warnings, "The base already has this patch."))


def _has_blobs(patch: Patch, found: Fit) -> bool:
    """A mailbox names later states of a file too, so each file need match only one of the ids."""
    ids = {part.old_id for part in patch.files if part.old_id}
    lengths = set(map(len, ids))
    blobs = [file.blob_id for file in found.before.values() if file]
    return bool(blobs) and all(any(blob[:length] in ids for length in lengths) for blob in blobs)


def _in_place(patch: Patch, found: Fit) -> bool:
    """Whether each hunk's old lines stand at its own line numbers, in one of the files."""
    wanted = {(h.position, tuple(h.old)) for part in patch.files for h in part.hunks if h.old}
    lengths: dict[tuple[int, bytes], set[int]] = {}
    for position, run in wanted:
        lengths.setdefault((position, run[0]), set()).add(len(run))
    for lines in (split_lines(file.data) for file in found.before.values() if file):
        for row, line in enumerate(lines):
            wanted -= {(row, tuple(lines[row : row + length])) for length in lengths.get((row, line), ())}
    return not wanted
