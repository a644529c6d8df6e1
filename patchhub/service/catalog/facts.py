"""An entry as named facts, so that the files, the store and the last sync compare one fact at a time."""

from typing import Any

from patchhub.service import packages
from patchhub.service.catalog.model import Entry
from patchhub.service.specs import Origin, PackageSettings, PatchSettings
from patchhub.store.tables import Package

Facts = dict[str, Any]
_LEARNT = ("sha256", "commit", "after")
"""What fetching adds to an origin. That is no decision, so it never clashes."""


def _origin(origin: Origin) -> Facts:
    return origin.model_dump(mode="json", exclude_defaults=True)


def revision_key(name: str, origin: Origin) -> str:
    return f"patch {name}: revision for {origin.base}" + (
        f" after {', '.join(origin.after)}" if origin.after else ""
    )


def facts_of(entry: Entry) -> Facts:
    facts: Facts = packages.columns(entry.settings)
    facts |= {f"release {it.version}": it.model_dump(exclude_none=True) for it in entry.releases}
    for each in entry.patches:
        name, (first, *later) = each.patch.name, each.origins
        settings = each.patch.model_dump(include=set(PatchSettings.model_fields))
        facts |= {f"patch {name}: {key}": value for key, value in settings.items()}
        facts[f"patch {name}: content"] = _origin(first) | {"source": each.patch.source}
        facts |= {revision_key(name, origin): _origin(origin) for origin in later}
    return facts | {"order": [each.patch.name for each in entry.patches]}


def _defaults(entry: Entry) -> Facts:
    """What counts as the last sync for a package or patch that was made by other means: the defaults."""
    facts = packages.columns(PackageSettings(upstream=entry.settings.upstream))
    del facts["upstream"]
    defaults = PatchSettings().model_dump()
    return facts | {
        f"patch {it.patch.name}: {key}": value for it in entry.patches for key, value in defaults.items()
    }


def agrees(stored: object, stated: object) -> bool:
    if not (isinstance(stored, dict) and isinstance(stated, dict) and "base" in stated):
        return stored == stated
    plain = {key: value for key, value in stored.items() if key in stated or key not in _LEARNT}
    if "commit" in stated and (stored.get("commit") or "").startswith(stated["commit"]):
        plain["commit"] = stated["commit"]
    return plain == stated


def last_synced(entry: Entry, package: Package) -> Facts:
    return _defaults(entry) | package.synced


def say_the_same(stated: Entry, stored: Entry) -> bool:
    files, store = facts_of(stated), facts_of(stored)
    return files.keys() == store.keys() and all(agrees(store[key], files[key]) for key in files)


def has_unsynced_edits(stated: Entry, stored: Entry, package: Package) -> bool:
    """Whether the files hold a fact that the store has not got now, nor had at the last sync or export."""
    known = (facts_of(stored), last_synced(stated, package), package.exported)
    return any(not any(agrees(it.get(key), value) for it in known) for key, value in facts_of(stated).items())
