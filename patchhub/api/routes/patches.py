from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Self

from fastapi import Request, Response
from pydantic import Base64Bytes, Field, StringConstraints, model_validator

from patchhub.api.access import Editor, Reader, router
from patchhub.api.parameters import Number, Paging, RawBody, binary, with_etag
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import NewPatch, Origin, PatchSettings, Spec, validate
from patchhub.service.core.views import Page, PatchView, RevisionView, VerdictView
from patchhub.service.decisions import review
from patchhub.service.patches import patches, pull_requests
from patchhub.service.status.standings import Standing, standings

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
    replace: bool = Field(default=False, description="Replace the patch of this name. That needs If-Match.")


class PatchChanges(PatchSettings):
    before: str | None = Field(default=None, description="Move it before this patch.")


class Acceptance(Spec):
    version: str
    verdict: int | None = Field(
        default=None, description="The verdict that was read; if it is stale, nothing is accepted."
    )
    candidate: str | None = Field(
        default=None, description="A candidate's id or name; by default the verdict's own proposal."
    )


@contextmanager
def _if_match_hint() -> Iterator[None]:
    try:
        yield
    except patches.OverwriteError as error:
        error.hint = "To replace it, send the patch's etag as If-Match; `If-Match: *` replaces any version."
        raise


def _put(
    hub: Hub, request: Request, name: str, new: NewPatch, origin: Origin, data: bytes | None
) -> PatchView:
    with _if_match_hint():
        return patches.add(hub, name, new, origin, data, again="If-Match" in request.headers)


@routes.get("/packages/{name}/patches")
def list_patches(hub: Reader, name: str, page: Paging) -> Page[PatchView]:
    """In the order of the series."""
    return Page[PatchView].cut(patches.list_patches(hub, name), page.limit, page.offset)


@routes.post("/packages/{name}/patches", status_code=201)
def add_patch(
    hub: Editor, request: Request, response: Response, name: str, patch: PatchWithContent
) -> PatchView:
    if patch.replace:
        return with_etag(response, _put(hub, request, name, patch, patch, patch.data))
    return with_etag(response, patches.add(hub, name, patch, patch, patch.data))


@routes.put(_ONE, openapi_extra={"requestBody": binary("application/octet-stream")})
def upload_patch(
    hub: Editor,
    request: Request,
    response: Response,
    name: str,
    patch: str,
    base: str,
    data: RawBody,
    when: str | None = None,
    purpose: str | None = None,
) -> PatchView:
    """Add a patch from the raw request body, as `curl -T FILE` sends it. With If-Match, replace it."""
    fields = {"name": patch, "when": when, "purpose": purpose}
    given = {key: value for key, value in fields.items() if value is not None}
    new, origin = validate(NewPatch, given), validate(Origin, {"base": base})
    return with_etag(response, _put(hub, request, name, new, origin, data))


@routes.get(_ONE)
def get_patch(hub: Reader, response: Response, name: str, patch: str) -> PatchView:
    return with_etag(response, patches.get(hub, name, patch))


@routes.patch(_ONE)
def change_patch(hub: Editor, response: Response, name: str, patch: str, changes: PatchChanges) -> PatchView:
    """Only the keys that are sent change. `retired_from` retires the patch; an empty one undoes that."""
    given = changes.model_dump(exclude_unset=True, exclude={"before"})
    return with_etag(response, patches.update(hub, name, patch, given, changes.before))


@routes.get(f"{_ONE}/revisions")
def list_revisions(hub: Reader, name: str, patch: str, page: Paging) -> Page[RevisionView]:
    return Page[RevisionView].cut(patches.revisions(hub, name, patch), page.limit, page.offset)


@routes.post(f"{_ONE}/revisions", status_code=201)
def revise_patch(
    hub: Editor, request: Request, response: Response, name: str, patch: str, revision: Content
) -> PatchView:
    """Add a revision for another base, such as a resolved conflict. It is used from that base on.

    Where that base has a revision already, this needs If-Match.
    """
    with _if_match_hint():
        view = patches.revise(hub, name, patch, revision, revision.data, again="If-Match" in request.headers)
    return with_etag(response, view)


@routes.get(f"{_ONE}/verdicts")
def patch_verdicts(hub: Reader, name: str, patch: str, version: str, page: Paging) -> Page[Standing]:
    """The patch's verdicts on a release. There are several if they depend on which earlier patches apply."""
    return Page[Standing].cut(standings(hub, name, patch, version), page.limit, page.offset)


@routes.post(f"{_ONE}/accept")
def accept_proposal(hub: Editor, name: str, patch: str, acceptance: Acceptance) -> review.Decision:
    return review.accept(hub, name, patch, acceptance.version, acceptance.verdict, acceptance.candidate)


@routes.get(f"{_ONE}/origin")
def get_origin(hub: Reader, name: str, patch: str) -> pull_requests.PullView:
    """The pull request that the patch came from, as it was last seen."""
    return pull_requests.get(hub, name, patch)


@routes.post(f"{_ONE}/origin")
def decide_origin(
    hub: Editor, name: str, patch: str, decision: pull_requests.PullDecision
) -> pull_requests.PullView:
    """Take the pull request's new commits, or keep the patch as it is."""
    return pull_requests.decide(hub, name, patch, decision)


@routes.get("/verdicts/{number}")
def get_verdict(hub: Reader, number: Number) -> VerdictView:
    return patches.verdict(hub, number)
