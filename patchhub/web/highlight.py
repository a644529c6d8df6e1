"""One line of code as markup: its syntax coloured, and the words that differ marked."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Literal, Name, String, is_token_subtype

from patchhub.diff.line_diff import edits

MAX_LINE = 1000
"""Longer lines are truncated."""

_MAX_COLOURED = 240
"""Only short lines are lexed, one at a time, so that no input can make a lexer slow."""
_LANGUAGES = {
    "cpp": ".c .h .cc .cpp .cxx .hh .hpp .hxx .cu .cuh .inl .cl .hip",
    "python": ".py .pyi .pyx .bzl .bazel",
    "bash": ".sh .bash .ac",
    "cmake": ".cmake CMakeLists.txt",
    "make": ".mk .am Makefile",
    "meson": "meson.build",
    "javascript": ".js .mjs .ts",
    "rust": ".rs",
    "go": ".go",
    "java": ".java",
    "nix": ".nix",
    "toml": ".toml",
    "yaml": ".yml .yaml",
}
_LANGUAGE = {ending: language for language, endings in _LANGUAGES.items() for ending in endings.split()}
_CLASSES = (
    (Comment.PreprocFile, "s"),
    (Comment.Preproc, "k"),
    (Comment, "c"),
    (Keyword, "k"),
    (String, "s"),
    (Literal.Number, "m"),
    (Name.Function, "f"),
    (Name.Class, "f"),
)
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_INVISIBLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]")
_MAX_WORDS = 4000


def visible_text(data: bytes) -> str:
    """A line as text. Invisible and bidirectional control characters are shown as code points."""
    text = data[: 4 * MAX_LINE + 4].removesuffix(b"\n").removesuffix(b"\r").decode(errors="backslashreplace")
    if len(text) > MAX_LINE:
        text = f"{text[:MAX_LINE]}… ({len(data):,} bytes)"
    return _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def language_of(path: str) -> str | None:
    name = PurePosixPath(path.removesuffix(".in"))
    return _LANGUAGE.get(name.name) or _LANGUAGE.get(name.suffix)


@lru_cache(maxsize=len(_LANGUAGES))
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


@lru_cache(maxsize=4096)
def _classes(text: str, language: str) -> str:
    """The one-letter CSS class of each character, or a space."""
    if language == "cpp" and text.lstrip().startswith(("* ", "*/")):
        return "c" * len(text)
    found = "".join(
        next((name for kind, name in _CLASSES if is_token_subtype(token, kind)), " ") * len(value)
        for _, token, value in _lexer(language).get_tokens_unprocessed(text + "\n")
    )
    return found[: len(text)].ljust(len(text))


def markup(text: str, language: str | None, marked: Collection[int] = ()) -> Markup:
    classes = _classes(text, language) if language and len(text) <= _MAX_COLOURED else " " * len(text)
    out = []
    for is_marked, places in groupby(range(len(text)), lambda at: at in marked):
        inner = []
        for name, group in groupby(places, classes.__getitem__):
            run = list(group)
            piece = escape(text[run[0] : run[-1] + 1])
            inner.append(piece if name == " " else Markup('<span class="{}">{}</span>').format(name, piece))
        out.append(
            Markup("<mark>{}</mark>").format(Markup().join(inner)) if is_marked else Markup().join(inner)
        )
    return Markup().join(out)


def differences(old: Sequence[str], new: Sequence[str]) -> tuple[list[set[int]], list[set[int]]]:
    """For each line of each side, the offsets of changed words. Sides that share little get no marks."""
    marks = [set[int]() for _ in old], [set[int]() for _ in new]
    sides = [
        [
            (row, found)
            for row, line in enumerate(lines)
            for found in _WORD.finditer(line)
            if not found[0].isspace()
        ]
        for lines in (old, new)
    ]
    if not all(0 < len(side) <= _MAX_WORDS for side in sides):
        return marks
    found = edits(*([word[0] for _, word in side] for side in sides))
    shared = len(sides[0]) - sum(edit.a_end - edit.a_start for edit in found)
    for edit in found if 3 * shared >= min(map(len, sides)) else ():
        for side, own, (start, end) in zip(sides, marks, (edit[:2], edit[2:]), strict=True):
            for row, group in groupby(side[start:end], lambda it: it[0]):
                words = [word for _, word in group]
                own[row].update(range(words[0].start(), words[-1].end()))
    return marks
