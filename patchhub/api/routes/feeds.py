"""Notices as Atom feeds (RFC 4287)."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import APIRouter, Request, Response

from patchhub.api.access import Reader
from patchhub.api.parameters import UNCHANGED, binary, conditional_response
from patchhub.api.problems import RESPONSES
from patchhub.auth import own_url
from patchhub.service.nightly import notices

_ATOM = "application/atom+xml"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

routes = APIRouter(
    prefix="/feeds",
    tags=["notices"],
    default_response_class=Response,
    responses={200: binary(_ATOM), **UNCHANGED, **RESPONSES},
)


def _texts(parent: Element, **texts: str) -> None:
    """Atom treats these elements as plain text, so markup from upstream is never rendered."""
    for tag, text in texts.items():
        SubElement(parent, tag).text = _NOT_XML.sub("\ufffd", text)


def _feed(request: Request, title: str, items: Sequence[notices.NoticeView]) -> Response:
    base = own_url(request)
    address = base + quote(request.scope["path"])
    updated = items[0].created_at if items else datetime.fromtimestamp(0, UTC)
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _texts(feed, id=address, title=title, updated=updated.isoformat(timespec="seconds"))
    _texts(SubElement(feed, "author"), name="patchhub")
    SubElement(feed, "link", rel="self", href=address)
    SubElement(feed, "link", href=f"{base}/")
    for notice in items:
        finding, entry = notice.finding, SubElement(feed, "entry")
        _texts(
            entry,
            id=notice.id.urn,
            title=notice.title,
            updated=notice.created_at.isoformat(timespec="seconds"),
            content=finding.message + (f"\n\nNext: {finding.next_step}" if finding.next_step else ""),
        )
        SubElement(entry, "link", href=base + notice.path)
        SubElement(entry, "category", term=finding.kind)
    return conditional_response(request, tostring(feed, "utf-8", xml_declaration=True), _ATOM)


@routes.get("/all.atom")
def feed_of_all(hub: Reader, request: Request) -> Response:
    return _feed(request, "patchhub", notices.recent(hub))


@routes.get("/packages/{name}.atom")
def feed_of_package(hub: Reader, request: Request, name: str) -> Response:
    return _feed(request, f"patchhub: {name}", notices.recent(hub, package=name))


@routes.get("/maintainers/{maintainer:path}.atom")
def feed_of_maintainer(hub: Reader, request: Request, maintainer: str) -> Response:
    """The packages that have this name among their `maintainers`."""
    return _feed(
        request, f"patchhub: the packages of {maintainer}", notices.recent(hub, maintainer=maintainer)
    )
