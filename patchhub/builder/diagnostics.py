"""Reads a log for errors, and for signs that the machine failed and not the source."""

import posixpath
import re
from collections.abc import Collection, Iterator

from patchhub.builder.outcome import Diagnostic

SOURCE = "/src"
"""Where a container sees the source tree."""

MOST = 500
_LONGEST_LINE = 2000
_BLOCK = 1 << 18
COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")

_FORMS = tuple(
    re.compile(form)
    for form in (
        r"(?P<file>[^\s:][^:]*):(?P<line>\d{1,9}):(?:\d+:)? (?:[a-z ]*error|ERROR): (?P<message>.+)",
        r"(?P<file>[^\s(][^(]*)\((?P<line>\d{1,9})\): (?:catastrophic )?error(?: #[\w-]+)?: (?P<message>.+)",
        r"(?P<file>[^\s:][^:]*\.p(?:yx|xd|xi)):(?P<line>\d{1,9}):\d+: (?P<message>.+)",
        r"CMake Error at (?P<file>[^:]+):(?P<line>\d{1,9})(?: \(\w+\))?: (?P<message>.+)",
        r".*?: (?P<message>(?:undefined reference to|multiple definition of|cannot find -l).+)",
        r"(?:nvcc|ptxas|nvlink)\b.*?\b(?:fatal|error) *: (?P<message>.+)",
        r"(?!collect2)[\w+./<>-]+: (?:fatal )?error: (?P<message>.+)",
        r"g?make\S*: \*\*\* (?P<message>No rule to make target .+)",
        r"(?:CMake Error|ERROR): (?P<message>.+)",
        r"(?P<message>[\w.]+(?:Error|Exception): .+)",
    )
)
_ALARM = re.compile(r"error|fail|fatal|abort|assert|exception|fault|invalid", re.IGNORECASE)
_SIGNS = (
    "rror",
    "ERROR",
    "fatal",
    "Exception: ",
    "undefined reference",
    "multiple definition",
    "find -l",
    ".pyx:",
    ".px",
    "No rule",
)
"""A quick filter: every pattern in `_FORMS` contains one of these."""
# Signs of a machine failure, each with the context that it needs, since source code uses these words too.
_UNQUOTED = r"(?<![\"'\u2018]){}"
_MACHINE = {
    **dict.fromkeys(
        (
            "No space left on device",
            "Disk quota exceeded",
            "Input/output error",
            "Too many open files",
            "Cannot allocate memory",
            "virtual memory exhausted",
            "Memory allocation failure",
            "Resource temporarily unavailable",
            "annot fork",
            "can't start new thread",
            "unsupported GNU version",
            "CUDA driver version is insufficient",
            "no CUDA-capable device",
            "CUDA-capable device(s) is/are busy",
            "PTX was compiled with an unsupported toolchain",
        ),
        _UNQUOTED,
    ),
    **dict.fromkeys(("Killed", "Terminated"), r"(?:^|: |\] |\d ){}(?:$| signal|  )"),
    "out of memory": r"(?:(?<!assertion failed): |CUDA ){}",
    "signal": r"{}:? (?:9|15)\b",
    "SIGKILL": r"<Signals\.{}",
    "Error 1": r"\*\*\* .*{}(?:37|43)$",
}
_TROUBLE = re.compile("|".join(form.format(re.escape(sign)) for sign, form in _MACHINE.items()))
_QUOTED_SOURCE = re.compile(r"\s*\d+ \|")


def relative(path: str, folder: str = SOURCE) -> str:
    """A path that a tool printed in `folder`, from the root of the source tree if it lies inside."""
    return posixpath.normpath(posixpath.join(folder, path)).removeprefix(SOURCE + "/")


def _lines(block: str, signs: Collection[str] = ("",)) -> Iterator[str]:
    """The distinct lines that hold one of the signs, but no quoted source."""
    if signs := [sign for sign in signs if sign in block]:
        has_sign = re.compile("|".join(map(re.escape, signs))).search
        for line in filter(has_sign, dict.fromkeys(block.splitlines())):
            if line.strip() and not _QUOTED_SOURCE.match(line):
                yield line[:_LONGEST_LINE].rstrip()


class Scan:
    """Reads a log as it is printed, so that nothing is missed in a part that is not kept."""

    def __init__(self, folder: str = SOURCE) -> None:
        self._folder, self._waiting, self._trouble = folder, "", ""
        self._errors: dict[Diagnostic, None] = {}

    def add(self, data: bytes) -> None:
        self._waiting += data.decode()
        if len(self._waiting) > _BLOCK:
            whole = self._waiting.rfind("\n") + 1 or len(self._waiting)
            self._read(self._waiting[:whole])
            # The last lines are read again: a message may continue, and `end` needs them.
            again = self._waiting.find("\n", max(0, whole - _LONGEST_LINE), whole) + 1
            self._waiting = self._waiting[again or -_LONGEST_LINE :]

    def end(self) -> tuple[tuple[Diagnostic, ...], str]:
        """The errors in order, and the line that shows a failure of the machine or the toolchain, if any.

        It knows GCC, Clang, nvcc, Cython, linkers, Make, CMake, Meson and Python. For any other program, it
        gives the last lines that sound like errors.
        """
        self._read(self._waiting)
        lines = list(_lines(COLOUR.sub("", self._waiting)))
        last = [line for line in lines if _ALARM.search(line)][-3:] or lines[-1:]
        return tuple(self._errors or (Diagnostic(message=line.strip()) for line in last)), self._trouble

    def _read(self, block: str) -> None:
        block = COLOUR.sub("", block)
        if not self._trouble:
            self._trouble = next(filter(_TROUBLE.search, _lines(block, _MACHINE)), "").strip()[:300]
        for line in _lines(re.sub(r"(CMake Error at .{1,500}:)\n+ *", r"\1 ", block), _SIGNS):
            if len(self._errors) == MOST:
                break
            if match := next(filter(None, (form.fullmatch(line) for form in _FORMS)), None):
                parts = match.groupdict()
                file = relative(parts["file"], self._folder) if "file" in parts else ""
                found = Diagnostic(file=file, line=int(parts.get("line", 0)), message=parts["message"])
                self._errors[found] = None
