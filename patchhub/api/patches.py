from typing import Annotated, Self

from pydantic import Base64Bytes, Field, StringConstraints, model_validator

from patchhub.api.access import Reader, Writer, router
from patchhub.api.parameters import Number, Paging, RawBody, binary
from patchhub.service import patches, review
from patchhub.service.specs import NewPatch, Origin, PatchSettings, Spec, checked
from patchhub.service.views import Page, PatchView, RevisionView, VerdictView

routes = router("patches")
_ONE = "/packages/{name}/patches/{patch}"


class Content(Origin):
    text: Annotated[str, StringConstraints(strip_whitespace=False)] | None = Field(
        default=None, description="The patch, if it is UTF-8."
    )
    base64: Base64Bytes | None = Field(default=None, description="The patch's bytes.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.text is not None and self.base64 is not None:
            raise ValueError("give text or base64, not both")
        try:
            (self.text or "").encode()
        except UnicodeEncodeError:
            raise ValueError("text is not valid Unicode; send the bytes as base64") from None
        return self

    @property
    def data(self) -> bytes | None:
        return self.base64 if self.text is None else self.text.encode()


class PatchWithContent(NewPatch, Content):
    replace: bool = Field(default=False, description="Start the patch of this name anew.")


class PatchChanges(PatchSettings):
    before: str | None = Field(default=None, description="Move it before this patch.")


class Acceptance(Spec):
    version: str
    verdict: int | None = Field(
        default=None, description="The verdict that was read; if it is stale, nothing is accepted."
    )


@routes.get("/packages/{name}/patches")
def list_patches(hub: Reader, name: str, page: Paging) -> Page[PatchView]:
    """In the order of the series."""
    return Page[PatchView].cut(patches.listed(hub, name), page.limit, page.offset)


@routes.post("/packages/{name}/patches", status_code=201)
def add_patch(hub: Writer, name: str, patch: PatchWithContent) -> PatchView:
    return patches.add(hub, name, patch, patch, patch.data, again=patch.replace)


@routes.put(_ONE, openapi_extra={"requestBody": binary("application/octet-stream")})
def upload_patch(
    hub: Writer,
    name: str,
    patch: str,
    base: str,
    data: RawBody,
    when: str | None = None,
    purpose: str | None = None,
) -> PatchView:
    """Add or replace a patch from the request's own bytes, as `curl -T FILE` sends them."""
    stated = {
        key: value
        for key, value in {"name": patch, "when": when, "purpose": purpose}.items()
        if value is not None
    }
    return patches.add(
        hub, name, checked(NewPatch, stated), checked(Origin, {"base": base}), data, again=True
    )


@routes.get(_ONE)
def get_patch(hub: Reader, name: str, patch: str) -> PatchView:
    return patches.get(hub, name, patch)


@routes.patch(_ONE)
def change_patch(hub: Writer, name: str, patch: str, changes: PatchChanges) -> PatchView:
    """Only the keys that are sent change. `retired_from` retires the patch; an empty one undoes that."""
    stated = changes.model_dump(exclude_unset=True, exclude={"before"})
    return patches.update(hub, name, patch, stated, changes.before)


@routes.get(f"{_ONE}/revisions")
def list_revisions(hub: Reader, name: str, patch: str, page: Paging) -> Page[RevisionView]:
    return Page[RevisionView].cut(patches.revisions(hub, name, patch), page.limit, page.offset)


@routes.post(f"{_ONE}/revisions", status_code=201)
def revise_patch(hub: Writer, name: str, patch: str, revision: Content) -> PatchView:
    """Add a form of the patch for another base, such as a resolved conflict. It is used from that base on."""
    return patches.revise(hub, name, patch, revision, revision.data)


@routes.get(f"{_ONE}/verdicts")
def patch_verdicts(hub: Reader, name: str, patch: str, version: str, page: Paging) -> Page[review.Standing]:
    """How the patch stands on a release, for each selection of the earlier patches that matters."""
    return Page[review.Standing].cut(review.standings(hub, name, patch, version), page.limit, page.offset)


@routes.post(f"{_ONE}/accept")
def accept_proposal(hub: Writer, name: str, patch: str, acceptance: Acceptance) -> review.Decision:
    return review.accept(hub, name, patch, acceptance.version, acceptance.verdict)


@routes.get("/verdicts/{number}")
def get_verdict(hub: Reader, number: Number) -> VerdictView:
    return patches.verdict(hub, number)
