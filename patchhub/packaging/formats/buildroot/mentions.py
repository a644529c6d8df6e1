"""The lines that name a patch file: comments in the `.mk` file, and `.checkpackageignore`."""

import re
from collections.abc import Mapping

from patchhub.packaging.formats.buildroot.makefile import Makefile, lines_of

_ONLY_A_NAME = re.compile(r"\s*#\s*(\S+\.patch)\s*")


def without_patch(makefile: Makefile, name: str) -> str:
    """Remove a comment that is only the patch's name, and the `_IGNORE_CVES` that has no other reason.

    Over any other line the last name stays, since that line may have more reasons than its comment gives.
    """
    lines = lines_of(makefile.text)
    ignores = {
        it.line - 1: it
        for variable, assignments in makefile.assignments.items()
        for it in assignments
        if variable.endswith("_IGNORE_CVES")
    }
    for index in reversed(range(len(lines))):
        if not ((found := _ONLY_A_NAME.fullmatch(lines[index])) and found[1] == name):
            continue
        start, end = index, index + 1
        while start and lines[start - 1].lstrip().startswith("#"):
            start -= 1
        while end < len(lines) and lines[end].lstrip().startswith("#"):
            end += 1
        if sum(bool(_ONLY_A_NAME.fullmatch(it)) for it in lines[start:end]) > 1:
            del lines[index]
        elif end - start == 1 and end in ignores:
            while end in ignores:
                end = ignores[end].last_line
            remove_lines(lines, start, end)
    return "".join(lines)


def remove_lines(lines: list[str], start: int, end: int) -> None:
    """Leaves no two empty lines together, which `check-package` refuses."""
    is_paragraph = start and not lines[start - 1].strip() and not "".join(lines[end : end + 1]).strip()
    lines[start - bool(is_paragraph) : end] = [""] * (end - start + bool(is_paragraph))


def with_paths(text: str, moved: Mapping[str, str | None]) -> str:
    """`.checkpackageignore` after files have moved. None is a deleted one."""
    lines = []
    for line in lines_of(text):
        old = "".join(line.split()[:1])
        if (new := moved.get(old, old)) is not None:
            lines.append(line.replace(old, new, 1))
    return "".join(lines)
