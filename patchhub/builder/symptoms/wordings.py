"""Recognises the same error in the wordings of GCC, Clang, nvcc, MSVC and the linkers."""

import re
from typing import NamedTuple

# NAME is what the complaint is about, and OWNER the class or namespace that lacks it.
_WORDINGS = {
    "undeclared": (
        "'NAME' (?:was not declared in this scope|undeclared|has not been declared|does not name a)",
        "(?:undeclared (?:identifier|function)|unknown type name|implicit declaration of function) 'NAME'",
        "no template named 'NAME'(?! in)",
        "identifier 'NAME' is undefined",
        "'NAME' ?: (?:undeclared identifier|identifier not found)",
    ),
    "no member": (
        "'NAME'(?: ?:)? is not a member of 'OWNER'",
        "'NAME' in (?:namespace )?'OWNER' does not name a",
        "no (?:member|type|template) named 'NAME' in (?:namespace )?'OWNER'",
        r"'OWNER'(?: \{aka '[^']*'\})? has no (?:member|field) (?:named )?'NAME'",
    ),
    "no header": (
        r"error: (?P<name>[^\s:']+): no such file or directory",
        "'NAME' file not found",
        "(?:cannot|could not) open (?:source|include) file:? 'NAME'",
    ),
    "no overload": (
        "no matching (?:member )?(?:function for call to|constructor for initialization of) 'NAME'",
        "no instance of (?:overloaded function|function template|constructor) 'NAME' matches",
        "'NAME' ?: no matching overloaded function",
    ),
    "redefined": (
        "(?:redefinition|redeclaration) of 'NAME'",
        "'NAME'(?: has already been (?:defined|declared)| ?: redefinition)",
    ),
    "incomplete": (
        "incomplete (?:class )?type 'NAME'",
        "(?:invalid )?use of undefined type 'NAME'",
        "incomplete definition of type 'NAME'",
    ),
    "no symbol": (
        "undefined reference to 'NAME'",
        r"(?:undefined symbol:|unresolved external symbol) '?(?P<name>[\w:]+)",
    ),
    "two symbols": ("multiple definition of 'NAME'", r"duplicate symbol:? '?(?P<name>[\w:]+)"),
    "no library": (r"(?:cannot find|unable to find library|library not found for) -(?P<name>l[\w+.-]+)",),
    "no option": (
        "(?:unrecognized command.line option|unknown (?:argument:?|option)|unsupported option) 'NAME'",
    ),
}
_PATTERNS = [
    (kind, re.compile(it.replace("NAME", "(?P<name>[^']{1,300})").replace("OWNER", "(?P<owner>[^']{1,300})")))
    for kind, wordings in _WORDINGS.items()
    for it in wordings
]
_QUOTES = str.maketrans(dict.fromkeys('\u2018\u2019\u201c\u201d`"', "'"))


class Complaint(NamedTuple):
    kind: str
    names: tuple[str, ...]


def complaint(line: str) -> Complaint | None:
    text = " ".join(line.lower().translate(_QUOTES).split())
    for kind, pattern in _PATTERNS:
        if found := pattern.search(text):
            if kind in {"no header", "no library", "no option"}:
                return Complaint(kind, (re.split(r"[/\\]", found["name"])[-1],))
            names = _qualified(found["name"])
            if kind == "no member":
                return Complaint(kind, (_qualified(found["owner"])[-1], names[-1]))
            if kind == "undeclared" and len(names) > 1:
                return Complaint("no member", (names[-2], names[-1]))
            return Complaint(kind, (names[-1],))
    return None


def _qualified(text: str) -> list[str]:
    """The parts of a name, without the type, arguments and parameters that some compilers add."""
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    names: list[str] = re.findall(r"[\w:~]+", text.partition("(")[0].partition("[")[0]) or [text]
    return names[-1].removeprefix("::").split("::")
