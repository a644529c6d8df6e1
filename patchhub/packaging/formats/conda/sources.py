"""A recipe's sources: what each downloads, into which folder, and with which patches."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from patchhub.conditions.logic import both, negate
from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.packaging.formats.conda.document import Document, Found, Node, last_wins
from patchhub.packaging.formats.conda.values import MAX_ITEMS, Span, Unknown, can_hold, narrowed
from patchhub.packaging.model import Source, UnreadableError
from patchhub.upstream.listing import PLACEHOLDER

HASHES = ("sha256", "md5", "sha1", "sha224", "sha384", "sha512")
_GIT = ("git_url", "git")
_REVISIONS = ("git_rev", "git_tag", "git_branch", "rev", "tag", "branch")
_SUFFIX = r"\.(?:tar\.gz|tar\.bz2|zip)"
_FORGE_ARCHIVES = (
    re.compile(rf"(https?://github\.com/+[^/]+/[^/]+)/archive/(?:refs/(?:tags|heads)/)([^?]+?){_SUFFIX}"),
    re.compile(rf"(https?://github\.com/+[^/]+/[^/]+)/archive/([^/]*\d[^/]*)/[^/]+{_SUFFIX}"),
    re.compile(rf"(https?://(?:github\.com|codeberg\.org)/[^/]+/[^/]+)/archive/([^?]+?){_SUFFIX}"),
    re.compile(rf"(https?://.+?)/-/archive/([^/]+)/[^/]+{_SUFFIX}"),
)
_RELEASE_FILE = re.compile(r"(https?://github\.com/+[^/]+/[^/]+)/releases/download/(.+)/[^/]+")
_PYPI = re.compile(
    r"https?://(?:pypi\.(?:io|org|python\.org)|files\.pythonhosted\.org)/packages/"
    r"(?:source/./([^/]+)/[^/]+|[0-9a-f/]+/([^/]+?)-\d[^/]*)(?<!\.whl)"
)


@dataclass(frozen=True)
class Written:
    """One of the texts that a scalar may come to."""

    when: Condition
    text: str
    node: Node
    spans: tuple[Span, ...]
    fault: str = ""
    """Why the text is not known."""


@dataclass(eq=False)
class RecipeSource:
    """One source, as the builds of `when` get it."""

    when: Condition
    node: Node
    kind: str
    """`url`, `git`, or empty for another."""
    addresses: list[Written]
    """The first, then its mirrors."""
    revisions: list[Written] = field(default_factory=list)
    hashes: list[tuple[str, Written]] = field(default_factory=list)
    folder: str = ""
    patches: list[Written] = field(default_factory=list)

    @property
    def pins(self) -> list[Written]:
        """What says which release it is."""
        return self.revisions if self.kind == "git" else self.addresses

    @property
    def fault(self) -> str:
        return next((it.fault for it in (*self.addresses[:1], *self.revisions) if it.fault), "")


def texts(document: Document, values: Sequence[Found]) -> list[Written]:
    found = []
    for when, node in (item for it in values for item in document.items(it)):
        value = document.value(node)
        for own, text in narrowed(when, value.choices):
            if isinstance(text, Unknown):
                found.append(Written(own, "", node, value.spans, text.why))
            elif text:
                found.append(Written(own, text, node, value.spans))
        if len(found) > MAX_ITEMS:
            raise UnreadableError(f"A list has over {MAX_ITEMS} items.")
    return found


def sources_in(document: Document, section: Found) -> Iterator[RecipeSource]:
    items = [it for found in document.get(section, "source") for it in document.items(found)]
    if len(items) > MAX_ITEMS:
        raise UnreadableError(f"It has over {MAX_ITEMS} sources.")
    for index, (when, node) in enumerate(items):
        fields = _Fields(document, when, node, [it for _, it in items[index + 1 :]])
        groups: list[tuple[str, list[Written]]] = []
        for kind, names in (("url", ("url",)), ("git", _GIT), ("", ("path", "hg_url", "svn_url"))):
            groups += [
                (kind, it) for value in fields.get(*names) for it in _mirrors(texts(document, [value]))
            ]
        if node.kind == "scalar":
            groups = [
                ("", [replace(it, fault=it.fault or "It is no source.")])
                for it in texts(document, [(when, node)])
            ]
        for kind, addresses in groups or [("", [])]:
            own = addresses[0].when if addresses else when
            folders = fields.texts(own, "folder", "target_directory")
            yield RecipeSource(
                own,
                node,
                kind,
                addresses,
                fields.texts(own, *_REVISIONS) if kind == "git" else [],
                [(name, it) for name in HASHES for it in fields.texts(own, name)],
                posixpath.normpath(folders[0].text).strip("./") if folders else "",
                [replace(it, when=both(own, it.when)) for it in fields.texts(own, "patches")],
            )


def _mirrors(addresses: list[Written]) -> Iterator[list[Written]]:
    """Addresses that hold together are mirrors of one file."""
    while addresses:
        first = addresses[0]
        yield [it for it in addresses if can_hold(first.when, it.when)]
        addresses = [
            it if not can_hold(first.when, it.when) else replace(it, when=both(it.when, negate(first.when)))
            for it in addresses[1:]
            if can_hold(it.when, negate(first.when))
        ]


class _Fields:
    """Where a selector takes away the next item's `- url:` line, its other lines join this item."""

    def __init__(self, document: Document, when: Condition, node: Node, later: Sequence[Node]) -> None:
        self._document, self._when = document, when
        self._nodes: list[Found] = [(ALWAYS, node)]
        for it in later:
            gone = both(self._nodes[-1][0], negate(it.when))
            if it.parent is not node.parent or not can_hold(when, gone):
                break
            self._nodes.append((gone if can_hold(when, negate(gone)) else ALWAYS, it))

    def get(self, *names: str) -> list[Found]:
        values = [
            (both(when, own), value)
            for when, node in self._nodes
            for own, value in self._document.get((ALWAYS, node), *names)
        ]
        return last_wins(self._when, [it for it in values if can_hold(self._when, it[0])])

    def texts(self, when: Condition, *names: str) -> list[Written]:
        return [it for it in texts(self._document, self.get(*names)) if can_hold(when, it.when)]


def version_pattern(version: str, dots: str = "._-") -> re.Pattern[str]:
    """The version in a tag or an address, with any of `dots` between its parts."""
    parts = f"[{dots}]".join(map(re.escape, version.split(".")))
    return re.compile(rf"(?<![0-9])(?<![0-9]\.){parts}(?!\.?[0-9])")


def is_commit(text: str) -> bool:
    return bool(re.fullmatch(r"(?=.*[a-f])[0-9a-f]{7,64}", text))


def upstream_of(source: RecipeSource, version: str) -> Source | None:
    def pattern(text: str, dots: str = "._") -> str:
        return (
            version_pattern(version, dots).sub(PLACEHOLDER, text) if version and not is_commit(text) else text
        )

    if not source.kind or source.fault:
        return None
    url, *mirrors = (it.text for it in source.addresses if it.text)
    if source.kind == "git":
        rev = source.revisions[0].text.removeprefix("refs/tags/") if source.revisions else ""
        return Source("git", url, pattern(rev), has_submodules=True, ref=rev)
    if found := next(filter(None, (it.fullmatch(url) for it in _FORGE_ARCHIVES)), None):
        return Source("git", found[1], pattern(found[2]), is_archive=True, url=url, ref=found[2])
    if found := _PYPI.fullmatch(url):
        return Source("pypi", found[1] or found[2], url=url)
    host = re.sub(r"^(\w+://[^/]*)?.*", r"\1", url, flags=re.DOTALL)
    archive = Source("tarball", host + pattern(url[len(host) :], "."), url=url, mirrors=tuple(mirrors))
    found = _RELEASE_FILE.fullmatch(url)
    return replace(archive, rev=pattern(found[2]), repo=found[1]) if found else archive
