"""The inbox, the list of packages, and search."""

from typing import Literal

from fastapi import Response

from patchhub.errors import InputError
from patchhub.service.builds import diagnose
from patchhub.service.packages import search
from patchhub.service.status import inbox
from patchhub.service.status.findings import Kind
from patchhub.web.pages.decisions import just_done
from patchhub.web.requests import Offset, Reading, Sending, router

routes = router()

_MESSAGE_WORDS = 3
_SHOWN_AGAIN = 200_000


@routes.get("/")
def _inbox(
    visit: Reading, offset: Offset = 0, kind: Kind | None = None, of: Literal["", "all"] = ""
) -> Response:
    hub = visit.hub
    mine = bool(hub.caller.packages) and not of
    return visit.page(
        "inbox",
        box=inbox.inbox(hub, offset, kind, mine=mine),
        running=inbox.under_way(hub),
        most=inbox.MOST_COUNTED,
        named=inbox.NAMED,
        size=inbox.PAGE,
        done=just_done(visit),
        offset=offset,
        kind=kind,
        mine=mine,
    )


@routes.get("/packages")
def _packages(visit: Reading, offset: Offset = 0) -> Response:
    return visit.page(
        "packages", listed=inbox.package_lines(visit.hub, offset), offset=offset, size=inbox.PAGE
    )


@routes.get("/search")
def _search(visit: Reading, q: str = "", after: Offset = 0) -> Response:
    """Several words may be an error message too."""
    words = len(q.split())
    is_short = 0 < words <= search.MAX_WORDS and len(q) <= search.MAX_LENGTH
    found = search.search(visit.hub, q, after=after) if is_short else None
    is_message = words and not after and (words >= _MESSAGE_WORDS or not is_short)
    suspects = diagnose.diagnose(visit.hub, q.encode(errors="replace")).matches if is_message else []
    return visit.page("search", q=q, found=found, suspects=suspects, log="", asked=bool(words))


@routes.post("/search")
def _diagnose(visit: Sending) -> Response:
    log = visit.upload[1] if visit.upload else visit["log"].encode(errors="replace")
    error = None if log.strip() else InputError("The log is empty.", hint="Paste one, or choose a file.")
    suspects = [] if error else diagnose.diagnose(visit.hub, log).matches
    typed = visit["log"] if len(visit["log"]) < _SHOWN_AGAIN else ""
    return visit.page("search", error, q="", found=None, suspects=suspects, log=typed, asked=not error)
