"""Stored rows as the CLI, the API and the dashboard show them."""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from patchhub.files import digest
from patchhub.service.core.inputs import PackageSettings, PatchSettings, Substitution, of_row
from patchhub.store.columns import storable
from patchhub.store.tables import Anchor, Package, Patch, Release
from patchhub.upstream.locations import redact, redact_json

Item = TypeVar("Item")
Public = Annotated[Item, AfterValidator(redact_json)]
"""User-written data, with credentials in URLs redacted."""


def as_json(value: object) -> Any:  # noqa: ANN401
    """JSON data with NUL and invalid UTF-8 escaped, so that every database and client accepts it."""
    if isinstance(value, dict):
        return {storable(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return storable(value) if isinstance(value, str) else value


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True)


class Made(View):
    created_by: str
    created_at: datetime


class Page(View, Generic[Item]):
    items: list[Item]
    total: int
    next_offset: int | None

    @classmethod
    def of(cls, items: list[Item], total: int, offset: int) -> "Page[Item]":
        end = offset + len(items)
        return cls(items=items, total=total, next_offset=end if items and end < total else None)

    @classmethod
    def cut(cls, items: list[Item], limit: int, offset: int) -> "Page[Item]":
        return cls.of(items[offset : offset + limit], len(items), offset)


ETag = Annotated[
    str, Field(description="Send it as `If-Match`, and a change made meanwhile is not overwritten.")
]


def package_etag(package: Package) -> str:
    """`dependencies` count only if there are any, so that an etag from before an upgrade still holds."""
    names = [it for it in PackageSettings.model_fields if it != "dependencies" or package.dependencies]
    return digest(package.id, [getattr(package, name) for name in names])[:32]


def patch_etag(patch: Patch) -> str:
    """A hash of everything that a person can change about a patch."""
    settings = [getattr(patch, name) for name in PatchSettings.model_fields]
    return digest(patch.id, settings, patch.rejected, [anchor.id for anchor in patch.anchors])[:32]


class PackageView(PackageSettings):
    name: str
    etag: ETag
    listed_at: datetime | None
    problem: str
    created_by: str
    created_at: datetime


def package_view(package: Package) -> PackageView:
    stored = {name: getattr(package, name) for name in PackageView.model_fields.keys() - {"etag"}}
    view = PackageView.model_validate(redact_json(stored) | {"etag": package_etag(package)})
    for source in view.sources.values():
        source.git = redact(source.git)
    view.upstream.git = view.upstream.git and redact(view.upstream.git)
    view.upstream.tarball = view.upstream.tarball and redact(view.upstream.tarball)
    return view


class ReleaseView(Made):
    version: str
    kind: str
    ref: str | None
    commit: str | None
    sha256: str | None
    yanked: bool
    moved_to: str | None
    gone: bool
    by_hand: bool = False
    watched: bool = False


def release_view(release: Release, watched: Collection[Release]) -> ReleaseView:
    is_watched = any(other.id == release.id for other in watched)
    return ReleaseView.model_validate(release).model_copy(update={"watched": is_watched})


class RevisionView(Made):
    id: int
    parent_id: int | None
    kind: str
    sha256: str
    received: str | None
    base: str
    base_commit: str
    provenance: Public[dict[str, Any]]
    notes: list[str]


class AnchorView(Made):
    base: str
    after: list[str]
    url: str | None
    pull: int | None
    commit: str | None
    directory: str
    substitutions: list[Substitution]
    problem: str
    revision: RevisionView | None


def _anchor_view(anchor: Anchor) -> AnchorView:
    return AnchorView.model_validate(anchor).model_copy(
        update={
            "url": anchor.url and redact(anchor.url),
            "commit": anchor.pins.get("commit") or anchor.commit,
            "after": anchor.under,
        }
    )


class PatchView(PatchSettings):
    """`why` and `link` fall back on what the patch's own header says."""

    name: str
    etag: ETag
    source: str
    author: str
    cves: list[str]
    cured: list[str] = []
    """Errors that the patch fixed in builds. Empty in lists of patches."""
    anchors: list[AnchorView]
    created_by: str
    created_at: datetime


def patch_view(patch: Patch) -> PatchView:
    first = patch.anchors[0]
    header = first.revision.provenance if first.revision else {}
    settings = of_row(PatchSettings, patch)
    settings.why = patch.why or header.get("reason", "")
    settings.link = patch.link or first.url or next(iter(header.get("links", ())), "")
    settings.link = redact(settings.link)
    return PatchView(
        **redact_json(settings.model_dump()),
        name=patch.name,
        etag=patch_etag(patch),
        source=patch.source,
        author=header.get("author", ""),
        cves=header.get("cves", []),
        anchors=list(map(_anchor_view, patch.anchors)),
        created_by=patch.created_by,
        created_at=patch.created_at,
    )


class VerdictView(Made):
    id: int
    status: str
    reason: str
    evidence: dict[str, Any]
    revision: RevisionView | None


RESTORE = "restore"
"""The key in a change's details that only `undo` reads. It is never shown: it may contain passwords."""


class ChangeView(Made):
    id: int
    action: str
    subject: str
    details: dict[str, Any]

    @field_validator("details")
    @classmethod
    def _shown(cls, details: dict[str, Any]) -> dict[str, Any]:
        return {key: redact_json(value) for key, value in details.items() if key != RESTORE}
