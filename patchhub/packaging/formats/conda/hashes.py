"""The hashes of a recipe's downloads."""

import re
from contextlib import suppress

from patchhub.errors import NotFoundError
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import ByHandError
from patchhub.packaging.formats.conda.bump import Changes, edits_of, written
from patchhub.packaging.formats.conda.reading import CondaDefinition, Recipe
from patchhub.packaging.formats.conda.sources import RecipeSource
from patchhub.upstream.listing import pypi_offers
from patchhub.upstream.locations import redact

_STABLE = "/packages/source/"
_LAST_NAME = re.compile(r"(?:\{\{[^{}]*\}\}|[^/\"'])*(?=[\"']?$)")


def hash_edits(definition: CondaDefinition, before: Recipe, downloads: Downloads) -> Edits:
    """For the definition's own source, and every other that has moved or follows the version."""
    recipe, changes = definition.recipe, Changes()
    earlier = {it.addresses[0].text for it in before.sources if it.addresses}
    for each in recipe.definitions:
        source, place = each.origin, f"{each.file}:{each.line}"
        if not source or source.kind != "url":
            continue
        is_own = each.attribute == definition.attribute or (each.follows and definition.follows)
        if source.fault and is_own:
            raise ByHandError(f"Set the version, and the hash at {place}, yourself. {source.fault}")
        if source.fault or not (is_own or source.addresses[0].text not in earlier):
            continue
        urls = [it.text for it in source.addresses if it.text]
        sdist = _sdist(each, source, changes, has_moved=urls[0] not in earlier)
        try:
            url = downloads.first([sdist] if sdist else urls)
        except NotFoundError:
            raise ByHandError(f"There is no {redact(urls[0])}. Correct the `url` at {place}.") from None
        _add_hashes(recipe, source, url, downloads, changes)
    return edits_of(recipe, changes)


def _add_hashes(
    recipe: Recipe, source: RecipeSource, url: str, downloads: Downloads, changes: Changes
) -> None:
    for algorithm, old in source.hashes:
        digest, line = downloads.digest(url, algorithm), recipe.file.line(old.node.start)
        holders = [it for it in old.spans if old.text and old.text in written(recipe, it)]
        if not holders:
            raise ByHandError(f"Set the version yourself, and the hash at line {line} to {digest}.")
        for span in holders if digest != old.text.lower() else ():
            text = changes.get(span, written(recipe, span))
            if old.text not in text and digest not in text:
                raise ByHandError(f"Set the version yourself: two downloads share the hash at line {line}.")
            changes[span] = text.replace(old.text, digest)


def _sdist(definition: CondaDefinition, source: RecipeSource, changes: Changes, *, has_moved: bool) -> str:
    """A PyPI file's address on the configured index. If its name has changed, the recipe's `url` follows."""
    upstream, address, version = definition.source, source.addresses[0], definition.version
    if not upstream or upstream.kind != "pypi":
        return ""
    listed: dict[str, str] = {}
    with suppress(NotFoundError):
        offers = pypi_offers(upstream.location)
        listed = {it.url.rpartition("/")[2]: it.url for it in offers if it.url and it.version == version}
    name = address.text.rpartition("/")[2]
    if not (listed and has_moved) or (name in listed and _STABLE in address.text):
        return listed.get(name, "")
    name, span = next(iter(listed)), address.spans[-1]
    text = written(definition.recipe, span)
    last = _LAST_NAME.search(text[:2000])
    if not last or "/packages/" not in text[: last.start()] or not re.fullmatch(r"[\w.+!-]+", name):
        raise ByHandError(f"PyPI's file is now {name}. Correct the `url` in {definition.file}.")
    variable = re.search(r"\$?\{\{\s*version\s*\}\}", last[0])
    folder = f"{_STABLE}{upstream.location[0]}/{upstream.location}/"
    head = re.sub(r"/packages/[0-9a-f/]+$", folder, text[: last.start()])
    changes[span] = head + name.replace(version, variable[0] if variable else version) + text[last.end() :]
    return listed[name]
