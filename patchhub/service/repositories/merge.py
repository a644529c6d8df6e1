"""A definition joined with its stored package.

At the definition's version the series is the definition's. Earlier versions keep what they had, and decisions
for later ones stay for as long as the patch that they were made from.
"""

from dataclasses import replace

from pydantic import BaseModel

from patchhub.conditions.logic import at_version, both
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import NEVER, VERSION, Comparison
from patchhub.conditions.versions import SCHEMES, Scheme
from patchhub.files import digest
from patchhub.service.catalog.model import CatalogEntry, CatalogPatch
from patchhub.service.core.followed import DEFINED_SETTINGS
from patchhub.service.core.inputs import ALL_VERSIONS, PackageSettings
from patchhub.service.importing.merge import merge_import
from patchhub.service.importing.model import ImportedPackage
from patchhub.upstream.locations import same_repo

BARE_COMMIT = "0-git-"
"""Before the digits of a commit that a definition gives as its version."""


class Stated(BaseModel):
    """What a definition said when it was last loaded, which tells its own values from people's decisions."""

    version: str = ""
    tags: str | None = None
    conditions: dict[str, str] = {}
    contents: dict[str, str] = {}
    watch: str = ""
    """The watch range that following has set."""
    files: list[str] = []
    """Where its patches are listed."""
    unread: list[str] = []
    """What could not be read in those files even then."""

    @classmethod
    def of(cls, entry: CatalogEntry, report: ImportedPackage) -> "Stated":
        return cls(
            version=report.version,
            tags=entry.settings.upstream.tags,
            conditions={it.patch.name.lower(): it.patch.when for it in entry.patches},
            contents={
                it.patch.name.lower(): digest(it.patch.source, it.origins[0].model_dump(exclude={"base"}))
                for it in entry.patches
            },
            files=sorted({it.file for it in report.patches}),
        )


def merge(
    new: CatalogEntry, stored: CatalogEntry, report: ImportedPackage, before: Stated, now: Stated
) -> CatalogEntry:
    """The package as it is to be stored. Patches and revisions that it lacks are to go. Sets `now.watch`."""
    scheme, version = SCHEMES[new.settings.scheme], report.version
    if not _continues(new, stored, before, version):
        stored = replace(stored, patches=[])
    known = {it.patch.name.lower(): it for it in stored.patches}
    kept = [it for name, old in known.items() if (it := _still_valid(old, name, scheme, before, now, report))]
    base = replace(stored, settings=new.settings, patches=kept)
    merged = merge_import(new, base, [it.patch.name for it in kept], report)
    patches = [
        _with_decisions(it, known[name], scheme, before, now)
        if (name := it.patch.name.lower()) in known and name in now.conditions
        else it
        for it in merged.patches
    ]
    oldest = min((it.origins[0].base for it in new.patches), key=scheme.key, default=version)
    if any(scheme.key(it.origins[0].base) < scheme.key(oldest) for it in patches):
        now.watch = str(Comparison(VERSION, ">=", oldest))
    return replace(merged, settings=_settings(new.settings, stored.settings, before, now), patches=patches)


def _continues(new: CatalogEntry, stored: CatalogEntry, before: Stated, version: str) -> bool:
    """Whether what is stored is this package's past. After a downgrade or a move it is not."""
    if before.version != version and any(it.startswith(BARE_COMMIT) for it in (before.version, version)):
        return False  # the names do not say which is older
    old, upstream, key = stored.settings.upstream, new.settings.upstream, SCHEMES[new.settings.scheme].key
    return (
        stored.settings.scheme == new.settings.scheme
        and (old.kind, old.subdir) == (upstream.kind, upstream.subdir)
        and same_repo(old.location, upstream.location)
        and all(new.settings.sources.get(name) == it for name, it in stored.settings.sources.items())
        and bool(key(before.version or version) <= key(version))
    )


def _still_valid(
    old: CatalogPatch, name: str, scheme: Scheme, before: Stated, now: Stated, report: ImportedPackage
) -> CatalogPatch | None:
    key, (first, *later) = scheme.key(now.version), old.origins
    if name in now.conditions:
        if before.contents.get(name) == now.contents[name]:
            return old
        return replace(old, origins=[first, *(it for it in later if scheme.key(it.base) < key)])
    if name not in before.conditions:
        return old
    when, since = parse(old.patch.when, scheme.name), old.patch.retired_from
    if scheme.key(first.base) >= key or at_version(when, first.base, scheme) == NEVER:
        return None
    # A retirement alone would lapse on a release that lacks the fix.
    changes = {"when": str(both(when, Comparison(VERSION, "<", now.version)))}
    if since != ALL_VERSIONS and (not since or scheme.key(since) > key):
        why = f"{report.file} no longer has it at {now.version}."
        changes |= {"retired_from": now.version, "retired_why": why}
    origins = [first, *(it for it in later if scheme.key(it.base) < key)]
    return CatalogPatch(old.patch.model_copy(update=changes), origins)


def _with_decisions(
    new: CatalogPatch, old: CatalogPatch, scheme: Scheme, before: Stated, now: Stated
) -> CatalogPatch:
    """A decision stays until the definition has reached its version, and says otherwise."""
    name, since, patch = old.patch.name.lower(), old.patch.retired_from, new.patch
    kept: dict[str, object] = {
        "symptoms": list(dict.fromkeys([*old.patch.symptoms, *patch.symptoms])),
        "link": patch.link or old.patch.link,
        "purpose": old.patch.purpose if patch.purpose == "unknown" else patch.purpose,
    }
    if name in before.conditions:
        is_ahead = since not in {"", ALL_VERSIONS} and scheme.key(since) > scheme.key(now.version)
        if is_ahead or before.version == now.version:
            kept |= {"retired_from": since, "retired_why": old.patch.retired_why}
        here = [at_version(parse(it.when, scheme.name), now.version, scheme) for it in (old.patch, patch)]
        if before.conditions[name] == now.conditions[name] and here[0] == here[1]:
            kept["when"] = old.patch.when
    return replace(new, patch=patch.model_copy(update=kept))


def _settings(new: PackageSettings, old: PackageSettings, before: Stated, now: Stated) -> PackageSettings:
    own = {"branch": old.upstream.branch} | ({"tags": old.upstream.tags} if before.tags == now.tags else {})
    upstream = new.upstream.model_copy(update=own if new.upstream.git else {})
    watch = now.watch if old.watch in {"", before.watch} else old.watch
    defined = {key: getattr(new, key) for key in DEFINED_SETTINGS}
    return old.model_copy(update=defined | {"upstream": upstream, "watch": watch})
