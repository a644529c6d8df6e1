"""An import joined with the earlier ones. A definition knows one version; the store keeps them all."""

from dataclasses import replace

from patchhub.conditions.logic import at_version, both
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import NEVER, VERSION, Comparison
from patchhub.conditions.versions import SCHEMES, Scheme
from patchhub.service.catalog.model import CatalogEntry, CatalogPatch
from patchhub.service.core.inputs import ALL_VERSIONS, SOURCE_FORM, Origin
from patchhub.service.importing.model import ImportedPackage

_PINS = ("sha256", "commit")


def merge_import(
    new: CatalogEntry, stored: CatalogEntry, imported: list[str], report: ImportedPackage
) -> CatalogEntry:
    """`imported` names the patches that earlier imports brought."""
    scheme = SCHEMES[stored.settings.scheme]
    old = {it.patch.name.lower(): it for it in stored.patches}
    entries = [_updated(it, old.pop(it.patch.name.lower(), None), scheme) for it in new.patches]
    bases = [scheme.key(it.origins[0].base) for it in stored.patches if it.patch.name in imported]
    is_bump = bool(bases) and len({it.origins[0].base for it in new.patches}) == 1
    entries = [
        _since(it, scheme) if is_bump and min(bases) < scheme.key(it.origins[0].base) else it
        for it in entries
    ]
    for gone in old.values():
        if gone.patch.name in imported:
            place = min(stored.patches.index(gone), len(entries))
            entries.insert(place, _retired(gone, report, scheme))
    sources = new.settings.sources | stored.settings.sources
    upstream = stored.settings.upstream.model_copy(
        update=new.settings.upstream.model_dump(include=set(SOURCE_FORM))
    )
    named = new.settings.dependencies or stored.settings.dependencies
    settings = stored.settings.model_copy(
        update={"sources": sources, "upstream": upstream, "dependencies": named}
    )
    return replace(new, settings=settings, patches=entries)


def _since(entry: CatalogPatch, scheme: Scheme) -> CatalogPatch:
    """A patch that came with a bump is not for the versions before."""
    base, own = entry.origins[0].base, parse(entry.patch.when, scheme.name)
    if at_version(own, base, scheme) == NEVER:  # it names its versions itself
        return entry
    when = both(Comparison(VERSION, ">=", base), own)
    return replace(entry, patch=entry.patch.model_copy(update={"when": str(when)}))


def _same(new: Origin, old: Origin) -> bool:
    """Whatever their bases. Fetching adds a hash or a commit to a URL."""
    ignored = {"base", "after", "packaged", *(key for key in _PINS if getattr(new, key) is None)}
    return new.model_dump(exclude=ignored) == old.model_dump(exclude=ignored)


def _updated(new: CatalogPatch, old: CatalogPatch | None, scheme: Scheme) -> CatalogPatch:
    """New content for another version is a revision, so that the old versions keep their bytes."""
    if old is None:
        return new
    origin, key = new.origins[0], scheme.key(new.origins[0].base)
    patch = new.patch.model_copy(update={"name": old.patch.name})
    first, *later = old.origins
    below = [it for it in old.origins if scheme.key(it.base) <= key] or [first]
    if old.patch.source != patch.source or bool(first.substitutions) != bool(origin.substitutions):
        return CatalogPatch(patch, [origin])
    nearest = max(scheme.key(it.base) for it in below)
    if any(_same(origin, it) for it in below if scheme.key(it.base) == nearest):
        return CatalogPatch(patch, old.origins)
    later = [it for it in later if it.base != origin.base]
    return CatalogPatch(patch, [origin, *later] if first.base == origin.base else [first, *later, origin])


def _retired(gone: CatalogPatch, report: ImportedPackage, scheme: Scheme) -> CatalogPatch:
    if gone.patch.retired_from:
        return gone
    key, oldest = scheme.key(report.version), min(scheme.key(it.base) for it in gone.origins)
    if key < oldest:  # an older file was imported: it says nothing of later versions
        report.notes.append(f"{gone.patch.name} is not in this file, and is still served.")
        return gone
    since = report.version if key > oldest else ALL_VERSIONS
    why = f"{report.file} no longer has it at {report.version}."
    return replace(gone, patch=gone.patch.model_copy(update={"retired_from": since, "retired_why": why}))
