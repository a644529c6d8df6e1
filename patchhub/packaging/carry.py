"""Carry the patches of a definition to a release, with no store.

One file serves every build, so each patch is rebased after every choice of the earlier patches that it
depends on, and one result must be right for all of them.
"""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from patchhub.conditions.logic import TooManyCasesError, at_version, possible, selections
from patchhub.conditions.syntax import ALWAYS, NEVER, Condition
from patchhub.diff import AlreadyAppliedError, MisfitError, exact, read_patch, render
from patchhub.diff.model import DECOMPRESSED
from patchhub.diff.paths import parents
from patchhub.diff.place.repeats import repeats
from patchhub.errors import PatchhubError, RefusedError
from patchhub.packaging import fetch
from patchhub.packaging.choices import Ranked, with_choice
from patchhub.packaging.model import Definition, PatchEntry
from patchhub.packaging.series import Earlier, apply_served, may_overlap, same_result, walk
from patchhub.rebase import Outcome, PatchOnBase, Rebaser
from patchhub.rebase.candidates.propose import Proposer
from patchhub.rebase.history.find_base import PatchInput, find_base
from patchhub.rebase.steps import PatchCheck
from patchhub.upstream.git.cross_check import check_with_git
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.repo import SUBMODULE, Snapshot
from patchhub.upstream.locations import forge_link

PatchStatus = Literal[
    "clean", "rebased", "upstreamed", "review", "conflict", "blocked", "unused", "unchecked"
]
NEEDS_PERSON = ("conflict", "review", "blocked")
_WORST_FIRST = ("conflict", "review", "rebased", "clean", "upstreamed")


@dataclass(frozen=True)
class Bump:
    """The release that the patches go to, and the one that they are for."""

    target: Snapshot
    version: str
    """The target's version, which decides conditions. For a commit, the release before it, `-unstable`."""
    base: tuple[str, Snapshot] | None
    """Its name and its tree. None if the definition is at the target already, or its source was not found."""
    releases: Sequence[tuple[str, str]]
    git: GitUpstream | None = None


class Resolution(NamedTuple):
    """What a person made of a patch on the target."""

    original: str | None
    """The SHA-256 of the patch that it replaces. None if the caller has checked that."""
    patch: bytes
    """A -p1 patch; empty to drop it."""


@dataclass(eq=False)
class CarriedPatch:
    entry: PatchEntry
    when: Condition
    """What is left of its condition on the target."""
    status: PatchStatus = "unchecked"
    reason: str = ""
    accepted: bool = False
    base: str = ""
    paths: set[str] = field(default_factory=set)
    old: PatchInput | None = None
    new: PatchInput | None = None
    """What the target gets, if anything. It is `old` if that applies as it is."""
    outcome: Outcome | None = None
    """The worst over all choices of earlier patches."""
    tree: Snapshot | None = None
    """What `outcome` was made on."""
    error: PatchhubError | None = None
    warnings: Sequence[str] = ()
    """What is wrong with it on its base."""
    candidates: Sequence[Ranked] = ()
    """Best first. Empty unless there is more to choose from than our own steps' proposal."""

    @property
    def stuck(self) -> bool:
        return self.status in NEEDS_PERSON and not self.accepted

    def conclude(self, status: PatchStatus, reason: str) -> "CarriedPatch":
        self.status, self.reason = status, reason
        return self

    def offer(self, candidates: Sequence[Ranked]) -> None:
        """Propose the best compiled candidate. For a drop, a work tree still opens the conflict."""
        self.candidates, best = candidates, candidates[0]
        if self.outcome and best.is_proposed:
            self.outcome = replace(self.outcome, status="review", patch=b"")
            if best.candidate.patch:
                self.outcome = self.outcome.proposing(best.candidate)
            self.conclude("review", f"{best.candidate.reason} " * bool(best.candidate.sources) + best.summary)


Release = tuple[str, Snapshot]
"""A version, and the source as its build has it."""
Carried = tuple[list[CarriedPatch], Release, Release | None]
"""The steps, the target and the base."""


def carry(
    definition: Definition,
    bump: Bump,
    accept: Mapping[str, str] | None = None,
    resolved: Mapping[str, Resolution] | None = None,
    *,
    guarded: bool = False,
    proposers: Sequence[Proposer] = (),
    paths: Collection[str] = (),
) -> list[CarriedPatch]:
    """`accept` has the patches whose proposals are taken, with a candidate's name or "" for the first.

    Knowing the patches' `paths` only saves time.
    """
    rebaser = Rebaser(bump.target.repo, bump.releases, proposers=proposers, expected=sorted(paths))
    carrier = _Carrier(definition, bump, accept or {}, resolved or {}, guarded=guarded, rebaser=rebaser)
    return walk(definition.patches, carrier)


def with_patches(tree: Snapshot, patches: Sequence[PatchInput | None]) -> Snapshot:
    """The tree with each of the patches that fits it. Only a packaged one may need fuzz."""
    for patch in filter(None, patches):
        with suppress(MisfitError):
            tree = tree.changed((patch.fit_on_base if patch.packaged else patch.fit)(tree).after)
    return tree


def content_of(entry: PatchEntry, definition: Definition, git: GitUpstream | None, *, guarded: bool) -> bytes:
    """A commit's id names it in any fork. A pull request's number holds only in its own repository."""
    link, source = fetch.git_link(entry.url), definition.source
    if git and link:
        with suppress(PatchhubError):  # a clone may lack it; the forge may still have it
            known = [source.location] if source else []
            if git.repo.find(link.commit) if link.commit else fetch.is_clone_of(git, link.repo, *known):
                return fetch.read_from_git(git, link, entry.url).data
    if entry.data or not entry.url:
        return entry.data
    return fetch.check_hash(fetch.download_patch(entry.url, guarded=guarded), entry.sha256)


def other_source(definition: Definition, tree: Snapshot, paths: Collection[str]) -> str | None:
    """The submodule or further source in which one of the paths lies."""
    mounts = {it.path for it in definition.mounts}
    for folder in sorted({folder for path in paths for folder in parents(path)}):
        entry = tree.repo.entry(tree.commit, folder)
        if folder in mounts or (entry and entry.mode == SUBMODULE):
            return folder
    return None


class _Carrier:
    def __init__(
        self,
        definition: Definition,
        bump: Bump,
        accept: Mapping[str, str],
        resolved: Mapping[str, Resolution],
        *,
        guarded: bool,
        rebaser: Rebaser,
    ) -> None:
        self._definition, self._bump, self._accept = definition, bump, accept
        self._resolved, self._guarded = resolved, guarded
        self._old_tree = bump.base[1] if bump.base else bump.target
        self._repo = bump.target.repo
        self._rebaser = rebaser
        self._trees: dict[tuple[object, ...], Snapshot] = {}
        self._unconditional = bump.target, 0

    def begin(
        self, patch: PatchEntry, earlier: Earlier[CarriedPatch]
    ) -> tuple[CarriedPatch, list[CarriedPatch] | None]:
        step = CarriedPatch(patch, at_version(patch.when, self._bump.version, self._definition.scheme))
        with _failure_as_unchecked(step):
            if possible(step.when) is None:
                step.when = NEVER
            if step.when != NEVER or patch.data:  # later patches may have been made on top of an unused one
                data = content_of(patch, self._definition, self._bump.git, guarded=self._guarded)
                step.old = fetch.patch_input(patch.name, data, patch, self._definition.root)
                step.old = replace(step.old, packaged=self._is_built_today(patch))
                step.paths = set(step.old.paths)
            if step.when == NEVER:
                step.conclude("unused", f"Its condition leaves it out of {self._bump.version}.")
            elif outside := other_source(self._definition, self._old_tree, step.paths):
                raise RefusedError(
                    f"It patches {outside}, another repository.", hint="Use `patchhub rebase` there."
                )
            else:
                near = (it for it in earlier.stuck if may_overlap(it, step))
                return step, [it for it in near if possible(it.when, step.when) is not None]
        return step, None

    def blocked(self, step: CarriedPatch, by: CarriedPatch) -> CarriedPatch:
        return step.conclude("blocked", f"It waits for {by.entry.name}, which touches the same files.")

    def decide(self, step: CarriedPatch, earlier: Earlier[CarriedPatch]) -> CarriedPatch:
        with _failure_as_unchecked(step):
            related, results = None, []
            # A patch that follows moved code may come to depend on more of the earlier ones.
            while related != (related := earlier.related(step.paths)):
                results = list(self._results(step, earlier, related))
                step.paths.update(*({*it.after, *it.marked} for _, it in results))
            self._settle(step, results)
        return step

    def _is_built_today(self, entry: PatchEntry) -> bool:
        version, scheme = self._definition.version, self._definition.scheme
        return not (version and scheme.valid(version) and at_version(entry.when, version, scheme) == NEVER)

    def _results(
        self, step: CarriedPatch, earlier: Earlier[CarriedPatch], related: Sequence[CarriedPatch]
    ) -> Iterator[tuple[Snapshot, Outcome]]:
        """The outcome after each choice of the related patches that a build can have, the fullest first."""
        for case in selections([*(it.when for it in related), step.when]):
            if case.chosen[-1]:
                chosen = {it for it, is_chosen in zip(related, case.chosen, strict=False) if is_chosen}
                tree = self._tree(earlier, chosen)
                made_on = [it.old for it in related if it.old and (it in chosen or it.when == NEVER)]
                yield tree, self._decided(step, self._outcome(step, made_on, tree), tree)

    def _tree(self, earlier: Earlier[CarriedPatch], chosen: Collection[CarriedPatch]) -> Snapshot:
        """The target with the patches that every build has, and the chosen ones."""
        tree, count = self._unconditional
        tree = with_patches(tree, [it.new for it in earlier[count:] if it.when == ALWAYS])
        self._unconditional = tree, len(earlier)
        mixed = [it for it in chosen if it.when != ALWAYS]
        while mixed != (mixed := self._sharing_files(earlier, mixed, chosen)):
            pass
        return (
            tree.changed(self._stack(self._bump.target, [it.new for it in mixed]).overlay) if mixed else tree
        )

    @staticmethod
    def _sharing_files(
        earlier: Earlier[CarriedPatch], some: Sequence[CarriedPatch], chosen: Collection[CarriedPatch]
    ) -> list[CarriedPatch]:
        related = earlier.related(path for it in some for path in it.paths)
        return [it for it in related if it in chosen or it.when == ALWAYS]

    def _stack(self, tree: Snapshot, patches: Sequence[PatchInput | None]) -> Snapshot:
        """`with_patches`, cached for each prefix."""
        below: object = (tree.commit, *tree.overlay)
        for patch in filter(None, patches):
            if (key := (below, id(patch))) not in self._trees:
                self._trees[key] = with_patches(tree, [patch])
            tree = self._trees[key]
            below = id(tree)
        return tree

    def _decided(self, step: CarriedPatch, outcome: Outcome, tree: Snapshot) -> Outcome:
        """The outcome after a person's resolution, or their choice of a candidate."""
        resolution, which = self._resolved.get(step.entry.name), self._accept.get(step.entry.name)
        original = step.old and hashlib.sha256(step.old.patch.data).hexdigest()
        if resolution and step.old and resolution.original in {None, original}:
            with suppress(MisfitError):  # it was made after another choice of earlier patches
                after = apply_served(resolution.patch, tree) if resolution.patch else {}
                before = {path: tree.read(path) for path in after}
                step.accepted = True
                resolved = Outcome("review", "A person resolved it.", resolution.patch, before, after)
                return replace(resolved, conflicts=outcome.conflicts, draft=outcome.draft)
        if not which:
            return outcome
        lacking = replace(
            outcome, status="conflict", reason=f"It has no candidate `{which}`. {outcome.reason}"
        )
        return with_choice(outcome, which) or replace(lacking, patch=None)

    def _outcome(self, step: CarriedPatch, made_on: Sequence[PatchInput], tree: Snapshot) -> Outcome:
        patch, entry = step.old, step.entry
        assert patch  # noqa: S101
        urls = (
            []
            if entry.reverse
            else [entry.url, entry.link, *re.findall(r"https?://[^\s<>()]+[^\s<>().,]", entry.why)]
        )
        links = list(filter(None, map(forge_link, urls)))
        commits = tuple(dict.fromkeys(it.commit for it in links if it.commit))
        pulls = tuple(dict.fromkeys(it.pull for it in links if it.pull))
        misfit = ""
        for name, base, is_used in self._bases(patch, made_on, tree):
            try:
                found = patch.fit_on_base(base) if is_used else patch.fit(base)
            except MisfitError as error:
                misfit = misfit or f" On {name}: {error.message}"
                continue
            twice = () if is_used else map(str, repeats(found.before, found.after))
            step.base, step.warnings = name, (*found.warnings, *twice)
            carried = PatchOnBase(found.canonical, found.before, base.commit, commits, pulls)
            is_guessed = found.fuzz and name != (self._bump.base or [self._bump.version])[0]
            doubts = entry.doubts or (found.alerts if is_guessed else found.doubts)
            return self._rebaser.carry(carried, tree).doubted(PatchCheck.MISPLACED, doubts)
        try:
            patch.fit(tree)
        except AlreadyAppliedError:
            undone = replace(patch, reverse=not patch.reverse).fit(tree)
            data = render(undone.after, undone.before, patch.patch.message)
            check_with_git(data, undone.after, undone.before)
            return self._rebaser.carry(PatchOnBase(data, undone.after, None, commits, pulls), tree)
        except MisfitError:
            pass
        return Outcome("conflict", f"No release was found that it fits; name its base with --from.{misfit}")

    def _bases(
        self, patch: PatchInput, made_on: Sequence[PatchInput], tree: Snapshot
    ) -> Iterator[tuple[str, Snapshot, bool]]:
        """The trees that it may be made for, the likeliest first, and whether GNU patch decides there.

        A fit on the target may be chance.
        """
        bump = self._bump
        if bump.base:
            name, base = bump.base
            stacked = self._stack(base, made_on)
            yield name, stacked, patch.packaged
            yield name, base, False
            # The base may have the patch already.
            yield (
                name,
                with_patches(stacked, [replace(patch, reverse=not patch.reverse, packaged=False)]),
                False,
            )
        for under in ([made_on, []] if made_on else [[]]) if bump.git else ():
            with suppress(RefusedError):
                found = find_base(self._repo, [*under, patch], bump.target.commit, fuzz=not bump.base)
                yield found.name, self._stack(Snapshot(self._repo, found.commit), under), found.is_fuzzy
        yield (
            bump.version,
            tree,
            patch.packaged and not bump.base and bump.version == self._definition.version,
        )

    def _settle(self, step: CarriedPatch, results: Sequence[tuple[Snapshot, Outcome]]) -> None:
        step.tree, outcome = min(results, key=lambda result: _WORST_FIRST.index(result[1].status))
        step.outcome = outcome
        step.conclude(outcome.status, outcome.reason)
        step.accepted = outcome.status == "review" and (step.accepted or step.entry.name in self._accept)
        if step.stuck:
            step.candidates = [Ranked(it) for it in outcome.candidates]
            return
        if outcome.patch and outcome.status != "upstreamed":
            if all(gives(step.old, tree, it) for tree, it in results):
                step.new = step.old
                return
            step.new = PatchInput(step.entry.name, read_patch(outcome.patch), 1)
        if not all(gives(step.new, tree, it) for tree, it in results):
            step.new, step.accepted = None, False
            step.conclude(
                "conflict", "It needs different contents depending on earlier optional patches; split it up."
            )


@contextmanager
def _failure_as_unchecked(step: CarriedPatch) -> Iterator[None]:
    try:
        yield
    except TooManyCasesError:
        step.conclude("unchecked", "The patches before it have too many combinations of conditions.")
    except PatchhubError as error:
        step.conclude("unchecked", str(error)).error = error


def gives(patch: PatchInput | None, tree: Snapshot, outcome: Outcome) -> bool:
    """Whether a patch applies with no fuzz and no repair, and to the same effect as the outcome."""
    if not (patch and outcome.patch):
        return not (patch or outcome.patch)
    try:
        patch.fit(tree)
        found = patch.as_packaged().fit_on_base(tree)
    except MisfitError:
        return False
    if (patch.strip, patch.directory, patch.reverse) == (1, "", False) and not patch.patch.repairs:
        by_the_tools = exact(patch.patch.data, tree)
        if by_the_tools is not None:
            return same_result(tree, by_the_tools, outcome.after)
    is_sound = not (found.fuzz or found.is_mended) and set(patch.patch.repairs) <= {DECOMPRESSED}
    return is_sound and same_result(tree, found.after, outcome.after)
