"""A patch's description: extract it, and write it so that no tool takes it for a diff."""

import re
from collections.abc import Sequence

COMMIT_START = re.compile(
    rb"From [0-9a-f]{40,64} |From \S+ +\w{3} \w{3} +\d|commit [0-9a-f]{40}|# HG changeset"
)
FENCE = re.compile(rb"(?:```+|~~~+)[\w-]*\s*$")
ACTIVE = re.compile(
    rb"[ \tX]*+(?:@@ -|diff --git |\+\+\+ |\*\*\* \d|Prereq:|GIT binary patch|[\d,]+[acd][\d,]*\s*$)"
)
"""A line of prose that git or GNU patch might act on."""

_PARSED = re.compile(
    rb"(?:[ \t>]|\xc2\xa0)*+(?:@@|@ ?-\d|diff --(?:git|c)|\*{8}|(?:rename|copy) (?:from|to) |=20"
    rb"|(?:old|new|deleted file|new file) mode |Cannot display:"
    rb"|(?:Binary files?|Files) .*(?:differ|changed)\s*$)|\s*<[!?hHbB]"
    rb"|BZh\d1AY|\x28\xb5\x2f\xfd|\xef\xbb\xbf|\xff\xfe|\xfe\xff|version https://git-lfs"
    rb"|(?i:Content-Transfer-Encoding: *(?:quoted|base64)|Content-Type:.*(?:multipart/|flowed))"
)
"""A line of prose that `read_patch` might act on."""
_FIELD = re.compile(rb"(?:From|Author|Subject|Description|Origin|Date):", re.IGNORECASE)
_NOISE = re.compile(
    rb" \S.{0,300}\| +(?:\d+ ?[-+!]*|Bin.*)\s*$| \d+ files? changed| (?:create|delete) mode \d"
    rb"| (?:rename|copy) .*\(\d+%\)\s*$| mode change \d|diff -|Index: |={20,}\s*$|RCS file: "
    rb"|retrieving revision |Only in .*: |=== \w+ file |index [0-9a-f]+\.\."
    rb"|(?i:Content-Transfer-Encoding: (?:quoted-printable|base64))"
)
_PAGE = re.compile(
    rb"(?:(?:Raw|Blame|History|Permalink|Code|Issues|Pull requests|Actions|Projects|Releases|Packages|Wiki"
    rb"|Activity|Security|Insights|Watch|Star|Fork|Sign in|Sign up|Skip to content|Copy|Download|Edit"
    rb"|Files changed|Commits|Conversation|\d+ lines)\b[ \d|]*+)+\s*$"
)


def kept_message(gaps: Sequence[Sequence[bytes]]) -> bytes:
    """One message from the text before each file. Later commits of a mailbox become paragraphs."""
    kept: list[bytes] = []
    for number, gap in enumerate(gaps):
        lines = [line.rstrip(b"\r\n") for line in gap]
        if (number == 0 and _is_page(lines)) or (number and any(map(COMMIT_START.match, lines))):
            starts = (n for n, line in enumerate(lines) if COMMIT_START.match(line) or _FIELD.match(line))
            lines = lines[next(starts, len(lines)) :]
        if b"-- " in lines and number:
            lines = lines[: lines.index(b"-- ")]
        text = b"\n".join(line for line in lines if not _NOISE.match(line) and not FENCE.match(line))
        text = text.strip(b"\n").removesuffix(b"\n---").rstrip()
        if kept:
            text = re.sub(rb"(?m)^From ([0-9a-f]{40,64}) .*", rb"commit \1", text)
        if text.strip(b"-"):
            kept.append(text)
    message = b"\n\n".join(kept)
    if re.search(rb"(?m)^Subject:", message) and b"\n---\n" not in message:
        message += b"\n---" if b"\n\n" in message else b"\n\n---"
    elif re.search(rb"(?m)^Description:", message) and gaps[0] and gaps[0][-1].rstrip() == b"---":
        message += b"\n---"  # it ends a DEP-3 header
    return message + b"\n" if message else b""


def _is_page(lines: Sequence[bytes]) -> bool:
    """Whether the text was copied from a forge's web page, judging by its menu words."""
    return sum(_PAGE.match(line.strip()) is not None for line in lines) >= 2


def quote_diff_lines(message: bytes) -> bytes:
    """The message, safe to put before a diff. Lines that a tool might act on are prefixed with a bar."""
    if not message.strip():
        return b""
    lines = re.sub(rb"[\0-\x08\x0e-\x1f]", b"", message).removesuffix(b"\n").split(b"\n")
    return b"".join(b"| " * bool(ACTIVE.match(line) or _PARSED.match(line)) + line + b"\n" for line in lines)
