"""`debian/changelog`: the name and version in its first entry, and an entry for a new upstream release."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from patchhub.conditions.versions import REPACK, SCHEMES
from patchhub.packaging.formats.adapter import ByHandError
from patchhub.packaging.model import UnreadableError

DEBIAN = SCHEMES["debian"]

_HEADING = re.compile(
    r"(?:\ufeff)?(?:[ \t\r]*\n|#.*\n)*"
    r"(?P<heading>(?P<name>\w[\w+.-]*) \((?P<version>[^()\s]+)\)[ \t]+(?P<suites>[^;\n]+);.*\n)"
)
_TRAILER = re.compile(r"(?m)^ --(?: (.*?<[^<>\n]*>).*?)?[ \t]*(?=\r?$)")
_PARTS = re.compile(
    r"(?P<epoch>\d+:)?(?P<over>.+[+.~]really\.?|0~(?=\d))?(?P<upstream>.+?)(?:-(?P<revision>[^-]+))?"
)
_EARLY = re.compile(r"(?i)(?<=\d)[-_.]?(?=(?:alpha|beta|rc|pre|dev)(?![a-qs-uw-z])|[ab]\d)")
_WIDTH = 79


@dataclass(frozen=True)
class Changelog:
    text: str
    top: re.Match[str]
    parts: re.Match[str]

    @classmethod
    def of(cls, text: str) -> Self:
        top = _HEADING.match(text)
        if not (top and DEBIAN.valid(top["version"]) and (parts := _PARTS.fullmatch(top["version"]))):
            raise UnreadableError(
                "It does not begin with a line such as `oven (1.0-1) unstable; urgency=low`."
            )
        return cls(text, top, parts)

    @property
    def name(self) -> str:
        return self.top["name"]

    @property
    def upstream(self) -> str:
        """Without the epoch, the revision, `0~`, what `+really` overrides, and a suffix such as `+dfsg`."""
        return REPACK.sub("", self.parts["upstream"])

    @property
    def is_repacked(self) -> bool:
        return self.upstream != self.parts["upstream"]

    @property
    def signer(self) -> str:
        return next((it for it in _TRAILER.findall(self.text) if it), "")

    def version_for(self, upstream: str, *, keeps_zero: bool = False) -> str:
        """The package's first version with that release. With `keeps_zero`, it begins with `0~`."""
        parts, old = self.parts, self.top["version"]
        upstream = _EARLY.sub("~", REPACK.sub("", upstream), count=1).replace("_", ".")
        repack = re.sub(r"\d+$", "1", parts["upstream"].removeprefix(self.upstream))
        revision = parts["revision"] and ("-0ubuntu1" if "ubuntu" in parts["revision"] else "-1")
        upstream = upstream if revision else upstream.replace("-", ".")
        is_date = parts["over"] == "0~" and "." not in upstream  # 0~ keeps room for real numbers
        for over in ("0~",) if is_date or keeps_zero else ("", parts["over"] or ""):
            new = f"{parts['epoch'] or ''}{over}{upstream}{repack}{revision or ''}"
            if DEBIAN.valid(new) and DEBIAN.key(new) > DEBIAN.key(old):
                return new
        raise ByHandError(f"Add the changelog's entry yourself: for dpkg, {new} does not come after {old}.")

    def with_entry(self, version: str, changes: Sequence[str], signature: str) -> str:
        """As `dch` does, an entry that is still UNRELEASED takes the new version and the changes."""
        top, text = self.top, self.text
        newline = "\r\n" if top["heading"].endswith("\r\n") else "\n"
        wrapper = textwrap.TextWrapper(_WIDTH, "  * ", "    ", break_long_words=False, break_on_hyphens=False)
        body = "".join(line + newline for it in changes for line in wrapper.wrap(it))
        if top["suites"].strip() == "UNRELEASED" and (trailer := _TRAILER.search(text, top.end())):
            earlier = text[top.end("version") : trailer.start()].rstrip() + newline
            body = "" if body in earlier else body
            return text[: top.start("version")] + version + earlier + body + newline + text[trailer.start() :]
        heading = f"{self.name} ({version}) UNRELEASED; urgency=medium"
        entry = newline.join([heading, "", body, f" -- {signature}", "", ""])
        return text[: top.start("heading")] + entry + text[top.start("heading") :]
