"""A patch's author, reason and upstream status, from mail, DEP-3 and distribution headers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

_T = TypeVar("_T")

_TRAILER = (
    r"(?i)(?:[\w-]+-by|From|To|Cc|Date|Authors?|AuthorDate|Commit|CommitDate|Merge|Subject|Origin"
    r"|Forwarded|CVE"
    r"|Upstream(?:[- ]Status)?|Bug(?:-\w+)?|Last-Update|Applied-Upstream|Message-Id|In-Reply-To|References"
    r"|MIME-Version|Content-[\w-]+|X-[\w-]+|Received|Return-Path|Reply-To|Change-Id|List-[\w-]+):"
    r"|(?:From|commit) [0-9a-f]{7,}\b|From \S+ +\w{3} \w{3} +\d|\(cherry.picked from|---$"
    r"|# (?:HG changeset|User|Date|Node ID|Parent|Branch| +\w{3} \w{3} \d)"
)
_COMMIT = (
    r"(?im)(?:^(?:From|commit|# Node ID) |cherry.picked from (?:commit )?|/commits?/(?:\?id=)?|[?;&](?:id|h)="
    r"|\bcommit:|(?:upstream|backport(?:ed)?(?: of| from)?):? (?:commit:? )?|/\+/)([0-9a-f]{7,64})\b"
)


@dataclass(frozen=True)
class Provenance:
    author: str = ""
    subject: str = ""
    reason: str = ""
    subjects: tuple[str, ...] = ()
    """One for each commit of a mailbox."""
    links: tuple[str, ...] = ()
    """Those of `Upstream:`, `Origin:` and like headers come first."""
    cves: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    pulls: tuple[int, ...] = ()
    upstream_status: str = ""


def read_provenance(message: bytes) -> Provenance:
    try:
        text = message.decode()
    except UnicodeDecodeError:
        text = message.decode("latin-1")
    prose = _prose(text)
    subjects = [re.sub(r"^(?:\[[^\]]*\] *|Re: *)+", "", subject) for subject in _fields(text, "Subject")]
    subjects = subjects or prose.splitlines()[:1]
    authors = (
        _fields(text, "From|Authors?")
        or re.findall(r"(?m)^# User (.+)", text)
        or _fields(text, "Signed-off-by")
    )
    pointers = _fields(text, "Upstream|Upstream[- ]Status|Origin|Applied-Upstream|Forwarded")
    links = _once(
        link.rstrip(".,;:") for link in re.findall(r"https?://[^\s<>\"')\]]+", "\n".join([*pointers, text]))
    )
    statuses = _fields(text, "Upstream[- ]Status") or _fields(text, "Upstream|Applied-Upstream|Forwarded")
    return Provenance(
        author=authors[0].replace('"', "") if authors else "",
        subject=subjects[0] if subjects else "",
        reason=prose or "\n".join(subjects),
        subjects=_once(subjects),
        links=links,
        cves=_once(cve.upper() for cve in re.findall(r"(?i)\bCVE-\d{4}-\d{4,}", text)),
        commits=_once(commit.lower() for commit in re.findall(_COMMIT, text) if commit.strip("0")),
        pulls=_once(
            int(number)
            for link in links
            for number in re.findall(r"/(?:pulls?|merge_requests|pull-requests)/(\d{1,9})\b", link)
        ),
        upstream_status=statuses[0] if statuses else "",
    )


def _once(items: Iterable[_T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(items))


def _fields(text: str, names: str) -> list[str]:
    """The values of the headers with these names, unfolded and decoded."""
    values = re.findall(rf"(?im)^(?:# *)?(?:{names}):(.*(?:\n[ \t]+\S.*)*)", text)
    return [_decoded(" ".join(value.split())) for value in values if value.strip()]


def _decoded(value: str) -> str:
    if "=?" not in value:
        return value
    from email.errors import MessageError  # noqa: PLC0415 - slow to import, and seldom needed
    from email.header import decode_header, make_header  # noqa: PLC0415

    try:
        return str(make_header(decode_header(value[:2000])))
    except (LookupError, ValueError, MessageError):
        return value


def _prose(text: str) -> str:
    """The description, without headers and trailers."""
    kept = []
    in_field = False
    for line in text.splitlines():
        folded = in_field and line[:1] in {" ", "\t"}
        in_field = folded or re.match(_TRAILER, line) is not None
        if not in_field:
            kept.append(re.sub(r"^(?i:Description):|^#(?= |$)|^ \.$", "", line).strip())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()
