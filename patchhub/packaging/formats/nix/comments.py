"""Which comments belong to an entry of a list."""

import re
import textwrap

from patchhub.packaging.formats.nix.syntax import Expr

_PLURAL = re.compile(r"(?i)\b(?:patches|series|commits|these|both|following|backports|fixes for)\b")
_NUMBERED = re.compile(r"/\d{2,4}[-_][^/]*$")
_ENCLOSING = {"apply", "binary", "binding", "if", "list", "parenthesized", "with"}


def _sibling(place: Expr, *, after: bool) -> Expr | None:
    node = place.node.next_sibling if after else place.node.prev_sibling
    return Expr(place.document, node) if node else None


def _breaks(first: Expr, second: Expr) -> int:
    return first.document.data.count(b"\n", first.end, second.start)


def comments_above(place: Expr) -> list[Expr]:
    """The comments right before a place, up to a blank line, and not one that ends another's line."""
    found: list[Expr] = []
    before = _sibling(place, after=False)
    if before is None and place.parent and place.parent.kind in {"binding_set", "binary"}:
        return comments_above(place.parent)
    while before and before.kind == "comment" and _breaks(before, found[0] if found else place) < 2:
        earlier = _sibling(before, after=False)
        if earlier and earlier.node.is_named and earlier.kind != "comment" and not _breaks(earlier, before):
            break
        found.insert(0, before)
        before = earlier
    return found


def comments_beside(place: Expr) -> list[Expr]:
    after = _sibling(place, after=True)
    return [after] if after and after.kind == "comment" and not _breaks(place, after) else []


def entries_under(head: Expr) -> list[Expr]:
    """The entries that the comment above `head` speaks of: a run that looks like one series, or `head`."""
    plural = _PLURAL.search(comment_text(comments_above(head)))
    run = [head]
    while (after := _sibling(run[-1], after=True)) and after.node.is_named and after.kind != "comment":
        alike = all(_NUMBERED.search(it.text) for it in (head, after)) or all(
            it.kind == "parenthesized" and "fetch" in it.text for it in (head, after)
        )
        if _breaks(run[-1], after) > 1 or not (plural or alike):
            break
        run.append(after)
    return run


def head_of(element: Expr) -> Expr:
    """The entry above which this one's comment stands."""
    head = element
    while not comments_above(head) and (before := _sibling(head, after=False)) and before.node.is_named:
        if before.kind == "comment":
            return element
        head = before
    return head if comments_above(head) and element in entries_under(head) else element


def comment_text(comments: list[Expr]) -> str:
    lines = [it.text[1:] if it.text[0] == "#" else f" {it.text[2:-2].strip()}" for it in comments]
    return textwrap.dedent("\n".join(line.rstrip() for line in lines)).strip()


def reason(element: Expr) -> str:
    """An entry's own comments; failing those, the comments before the part of the list that holds it."""
    inside = element.every("comment")
    if own := [*comments_above(head_of(element)), *inside, *comments_beside(element)]:
        return comment_text(own)
    for place in (element, *element.ancestors()):
        if place is not element and place.kind not in _ENCLOSING:
            break
        operator = _sibling(place, after=False)
        joined = operator is not None and operator.text in {"++", "+"}
        if found := comments_above(place) or (comments_above(operator) if operator and joined else []):
            # Above `patches =`, a comment that speaks of one patch speaks of the first.
            before = _sibling(element, after=False)
            is_later = before and before.node.is_named and before.parent and before.parent.kind == "list"
            is_of_first = place.kind == "binding" and not _PLURAL.search(comment_text(found))
            return "" if is_later and is_of_first else comment_text(found)
        if joined or (place.kind == "list" and any(map(comments_above, place.children))):
            break
    return ""
