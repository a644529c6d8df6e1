"""Strips the colours, prefixes and line wraps that terminals, build systems and CI jobs add to a log."""

import html
import re
from collections.abc import Iterator

_ESCAPE = (
    r"(?:\x1b|\^\[|\\+(?:[eE]|0?33|x1[bB]|u001[bB]|u\{1[bB]\})|[␛←\ufffd]|<?ESC>?|\#033|<0x1[bB]>|&\#27;)"
)
_COLOUR = re.compile(
    rf"""(?x)
      {_ESCAPE} \[ [0-9;:?]* [A-Za-z]
    | {_ESCAPE} \]8;; [^\x07\x1b\s]*? (?: \x07 | \^G | {_ESCAPE}\\ )  # a link
    | {_ESCAPE} \(B
    | \[ (?: \d{{1,3}} (?:;\d{{1,3}})* m (?!s?\]) | m (?=\[K) ) (?:\[K)?  # with the escape character lost
    """
)
_MISREAD_QUOTE = re.compile("â€[˜™]")  # noqa: RUF001
_PREFIX = re.compile(
    r"""(?x)
      (?: [^\t]*\t ){0,2} \ufeff? \[? \d{4}[-/]\d\d[-/]\d\d [T ] \d\d:\d\d:\d\d [.,\d]*
          (?:Z|[+-]\d\d:?\d\d)? \]? (?: \ \d\d[OE][ +]? )?
    | \[? \d\d:\d\d:\d\d [.,\d]* \]?
    | [A-Z][a-z]{2} \ +\d+ \ \d\d:\d\d:\d\d \ \S+ \ \S+:   # syslog
    | \ * [\w.+-]* > (?!>)                               # Nix, MSBuild, a quoted mail
    | \#\d+ \ \d+\.\d+                                   # Docker
    | \[ \ *\d+ (?: \.\d+ | s | % | /\d+ ) \]            # OBS, CMake, ninja
    | [A-Za-z][\w.-]* \ +\|                              # Compose
    | (?:DEBUG|INFO) \ \S+:\d+:                          # mock
    | (?: warning:\ )? \S+@[\d.]+: | \ *cargo:warning= | \#\#\[\w+\] | npm\ (?:ERR!|error)
    """
)
_BEFORE_DIAGNOSTIC = re.compile(r"\S.*?\s(?=[^\s:]+(?::\d+)+: (?:fatal )?(?:error|warning)\b)")
_NEW_MESSAGE = re.compile(r"(?i)\b(?:error|warning|note)\b|:\d+:|\||^\W*$|undefined")
_NARROWEST = 60


def strip_colours(text: str) -> str:
    """Without colour codes, real or spelt out, and with quotes that a web page or an encoding hid."""
    text = re.sub(
        r"&(?:quot|apos|[lg]t|amp|#x?\w{2,4});", lambda it: html.unescape(it[0]), _COLOUR.sub("", text)
    )
    return _MISREAD_QUOTE.sub("'", text)


def strip_prefix(line: str) -> str:
    while found := _PREFIX.match(line):
        line = line[found.end() :].removeprefix(" ")
    return line


def messages(symptom: str) -> Iterator[tuple[str, str]]:
    """The messages in a pasted symptom, with wrapped lines joined, each paired with its original text."""
    pasted = symptom.splitlines()
    lines = [strip_prefix(strip_colours(line)) for line in pasted]
    start = 0
    for end in range(1, len(lines) + 1):
        if end < len(lines) and _continues(lines[end - 1], lines[end]):
            continue
        shown = " ".join(line.strip() for line in pasted[start:end])
        for glue in (" ", "") if len(lines[start]) >= _NARROWEST else (" ",):
            text = glue.join(lines[start:end]).strip()
            found = _BEFORE_DIAGNOSTIC.match(text)
            yield text[found.end() :] if found else text, shown
        start = end


def _continues(line: str, following: str) -> bool:
    """Whether a message was wrapped here: by a terminal at its edge, or by a program between words."""
    if _NEW_MESSAGE.search(following) or line.rstrip().endswith((".", ":", ";", "]", ")")):
        return False
    indents = [len(it) - len(it.lstrip()) for it in (line, following)]
    is_lower = not following.lstrip()[0].isupper()
    return is_lower and (indents[0] == indents[1] > 0 or (len(line) >= _NARROWEST and not indents[1]))
