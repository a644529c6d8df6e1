"""A commit's message, in the convention of each distribution."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from patchhub.forges.base import MAX_TITLE
from patchhub.forges.quoting import inert
from patchhub.packaging.refresh.report import PatchReport
from patchhub.service.bot.plans import Decision

_WIDTH = 72
STEPS_WITHOUT_BUMP = {
    "conda": ["Raise the recipe's build number."],
    "debian": ["Describe the change in debian/changelog, as with `dch`."],
}
"""What a format asks for when only its patches change."""


@dataclass(frozen=True)
class Subject:
    format: str
    name: str
    file: PurePosixPath
    """From the top of the repository."""
    old: str
    new: str
    """Empty if only patches change."""


def _nix(it: Subject, patches: str) -> str:
    """A subject in nixpkgs begins with the attribute, from which its CI tells what to build."""
    folder, name = it.file.parent, it.name
    if it.file.name in {"default.nix", "package.nix"} and folder.parent.name == "python-modules":
        name = f"python3Packages.{folder.name}"
    elif it.file.name == "package.nix" and "by-name" in folder.parts:
        name = folder.name
    return f"{name}: {it.old} -> {it.new}" if it.new else f"{name}: {patches}"


def _conda(it: Subject, patches: str) -> str:
    return f"{it.name} v{it.new}" if it.new else f"{it.name}: {patches}"


def _buildroot(it: Subject, patches: str) -> str:
    parts = it.file.parent.parts
    start = next((place for place, part in enumerate(parts) if part in {"package", "boot"}), 0)
    return f"{'/'.join(parts[start:]) or it.name}: {f'bump to version {it.new}' if it.new else patches}"


def _debian(it: Subject, patches: str) -> str:
    """The words "New upstream version" are left to gbp, for the import of the archive."""
    text = f"New upstream release {it.new}" if it.new else f"d/patches: {patches}"
    return f"{it.name}: {text}" if len(it.file.parts) > 2 else text


_SUBJECTS: dict[str, Callable[[Subject, str], str]] = {
    "nix": _nix,
    "conda": _conda,
    "buildroot": _buildroot,
    "debian": _debian,
}


def title(subject: Subject, patches: Sequence[PatchReport]) -> str:
    changed = [it for it in patches if it.action != "none"]
    verb = "drop" if all(it.action == "remove" for it in changed) else "update"
    what = f"{verb} patch {changed[0].name}" if len(changed) == 1 else f"{verb} patches"
    return inert(_SUBJECTS.get(subject.format, _nix)(subject, what))[:MAX_TITLE]


def _changes(patches: Sequence[PatchReport], decisions: Mapping[str, Decision]) -> Iterator[str]:
    for it in patches:
        commit = str(it.evidence.get("upstream_commit") or "")[:12]
        if it.action == "remove" and it.status == "upstreamed":
            yield f"Drop {it.name}: upstream has the change{f', in commit {commit}' * bool(commit)}."
        elif it.action == "remove":
            why = decisions[it.name].why if it.name in decisions else ""
            yield f"Drop {it.name}: a maintainer retired it. {why}"
        elif it.action != "none":
            how = ", as a maintainer settled it" * (it.name in decisions)
            yield f"Refresh {it.name}{how}{', and keep it as a file' * (it.action == 'vendor')}."


def _items(lines: Sequence[str]) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, "- ", "  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(inert(it)) for it in lines)


def message(
    subject: Subject,
    patches: Sequence[PatchReport],
    decisions: Mapping[str, Decision],
    steps: Sequence[str],
    author: str,
) -> str:
    """Buildroot wants a sign-off, which only someone who is named can give."""
    parts = [
        title(subject, patches),
        _items(list(_changes(patches, decisions))),
        f"Left to do:\n{_items(steps)}" if steps else "",
        f"Signed-off-by: {author}" if author and subject.format == "buildroot" else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
