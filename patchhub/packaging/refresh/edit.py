"""The edits of a refresh. Each is read back before it counts."""

import os
import re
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
from patchhub.packaging.files import Edits, absolute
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
        self._left = [id(entry) for _, entry in reading.entries]
        """The first reading's entries that are still there, as `_reading` has them."""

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
        dropped = [it.entry for it, report in zip(steps, reports, strict=True) if report.action == "remove"]
        for step, report in sorted(
            zip(steps, reports, strict=True), key=lambda it: -places[id(it[0].entry)][0]
        ):
            if report.action == "none" or id(step.entry) not in self._left:
                continue
            index, owner, data = self._left.index(id(step.entry)), places[id(step.entry)][1], b""
            try:
                if step.new:
                    form = replace(owner, strip=self._level(step, owner))
                    data = for_the_build(step.new.patch.data, step.entry, form)
                self._original.check_not_shared(owner, step.entry)
                if not step.new:
                    self._remove(step, index, owner, dropped)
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
        target = self._in_the_package(path)
        if target is None:
            link = self._original.files.shown(path.resolve())
            raise ByHandError(f"A link leads to {link}, which others may use, so give this entry a copy.")
        if any(it.path and it.path.resolve() == path.resolve() and id(it) not in agreeing for it in users):
            raise ByHandError("Another entry needs the old form, so give this one a copy of its own.")
        others = (self._original.other_user(owner, it) for it in dict.fromkeys([path, target]))
        if other := next((it for it in others if it not in {None, path}), None):
            name = self._original.files.shown(other)
            raise ByHandError(f"{name} uses its file too, so give this entry a copy of its own.")
        edits = {
            **self._adapter.use_plain_patch(*self._reading.entries[index]),
            path: compress(data, path.suffix),
        }
        self._try(edits, _meanings(self._reading), "Rewrite", (step, index))

    def _in_the_package(self, path: Path) -> Path | None:
        """The path with its links followed. None if one leads out of the package's folder."""
        folder, real = self._file.parent, path.resolve()
        if real.is_relative_to(folder.resolve()):
            return folder / real.relative_to(folder.resolve())
        return path if real == absolute(folder.resolve() / os.path.relpath(path, folder)) else None

    def _remove(
        self, step: CarriedPatch, index: int, owner: Definition, dropped: Sequence[PatchEntry]
    ) -> None:
        """One line may serve several sources. It goes if each of them drops the patch."""
        own = {id(it) for it in owner.patches}
        going = {id(it) for it in dropped if _place(it) == _place(step.entry) and id(it) not in own}
        going.add(id(step.entry))
        meanings = zip(self._left, _meanings(self._reading), strict=True)
        path, wanted = step.entry.path, [it for entry, it in meanings if entry not in going]
        edits = dict(self._adapter.remove(*self._reading.entries[index]))
        if path and self._is_spare(path, wanted) and not self._adapter.edited(edits).is_named(owner, path):
            edits[path] = None
        self._try(edits, wanted, "Remove")
        self._left = [it for it in self._left if it not in going]

    def _is_spare(self, path: Path, wanted: Sequence[_Meaning]) -> bool:
        """Whether a file or link lies in the package's folder, and no entry that stays leads to it."""
        place = path.parent.resolve() / path.name
        used = (it.origin for it in wanted if isinstance(it.origin, Path))
        return (
            path.is_relative_to(self._file.parent)
            and self._in_the_package(path.parent) is not None
            and all(it != path and it.resolve() != place for it in used)
        )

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
        source, before = main.source, self._main.source
        old_url = before.url if before and not (before.kind == "git" and release.commit) else ""
        if old_url and main.version != self._main.version and (source is None or source.url == old_url):
            raise ByHandError(f"Set the version in {main.file} yourself: the source would not follow it.")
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
        yield from self._old_versions()
        known = [replace(it, line=0) for it in self._first.remarks]
        for remark in self._reading.remarks:
            if replace(remark, line=0) not in known:
                yield f"{remark.file}:{remark.line} defines a patch that is no longer used."

    def _old_versions(self) -> Iterator[str]:
        """Lines that still spell the old version, as in the name of a folder."""
        old, data = self._main.version, self.edits.get(self._main.path)
        if not data or "." not in old or self._main.format == "debian":
            return
        if any(it.version == old for it in self._reading.definitions):
            return
        start = r"[-_/]v?|VERSION\s*=\s*" if old.count(".") == 1 else r"(?<![0-9.<>=])"
        spelled = re.compile(rf"(?:{start}){re.escape(old)}(?!\.?[0-9]|\S*\.(?:patch|diff))")
        for number, line in enumerate(data.decode(errors="replace").split("\n"), start=1):
            if spelled.search(line.partition("#")[0]):
                yield f"{self._main.file}:{number} still names {old}. Check it."


def _place(entry: PatchEntry) -> tuple[object, ...]:
    return entry.file, entry.line, entry.path, entry.url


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
