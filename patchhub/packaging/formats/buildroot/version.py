"""Write a new version into the variables that make up `_VERSION`."""

import re
from collections.abc import Iterator
from pathlib import Path

from patchhub.conditions.versions import COMMIT
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import ByHandError, NewRelease
from patchhub.packaging.formats.buildroot.makefile import Assignment, decode, encode
from patchhub.packaging.formats.buildroot.model import Package, bare_version, file_name
from patchhub.packaging.formats.buildroot.variables import Variables, pieces
from patchhub.packaging.model import UnreadableError
from patchhub.upstream.listing import pypi_offers

_SDIST = re.compile(r"(/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]+)/([\w.+!-]+)$")
_SUBST = re.compile(r"subst ([._-]),([._-]),\$[({](\w+)[)}]")


def spelling(package: Package, release: NewRelease) -> str:
    """The new value of `_VERSION`."""
    if not release.version:
        return package.spelled if release.commit.startswith(package.spelled) else release.commit
    if package.scheme.same(release.version, package.version):
        return package.spelled
    is_whole_tag = (package.source and package.source.rev == package.spelled) or COMMIT.fullmatch(
        package.spelled
    )
    if is_whole_tag and bare_version(release.tag) == release.version:
        return release.tag
    has_underscores = "_" in package.version and "." not in package.version
    version = release.version.replace(".", "_") if has_underscores else release.version
    return package.spelled.removesuffix(package.version) + version


def changes_for(package: Package, spelled: str) -> dict[Assignment, str]:
    """The new texts that give this version. Some may lie in another package's makefile."""
    if not re.fullmatch(r"[\w.+~/:@-]+", spelled):
        raise ByHandError(f"Set the version yourself: make would not read `{spelled}` as plain text.")
    try:
        return dict(_changes(package.variables, f"{package.prefix}_VERSION", spelled))
    except UnreadableError as error:
        raise ByHandError(f"Set the version yourself: {error}") from None


def sdist_changes(package: Package, version: str) -> dict[Assignment, str]:
    """On PyPI each file has a folder of its own, and its name may be spelled anew."""
    source = package.source
    if not (source and source.kind == "pypi"):
        return {}
    name = file_name(source.url).replace(package.version, version)
    urls = [
        it.url for it in pypi_offers(source.location) if it.url and package.scheme.same(it.version, version)
    ]
    url = next((it for it in urls if file_name(it) == name), next(iter(urls), ""))
    if not (found := _SDIST.search(url)):
        raise ByHandError(f"Set the version yourself: PyPI's index has no address for {name}.")
    changes, variables = {}, package.variables
    if _SDIST.search(source.url):
        changes[_deciding(variables, f"{package.prefix}_SITE")] = f"https://files.pythonhosted.org{found[1]}"
    if found[2] != name:
        spelled = found[2].replace(version, f"$({package.prefix}_VERSION)")
        changes[_deciding(variables, f"{package.prefix}_SOURCE")] = spelled
    return changes


def rewritten(changes: dict[Assignment, str], files: PackageFiles) -> dict[Path, bytes | None]:
    texts = {it.path: decode(files.read(it.path)) for it in changes}
    for it in sorted(changes, key=lambda it: -it.start):
        text = texts[it.path]
        start = text.find(it.text, it.start)
        if start < 0 or text[it.start : start].strip("\\ \t\r\n"):
            raise ByHandError(f"Set `{it.name}` yourself: its value is spread over several lines.")
        texts[it.path] = text[:start] + changes[it] + text[start + len(it.text) :]
    return {path: encode(text) for path, text in texts.items()}


def _changes(variables: Variables, name: str, value: str) -> Iterator[tuple[Assignment, str]]:
    assignment = _deciding(variables, name)
    parts = [(is_ref, text) for is_ref, text in pieces(assignment.text) if text]
    if not parts[-1][0] or "MAJOR" not in parts[-1][1]:
        shapes = [*(_shape(_now(variables, *it)) for it in parts[:-1]), ".+" if parts[-1][0] else ".*"]
    else:  # 2.41 is all of the version so far, and 2.41.1 adds to it
        shapes, parts = [*(_shape(_now(variables, *it)) for it in parts), ".*"], [*parts, (False, "")]
    if not (found := re.fullmatch("".join(f"({it})" for it in shapes), value)):
        raise ByHandError(f"Set the version yourself: {value} does not fit `{name} = {assignment.text}`.")
    text = assignment.text
    for (is_ref, part), new in zip(parts, found.groups(), strict=True):
        if is_ref and (subst := _SUBST.fullmatch(part)):
            yield from _changes(variables, subst[3], new.replace(subst[2], subst[1]))
        elif is_ref and new != _now(variables, is_ref, part):
            yield from _changes(variables, part, new)
    opening, closing = ("${", "}") if "${" in text else ("$(", ")")
    pairs = zip(parts, found.groups(), strict=True)
    yield assignment, "".join(opening + part + closing if is_ref else new for (is_ref, part), new in pairs)


def _deciding(variables: Variables, name: str) -> Assignment:
    """The one assignment that gives the variable a value that can be read."""
    found = [it for it in variables.assignments(name) if it.text and "BR2_" not in it.text]
    unconditional = [index for index, it in enumerate(found) if not it.guards and it.operator != "?="]
    found = found[unconditional[-1] :] if unconditional else found
    if len(found) != 1 or found[0].operator == "+=":
        raise ByHandError(f"Set the version yourself: no one plain line sets `{name[:60]}`.")
    return found[0]


def _now(variables: Variables, is_ref: bool, text: str) -> str:  # noqa: FBT001
    return variables.expand(f"$({text})")[0][1] if is_ref else text


def _shape(text: str) -> str:
    """A pattern for the same text with other numbers."""
    return r"\d+".join(map(re.escape, re.split(r"\d+", text)))
