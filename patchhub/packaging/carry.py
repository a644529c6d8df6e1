"""Each entry on the target, after every choice of the earlier entries that touch its files."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from patchhub.conditions.logic import TooManyCasesError, at_version, possible, selections
from patchhub.conditions.syntax import NEVER, Condition
from patchhub.diff import AlreadyAppliedError, Fit, MisfitError, exact, fit, read_patch, render
from patchhub.diff.model import DECOMPRESSED
from patchhub.diff.paths import parents
from patchhub.diff.tree import Files
from patchhub.errors import InputError, PatchhubError, RefusedError
from patchhub.packaging.fetch import for_the_build, source_of
from patchhub.packaging.formats.nix.conditions import NIX
from patchhub.packaging.model import Definition, PatchEntry
from patchhub.packaging.refresh.releases import Bump
from patchhub.packaging.refresh.report import PatchReport, PatchStatus
from patchhub.rebase import Outcome, PatchOnBase, Rebaser
from patchhub.rebase.history.find_base import PatchInput, find_base
from patchhub.upstream.git.repo import SUBMODULE, Snapshot
from patchhub.upstream.locations import forge_link


@dataclass
class Step:
    diff: PatchEntry
    when: Condition
    """What is left of its condition on the target."""
    report: PatchReport
    old: PatchInput | None = None
    new: PatchInput | None = None
    """What the target gets, if anything."""
    data: bytes = b""
    """The content for its file, if that must change."""
    paths: set[str] = field(default_factory=set)

    def conclude(self, status: PatchStatus, reason: str) -> None:
        self.report.status, self.report.reason = status, reason


def fitted(source: PatchInput, tree: Snapshot) -> Fit:
    return fit(source.patch, tree, strip=source.strip, directory=source.directory, reverse=source.reverse)


def stacked(tree: Snapshot, sources: Sequence[PatchInput | None]) -> Snapshot:
    """The tree with each of the patches that fits it."""
    for source in filter(None, sources):
        with suppress(MisfitError):
            tree = tree.changed(fitted(source, tree).after)
    return tree


class Carrier:
    def __init__(self, derivation: Definition, bump: Bump, accept: Collection[str]) -> None:
        self._derivation, self._bump, self._accept = derivation, bump, accept
        self._rebaser = Rebaser(bump.repo, bump.releases)
        self._steps: list[Step] = []

    def run(self) -> list[Step]:
        for diff in self._derivation.diffs:
            place = diff.element
            report = PatchReport(diff.name, place.document.name, place.line, str(diff.when), "unchecked", "")
            step = Step(diff, at_version(diff.when, self._bump.version, NIX), report)
            try:
                self._carry(step)
            except TooManyCasesError:
                step.conclude("unchecked", "The patches before it can be chosen in too many ways.")
            except PatchhubError as error:
                step.conclude("unchecked", str(error))
            self._steps.append(step)
        return self._steps

    def _carry(self, step: Step) -> None:
        if possible(step.when) is None:
            step.conclude("unused", f"Its condition leaves it out of {self._bump.version}.")
            step.when = NEVER
            if step.diff.data:  # later patches may have been made on top of it
                step.old = source_of(step.diff, self._derivation, self._bump)
                step.paths = set(step.old.paths)
            return
        step.old = source = source_of(step.diff, self._derivation, self._bump)
        step.paths = set(source.paths)
        if outside := self._other_source(step.paths):
            step.conclude(
                "unchecked", f"It patches {outside}, another repository. Use `patchhub rebase` there."
            )
            return
        results = []
        for under, made_on in self._prefixes(step):
            if stuck := next((it for it in under if it.report.is_stuck), None):
                step.conclude("blocked", f"It waits for {stuck.diff.name}, which touches the same files.")
                return
            tree = stacked(self._bump.target, [it.new for it in under])
            results.append((tree, self._outcome(step, source, made_on, tree)))
        self._settle(step, source, results)

    def _other_source(self, paths: Collection[str]) -> str | None:
        mounts, target = {it.path for it in self._derivation.mounts}, self._bump.target
        for folder in sorted({folder for path in paths for folder in parents(path)}):
            entry = target.repo.entry(target.commit, folder)
            if folder in mounts or (entry and entry.mode == SUBMODULE):
                return folder
        return None

    def _prefixes(self, step: Step) -> Iterator[tuple[list[Step], list[PatchInput]]]:
        """Each choice of earlier entries that a build can have under this one, the fullest first.

        With it come the patches as they were before, and those that only older versions got.
        """
        related: list[Step] = []
        paths = set(step.paths)
        for earlier in reversed(self._steps):
            if paths & earlier.paths:
                related.insert(0, earlier)
                paths |= earlier.paths
        for case in selections([*(it.when for it in related), step.when]):
            if case.chosen[-1]:
                under = [it for it, chosen in zip(related, case.chosen, strict=False) if chosen]
                yield under, [it.old for it in related if it.old and (it in under or it.when == NEVER)]

    def _outcome(
        self, step: Step, source: PatchInput, made_on: Sequence[PatchInput], tree: Snapshot
    ) -> Outcome:
        link = forge_link(step.diff.url) if not step.diff.reverse else None
        commits, pulls = (
            ((link.commit,) if link and link.commit else ()),
            ((link.pull,) if link and link.pull else ()),
        )
        misfit = None
        for name, base in self._bases(source, made_on, tree):
            try:
                found = fitted(source, base)
            except MisfitError as error:
                misfit = misfit or (name, error)
                continue
            step.report.base = name
            return self._rebaser.carry(
                PatchOnBase(found.canonical, found.before, base.commit, commits, pulls), tree
            )
        try:
            fitted(source, tree)
        except AlreadyAppliedError:
            undone = fitted(replace(source, reverse=not source.reverse), tree)
            patch = render(undone.after, undone.before, source.patch.message)
            return self._rebaser.carry(PatchOnBase(patch, undone.after, None, commits, pulls), tree)
        except MisfitError:
            pass
        where = f" On {misfit[0]}: {misfit[1].message}" if misfit else ""
        return Outcome("conflict", f"No release was found that it fits; name its base with --from.{where}")

    def _bases(
        self, source: PatchInput, made_on: Sequence[PatchInput], tree: Snapshot
    ) -> Iterator[tuple[str, Snapshot]]:
        """The trees that it may be made for, the likeliest first. A fit on the target may be chance."""
        bump = self._bump
        if bump.base:
            yield bump.base[0], stacked(Snapshot(bump.repo, bump.base[1]), made_on)
            yield bump.base[0], Snapshot(bump.repo, bump.base[1])
        for under in ([made_on, []] if made_on else [[]]) if bump.git else ():
            with suppress(RefusedError):
                found = find_base(bump.repo, [*under, source], bump.target.commit)
                yield found.name, stacked(Snapshot(bump.repo, found.commit), under)
        yield bump.version, tree

    def _settle(self, step: Step, source: PatchInput, results: Sequence[tuple[Snapshot, Outcome]]) -> None:
        """One file serves every choice of earlier patches, so all must agree with it."""
        order = ("conflict", "review", "rebased", "clean", "upstreamed")
        tree, outcome = min(results, key=lambda result: order.index(result[1].status))
        report = step.report
        step.conclude(outcome.status, outcome.reason)
        step.paths |= {*outcome.after, *outcome.marked}
        report.evidence = outcome.evidence()
        report.accepted = outcome.status == "review" and step.diff.name in self._accept
        if outcome.status == "review":
            report.proposal = (outcome.patch or b"").decode(errors="replace")
            report.reason += "" if outcome.patch else " The proposal is to drop it."
        if report.is_stuck:
            return
        if outcome.patch and outcome.status != "upstreamed":
            if all(_applies_as_it_is(source, tree, it.after) for tree, it in results):
                step.new = source
                step.conclude(
                    "clean", outcome.reason if outcome.status == "clean" else "It applies as it is."
                )
                return
            try:
                step.data = for_the_build(outcome.patch, step.diff, self._derivation)
            except InputError as error:
                step.conclude("conflict", error.message)
                return
            step.new = PatchInput(
                source.name, read_patch(step.data), self._derivation.strip, self._derivation.root
            )
            if outcome.status == "clean":
                step.conclude("rebased", f"It applies once it is repaired. {_repairs(source, tree)}".strip())
        if not all(_gives(step.new, tree, it) for tree, it in results):
            step.new, step.data, report.accepted = None, b"", False
            step.conclude(
                "conflict", "No one form of it is right with every choice of the patches before it."
            )
            return
        report.action = "remove" if step.new is None else "vendor" if step.diff.url else "rewrite"


def _same(tree: Snapshot, one: Files, other: Files) -> bool:
    return all(tree.changed(one).read(path) == tree.changed(other).read(path) for path in {*one, *other})


def _repairs(source: PatchInput, tree: Snapshot) -> str:
    with suppress(MisfitError):
        return " ".join(fitted(source, tree).repairs[:3])
    return ""


def _applies_as_it_is(source: PatchInput, tree: Snapshot, wanted: Files) -> bool:
    """With no fuzz and no repair, and to the same effect as the merge."""
    try:
        found = fitted(source, tree)
    except MisfitError:
        return False
    repairs = [it for it in found.repairs if it != DECOMPRESSED]
    if (source.strip, source.directory, source.reverse) == (1, "", False) and not source.patch.repairs:
        by_the_tools = exact(source.patch.data, tree)
        if by_the_tools is not None:
            return _same(tree, by_the_tools, wanted)
    return not repairs and _same(tree, found.after, wanted)


def _gives(source: PatchInput | None, tree: Snapshot, outcome: Outcome) -> bool:
    if source is None or not outcome.patch:
        return source is None and not outcome.patch
    return _applies_as_it_is(source, tree, outcome.after)
