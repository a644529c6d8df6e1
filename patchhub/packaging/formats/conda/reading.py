"""From a recipe's file to one definition for each of its sources."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchhub.conditions.logic import given
from patchhub.conditions.syntax import ALWAYS, NEVER, tests
from patchhub.conditions.versions import SCHEMES
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.formats.conda.applying import recounted
from patchhub.packaging.formats.conda.document import Document, Found, Node, Text, utf8
from patchhub.packaging.formats.conda.expressions import Scope
from patchhub.packaging.formats.conda.meta_yaml import read_meta
from patchhub.packaging.formats.conda.recipe_yaml import read_recipe
from patchhub.packaging.formats.conda.removal import comment_on
from patchhub.packaging.formats.conda.sources import (
    RecipeSource,
    Written,
    is_commit,
    sources_in,
    texts,
    upstream_of,
    version_pattern,
)
from patchhub.packaging.formats.conda.values import LimitError, Span, can_hold
from patchhub.packaging.formats.conda.variants import Variants
from patchhub.packaging.model import (
    Definition,
    MountedSource,
    PatchEntry,
    Remark,
    RemarkKind,
    UnreadableError,
    patch_name,
)

RECIPE_NAMES = ("recipe.yaml", "meta.yaml")
"""What a folder is searched for. A recipe that is named by its path may have any name."""
_RATTLER = re.compile(r"(?m)^(?:schema_version|context|recipe):|\$\{\{|^[ -]*if:")
_USUAL_BUILD = {"os": "linux", "arch": "x86_64"}
_OWN_VERSION = re.compile(r"(?<![0-9.])[0-9]+(?:\.[0-9]+)+(?:(?:a|b|rc)[0-9]+)?")


@dataclass(frozen=True, kw_only=True)
class CondaEntry(PatchEntry):
    node: Node = field(compare=False)


@dataclass(kw_only=True)
class CondaDefinition(Definition):
    recipe: "Recipe"
    origin: RecipeSource | None
    follows: bool
    """Its source moves with the recipe's version."""


class Recipe:
    def __init__(self, path: Path, files: PackageFiles) -> None:
        self.files, self.file = files, Text(path, files)
        variants = Variants(path.parent, files)
        self.is_rattler = path.name == "recipe.yaml" or (
            path.name != "meta.yaml" and bool(_RATTLER.search(self.file.text))
        )
        read = read_recipe if self.is_rattler else read_meta
        try:
            self._read(read(self.file, Scope(variants, knows_all=bool(variants.builds))))
        except (UnreadableError, LimitError, RecursionError) as error:
            raise InputError(f"{self.file.shown}: {error}", hint="Simplify the recipe.") from None

    def _read(self, document: Document) -> None:
        self.document = document
        for name in {"package", "source"} & document.faults.keys():
            fault = document.faults[name]
            raise InputError(f"{self.file.shown}:{self.file.line(fault.offset)}: {fault}", hint="Correct it.")
        self.outputs = [it for found in document.at("outputs") for it in document.items(found)]
        self.sections: list[Found] = [(ALWAYS, document.root), *self.outputs]
        self.versions = self._about("version") or self._variable("version")
        self.version = next((it.text for it in self.versions), "")
        names = [it.text for it in (*self._about("name"), *self._variable("name")) if it.text]
        if not (names or self.versions or self.outputs):
            raise InputError(f"{self.file.shown} has no `package` with a name.", hint="Name a conda recipe.")
        folder = self.file.path.parent
        self.name = next(iter(names), (folder.parent if folder.name == "recipe" else folder).name)
        self.name = self.name.lower().removesuffix("-feedstock")
        shared = document.at("cache")
        self.sources = [it for section in (*self.sections, *shared) for it in sources_in(document, section)]
        self._needs = list(dict.fromkeys(self._dependencies()))
        self.definitions = self._definitions()

    def _about(self, key: str) -> list[Written]:
        document = self.document
        found = document.at("package", key) or document.at("recipe", key)
        return texts(document, found or document.at("outputs", "package", key)[:1])

    def _variable(self, name: str) -> list[Written]:
        value = self.document.scope.variables.get(name)
        return [
            Written(when, str(text), self.document.root, value.spans)
            for when, text in (value.choices if value else ())
            if value and isinstance(text, str | int)
        ]

    @property
    def version_spans(self) -> list[Span]:
        return list(dict.fromkeys(span for it in self.versions for span in it.spans))

    def follows(self, source: RecipeSource) -> bool:
        """Whether it is named by a variable that the version is made of, or by the version spelled out."""
        if not self.version:
            return False
        if any(set(it.spans) & set(self.version_spans) for it in source.pins):
            return True
        is_first = source.node is self.sources[0].node or not source.folder
        return is_first and any(version_pattern(self.version).search(it.text) for it in source.pins)

    def _definitions(self) -> list[CondaDefinition]:
        def rank(source: RecipeSource) -> tuple[bool, ...]:
            is_usual = given(source.when, _USUAL_BUILD) != NEVER
            is_top = source is self.sources[0] and not source.folder
            return not source.kind, not (self.follows(source) or is_top), not is_usual, not source.patches

        main = min(self.sources, key=rank, default=None)
        definitions = [self._definition(main, "")]
        for number, source in enumerate(self.sources, start=1):
            if source is not main:
                label = re.sub(r"[^a-z0-9]+", "-", source.folder.rpartition("/")[2].lower()).strip("-")
                is_free = all(it.attribute != label for it in definitions) and not re.search(r"\d", label)
                definitions.append(self._definition(source, label if is_free else f"source-{number}"))
        definitions[0].remarks += self._faults()
        return definitions

    def _definition(self, source: RecipeSource | None, label: str) -> CondaDefinition:
        follows = not label or bool(source and self.follows(source))
        versions = [(it.when, it.text) for it in self.versions if it.text] if follows else []
        pin = source.pins[0].text.rpartition("/")[2] if source and source.pins else ""
        if not follows and not is_commit(pin) and (own := _OWN_VERSION.search(pin)):
            versions = [(ALWAYS, own[0])]
        summary = texts(self.document, self.document.at("about", "summary"))
        definition = CondaDefinition(
            format="conda",
            name=f"{self.name}-{label}" if label else self.name,
            path=self.file.path,
            file=self.file.shown,
            line=self.file.line(source.node.start) if source else 1,
            attribute=label,
            is_main=not label,
            description=" ".join(summary[0].text.split()) if summary else "",
            scheme=SCHEMES["conda"],
            versions=versions,
            dependencies=self._needs,
            recipe=self,
            origin=source,
            follows=follows,
        )
        if source:
            definition.source = found = upstream_of(source, definition.version)
            if found and found.kind == "git" and found.location.startswith("."):
                definition.source = replace(
                    found, location=str(absolute(self.file.path.parent / found.location))
                )
            definition.no_source = source.fault or "Its source is neither a download nor a git repository."
            definition.mounts = list(self._mounts(source))
            definition.other_sources = [
                (it.when, it.folder or f"the source at line {self.file.line(it.node.start)}")
                for it in self.sources
                if it.node is not source.node and can_hold(source.when, it.when)
            ]
            self._add_patches(definition, source)
        return definition

    def _mounts(self, source: RecipeSource) -> Iterator[MountedSource]:
        """Sources are unpacked and patched in turn, so a patch can reach only into the earlier ones."""
        top = f"{source.folder}/".lstrip("/")
        for other in self.sources[: self.sources.index(source)]:
            if (
                other.folder.startswith(top)
                and other.folder != source.folder
                and (it := upstream_of(other, ""))
            ):
                yield MountedSource(it, other.folder.removeprefix(top))

    def _add_patches(self, definition: Definition, source: RecipeSource) -> None:
        entries: list[CondaEntry] = []
        definition.patches = entries
        for written in source.patches:
            try:
                entries.append(self._entry(definition, written))
            except (InputError, UnreadableError) as error:
                message = error.message if isinstance(error, InputError) else str(error)
                definition.remarks.append(self._remark("unread", written.node.start, message))
            for test in tests(written.when):
                if text := self.document.scope.unread.get(test):
                    message = (
                        f"`{text}` cannot be worked out, so the flag {test} stands for the unknown part."
                    )
                    definition.remarks.append(self._remark("condition", written.node.start, message))

    def _entry(self, definition: Definition, written: Written) -> CondaEntry:
        if written.fault:
            raise UnreadableError(written.fault)
        path = absolute(self.file.path.parent / os.fsdecode(utf8(written.text)).replace("\\", "/"))
        if not (self.files.exists(path) or can_hold(given(written.when, {"os": "linux"}))):
            # macOS and Windows ignore the letter case of file names.
            others = self.files.files_under(self.file.path.parent) or ()
            path = next((it for it in others if str(it).lower() == str(path).lower()), path)
        data = saved = self.files.read(path)
        if self.is_rattler and (data := recounted(saved)) != saved:
            message = (
                f"The last hunk of {path.name} is shorter than its @@ line says. Check that it is whole."
            )
            definition.remarks.append(self._remark("left", written.node.start, message))
        why = comment_on(self.file, written.node)
        link = re.search(r"https?://[^\s<>()]+[^\s<>().,]", why)
        return CondaEntry(
            name=definition.free_name(patch_name(path.name)),
            file=self.file.shown,
            line=self.file.line(written.node.start),
            when=written.when,
            why=why,
            link=link[0] if link else "",
            path=path,
            data=data,
            strip=None,
            node=written.node,
        )

    def _faults(self) -> Iterator[Remark]:
        has_inner_sources = re.search(r"(?m)^[ -]+source:", self.file.text)
        for name, fault in self.document.faults.items():
            if name in {"outputs", "build", "requirements"}:
                kind: RemarkKind = "unread" if name == "outputs" and has_inner_sources else "left"
                yield self._remark(kind, fault.offset, f"`{name}` is not read. {fault}")
        for it in self.versions:
            if it.fault:
                yield self._remark("note", it.node.start, it.fault)
        for source in self.sources:
            if source.node.kind == "scalar":
                yield self._remark("unread", source.node.start, source.fault)

    def _remark(self, kind: RemarkKind, offset: int, message: str) -> Remark:
        return Remark(kind, self.file.shown, self.file.line(offset), message)

    def _dependencies(self) -> Iterator[str]:
        """For a build on Linux, without what the recipe builds itself."""
        document = self.document
        own = {
            it.text
            for path in (["name"], ["package", "name"])
            for it in texts(document, document.at("outputs", *path))
        }
        for section in (*self.sections, *document.at("cache")):
            for kind in ("build", "host"):
                for it in texts(document, document.at("requirements", kind, start=section)):
                    is_used = can_hold(given(it.when, {**_USUAL_BUILD, "cross": "none"}))
                    if it.text and is_used and re.split(r"[\s<>=!]", it.text)[0] not in own:
                        yield " ".join(it.text.split())
