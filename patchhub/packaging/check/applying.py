"""Apply a definition's patches to its own source as its build does, under every choice of conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from patchhub.conditions.logic import TooManyCasesError, both, either, negate, possible, selections
from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.diff import AlreadyAppliedError, Fit, MisfitError
from patchhub.diff.apply.gnu import apply_as_gnu
from patchhub.diff.paths import folder_prefix
from patchhub.errors import NotFoundError, PatchhubError
from patchhub.packaging import fetch
from patchhub.packaging.carry import other_source
from patchhub.packaging.check.entries import at_release, is_missing, one_platform
from patchhub.packaging.check.report import Finding, Kind
from patchhub.packaging.check.sources import Sources
from patchhub.packaging.model import Definition, PatchEntry
from patchhub.packaging.refresh.built_source import as_built
from patchhub.packaging.series import Earlier
from patchhub.packaging.source_form import touches
from patchhub.rebase.history.find_base import PatchInput
from patchhub.upstream.git.repo import Snapshot

_Verdict = tuple[Kind, str]


@dataclass(eq=False)
class _Step:
    entry: PatchEntry
    when: Condition
    patch: PatchInput | None = None
    paths: set[str] = field(default_factory=set)


def cause(error: PatchhubError) -> Kind:
    return "unreachable" if isinstance(error, NotFoundError) or error.exit_code == 3 else "undecided"


class Trial:
    """One version of one definition. `chosen` is the condition under which it is built."""

    def __init__(self, definition: Definition, chosen: Condition, version: str, sources: Sources) -> None:
        self._definition, self._chosen, self._version, self._sources = definition, chosen, version, sources
        steps = (_Step(it, at_release(it.when, definition, version)) for it in definition.patches)
        self._steps = [it for it in steps if self._can_hold(it.when)]
        self._name = version or "the source"
        self._stacks: dict[tuple[_Step, ...], tuple[Snapshot, Fit | MisfitError]] = {}
        self.tried: set[str] = set()

    def _can_hold(self, *conditions: Condition) -> bool:
        when = both(self._chosen, *conditions)
        return possible(when, one_platform(when)) is not None

    def run(self) -> Iterator[Finding]:
        if all(is_missing(it.entry) for it in self._steps):
            return
        tree, is_git = self._sources.tree(self._version)
        for step in (it for it in self._steps if not is_missing(it.entry)):
            try:
                data = self._sources.patch(entry := step.entry)
                step.patch = fetch.patch_input(entry.name, data, entry, self._definition.root).as_packaged()
                step.paths = set(step.patch.paths)
            except PatchhubError as error:
                yield self._finding(step, (cause(error), str(error)))
        built = self._definition if is_git else replace(self._definition, source=None)
        paths = {path for it in self._steps for path in it.paths}
        self._source = as_built(tree, built, self._version, paths, None)
        earlier = Earlier[_Step]()
        for step in self._steps:
            try:
                yield from self._judge(step, earlier) if step.patch else ()
            except TooManyCasesError:
                yield self._finding(step, ("undecided", "The patches before it have too many conditions."))
            except PatchhubError as error:
                yield self._finding(step, (cause(error), str(error)))
            earlier.append(step)

    def _finding(self, step: _Step, verdict: _Verdict, when: Condition = ALWAYS) -> Finding:
        kind, message = verdict
        return Finding.at(kind, self._definition, step.entry, message, both(self._chosen, step.when, when))

    def _judge(self, step: _Step, earlier: Earlier[_Step]) -> Iterator[Finding]:
        if folder := other_source(self._definition, self._source, step.paths):
            yield self._finding(step, ("undecided", f"It patches {folder}, another repository."))
            return
        related = earlier.related(step.paths)
        own = both(self._chosen, step.when)
        conditions = [it.when for it in related]
        results = {
            case.chosen[:-1]: self._verdicts(
                step, [it for it, is_chosen in zip(related, case.chosen, strict=False) if is_chosen], earlier
            )
            for case in selections([*conditions, both(own, one_platform(own, *conditions))])
            if case.chosen[-1]
        }
        verdicts = dict.fromkeys(it for found in results.values() for it in found)
        if not any(kind == "undecided" for kind, _ in verdicts):
            self.tried.add(step.entry.name)
        for verdict in verdicts:
            when = _condition_for(conditions, {chosen: verdict in found for chosen, found in results.items()})
            is_guess = when != ALWAYS and any(it.kind == "condition" for it in self._definition.remarks)
            if is_guess and verdict[0] == "does-not-apply":
                doubt = f"{verdict[1]} Not all conditions could be read, so there may be no such build."
                yield self._finding(step, ("undecided", doubt), when)
            else:
                yield self._finding(step, verdict, when)

    def _stack(self, steps: Sequence[_Step]) -> Iterator[tuple[Snapshot, Fit | MisfitError]]:
        """The tree that each patch meets, and what it does there."""
        tree = self._source
        for count, step in enumerate(steps, start=1):
            if (key := tuple(steps[:count])) not in self._stacks:
                self._stacks[key] = tree, self._fit(step, tree)
            yield (result := self._stacks[key])
            tree = tree.changed(result[1].after) if isinstance(result[1], Fit) else tree

    def _fit(self, step: _Step, tree: Snapshot) -> Fit | MisfitError:
        patch = step.patch
        assert patch  # noqa: S101
        try:
            found = patch.fit_on_base(tree)
            if found.repairs and patch.strip is not None:  # the build's own tool makes no repairs
                apply_as_gnu(
                    patch.patch, tree, patch.strip, folder_prefix(patch.directory), reverse=patch.reverse
                )
        except MisfitError as error:
            return error
        if found.fuzz and not self._definition.allows_fuzz:
            return MisfitError("It needs fuzz, which this build does not allow.")
        return found

    def _verdicts(self, step: _Step, before: Sequence[_Step], earlier: Sequence[_Step]) -> list[_Verdict]:
        *others, (tree, found) = self._stack([*before, step])
        is_odd = isinstance(found, MisfitError) or (found.warnings and _has_already(tree, step))
        if is_odd and _has_already(self._source, step):
            if excuse := self._prepared(step):
                return [("undecided", f"The source seems to have it, but {excuse}")]
            return [("upstreamed", f"Upstream has it already in {self._name}. Remove it.")]
        if isinstance(found, Fit):
            is_unsure = found.is_mended and step.entry.strip is None  # GNU patch was not asked
            notes = found.warnings or ["It applies only after repairs."] * is_unsure
            return [("wrong-today" if it in found.doubts else "suspect", it) for it in notes]
        failed = [
            it
            for it, (_, result) in zip(before, others, strict=True)
            if isinstance(result, MisfitError) and not isinstance(result, AlreadyAppliedError)
        ]
        if excuse := self._excuse(step, tree, failed, earlier):
            return [("undecided", f"It does not apply to {self._name}, but {excuse}")]
        if isinstance(found, AlreadyAppliedError):
            return [("does-not-apply", "An earlier patch makes the same change.")]
        return [("does-not-apply", f"It does not apply to {self._name}. {found.message}")]

    def _prepared(self, step: _Step) -> str:
        unknown = (it for it in self._definition.preparations if it.kind == "unknown")
        command = next((it for it in unknown for path in step.paths if touches(it, path)), None)
        return f"the command at {command.file}:{command.line} changes its files first." if command else ""

    def _excuse(self, step: _Step, tree: Snapshot, failed: Sequence[_Step], earlier: Sequence[_Step]) -> str:
        """Why the build may meet other files than those that the patch was tried on."""
        unknown = [it for it in earlier if not it.patch and self._can_hold(it.when, step.when)]
        if needed := [*failed, *unknown]:
            return f"it may need {needed[0].entry.name} first."
        if unread := self._definition.unread:
            return f"it may need what was not read at {unread[0].file}:{unread[0].line}."
        if _lacks_a_file(tree, step):
            if self._sources.may_lack_files:
                return "the release's archive may have a file that the repository lacks."
            if self._definition.mounts or self._definition.other_sources:
                return "a further source may have its file."
        return self._prepared(step)


def _has_already(tree: Snapshot, step: _Step) -> bool:
    try:
        assert step.patch  # noqa: S101
        step.patch.fit(tree)
    except MisfitError as error:
        return isinstance(error, AlreadyAppliedError)
    return False


def _lacks_a_file(tree: Snapshot, step: _Step) -> bool:
    patch = step.patch
    assert patch  # noqa: S101
    parts = (
        replace(patch, patch=replace(patch.patch, files=(it,))) for it in patch.patch.files if it.old_path
    )
    return any(not any(map(tree.read, it.paths)) for it in parts)


def _condition_for(conditions: Sequence[Condition], marked: dict[tuple[bool, ...], bool]) -> Condition:
    """A short condition that holds for just the marked ones among the choices of earlier patches."""
    terms: list[dict[int, bool]] = []

    def covers(term: dict[int, bool], chosen: tuple[bool, ...]) -> bool:
        return all(chosen[at] == value for at, value in term.items())

    for chosen in (it for it, is_marked in marked.items() if is_marked):
        if not any(covers(it, chosen) for it in terms):
            term = dict(enumerate(chosen))
            for at in sorted(term, key=chosen.__getitem__):  # rather name a patch that is there
                shorter = {key: value for key, value in term.items() if key != at}
                term = (
                    shorter
                    if all(is_marked for it, is_marked in marked.items() if covers(shorter, it))
                    else term
                )
            terms.append(term)
    sides = (
        [conditions[at] if value else negate(conditions[at]) for at, value in it.items()] for it in terms
    )
    return either(*(both(*it) for it in sides))
