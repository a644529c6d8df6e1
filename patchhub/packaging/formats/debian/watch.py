"""Where upstream is, by `debian/watch` and `debian/upstream/metadata`."""

import re

from patchhub.packaging.formats.debian.control import paragraphs
from patchhub.packaging.model import Source
from patchhub.upstream.listing import PLACEHOLDER

_FORGES = (
    re.compile(r"https?://(?:www\.|api\.)?(github\.com)/(?:repos/)?([\w.-]+/[\w.-]+?)(?:\.git)?(?:[/?].*)?"),
    re.compile(r"https?://(codeberg\.org)/([\w.-]+/[\w.-]+?)(?:\.git)?(?:[/?].*)?"),
    re.compile(r"https?://(gitlab\.[\w.-]+|salsa\.debian\.org)/([\w./-]+?)(?:/-)?/(?:tags|releases)\b.*"),
)
_PYPI = re.compile(
    r"https?://pypi\.(?:debian\.net|org/(?:simple|project)|(?:python\.)?org/packages/source/.)/([\w.-]+)(?:/.*)?"
)
_OPTIONS = re.compile(r"""opt(?:ion)?s\s*=\s*("[^"]*"|\S+)""")
_NEXT_OPTION = re.compile(r",(?=\s*[a-z]+\s*(?:[=,]|$))")
_GROUP = re.compile(r"\((?!\?)(?:[^()]|\([^()]*\))*\)")
_PACKING = re.compile(r"(?:\\?\.(?:tar|tgz|tbz|txz|zip|\(\?:)|\(\?:\\?\.|@ARCHIVE_EXT@|\(\?i\)).*")


def watched(text: str, package: str) -> Source | None:
    """The source of the first rule, which is the main one."""
    return _from_fields(first_rule(text, package))


def first_rule(text: str, package: str) -> dict[str, str]:
    """Its fields as version 5 of the format names them, in lower case and without dashes."""
    text = re.sub(r"(?m)^\s*#.*\n?", "", text).replace("@PACKAGE@", package)
    if re.match(r"(?i)\s*version:", text):
        parts = reversed(paragraphs(text)[:2])
        return {name.replace("-", ""): it for fields in parts for name, it in fields.items()}
    fields: dict[str, str] = {}
    for line in re.sub(r"\\[ \t]*\r?\n[ \t]*", "", re.sub(r"(?<=\s)\\[ \t]*\r?\n", " ", text)).splitlines():
        for options in _OPTIONS.findall(line):
            pairs = (it.partition("=") for it in _NEXT_OPTION.split(options.strip('"')))
            fields |= {name.strip(): value.strip(", \t") for name, _, value in pairs}
        words = _OPTIONS.sub("", line).split()
        if words and "://" in words[0]:
            return fields | dict(zip(("source", "matchingpattern"), words, strict=False))
    return {}


def _from_fields(fields: dict[str, str]) -> Source | None:
    template, name = fields.get("template", "").lower(), fields.get("dist", "")
    if template == "pypi" and name:
        return Source("pypi", name)
    if template == "github" and "owner" in fields:
        name = f"https://github.com/{fields['owner']}/{fields.get('project', '')}"
    if template in {"github", "gitlab"}:
        return Source("git", name.rstrip("/"), is_archive=True) if "://" in name else None
    is_git = fields.get("mode") == "git"
    return _from_rule(fields.get("source", ""), fields.get("matchingpattern", ""), is_git=is_git)


def _from_rule(url: str, pattern: str, *, is_git: bool) -> Source | None:
    if is_git:
        return Source("git", url)
    if found := _PYPI.fullmatch(url):
        return Source("pypi", found[1])
    for found in filter(None, (it.fullmatch(url) for it in _FORGES)):
        return Source("git", f"https://{found[1]}/{found[2]}", is_archive=True)
    folder, _, name = url.rpartition("/")
    if not re.search(r"\(|@[A-Z_]+@", name):
        folder, name = url.rstrip("/"), pattern.removeprefix(".*/").removeprefix("(?:.*/)?")
    if not re.fullmatch(r"\w+://[\w./:~+-]+", folder) or re.search(r"//sf\.net/|\.(?:html?|php)$", folder):
        return None
    packing = _PACKING.search(name)
    suffix = packing[0].replace("\\", "") if packing else ""
    stem = _GROUP.sub(PLACEHOLDER, name[: packing.start()] if packing else "", count=1)
    stem = re.sub(r"[-_]?@(?:ANY|SEMANTIC|STABLE)_VERSION@", f"-{PLACEHOLDER}", stem).replace("\\", "")
    if not re.fullmatch(rf"[\w.+-]*{re.escape(PLACEHOLDER)}[\w.+-]*", stem):
        return None
    is_plain = re.fullmatch(r"\.(?:tar\.\w+|t[gbx]z2?|zip)", suffix)
    return Source("tarball", f"{folder}/{stem}{suffix if is_plain else '.tar.gz'}")


def repository(metadata: str) -> str:
    found = re.search(r"""(?m)^Repository:[ \t]*["']?(\w+://[^\s"']+)""", metadata)
    return found[1] if found else ""
