"""The edits of a refresh. Each is read back before it counts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from patchhub.conditions.logic import at_version
from patchhub.conditions.syntax import NEVER
from patchhub.conditions.versions import dotted
from patchhub.errors import InputError
from patchhub.packaging.carry import CarriedPatch, gives
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.fetch import patch_input
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import Adapter, ByHandError, NewRelease, NextStepError
from patchhub.packaging.model import Definition, PatchEntry, Reading
from patchhub.packaging.refresh.patch_files import compress, for_the_build
from patchhub.packaging.refresh.report import PatchReport
from patchhub.upstream.listing import PLACEHOLDER


class _Meaning(NamedTuple):
    """What an entry does, wherever it is written."""

    package: str
    origin: Path | str
    when: str
    parameters: tuple[str, ...]


def _meanings(reading: Reading) -> list[_Meaning]:
    return [
        _Meaning(owner.name, it.path or it.url, str(it.when), it.parameters) for owner, it in reading.entries
    ]


def _unread(reading: Reading) -> int:
    return sum(len(it.unread) for it in reading.definitions)


class Editor:
    """Collects the edits in memory. `reading` was read from `file`, and `main` is one of its definitions."""

    def __init__(
        self, adapter: Adapter, file: Path, reading: Reading, main: Definition, *, patches_only: bool
    ) -> None:
        self._file, self._main, self._patches_only = file, main, patches_only
        self._original, self._first = adapter, reading
        self._next_steps: list[str] = []
        self._adapter, self._reading = adapter, reading

    @property
    def edits(self) -> Edits:
        seen = self._original.files.seen
        return {path: data for path, data in self._adapter.files.edits.items() if data != seen.get(path)}

    def again(self, adapter: Adapter, definition: Definition) -> tuple[Reading, Definition]:
        """Read the edited files, and find one of the first reading's definitions in them."""
        reading = self._read(adapter)
        old, new = (
            [
                it
                for it in each.definitions
                if (it.name, it.attribute) == (definition.name, definition.attribute)
            ]
            for each in (self._first, reading)
        )
        if len(old) != len(new):
            raise ByHandError(f"Edit {definition.file} yourself: it would no longer be read as before.")
        return reading, next(later for earlier, later in zip(old, new, strict=True) if earlier is definition)

    def _read(self, adapter: Adapter) -> Reading:
        return adapter.read(self._file) if self._patches_only else adapter.read_main(self._file)

    def make(self, steps: Sequence[CarriedPatch], reports: Sequence[PatchReport]) -> None:
        """From the last entry to the first, so that a comment over several goes with the last to go."""
        places = {id(entry): (index, owner) for index, (owner, entry) in enumerate(self._first.entries)}
        for step, report in sorted(
            zip(steps, reports, strict=True), key=lambda it: -places[id(it[0].entry)][0]
        ):
            (index, owner), data = places[id(step.entry)], b""
            if report.action == "none":
                continue
            try:
                if step.new:
                    form = replace(owner, strip=self._level(step, owner))
                    data = for_the_build(step.new.patch.data, step.entry, form)
                self._original.check_not_shared(owner, step.entry)
                if not step.new:
                    self._remove(step, index, owner)
                elif step.entry.path:
                    self._rewrite(step, index, owner, data, steps)
                else:
                    self._vendor(step, index, data)
            except (ByHandError, InputError) as error:
                report.action, report.proposal = "by-hand", data.decode(errors="replace") or None
                report.reason += f" {error}"

    def _level(self, step: CarriedPatch, owner: Definition) -> int:
        if step.new and step.tree:
            return self._original.strip_for(owner, step.new.patch.data, step.tree)
        return owner.strip

    def _rewrite(
        self, step: CarriedPatch, index: int, owner: Definition, data: bytes, steps: Sequence[CarriedPatch]
    ) -> None:
        path = step.entry.path or Path()
        agreeing = {id(it.entry) for it in steps if it.status == "unused" or _same_bytes(it, step)}
        carried = {id(it.entry) for it in steps}
        users = [it for by, it in self._first.entries if id(it) in carried or _is_used(it, by)]
        if any(it.path == path and id(it) not in agreeing for it in users):
            raise ByHandError("Another entry needs the old form, so give this one a copy of its own.")
        if other := self._original.other_user(owner, path):
            name = self._original.files.shown(other)
            raise ByHandError(f"{name} uses its file too, so give this entry a copy of its own.")
        edits = {
            **self._adapter.use_plain_patch(*self._reading.entries[index]),
            path: compress(data, path.suffix),
        }
        self._try(edits, _meanings(self._reading), "Rewrite", (step, index))

    def _remove(self, step: CarriedPatch, index: int, owner: Definition) -> None:
        path, wanted = step.entry.path, _meanings(self._reading)
        del wanted[index]
        edits = dict(self._adapter.remove(*self._reading.entries[index]))
        is_own = path and path.is_relative_to(self._file.parent) and all(it.origin != path for it in wanted)
        if path and is_own and not self._adapter.edited(edits).is_named(owner, path):
            edits[path] = None
        self._try(edits, wanted, "Remove")

    def _vendor(self, step: CarriedPatch, index: int, data: bytes) -> None:
        wanted = _meanings(self._reading)
        names = (f"{step.entry.name}{f'-{n}' * (n > 1)}.patch" for n in count(1))
        while found := self._adapter.vendor(self._reading.entries[index][1], next(names)):
            path, edits = found
            if not os.path.lexists(path) and path not in self.edits:
                wanted[index] = wanted[index]._replace(origin=path)
                return self._try({**edits, path: data}, wanted, "Replace", (step, index))
        raise ByHandError("Save the new patch as a file, and use it in place of the download.")

    def _try(
        self,
        edits: Edits,
        wanted: list[_Meaning],
        verb: str,
        rewritten: tuple[CarriedPatch, int] | None = None,
    ) -> None:
        """Take the edits if the definition then says what is wanted, and a new patch gives its merge."""
        adapter = self._adapter.edited(edits)
        with suppress(InputError):
            reading = self._read(adapter)
            is_right = _meanings(reading) == wanted and _unread(reading) == _unread(self._reading)
            if is_right and rewritten:
                step, (owner, entry) = rewritten[0], reading.entries[rewritten[1]]
                is_right = _reproduces(step, owner, entry, self._level(step, owner))
            if is_right:
                self._adapter, self._reading = adapter, reading
                return
        raise ByHandError(f"{verb} the entry yourself: an edit there would change more than this patch.")

    def tidy(self) -> None:
        with suppress(ByHandError):  # `leftovers` then lists it
            if self.edits and (edits := self._adapter.tidy(self._original.files)):
                self._try(edits, _meanings(self._reading), "Tidy")

    def finish(self, release: NewRelease, downloads: Downloads) -> None:
        """Set the version and the hashes, and check that nothing else has changed with them."""
        adapter = self._adapter
        adapter = adapter.edited(adapter.set_version(self.again(adapter, self._main)[1], release))
        reading, main = self.again(adapter, self._main)
        own = [main, *adapter.further_sources(reading, main)]
        is_set = any(main.scheme.same(main.version, it) for it in (release.version, dotted(release.version)))
        if release.version and self._main.version and not is_set:
            raise ByHandError(f"Set the version in {main.file} yourself: the edit would give {main.version}.")
        source = main.source
        if source and source.kind == "git" and source.rev and release.commit and release.tree:
            named = source.ref or source.rev.replace(PLACEHOLDER, main.version)
            if release.tree.repo.find(named) != release.commit:
                raise ByHandError(f"{main.file} would fetch {named}, which is not {release.commit[:12]}.")
        for old, new in zip(self._reading.definitions, reading.definitions, strict=False):
            follows = not old.patches and old.source and new.source == source
            if all(new is not it for it in own) and old.versions != new.versions and not follows:
                raise ByHandError(f"Set the version yourself: {old.attribute or old.name} shares it.")
        if _contents(reading) != _contents(self._reading) or _unread(reading) > _unread(self._reading):
            raise ByHandError(
                f"At {main.version}, {main.file} would name other patches. Set the version yourself."
            )
        try:
            adapter = adapter.edited(adapter.set_hashes(main, release, downloads))
        except NextStepError as step:
            adapter = adapter.edited(step.edits)
            self._next_steps.append(str(step))
        self._adapter, self._reading = adapter, self.again(adapter, self._main)[0]

    def leftovers(self) -> Iterator[str]:
        yield from self._next_steps
        yield from self._adapter.leftovers(self._original.files)
        known = [replace(it, line=0) for it in self._first.remarks]
        for remark in self._reading.remarks:
            if replace(remark, line=0) not in known:
                yield f"{remark.file}:{remark.line} defines a patch that is no longer used."


def _is_used(entry: PatchEntry, owner: Definition) -> bool:
    """Whether its definition may take it, at the version that this has."""
    return not owner.versions or any(
        at_version(entry.when, it, owner.scheme) != NEVER for _, it in owner.versions
    )


def _same_bytes(one: CarriedPatch, other: CarriedPatch) -> bool:
    return bool(one.new and other.new and one.new.patch.data == other.new.patch.data)


def _contents(reading: Reading) -> list[tuple[bytes, str, str]]:
    return [(entry.data, entry.url, str(entry.when)) for _, entry in reading.entries]


def _reproduces(step: CarriedPatch, owner: Definition, entry: PatchEntry, level: int) -> bool:
    saved = patch_input(entry.name, entry.data, entry, owner.root)
    saved = replace(saved, strip=level) if saved.strip is None else saved
    return bool(step.tree and step.outcome and gives(saved, step.tree, step.outcome))
