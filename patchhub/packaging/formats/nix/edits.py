"""Take an entry out of its expression, or put a file in its place, and leave every other byte alone."""

import re
from collections.abc import Iterator

from patchhub.packaging.formats.nix import comments
from patchhub.packaging.formats.nix.syntax import Expr


def replace_entry(element: Expr, text: str) -> bytes:
    data = element.document.data
    return data[: element.start] + text.encode() + data[element.end :]


def remove_entry(element: Expr) -> bytes:
    parent = element.parent
    if parent and parent.kind == "list":
        own = comments.comments_above(element) if len(comments.entries_under(element)) == 1 else []
        return cut(
            element.document.data,
            [*own, element][0].start,
            [element, *comments.comments_beside(element)][-1].end,
        )
    return _without_operand(parent if parent and parent.kind == "apply" else element)


def cut(data: bytes, start: int, end: int) -> bytes:
    """Whole lines if the span has them to itself, with the blank line that set it apart."""
    before, after = data[:start], data[end:]
    rest = re.match(rb"[ \t]*\r?\n", after)
    if not (rest and before.rstrip(b" \t").endswith(b"\n")):
        return before.rstrip(b" \t") + after if rest else before + after.lstrip(b" \t")
    before, after = before.rstrip(b" \t"), after[rest.end() :]
    blank_above, blank_below = re.search(rb"(?<=\n)[ \t]*\r?\n\Z", before), re.match(rb"[ \t]*\r?\n", after)
    if blank_below and (blank_above or before.rstrip().endswith((b"[", b"{", b"let"))):
        return before + after[blank_below.end() :]
    return (
        before[: blank_above.start()] + after
        if blank_above and re.match(rb"\s*(?:[]}]|in\b)", after)
        else before + after
    )


def _without_operand(operand: Expr) -> bytes:
    """`a ++ lib.optional test patch` loses its operand and one `++`."""
    while operand.parent and operand.parent.kind == "parenthesized":
        operand = operand.parent
    chain = operand
    while chain.parent and chain.parent.operator == "++":
        chain = chain.parent
    operands, data = list(_operands(chain)), operand.document.data
    if len(operands) == 1:
        return replace_entry(operand, "[ ]")
    if index := operands.index(operand):
        previous = operands[index - 1]
        end = [operand, *comments.comments_beside(operand)][-1].end
        if remark := comments.comments_beside(previous):
            return data[: remark[0].end] + (b"" if data[end : end + 1] in b"\r\n" else b"\n") + data[end:]
        return data[: previous.end] + data[end:]
    joiner = next(it["operator"] for it in operand.ancestors() if it["operator"].start >= operand.end)
    start = [*comments.comments_above(operand), operand][0].start
    between = data[[operand, *comments.comments_beside(operand)][-1].end : joiner.start].lstrip()
    return data[:start] + between + data[joiner.end :].lstrip(b" \t")


def _operands(place: Expr) -> Iterator[Expr]:
    if place.operator == "++":
        yield from _operands(place["left"])
        yield from _operands(place["right"])
    else:
        yield place
