"""Finding packages and patches by name, file, CVE or text, in bounded time."""

import time
from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import Field
from sqlalchemy import ColumnElement, SQLColumnExpression, Text, cast, exists, func, or_, select
from sqlalchemy.orm import Session

from patchhub.errors import InputError
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View, patch_view
from patchhub.store import queries
from patchhub.store.columns import storable
from patchhub.store.tables import Anchor, Blob, Package, Patch, Revision
from patchhub.upstream.locations import redact_json

Place = Literal["name", "cve", "file", "description", "symptom", "text"]

MAX_WORDS = 12
MAX_LENGTH = 500
_SECONDS = 2.0
_WINDOW = 2000
_PACKAGES = 20
_AROUND = 100


class PackageHit(View):
    name: str
    description: str


class Hit(View):
    package: str
    patch: str
    when: str
    retired_from: str
    place: Place
    excerpt: str


class Found(View):
    packages: list[PackageHit] = Field(description=f"At most {_PACKAGES}, on the first page only.")
    patches: list[Hit]
    next: int | None = Field(description="Not all patches were searched: ask again with this as `after`.")


def _has(column: SQLColumnExpression[str], word: str) -> ColumnElement[bool]:
    escaped = word.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
    return column.ilike(f"%{escaped}%", escape="\\")


def _mentions(hub: Hub, word: str) -> ColumnElement[bool]:
    """Match the word in a patch's settings or bytes. The bytes include its message, CVEs and paths."""
    text = cast(Blob.data, Text) if hub.db.is_sqlite else func.encode(Blob.data, "escape", type_=Text)
    spelled = word if hub.db.is_sqlite else _pg_escape(word)
    own = Anchor.patch_id == Patch.id
    columns = (Package.name, Patch.name, Patch.why, Patch.link, cast(Patch.symptoms, Text))
    return or_(
        *(_has(column, word) for column in columns),
        exists().where(own, _has(cast(Anchor.substitutions, Text), word)),
        exists().where(
            own, Revision.id == Anchor.revision_id, Blob.sha256 == Revision.sha256, _has(text, spelled)
        ),
    )


def _pg_escape(word: str) -> str:
    """The word in PostgreSQL's `escape` encoding of bytes."""
    return "".join(f"\\{it:03o}" if it > 127 else chr(it) for it in word.replace("\\", "\\\\").encode())


def _line_with(text: str, word: str) -> str:
    at = text.lower().find(word)
    if at < 0:
        return ""
    start, end = text.rfind("\n", 0, at) + 1, (text + "\n").find("\n", at)
    return text[max(start, at - _AROUND) : min(end, at + len(word) + _AROUND)].strip()


def _matches_only_login(words: Sequence[str], *texts: str) -> bool:
    """Whether a word occurs only in credentials. A hit would leak them, one letter at a time."""
    whole = "\n".join(texts).lower()
    return any(word in whole and word not in redact_json(whole) for word in words)


def _hit(session: Session, package: str, patch: Patch, words: Sequence[str]) -> Hit:
    view, revisions = patch_view(patch), [it.revision for it in patch.anchors if it.revision]
    word = max(words, key=lambda it: (it not in package.lower(), len(it)))
    places: dict[Place, str] = {
        "name": f"{package}/{patch.name}",
        "cve": " ".join(view.cves),
        "file": "\n".join(path for revision in revisions for path in revision.preimages),
        "description": f"{view.why}\n{view.link}",
        "symptom": "\n".join(view.symptoms),
    }
    place: Place = next((place for place, text in places.items() if word in text.lower()), "text")
    if place == "name":
        excerpt = view.why.partition("\n")[0][: 2 * _AROUND]
    elif place in places:
        excerpt = _line_with(places[place], word)
    else:
        texts = (queries.blob(session, it.sha256).decode(errors="replace") for it in revisions)
        rules = (str(part) for it in patch.anchors for rule in it.substitutions for part in rule.values())
        excerpt = next(
            filter(None, (_line_with(redact_json(text), word) for each in (texts, rules) for text in each)),
            "",
        )
    return Hit(
        package=package,
        patch=patch.name,
        when=patch.when,
        retired_from=patch.retired_from,
        place=place,
        excerpt=storable(excerpt),
    )


def _packages(session: Session, words: Sequence[str]) -> list[PackageHit]:
    found = (
        select(Package.name, Package.description)
        .where(*(_has(Package.name, word) | _has(Package.description, word) for word in words))
        .order_by(~_has(Package.name, words[0]), func.length(Package.key), Package.key)
    )
    return [
        PackageHit(name=name, description=redact_json(description))
        for name, description in session.execute(found.limit(_PACKAGES))
        if not _matches_only_login(words, name, description)
    ]


def search(hub: Hub, query: str, limit: int = 50, after: int = 0) -> Found:
    """Find what contains every word. Patches are scanned in order until `limit` hits or the timeout."""
    words = list(dict.fromkeys(storable(query).lower().split()))
    if not words or len(words) > MAX_WORDS or len(query) > MAX_LENGTH:
        raise InputError(
            f"A search takes 1 to {MAX_WORDS} words, and at most {MAX_LENGTH} characters.",
            hint="To look for the errors of a log, use `diagnose`.",
        )
    wanted = select(Package.name, Patch).join(Patch).where(*(_mentions(hub, word) for word in words))
    hits: list[Hit] = []
    with hub.db.read() as session:
        packages = [] if after else _packages(session, words)
        last, deadline = queries.last_id(session, Patch), time.monotonic() + _SECONDS
        while after < last and len(hits) < limit and time.monotonic() < deadline:
            ahead = select(Patch.id).where(Patch.id > after).order_by(Patch.id)
            end = session.scalar(ahead.offset(_WINDOW).limit(1)) or last
            window = wanted.where(Patch.id > after, Patch.id <= end).order_by(Patch.id)
            rows = session.execute(window.limit(room := limit - len(hits))).all()
            hits += [
                _hit(session, package, it, words)
                for package, it in rows
                if not _matches_only_login(words, package, it.name, it.why, it.link, *it.symptoms)
            ]
            after = rows[-1][1].id if len(rows) == room else end
    hits.sort(key=lambda hit: get_args(Place).index(hit.place))
    return Found(packages=packages, patches=hits, next=after if after < last else None)
