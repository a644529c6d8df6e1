"""Remove what dropped patches have left empty or unused. What was so before stays."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from patchhub.packaging.formats.nix import comments, edits
from patchhub.packaging.formats.nix.derivations import LISTS
from patchhub.packaging.formats.nix.evaluate import bindings
from patchhub.packaging.formats.nix.syntax import Expr, NixFile

_TOOLS = re.compile(r"lib|fetch\w+|replaceVars(?:With)?|substituteAll")
"""Arguments that are no part of a package's interface."""
_OPTIONALS = re.compile(r"(?:[\w.]+\.)?optionals")
_OVERRIDE = re.compile(r"\boverride\w*$")


def tidy(old: NixFile, new: NixFile, is_passed: Callable[[str], bool]) -> NixFile:
    """`is_passed` says whether a caller gives an argument."""
    kept, unused = Counter(map(_context, _empty(old))), _unused(old)
    while data := next(_steps(new, kept, unused, is_passed), None):
        new = NixFile(new.workspace, new.path, data)
    return new


def _steps(
    document: NixFile, kept: Counter[str], unused: set[str], is_passed: Callable[[str], bool]
) -> Iterator[bytes]:
    empty = _empty(document)
    for place in empty:
        if sum(_context(it) == _context(place) for it in empty) > kept[_context(place)]:
            yield from _without_empty(place)
    names = _unused(document) - unused
    for name, place in _declared(document):
        if name in names and place.kind == "binding":
            yield _without_let_binding(place)
        elif name in names and _TOOLS.fullmatch(name) and not _is_passed_on(place) and not is_passed(name):
            yield _without_formal(place)


def _empty(document: NixFile) -> list[Expr]:
    return [it for it in document.root.every("list_expression") if not it.children]


def _context(place: Expr) -> str:
    """Tells an empty list from the others of its file, across edits."""
    binding = next((it for it in place.ancestors() if it.kind == "binding"), None)
    outer = place.parent
    role = "" if not outer else outer["function"].text if outer.kind == "apply" else outer.kind
    is_else = outer and outer.kind == "if" and outer["alternative"] == place
    return f"{binding['attrpath'].text if binding else ''} {role} {is_else}"


def _without_empty(place: Expr) -> Iterator[bytes]:
    outer = place.parent
    if outer is None or place.every("comment"):
        return
    if outer.operator == "++" or outer.kind == "list":
        yield edits.remove_entry(place)
    elif outer.kind == "binding":
        if outer["attrpath"].text in LISTS and _may_be_left_out(outer):
            yield _without_binding(outer)
    elif _is_empty_too(outer):
        yield edits.replace_entry(outer, "[ ]")


def _is_empty_too(outer: Expr) -> bool:
    if outer.kind == "if":
        return all(
            it.kind == "list" and not it.children for it in (outer["consequence"], outer["alternative"])
        )
    if outer.kind == "apply" and outer["function"].kind == "apply":
        return bool(_OPTIONALS.fullmatch(outer["function"]["function"].text))
    return outer.kind == "parenthesized"


def _may_be_left_out(binding: Expr) -> bool:
    """Not where `[ ]` overrides other patches, is a local function's argument, or is read again."""
    name, document = binding["attrpath"].text, binding.document
    if name in _used(document) or any(it == name for it, _ in _declared(document)):
        return False
    for outer in binding.ancestors():
        if outer.operator == "//":
            return False
        if outer.kind == "apply":
            callee = outer["function"]
            return not (_OVERRIDE.search(callee.text) or callee.every("path_expression"))
    return False


def _without_binding(binding: Expr) -> bytes:
    """With the comments above it, which speak of what is gone."""
    first, last = (
        [*comments.comments_above(binding), binding][0],
        [binding, *comments.comments_beside(binding)][-1],
    )
    return edits.cut(binding.document.data, first.start, last.end)


def _without_let_binding(binding: Expr) -> bytes:
    let = next(it for it in binding.ancestors() if it.kind == "let")
    others = {it for it in let.every("comment") if it.end <= let["body"].start and not binding.holds(it)}
    if len(bindings(let)) > 1 or others - set(comments.comments_above(binding)):
        return _without_binding(binding)
    return let.document.data[: let.start] + let.document.data[let["body"].start :]


def _without_formal(formal: Expr) -> bytes:
    data = formal.document.data
    if after := re.match(rb"[ \t]*,", data[formal.end :]):
        return edits.cut(data, formal.start, formal.end + after.end())
    if before := re.search(rb"\s*,[ \t]*\Z", data[: formal.start]):
        return data[: before.start()] + data[formal.end :]
    after = re.match(rb"\s*,[ \t]*", data[formal.end :])
    return data[: formal.start] + data[formal.end + (after.end() if after else 0) :]


def _is_passed_on(formal: Expr) -> bool:
    """With `@args`, or in an inner function, it may be used or given where we do not look."""
    function = next(it for it in formal.ancestors() if it.kind == "function")
    whole = function.find("universal")
    is_inner = any(it.kind not in {"function", "source_code"} for it in function.ancestors())
    return is_inner or bool(whole and whole.text in _used(formal.document))


def _declared(document: NixFile) -> Iterator[tuple[str, Expr]]:
    for let in document.root.every("let_expression"):
        yield from ((it["attrpath"].text, it) for it in bindings(let) if it.kind == "binding")
    yield from ((it["name"].text, it) for it in document.root.every("formal"))


def _used(document: NixFile) -> set[str]:
    """Every name that is read, in whatever scope."""

    def is_read(name: Expr) -> bool:
        outer, *_ = above = list(name.ancestors())
        return outer.kind not in {"formal", "function"} and not (
            outer.kind == "attrpath" and above[1].kind == "binding"
        )

    return {it.text for it in document.root.every("identifier") if is_read(it)}


def _unused(document: NixFile) -> set[str]:
    return {name for name, _ in _declared(document)} - _used(document)


def leftovers(old: NixFile, new: NixFile) -> Iterator[str]:
    names = _unused(new) - _unused(old)
    for name in sorted({name for name, it in _declared(new) if name in names and it.kind == "formal"}):
        yield f"{new.name} no longer uses its argument `{name}`."
    if len(_empty(new)) > len(_empty(old)):
        yield f"{new.name} has a list of patches that is now empty."
