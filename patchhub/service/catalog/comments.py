"""Keep a manifest's comments when it is rewritten. Each stays with its key, or else with its table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from patchhub.service.catalog.reading import read_toml

_PIECE = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^\\"])*"|'[^']*'|#[^\n]*|[^"'#\[\]{}\n]+|.''',
    re.DOTALL,
)


@dataclass
class _Statement:
    """A header, or a key with its value."""

    text: str = ""
    above: list[str] = field(default_factory=list)
    beside: str = ""
    place: tuple[str, ...] = ()


def _statements(text: str) -> Iterator[_Statement]:
    """The last one has no text, only the comments that end the file."""
    now, depth = _Statement(), 0
    for piece in _PIECE.findall(re.sub(r"\r+\n?", "\n", text) + "\n"):
        if piece.startswith("#"):
            if now.text.strip() and not depth:
                now.beside = piece
            else:
                now.above.append(piece)
        elif piece == "\n" and not depth:
            now.text = now.text.strip()
            if now.text:
                yield now
                now = _Statement()
        else:
            depth += (piece in "[{") - (piece in "]}")
            now.text += piece
    yield now


def _labelled_statements(text: str) -> list[_Statement]:
    """Label each statement. An array's table is identified by name, base or version, so it may be moved."""
    tables: list[list[_Statement]] = [[]]
    for it in _statements(text):
        if it.text.startswith("[") or not it.text:
            tables.append([])
        tables[-1].append(it)
    patch = ""
    for table in filter(None, tables):
        header = re.sub(r"[\s\"']", "", table[0].text.lower()) if table[0].text.startswith("[") else ""
        pairs = [next(iter(read_toml(it.text.encode()).items())) for it in table[bool(header) :] if it.text]
        values = dict(pairs)
        patch = str(values.get("name")) if header == "[[patch]]" else patch
        own = {
            "[[patch]]": patch,
            "[[patch.revision]]": f"{patch} {values.get('base')}",
            "[[release]]": str(values.get("version")),
        }.get(header, "")
        keys = [""] * bool(header) + [key for key, _ in pairs]
        for it, key in zip(table, keys, strict=False):
            it.place = (header, own, key)
    return [it for table in tables for it in table]


def carry_comments(old: str, new: str) -> str:
    """Return `new` with every comment of `old`. Both must be valid TOML."""
    if "#" not in old:
        return new
    made, before = _labelled_statements(new), _labelled_statements(old)
    by_place = {it.place: it for it in made}
    made[0].above, before[0].above = before[0].above, []
    for it in before:
        same = by_place.get(it.place)
        if same and not same.beside:
            same.beside, it.beside = it.beside, ""
        target = same or by_place.get((*it.place[:2], "")) or made[-1]
        target.above += [*it.above, *filter(None, [it.beside])]
    lines: list[str] = []
    for it in made:
        lines += [""] * (it.text.startswith("[") or bool(it.above and not it.text)) + it.above
        lines += filter(None, ["  ".join(filter(None, [it.text, it.beside]))])
    return "\n".join(lines) + "\n"
