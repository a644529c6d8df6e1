"""Errors read from a log, and the signs that the machine, not the source, was at fault."""

import posixpath
import re

from patchhub.builder.outcome import Diagnostic

SOURCE = "/src"
"""Where a container sees the source tree."""

MOST = 500
COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")

_FORMS = tuple(
    re.compile(form)
    for form in (
        r"(?P<file>[^\s:][^:]*):(?P<line>\d+):(?:\d+:)? (?:[a-z ]*error|ERROR): (?P<message>.+)",
        r"(?P<file>[^\s(][^(]*)\((?P<line>\d+)\): (?:catastrophic )?error(?: #[\w-]+)?: (?P<message>.+)",
        r"CMake Error at (?P<file>[^:]+):(?P<line>\d+)(?: \(\w+\))?: (?P<message>.+)",
        r".*?: (?P<message>(?:undefined reference to|multiple definition of|cannot find -l).+)",
        r"(?:nvcc|ptxas|nvlink)\b.*?\b(?:fatal|error) *: (?P<message>.+)",
        r"(?!collect2)[\w+./<>-]+: (?:fatal )?error: (?P<message>.+)",
        r"(?:CMake Error|ERROR): (?P<message>.+)",
        r"(?P<message>[\w.]+(?:Error|Exception): .+)",
    )
)
_ALARM = re.compile(r"error|fail|fatal|abort|assert|exception|fault|invalid", re.IGNORECASE)
_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|(?:Killed|Terminated) signal terminated program"
    r"|\*\*\* .*(?:Killed|Terminated|Error 137|Error 143)$"
    r"|virtual memory exhausted|out of memory allocating|Cannot allocate memory|died due to signal (?:9|15)"
    r"|[Cc]annot fork|(?:fork|spawn)\w*: (?:retry: )?Resource temporarily unavailable"
    r"|unsupported GNU version|CUDA driver version is insufficient|no CUDA-capable device"
    r"|PTX was compiled with an unsupported toolchain|CUDA-capable device\(s\) is/are busy"
)
_QUOTED_SOURCE = re.compile(r"\s*\d+ \|")


def relative(path: str, folder: str = SOURCE) -> str:
    """A path that a tool printed in `folder`, from the root of the source tree if it lies inside."""
    return posixpath.normpath(posixpath.join(folder, path)).removeprefix(SOURCE + "/")


def _lines(log: str) -> list[str]:
    lines = COLOUR.sub("", log).splitlines()
    return [line[:2000].rstrip() for line in lines if line.strip() and not _QUOTED_SOURCE.match(line)]


def parse(log: str, folder: str = SOURCE) -> list[Diagnostic]:
    """The errors of GCC, Clang, nvcc, linkers, CMake, Meson and Python, in order."""
    found: dict[Diagnostic, None] = {}
    for line in _lines(re.sub(r"(?m)^(CMake Error at .*:)\n+ *", r"\1 ", log)):
        if match := next(filter(None, (form.fullmatch(line) for form in _FORMS)), None):
            parts = match.groupdict()
            file = relative(parts["file"], folder) if "file" in parts else ""
            found[Diagnostic(file=file, line=int(parts.get("line", 0)), message=parts["message"])] = None
            if len(found) == MOST:
                break
    return list(found)


def last_words(log: str) -> list[Diagnostic]:
    """For a failed program that follows no known form: its last lines that sound like errors."""
    lines = _lines(log)
    alarming = [line for line in lines if _ALARM.search(line)]
    return [Diagnostic(message=line.strip()) for line in dict.fromkeys(alarming[-3:] or lines[-1:])]


def machine_trouble(log: str) -> str:
    """The line that shows that the machine or the toolchain gave out, if there is one."""
    return next((line.strip()[:300] for line in _lines(log) if _MACHINE.search(line)), "")
