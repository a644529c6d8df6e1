"""Language rules for the merge: where whitespace matters, how blocks nest, and whether a file parses."""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from xml.parsers import expat

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.parsing import parse_error
from patchhub.rebase.code.text import Text, tokens

_C = frozenset(".c .h .cc .hh .cpp .hpp .cxx .hxx .cu .cuh .inl .ipp .m .mm .cl .hip".split())
_BRACED = _C | {".java", ".cs", ".rs", ".proto", ".css"}
_PYTHON = frozenset((".py", ".pyi", ".bzl"))
_WITHOUT_BLOCK_WORDS = _BRACED | _PYTHON | {".js", ".ts", ".go"}
_WRAPPED = _WITHOUT_BLOCK_WORDS | {".cmake", ".json", ".erl", ".nix"}
_INDENTED = _PYTHON | {".pyx", ".pxd", ".pxi", ".yml", ".yaml", ".mk", ".hs", ".nim", ".rst"}
_COMMANDS = frozenset((".sh", ".bash", ".zsh", ".bat", ".yml", ".yaml"))
_INDENTED_NAMES = ("sconstruct", "sconscript", "wscript", "snakefile")
_C_NOISE = re.compile(rb"""//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]++|\\.)*+"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
_CONDITIONAL = re.compile(rb"\n[ \t]*+#[ \t]*(if|elif|else|endif)")
_DIRECTIVE = re.compile(rb"\s*#\s*(?:(if)|(el)|(endif))")
_KEYWORD = re.compile(
    rb"(?i)\s*(?:(if(?:n?eq|n?def)?|foreach|function\s*\(|macro\s*\()|(else|elif|elseif)"
    rb"|(end(?:if|foreach|function|macro)|fi))(?:\b|(?<=\())(?!.*\bfi\b)"
)


class BlockBalance(NamedTuple):
    """How many blocks some lines close that were open before them, and how many they leave open."""

    closes: int
    opens: int


@lru_cache(maxsize=4096)
def kind(path: str) -> str:
    """A file's type. Moved code is looked for only in files of the same type."""
    name = path.rpartition("/")[2].lower().removesuffix(".in")
    suffix = name[name.rfind(".") :] if "." in name[1:] else ""
    if suffix in _C:
        return ".c"
    if name.startswith(("makefile", "gnumakefile", "kbuild")) or suffix in {".mk", ".mak", ".am"}:
        return ".mk"
    return ".cmake" if name == "cmakelists.txt" else suffix


def indentation_is_meaning(path: str) -> bool:
    return kind(path) in _INDENTED or path.rpartition("/")[2].lower().startswith(_INDENTED_NAMES)


def significant_tokens(path: str, lines: Iterable[bytes]) -> list[bytes]:
    """The tokens that must be equal for lines to mean the same. In shell commands, spaces count too."""
    language, found = kind(path), []
    for line in lines:
        found += tokens([line])
        if language in _COMMANDS or (language == ".mk" and line.startswith(b"\t")):
            found += line.split()
    return found


def wraps_freely(path: str) -> bool:
    """Whether a formatter may break this language's lines without marking the break."""
    return kind(path) in _WRAPPED


def nesting(path: str, lines: Iterable[bytes]) -> BlockBalance:
    last = deque(nestings_along(path, lines), maxlen=1)
    return last[0] if last else BlockBalance(0, 0)


def nestings_along(path: str, lines: Iterable[bytes]) -> Iterator[BlockBalance]:
    """The nesting of the first line, of the first two, and so on."""
    blocks = _DIRECTIVE if kind(path) in _WITHOUT_BLOCK_WORDS else _KEYWORD
    depth = lowest = 0
    for line in lines:
        moves = [1 if char in b"{([" else -1 for char in _C_NOISE.sub(b"", line) if char in b"{([])}"]
        if word := blocks.match(line) or _DIRECTIVE.match(line):
            moves[:0] = [1] if word[1] else [-1, 1] if word[2] else [-1]
        for move in moves:
            depth += move
            lowest = min(lowest, depth)
        yield BlockBalance(-lowest, depth - lowest)


def is_condition(line: bytes) -> bool:
    return re.match(rb"(?i)[\s#}]*(?:else\s*|el)?if(?:n?def|n?eq)?\b", line) is not None


@memoize
def declares(code: Text, name: bytes) -> bool:
    """Whether some code seems to assign, declare or import a name, or to make it a build target."""
    forms = (
        rb"%s\s*[:?]?=[^=]",
        rb"(?:#\s*define|import|class)\s+%s\b",
        rb"from\s.*\simport\s.*\b%s\b",
        rb"(?i:add_library|add_executable|set|option)\s*\(\s*%s\b",
        rb"(?!(?:return|else|goto|case|delete|if)\b)(?:[\w:<>]+[ \t*&]+){1,6}%s\s*[;=\[(]",
    )
    lines = (part for row in code.mentions(name) for part in code.lines[row].splitlines(keepends=True))
    return any(re.match(b"|".join(form % name for form in forms), line.lstrip()) for line in lines)


def new_syntax_error(path: str, result: bytes, *sides: bytes) -> str | None:
    """Why a merged file does not parse, if its sides do.

    Macros often defeat the C grammars on the sides too, so brackets are counted as well.
    """
    for check in (syntax_error, parse_error):
        if (problem := check(path, result)) and not any(check(path, side) for side in sides):
            return problem
    return None


def syntax_error(path: str, data: bytes) -> str | None:
    """Why a file surely does not parse. Most grammars reject some valid code, so they are not asked here."""
    if kind(path) == ".cmake":
        return parse_error(path, data)
    parser = _PARSERS.get(kind(path))
    try:
        if parser:
            parser(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError, expat.ExpatError) as error:
        return " ".join(str(error).split()) or type(error).__name__
    return None


def _python(data: bytes) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ast.parse(data, "the result")


def _yaml(data: bytes) -> None:
    import yaml  # noqa: PLC0415 - slow to import, and seldom needed

    try:
        nodes = list(yaml.compose_all(data, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
    seen = set()
    while nodes:
        if (node := nodes.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, yaml.MappingNode):
            _distinct([(key.value, value) for key, value in node.value if isinstance(key, yaml.ScalarNode)])
            nodes += (value for _, value in node.value)
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value


def _distinct(pairs: Iterable[tuple[str, object]]) -> None:
    """Parsers let the later of two equal keys win, which would undo one side's change."""
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise ValueError(f"the key {key} is there twice")


def _braces(data: bytes) -> None:
    code = _C_NOISE.sub(b"", data)
    if b"/*" in code:
        raise ValueError("a comment is never closed")
    for opener, closer in ("{}", "()"):
        if code.count(opener.encode()) != code.count(closer.encode()):
            raise ValueError(f"'{opener}' and '{closer}' do not pair up")
    branches: list[bytes] = []
    for word in _CONDITIONAL.findall(b"\n" + code):
        if word != b"if" and (not branches or (branches.pop() == b"else" and word != b"endif")):
            raise ValueError(f"an #{word.decode()} has no #if")
        if word != b"endif":
            branches.append(word)
    if branches:
        raise ValueError("an #if has no #endif")


_PARSERS: dict[str, Callable[[bytes], object]] = {
    **dict.fromkeys(_BRACED, _braces),
    **dict.fromkeys(_PYTHON, _python),
    ".json": lambda data: json.loads(data, object_pairs_hook=_distinct),
    ".toml": lambda data: tomllib.loads(data.decode()),
    ".xml": lambda data: expat.ParserCreate().Parse(data, True),  # noqa: FBT003
    ".yaml": _yaml,
    ".yml": _yaml,
}
