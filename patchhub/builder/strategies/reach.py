"""Runs the preprocessor to find which changed lines a unit really compiles."""

import re
from collections.abc import Iterable, Mapping

from patchhub.builder.attempt import Attempt
from patchhub.builder.coverage.branches import at_lines, branches_of, statements
from patchhub.builder.coverage.marks import MarkReader, add_marks
from patchhub.builder.languages import is_c_family
from patchhub.builder.steps import Runner
from patchhub.builder.strategies.calls import Unit
from patchhub.builder.workspace import Workspace
from patchhub.diff.tree import File
from patchhub.errors import PatchhubError

# Macros that the compiler or the platform defines. Defining them ourselves would prove nothing.
_NOT_A_SWITCH = re.compile(
    r"_.*|defined|WIN(32|64|NT|DOWS)\w*|\w*(VERSION|_VER|MAJOR|MINOR)\w*|(\w+_)?(WINDOWS|APPLE|DARWIN|MACOS|OSX|BSD|AIX|SUNOS|MSVC)(_\w+)?"
)


def may_be_passed_over(path: str, data: bytes, lines: Iterable[int]) -> set[int]:
    return set(add_marks(path, data, lines).lines)


def passed_over(
    attempt: Attempt, runner: Runner, tree: Workspace, unit: Unit, lines: Mapping[str, set[int]]
) -> dict[str, set[int]]:
    """Of these lines, in files that the unit reads, those that the preprocessor skips."""
    marks = {
        path: add_marks(path, tree.read(path) or b"", lines[path], form="#warning {}")
        for path in lines
        if is_c_family(path)
    }
    shown = MarkReader()
    if copies := {path: File(it.data) for path, it in marks.items() if it.lines}:
        copy = tree.changed(copies, attempt.scratch(), writable=False)
        step, _ = runner.execute(unit.path, runner.describe(unit.preprocess, copy, unit.folder), shown)
        if step.trouble:
            raise PatchhubError(step.trouble)
    return {
        path: marks[path].missed(shown.marks)
        if path in marks
        else may_be_passed_over(path, tree.read(path) or b"", its)
        for path, its in lines.items()
    }


def switches(data: bytes, lines: Iterable[int]) -> list[dict[str, bool]]:
    """For each branch that holds some of these lines: the macros to define or undefine, to get into it."""
    found = []
    for line, statement in sorted(at_lines(statements(data.decode("latin-1"), "c"), lines).items()):
        wanted: dict[str, bool] = {}
        for branch in branches_of(statement, line):
            for test in (*branch.earlier, branch):
                code = re.sub(r"(?s)/\*.*?\*/|//.*", "", test.text)
                keyword, text = re.findall(r"(?s)#\s*(\w+)(.*)", code)[0]
                for negated, name in re.findall(r"(!?)\s*(?:defined[\s(]*)?\b([A-Za-z_]\w*)", text):
                    is_guard = keyword == "ifndef" and re.search(rf"#\s*define\s+{name}\b".encode(), data)
                    if not (is_guard or _NOT_A_SWITCH.fullmatch(name)):
                        wanted[name] = (test is branch) == (not negated and "ndef" not in keyword)
        if wanted and wanted not in found:
            found.append(wanted)
    return found
