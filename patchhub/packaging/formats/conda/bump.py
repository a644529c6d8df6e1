"""Point a recipe at another release: its version, revisions, build number and hashes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from patchhub.conditions.versions import dotted
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import ByHandError, NewRelease
from patchhub.packaging.formats.conda.document import Text
from patchhub.packaging.formats.conda.reading import CondaDefinition, Recipe
from patchhub.packaging.formats.conda.sources import (
    is_commit,
    texts,
    version_pattern,
)
from patchhub.packaging.formats.conda.values import Span

Changes = dict[Span, str]
_LITERAL = re.compile(r"""(["']?)([\w.+!-]*)\1""")
_OFFSET = 100
"""Variants are ranked by adding multiples of this to the build number."""


def written(recipe: Recipe, span: Span) -> str:
    file = recipe.file if span.path == recipe.file.path else Text(span.path, recipe.files)
    return file.text[span.start : span.end]


def edits_of(recipe: Recipe, changes: Mapping[Span, str]) -> Edits:
    edits: dict[Path, bytes] = {}
    for path in {span.path for span in changes}:
        file = Text(path, recipe.files)
        text, limit = file.text, len(file.text)
        for span in sorted((it for it in changes if it.path == path), reverse=True):
            if span.end <= limit and changes[span] != file.text[span.start : span.end]:
                text, limit = text[: span.start] + changes[span] + text[span.end :], span.start
        edits |= {path: file.encoded(text)} if text != file.text else {}
    return edits


def version_edits(definition: CondaDefinition, release: NewRelease) -> Edits:
    recipe, old, new = definition.recipe, definition.version, dotted(release.version)
    if new == dotted(old) and new:
        return {}
    if not new:
        if not release.commit or (definition.source and definition.source.rev == release.commit):
            return {}
        raise ByHandError(f"Point the source at {release.commit} yourself, and choose a version for it.")
    if definition.follows and not old:
        cause = next((it.fault for it in recipe.versions if it.fault), "It has none.")
        raise ByHandError(f"Set the version in {definition.file} yourself. {cause}")
    if not re.fullmatch(r"[\w.+!]+", new):
        raise ByHandError(f"conda takes no version {new}. Set its spelling in {definition.file} yourself.")
    changes = (
        {**_version_changes(recipe, old, new), **dict(_build_numbers(recipe))} if definition.follows else {}
    )
    changes = _pin_changes(definition, new, release.commit) | _commit_guards(definition, release) | changes
    edits = edits_of(recipe, changes)
    _require_moved(definition, Recipe(definition.path, recipe.files.edited(edits)))
    return edits


def _pin_changes(definition: CondaDefinition, new: str, commit: str) -> Changes:
    """Addresses and revisions that spell the version out, or name its commit."""
    recipe, old, changes = definition.recipe, definition.version, {}
    for each in recipe.definitions:
        if not (each.origin and (each is definition or (each.follows and definition.follows))):
            continue
        rev = each.source.rev if each.source and each is definition else ""
        for pin in each.origin.pins:
            is_chance = len(old) < 3 and not set(pin.spans).isdisjoint(recipe.version_spans)  # the 2 of gtk2
            for span in () if is_chance else pin.spans:
                text = written(recipe, span)
                if is_commit(rev):
                    changes[span] = text.replace(rev, commit or rev)
                else:
                    changes[span] = _respelled(text, old, new, is_variable=bool(span.name))
    return changes


def _require_moved(definition: CondaDefinition, after: Recipe) -> None:
    if len(after.sources) != len(definition.recipe.sources):
        raise ByHandError(f"Set the version yourself: {definition.file} would then name other sources.")
    if source := definition.origin:
        moved = after.sources[definition.recipe.sources.index(source)]
        if source.kind and [it.text for it in source.pins[:1]] == [it.text for it in moved.pins[:1]]:
            place = f"{definition.file}:{definition.line}"
            raise ByHandError(
                f"Set the source at {place} yourself. {source.fault or 'It does not follow the version.'}"
            )


def _version_changes(recipe: Recipe, old: str, new: str) -> Changes:
    spans = {span: written(recipe, span) for span in recipe.version_spans}
    changes = {span: _respelled(text, old, new) for span, text in spans.items()}
    if changes != spans:
        for found in recipe.document.at("outputs", "version") + recipe.document.at(
            "outputs", "package", "version"
        ):
            span = Span(recipe.file.path, found[1].start, found[1].end)
            changes |= {span: _respelled(written(recipe, span), old, new)} if found[1].text == old else {}
        return changes
    return _in_parts(spans, old, new)


def _respelled(text: str, old: str, new: str, *, is_variable: bool = False) -> str:
    """The version, or as a variable or a folder its first two numbers, changed wherever it is spelled out."""
    if not old:
        return text
    result = version_pattern(old).sub(lambda it: _like(it[0], old, new), text)
    short, new_short = (".".join(it.split(".")[:2]) for it in (old, new))
    if short != old:
        result = re.sub(rf"(?:(?<=/)|(?<=/v)){re.escape(short)}(?=/)", new_short, result)
        if is_variable and text.strip("\"'") == short:
            result = text.replace(short, new_short)
    # Without quotes, Jinja and YAML would read 1.10 as the number 1.1.
    return (
        f'"{result}"'
        if result != text and re.fullmatch(r"[0-9.]+", text) and _needs_quotes(text, result)
        else result
    )


def _like(spelled: str, old: str, new: str) -> str:
    """The new version with the separators that the old one has here. Those of 2.19.3-1 count from the end."""
    signs = [spelled[it.start()] for it in re.finditer(r"\.", old)]
    first, *parts = new.split(".")
    signs = [*(signs[:1] or ["."]) * len(parts), *signs][len(signs) :]
    return first + "".join(sign + part for sign, part in zip(signs, parts, strict=True))


def _needs_quotes(old: str, new: str) -> bool:
    return bool(re.fullmatch(r"\d+\.\d*0|0\d+", new)) or (
        old.count(".") < 2 and not re.fullmatch(r"\d+(\.\d+)?", new)
    )


def _in_parts(spans: Mapping[Span, str], old: str, new: str) -> Changes:
    """A version that is put together from variables, in the order in which it uses them."""
    before, after, changes, at = old.split("."), new.split("."), Changes(), 0
    for span, text in spans.items():
        literal = _LITERAL.fullmatch(text)
        parts = literal[2].split(".") if literal else []
        if literal and parts == before[at : at + len(parts)]:
            end = at + len(parts)
            value = ".".join(after[at : end if end < len(before) else None])
            quote = literal[1] or '"' * _needs_quotes(literal[2], value)
            changes[span], at = f"{quote}{value}{quote}", end
    if at != len(before) or len(after) < len(before):
        raise ByHandError(f"Set the version to {new} yourself: no place was found that spells {old}.")
    return changes


def _commit_guards(definition: CondaDefinition, release: NewRelease) -> Changes:
    """rattler-build checks a tag against `expected_commit`."""
    recipe, origin, changes = definition.recipe, definition.origin, Changes()
    found = recipe.document.get((origin.when, origin.node), "expected_commit") if origin else []
    for it in texts(recipe.document, found) if release.commit else ():
        changes |= {
            span: written(recipe, span).replace(it.text, release.commit) for span in it.spans if it.text
        }
    return changes


def _build_numbers(recipe: Recipe) -> Iterator[tuple[Span, str]]:
    document = recipe.document
    for section in recipe.sections:
        own = [*document.at("version", start=section), *document.at("package", "version", start=section)]
        if section[1] is not document.root and any(it.text != recipe.version for it in texts(document, own)):
            continue
        spans = (
            span for it in texts(document, document.at("build", "number", start=section)) for span in it.spans
        )
        literals = {span: text for span in spans if (text := written(recipe, span)).strip("\"'").isdecimal()}
        counters = {span: text for span, text in literals.items() if _is_counter(span, literals)}
        numbers = {int(it.strip("\"'")) for it in counters.values()}
        for span, text in counters.items():
            digits = text.strip("\"'")
            yield span, text.replace(digits, str(int(digits) // _OFFSET * _OFFSET if len(numbers) > 1 else 0))


def _is_counter(span: Span, among: Iterable[Span]) -> bool:
    """Of `build + cuda_offset`, only the first counts the builds."""
    name = span.name.lower()
    if not name or {it.name for it in among} == {span.name}:
        return not re.search("offset|prio|bonus", name)
    return bool(re.fullmatch(r"(?:base_?)?(?:build_?)?(?:num(?:ber)?|no|nr)?", name))


def unreset_numbers(recipe: Recipe) -> set[int]:
    """The lines of build numbers that still count builds, beyond their variants' offsets."""
    numbers = texts(recipe.document, recipe.document.at("build", "number"))
    is_reset = any(it.text.isdecimal() and int(it.text) % _OFFSET == 0 for it in numbers)
    return set() if is_reset else {recipe.file.line(it.node.start) for it in numbers}
