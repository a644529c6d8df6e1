"""The templates, and the URL helpers and filters that they share."""

import hashlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from patchhub.builder.dependencies.recipe import as_recipe
from patchhub.conditions.values import describe
from patchhub.service.core.views import ChangeView
from patchhub.service.status.findings import format_versions
from patchhub.upstream.locations import redact

STATIC = Path(__file__).with_name("static")

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_LOOKS = {
    ("good", "check"): ("clean", "passed", "done", "needed", "active", "compiled", "loaded"),
    ("good", "up"): ("open",),
    ("good", "shift"): ("rebased",),
    ("merged", "up"): ("upstreamed", "origin merged", "merged", "no longer needed"),
    ("warn", "eye"): ("review", "origin changed", "bump waits", "held"),
    ("warn", "alert"): (
        "moved",
        "too narrow",
        "needed again",
        "too wide",
        "unreachable",
        "error",
        "gone",
        "not compiled",
    ),
    ("bad", "cross"): (
        "conflict",
        "failed",
        "build fails",
        "breaks the build",
        "fails either way",
        "will be refused",
    ),
    ("plain", "pause"): ("blocked", "refused", "queued", "waiting", "ready"),
    ("busy", "clock"): ("running",),
    ("plain", "ring"): ("untested", "unchecked", "compiled only", "no evidence", "unmerged"),
}
_LOOK = {state: look for look, states in _LOOKS.items() for state in states}
_DEEDS = {
    "add package": "Added the package",
    "add patch": "Added {subject}",
    "change package": "Changed its {keys}",
    "change patch": "Changed {subject}: {keys}",
    "rename package": "Renamed it from {old}",
    "rename patch": "Renamed {old} to {subject}",
    "reorder patches": "Reordered the patches",
    "replace patch": "Replaced {subject}",
    "remove patch": "Removed {subject}",
    "remove package": "Removed the package",
    "restore package": "Restored the package",
    "pin release": "Pinned {subject}",
    "drop release": "Dropped the pin of {subject}",
    "restore release": "Restored the pin of {subject}",
    "dismiss trial": "Dismissed the trial with {subject}",
}


def url(*parts: object, **query: object) -> str:
    """A URL from the site's root. Slashes are not quoted: only a version has any, and it comes last."""
    given = {key.rstrip("_"): value for key, value in query.items() if value not in (None, "")}
    path = "/" + "/".join(quote(str(part), errors="replace") for part in parts)
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


def patch_url(package: str, patch: str, *parts: object, **query: object) -> str:
    return url("packages", package, "patches", patch, *parts, **query)


def with_query(address: str, query: Mapping[str, str]) -> str:
    return f"{address}{'&' if '?' in address else '?'}{urlencode(query)}" if query else address


def _age(then: datetime | None) -> Markup:
    if then is None:
        return Markup()
    seconds = (datetime.now(UTC) - then).total_seconds()
    said = next((f"{seconds // size:.0f} {unit} ago" for unit, size in _UNITS if seconds >= size), "just now")
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        then.isoformat(timespec="seconds"), f"{then:%Y-%m-%d %H:%M} UTC", said
    )


def _prose(text: str) -> Markup:
    """Escape plain text, and render its backtick spans as code."""
    pieces = re.split(r"`([^`\n]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(it) if n % 2 else it for n, it in enumerate(pieces))


def _link(address: str) -> Markup:
    """Only a web address becomes a link."""
    address = redact(address)
    if not re.fullmatch(r"https?://[^\s\\]+", address):
        return escape(address)
    return Markup('<a href="{}" rel="noreferrer nofollow">{}</a>').format(
        address, address.partition("://")[2]
    )


def _deed(change: ChangeView) -> str:
    """An entry of the audit trail, in a few words."""
    template = _DEEDS.get(change.action, "{action}: {subject}")
    words = {
        "action": change.action.capitalize(),
        "subject": change.subject,
        "keys": ", ".join(change.details),
    }
    return template.format(**words, old=change.details.get("old"))


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


templates = Environment(
    loader=PackageLoader("patchhub.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    age=_age,
    as_recipe=as_recipe,
    axes=lambda axes: describe(axes) or "default compiler",
    counted=_count,
    deed=_deed,
    duration=_duration,
    link=_link,
    look=lambda state: _LOOK.get(state, ("plain", "dash")),
    prose=_prose,
    span=format_versions,
    who=lambda actor: actor.removeprefix("token:").removeprefix("user:").replace("run:", "run "),
)
templates.globals.update(
    url=url,
    patch_url=patch_url,
    with_query=with_query,
    edition=hashlib.sha256(b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))).hexdigest()[:8],
)
