"""Reads the log of a failed build for missing headers, programs, libraries and modules."""

import re
from typing import Literal, NamedTuple

from patchhub.builder.diagnostics import COLOUR

Kind = Literal["header", "program", "library", "module", "macro", "other"]


class Missing(NamedTuple):
    """For the kind `other`, `name` is the whole error line."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        kinds = {"module": "the Python module", "macro": "the autoconf macro"}
        if self.kind == "other":
            return f"something ({self.name})"
        return f"{kinds.get(self.kind, f'the {self.kind}')} {self.name}"


_NAME = r"([A-Za-z0-9_][\w.+-]*)"
_HEADER = r"([\w./+-]+\.(?:h|hpp|hh|cuh))"
_INCLUDE = (
    r"fatal error: ([^\s:]+): No such file or directory",
    r"fatal error: '([^']+)' file not found",
    r'cannot open source file "([^"]+)"',
)
_FORMS: dict[Kind, tuple[str, ...]] = {
    "module": (
        r"No module named '(\w+)",
        rf"No matching distribution found for {_NAME}",
        rf"'pip', .*'{_NAME}[^']*'\]' returned non-zero",
        r"(?i)\b(cython|numpy|torch|pybind11)\b.{0,30}(?:is required|not installed|not found|needs to be installed)",
        r"'(\w+)\.px[di]' not found",
    ),
    "macro": (
        r"undefined (?:or overquoted )?macro: (\w+)",
        r"syntax error near unexpected token .*\n.*`\s*([A-Z]+_\w+)\(",
    ),
    "header": (
        *_INCLUDE,
        rf"(?i)(?:error|fatal).*?\b(?:find|locate|missing|header|need|needs|without) [<'\"]?{_HEADER}",
        rf"(?i)(?:error|fatal).*?[ <'\"]{_HEADER}[>'\"]? (?:header |file )*(?:not found|is missing|is required|required)",
    ),
    "program": (
        rf"(?m)[:/] ?{_NAME}: (?:command )?not found$",
        rf"(?m)^(?:g?make(?:\[\d+\])?|(?:/usr/bin/)?env): '?{_NAME}'?: (?:No such file or directory|Command not found)",
        r"(?m)\[Errno 2\] No such file or directory: '([\w+-]+)'$",
        rf"(?m)/{_NAME}: bad interpreter",
        rf"ERROR: Program '{_NAME}[^']*' not found",
        rf"{_NAME} executable not found",
        rf"Can't exec \"{_NAME}\"",
        rf"Unknown compiler\(s\): \[\['{_NAME}'",
        r"No CMAKE_(\w+)_COMPILER could be found",
        r"(CMake) 4[\d.]* or higher is required",
        rf"(?i)(?:error|fatal).*?(?:could not|cannot|can't|unable to) (?:find|run|locate) [`'\"]?{_NAME}",
    ),
    "library": (
        rf"No package '{_NAME}' found",
        rf"Package '{_NAME}',.* not found",
        rf"Package {_NAME} was not found",
        rf"ERROR: Dependency (?:lookup for |[\"']){_NAME}",
        rf"ERROR: .*library '{_NAME}' not found",
        rf"Could NOT find {_NAME}",
        rf"configuration file (?:provided by|for package)\s+\"{_NAME}\"",
        rf"Could not find {_NAME}_(?:LIBRARY|INCLUDE_DIR)",
        r"(?m)^[ \t]*([A-Z0-9]+)_(?:LIBRARY|LIBRARIES|INCLUDE_DIRS?)\w*(?: \(ADVANCED\))?\n\s+(?:linked by|used as)",
        rf"cannot find -l{_NAME}",
        r"(?m)^[ \t]+(CUDA::\w+)$",
        rf"(?i)(?:error|fatal).*?(?:could not|cannot|can't|unable to) (?:find|locate) (?:the )?[`'\"]?{_NAME}",
        rf"(?i)(?:error|fatal).*? {_NAME} (?:library |development files |headers |libs )*(?:was |is |are )?(?:not found|required|missing)",
    ),
}
# Lines about optional features, which a build can do without.
_OPTIONAL = re.compile(
    r"(?m)^(?:-- (?!  No package|  Package )|checking |Run-time dependency |Program |Library |Has header |.*WARNING|.*[Ww]arning:).*\n"
)
_OF_THE_SOURCE = re.compile(
    r"(?m)^(?:\S+\.(?:c|cc|cpp|cxx|cu|h|hpp):\d+:(?!.*fatal error: \S+:? (?:No such|file not)).*|[ \t]*\d+ \|.*|.*Cannot find source file.*)\n"
)
_LAST_CHECK = re.compile(
    r"(?m)^checking for (.+?)\.\.\. (?:no|not found)\n(?=(?:(?!checking).*\n)*configure: error)"
)
_COMPLAINT = re.compile(
    r"(?im)^.*(?:not found|not be found|(?:could not|cannot|can't|unable to) (?:find|locate)|is missing|is required"
    r"|not installed|please install|must be installed|could not resolve host|name resolution|network is unreachable"
    r"|downloading is disabled|download.{0,40} fail|does not contain a CMakeLists|submodule).*$"
)
_TAIL = 200_000
_LAST_LINES = 40
"""Something that a build missed before this many last lines was usually optional."""


def headers(log: str) -> list[Missing]:
    """The missing headers that stopped a compiler."""
    return list(dict.fromkeys(Missing("header", it) for form in _INCLUDE for it in re.findall(form, log)))


def from_setup_log(log: str) -> list[Missing]:
    """What a set-up lacks, most certain first. An error that names nothing comes last."""
    log = COLOUR.sub("", log)
    log = "".join(f"{line[:500]}\n" for line in log[-_TAIL:].splitlines())
    told = _OF_THE_SOURCE.sub("", _OPTIONAL.sub("", log))
    last = "".join(told.splitlines(keepends=True)[-_LAST_LINES:])
    found = _named(last) or _named(told)
    found[:0] = [it for said in _LAST_CHECK.findall(log) for it in _checked(said)]
    found += [Missing("other", line.strip()[:200]) for line in _COMPLAINT.findall(last)[-1:]]
    return list(dict.fromkeys(found))


def _named(text: str) -> list[Missing]:
    return [
        Missing(kind, name.rstrip("."))
        for kind, forms in _FORMS.items()
        for form in forms
        for name in re.findall(form, text)
    ]


def _checked(said: str) -> list[Missing]:
    """From configure's `checking for ...`."""
    if re.fullmatch(_HEADER, said):
        return [Missing("header", said)]
    if library := re.search(rf" in -l{_NAME}", said):
        return [Missing("library", library[1])]
    named = re.fullmatch(rf"{_NAME}(?: [<>=].*)?", said)
    return [Missing("library", named[1]), Missing("program", named[1])] if named else []
