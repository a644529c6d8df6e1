"""Checks the names in the patch's lines against what upstream did to them, in this file and in others."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from patchhub.diff.memoize import memoize
from patchhub.rebase.blobs import Target
from patchhub.rebase.checks import duplicates
from patchhub.rebase.checks.in_scope import lost_in_scope
from patchhub.rebase.checks.new_callers import Retired, new_callers, retired_names
from patchhub.rebase.checks.patched import Finding, PatchedFile, patched_files
from patchhub.rebase.code.languages import Role, language_of
from patchhub.rebase.code.mentions import Mention
from patchhub.rebase.code.parsing import parsed
from patchhub.rebase.code.text import NAME, Text
from patchhub.rebase.hunks import FileChange, Placement
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import Step
from patchhub.rebase.symbols.changes import Changes, Edit, declarations, has_in_code
from patchhub.rebase.symbols.sources import Sources, imports, is_generated, stem
from patchhub.upstream.git.repo import Snapshot

_STATES_KEPT = 16


class NameCheck:
    """One patch. What it saw on its base is read once; a release is then asked only about those files."""

    def __init__(self, changes: Sequence[FileChange], base: str | None) -> None:
        self._changes, self._base = changes, base
        self._was: Sources | None = None
        self._files: dict[Hashable, list[tuple[PatchedFile, list[Finding]]]] = {}

    def findings(self, state: Hashable, merges: Sequence[FileMerge], onto: Target) -> tuple[Finding, ...]:
        """They depend on files that the patch does not touch, so they belong in any cache key."""
        if self._base and not self._was:
            self._was = Sources(Target(Snapshot(onto.snapshot.repo, self._base), onto.blobs))
        places = [place for merge in merges for place in merge.placements]
        if any(it.status == "conflict" for it in places) or all(it.lines is None for it in places):
            return ()
        if state not in self._files:
            if len(self._files) > _STATES_KEPT:
                self._files = {}
            self._files[state] = [
                (file, [*lost_in_scope(file), *duplicates.in_the_same_scope(file)])
                for file in patched_files(merges)
            ]
        found = [it for _, own in self._files[state] for it in own]
        files = [file for file, _ in self._files[state]]
        # On its own base too, a file lacks the changes of an earlier patch that this series leaves out.
        if self._base != onto.snapshot.commit or any(it.is_drifted for it in files):
            now = Sources(onto)
            found += (it for file in files for it in _Comparison(file, files, self._was, now).findings())
            if self._was and self._retired:
                more = new_callers(self._retired, {it.new.path for it in places}, self._was, now)
                found += (Finding(it.hunk, it.new.path, it.step, it.evidence, more=it) for it in more)
        return tuple(dict.fromkeys(found))

    @cached_property
    def _retired(self) -> Sequence[Retired]:
        return retired_names(self._changes)


def with_findings(merges: Sequence[FileMerge], findings: Sequence[Finding]) -> Sequence[FileMerge]:
    by_hunk, more = defaultdict(list), defaultdict(list)
    for finding in findings:
        if finding.more:
            more[finding.hunk].append(finding.more)
        else:
            by_hunk[finding.hunk, finding.path].append(finding)

    def doubted(place: Placement) -> Placement:
        found = by_hunk.get((place.hunk, place.new.path), ())
        if not found or place.lines is None:
            return place
        renames = dict(it.rename for it in found if it.rename)
        place = replace(place, lines=[NAME.sub(lambda it: renames.get(it[0], it[0]), x) for x in place.lines])
        for finding in sorted(found, key=lambda it: not it.rename):  # what is not mended is reported
            place = place.with_doubt(finding.step, finding.evidence)
        return place

    def settled(merge: FileMerge) -> FileMerge:
        places, change = list(map(doubted, merge.placements)), merge.change
        if change.after and not change.before and places[0].lines not in (None, merge.placements[0].lines):
            change = replace(change, after=replace(change.after, data=b"".join(places[0].lines or ())))
        places += [it for place in places if place.lines is not None for it in more.pop(place.hunk, ())]
        return replace(merge, change=change, placements=places)

    return list(map(settled, merges)) if findings else merges


@memoize
def _holders(was: Sources, ours: Text, name: bytes) -> Sequence[Text]:
    return [text for text in was.visible(ours) if text.has_word(name)]


@memoize
def _unsettled(file: PatchedFile) -> Sequence[bytes]:
    """A name that upstream's own code in this file has is still there."""
    return sorted(it for it in file.fresh if NAME.fullmatch(it) and not has_in_code(file.new, it))


@memoize
def _calls(file: PatchedFile) -> Sequence[bytes]:
    """In C, a call that upstream left as it was shows that the parameters are the same."""
    is_c = not file.is_drifted and file.new.path.endswith(".c")
    return sorted(it for it in file.called if not (is_c and has_in_code(file.new, it)))


@memoize
def _new_imports(file: PatchedFile) -> Sequence[str]:
    known = set(imports(file.new))
    return [it for it in imports(file.result) if it not in known]


class _Comparison:
    """One patched file, between the base and one release."""

    def __init__(
        self, file: PatchedFile, files: Sequence[PatchedFile], was: Sources | None, now: Sources
    ) -> None:
        self._file, self._files, self._was, self._now = file, files, was, now

    def findings(self) -> Iterator[Finding]:
        file, language = self._file, language_of(self._file.new.path)
        for name in _unsettled(file):
            if (edits := self._edits(name)) and any(it.lost(name) for it in edits):
                yield from self._gone(name, edits)
        for name in _calls(file):
            if (edits := self._edits(name)) and any(it.changed_brackets(name) for it in edits):
                yield from self._redeclared(name, edits)
        for statement in _new_imports(file) if self._was else ():
            yield from self._import_gone(statement)
        shares_names = language and (language.flat or language.sees_folder)
        if self._was and shares_names and file.fresh and duplicates.may_define(file):
            yield from duplicates.in_another_file(file, self._was.visible(file.ours), self._now)

    @cached_property
    def _changes(self) -> Changes:
        return Changes(self._file.result, self._file.new, self._now)

    def _edits(self, name: bytes) -> list[Edit]:
        """Upstream's changes to the files that had a name, of those that the patched file saw."""
        file, was, now = self._file, self._was, self._now
        edits = [Edit(file.old, file.new)] if file.is_drifted and file.old.has_word(name) else []
        for old in _holders(was, file.ours, name) if was else ():
            if was and now.state(old.path) != was.state(old.path):
                new = now.text(old.path)
                if new is None or new.data:  # else it could not be read
                    edits.append(Edit(old, new or Text(old.path, b"")))
        return edits

    def _import_gone(self, statement: str) -> Iterator[Finding]:
        """The patch includes or imports a file that upstream removed, and that nothing else imports now."""
        file, now = self._file, self._now
        for old in self._was.imported(statement, file.ours.path) if self._was else ():
            name, language = stem(old.path), language_of(old.path)
            if not language or now.state(old.path) or is_generated(old):
                continue
            still = [*now.imported(statement, file.new.path), *(it.new for it in self._files)]
            if any(stem(it.path) == name for it in still):
                continue
            users = (it for it in now.holding(name.encode(), language) if not is_generated(it))
            if not any(name in re.split(r"[^\w+-]", it) for text in users for it in imports(text)):
                places = [it for it in file.places if name.encode() in b"".join(it.lines or ())]
                evidence = f"the added lines need {old.path}, which upstream no longer has"
                yield from (file.finding(place, Step.MISSING_IDENTIFIER, evidence) for place in places[:1])

    def _is_ours(self, name: bytes) -> bool:
        """Whether the patch itself declares a name for other code to use."""
        return any(
            it.role is not Role.IMPORT and file.place_at(it.row)
            for file in self._files
            if name in file.fresh or name in file.called
            for it in declarations(file.result, name)
        )

    def _uses(self, name: bytes) -> Iterator[Mention]:
        """The mentions that may refer to another file's declaration, or to one at the top of this file."""
        code = parsed(self._file.result)
        if code is None or self._is_ours(name):
            return
        for use in code.mentions(name):
            is_use = not use.is_path and (use.role is Role.IMPORT or not use.declares)
            declared = code.resolve(use) if use.qualifier is None else None
            if is_use and not (declared and declared.is_local and declared.role is not Role.IMPORT):
                yield use

    def _gone(self, name: bytes, edits: Sequence[Edit]) -> Iterator[Finding]:
        asked = {}
        for use in self._uses(name):
            if place := self._file.place_at(use.row):
                if (key := (use.qualifier, use.role)) not in asked:
                    asked[key] = self._changes.gone(use, edits)
                if gone := asked[key]:
                    yield self._file.missing(place, name, gone.renamed_to, gone.path)

    def _redeclared(self, name: bytes, edits: Sequence[Edit]) -> Iterator[Finding]:
        file, code, asked = self._file, parsed(self._file.result), {}
        for call in self._uses(name):
            rows = code.rows(call.node) if code and call.arguments else ()
            if place := next(filter(None, map(file.place_at, rows)), None):
                if (key := (call.qualifier, call.arguments)) not in asked:
                    asked[key] = self._changes.redeclared(call, edits)
                if path := asked[key]:
                    evidence = f"{name.decode()} in {path} now takes other arguments than the patch passes"
                    yield file.finding(place, Step.CHANGED_ARGUMENTS, evidence)
