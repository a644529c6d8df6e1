"""The inbox, the list of packages, and search."""

from typing import Literal

from fastapi import Response

from patchhub.errors import InputError
from patchhub.service.builds import diagnose
from patchhub.service.corrections import removals
from patchhub.service.packages import search
from patchhub.service.status import inbox
from patchhub.service.status.findings import Kind
from patchhub.web.pages.decisions import last_decision
from patchhub.web.rendering import url
from patchhub.web.requests import FormPost, Offset, PageGet, redirect, router

routes = router()

_MESSAGE_WORDS = 3
_SHOWN_AGAIN = 200_000


@routes.get("/")
def _inbox(
    request: PageGet, offset: Offset = 0, kind: Kind | None = None, of: Literal["", "all"] = ""
) -> Response:
    hub = request.hub
    mine = bool(hub.caller.packages) and not of
    page = request.render(
        "inbox",
        box=inbox.inbox(hub, offset, kind, mine=mine),
        running=inbox.under_way(hub),
        most=inbox.MOST_COUNTED,
        named=inbox.NAMED,
        size=inbox.PAGE,
        done=last_decision(request),
        offset=offset,
        kind=kind,
        mine=mine,
    )
    page.headers["Cache-Control"] = "no-store"  # or the back button would list what was just decided
    return page


@routes.get("/packages")
def _packages(request: PageGet, offset: Offset = 0) -> Response:
    return request.render(
        "packages",
        listed=inbox.package_lines(request.hub, offset),
        offset=offset,
        size=inbox.PAGE,
        removed=removals.list_removals(request.hub) if request.hub.caller.role == "admin" else [],
    )


@routes.get("/search")
def _search(request: PageGet, q: str = "", after: Offset = 0) -> Response:
    """A query of several words is also matched against symptoms, as an error message."""
    words = len(q.split())
    is_short = 0 < words <= search.MAX_WORDS and len(q) <= search.MAX_LENGTH
    found = search.search(request.hub, q, after=after) if is_short else None
    is_message = words and not after and (words >= _MESSAGE_WORDS or not is_short)
    matches = diagnose.diagnose(request.hub, q.encode(errors="replace")).matches if is_message else []
    return request.render("search", q=q, found=found, matches=matches, log="", asked=bool(words))


@routes.post("/search")
def _diagnose(request: FormPost) -> Response:
    """The search fields post too, since a pasted log would not fit into an address."""
    if "q" in request.form and len(request["q"]) <= search.MAX_LENGTH:
        return redirect(url("search", q=request["q"]))
    text = request["q"] or request["log"]
    log = request.upload[1] if request.upload else text.encode(errors="replace")
    error = None if log.strip() else InputError("The log is empty.", hint="Paste one, or choose a file.")
    matches = [] if error else diagnose.diagnose(request.hub, log).matches
    typed = text if len(text) < _SHOWN_AGAIN else ""
    return request.render("search", error, q="", found=None, matches=matches, log=typed, asked=not error)
