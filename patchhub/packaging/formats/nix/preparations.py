"""What a command that runs before the patches does to the source."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from patchhub.conditions.syntax import ALWAYS
from patchhub.packaging.formats.nix.shell import HOLE, Command
from patchhub.packaging.model import Preparation

Kind = Literal["dos2unix", "unix2dos", "unknown"]
Resolver = Callable[[str], str | None]
"""From a word to a path from the source's top, if it is known to be one."""

_CONVERTERS: dict[str, Kind] = {
    "dos2unix": "dos2unix",
    "fromdos": "dos2unix",
    "unix2dos": "unix2dos",
    "todos": "unix2dos",
}
_IDLE_OPTIONS = {"-q", "--quiet", "-k", "--keepdate", "-o", "--oldfile", "-v", "--"}
_STRIPS_CR = re.compile(r"s(.)(?:\\r|\r|\\x0[dD])\$?\1\1g?")
_CHANGE_THEIR_ARGUMENTS = {
    *("sed", "rm", "rmdir", "cp", "mv", "ln", "touch", "install", "truncate", "tee", "for", "chown", "find"),
    *("substitute", "substituteAll", "substituteAllInPlace", "substituteInPlace", *_CONVERTERS),
}
_ONLY_PRINT = {"echo", "printf", "cat", "tr", "iconv", "grep", "head", "tail", "awk"}
_NO_COMMAND = re.compile(r"|fi|done|esac|\}|\[\[?|set|shopt|local|unset|true|:|\w+\+?=.*", re.DOTALL)


def preparation(name: str, words: Sequence[str], command: Command, resolve: Resolver) -> Preparation | None:
    place = command.place.document.name, command.line
    if command.is_plain and command.when == ALWAYS and not command.is_redirected:
        name = name.rpartition("/")[2]
        kind, globs = _found(words) if name == "find" else _conversion(name, words)
        files = [it for glob in globs if (it := resolve(glob))]
        if kind != "unknown" and len(files) == len(globs) > 0:
            return Preparation(kind, tuple(files), *place, is_shallow=name != "find")
    if _NO_COMMAND.fullmatch(name) or (name in _ONLY_PRINT and not command.is_redirected):
        return None
    paths = [resolve(it) for it in words if it and not it.startswith("-")]
    is_clear = name in _CHANGE_THEIR_ARGUMENTS | _ONLY_PRINT and paths and "" not in paths
    if not is_clear or (paths[-1] is None and name != "substituteInPlace") or not any(paths):
        return Preparation("unknown", ("*",), *place)
    return Preparation("unknown", tuple(filter(None, paths)), *place)


def _conversion(name: str, words: Sequence[str]) -> tuple[Kind, list[str]]:
    r"""`dos2unix FILES`, and `sed -i 's/\r$//' FILES`."""
    if name == "sed" and "-i" in words:
        script, *files = [it for it in words if it not in {"-i", "-e"}] or [""]
        return "dos2unix" if _STRIPS_CR.fullmatch(script) else "unknown", files
    return _CONVERTERS.get(name, "unknown"), [it for it in words if it not in _IDLE_OPTIONS]


def _found(words: Sequence[str]) -> tuple[Kind, list[str]]:
    """`find FOLDER -type f -name GLOB -exec dos2unix {} +`."""
    text = "\n".join(words).replace("\n-type\nf", "")
    found = re.fullmatch(r"([^-\n][^\n]*)(?:\n-name\n([^\n]+))?\n-exec\n(.+)\n\{\}\n[+;]", text, re.DOTALL)
    if not found or HOLE in (found[2] or ""):
        return "unknown", []
    name, *rest = found[3].split("\n")
    kind, more = _conversion(name.rpartition("/")[2], rest)
    glob = found[2] or "*"
    globs = [glob] if glob.startswith("*") else [glob, f"*/{glob}"]
    return "unknown" if more else kind, [f"{found[1]}/{it}" for it in globs]
