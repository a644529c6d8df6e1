"""Take a patch's entry out of a recipe, with its comments and what that leaves empty."""

import re

from patchhub.packaging.formats.adapter import ByHandError
from patchhub.packaging.formats.conda.document import Node, Text

_COMMENT = re.compile(r"\s*#(?!\s*-\s+\S+\s*(?:#.*)?$)")
"""Not an entry that is commented out."""
_PLURAL = re.compile(r"(?i)\b(?:patches|series|commits|these|both|following|backports|fixes)\b")
_NUMBERED = re.compile(r"(?:^|/)\d{2,4}[-_][^/]*$")
_STATEMENT = re.compile(r"\s*\{%[-+]?\s*(if|elif|else|endif)\b[^%]*%\}\s*(?:#.*)?", re.DOTALL)


def comment_on(file: Text, node: Node) -> str:
    """The comment over an entry, or over the `if` that holds only it, and the one after it."""
    line = file.line(node.start) - 1
    above = _comments_over(file, line) or _comments_over(file, _first_line(file, _emptied_by(node)[-1]))
    after = re.search(r"\s#(.*)", file.text[node.end : file.starts[line] + len(file.lines[line])])
    said = [file.lines[it].strip().lstrip("#") for it in above]
    said += [re.sub(r"#?\s*\[[^\[\]]+\]", "", after[1]).strip("# \r")] if after else []
    return " ".join(" ".join(said).split())


def without(file: Text, entry: Node) -> str:
    emptied = _emptied_by(entry)
    node, parent = emptied[-1], emptied[-1].parent
    if parent and parent.is_flow:
        return _without_flow_item(file.text, node)
    lines, gone = list(file.lines), set[int]()
    for it in emptied:
        first = _first_line(file, it)
        if not re.fullmatch(r"[\s-]*", file.text[file.starts[first] : (it.key or it).start]):
            if it is node:
                raise ByHandError("Remove the entry yourself: it shares its line.")
            continue
        has_own_lines = it.kind == "scalar" or it.is_flow
        gone.update(range(first, file.line(max(it.start, it.end - 1))) if has_own_lines else [first])
        gone.update(file.line((key.key or key).start) - 1 for key in it.children if it.kind == "map")
        gone.update(() if it is node and _shares_comment(file, it) else _comments_over(file, first))
    if node.key and parent and node.key.text == "then":
        _turn_round(file, parent, lines)
    elif node.key and parent and parent.start == node.key.start and "-" in lines[min(gone)].split(":")[0]:
        raise ByHandError("Remove the entry yourself: its key starts the source.")
    _add_empty_blocks(lines, gone)
    text = "".join(line for number, line in enumerate(lines) if number not in gone)
    return text if file.text.endswith(("\n", "\r")) else text.removesuffix("\n").removesuffix("\r")


def _emptied_by(node: Node) -> list[Node]:
    """The node, then each around it that has nothing else."""
    chain = [node]
    while (parent := node.parent) and not (node.key and node.key.text == "patches"):
        others = [it for it in parent.children if it is not node and not it.is_null]
        if any(not (it.key and it.key.text == "if") for it in others):
            break
        chain.append(node := parent)
    return chain


def _first_line(file: Text, node: Node) -> int:
    line = file.line((node.key or node).start) - 1
    return line - 1 if not node.key and line and file.lines[line - 1].strip() == "-" else line


def _comments_over(file: Text, line: int) -> range:
    first = line
    while first and _COMMENT.match(file.lines[first - 1]):
        first -= 1
    return range(first, line)


def _shares_comment(file: Text, node: Node) -> bool:
    """Whether the comment over an entry may be about the next one too, as over a numbered series."""
    siblings = node.parent.children if node.parent and node.parent.kind == "list" else [node]
    following = siblings[siblings.index(node) + 1 :]
    if not following or _first_line(file, following[0]) != file.line(node.end - 1):
        return False
    comment = "".join(file.lines[it] for it in _comments_over(file, _first_line(file, node)))
    if node.text and node.text.rpartition("/")[2] in comment:
        return False
    return bool(_PLURAL.search(comment)) or all(_NUMBERED.search(it.text) for it in (node, following[0]))


def _without_flow_item(text: str, node: Node) -> str:
    before, after = text[: (node.key or node).start], text[node.end :]
    if comma := re.match(r"\s*,[ \t]*", after):
        return before + after[comma.end() :]
    return before.rstrip().removesuffix(",") + after


def _turn_round(file: Text, choice: Node, lines: list[str]) -> None:
    """With only its `else` left, the test is negated."""
    test, other = choice.under("if")[0], choice.under("else")[0].key
    line = file.line(test.start) - 1
    if other is None or test.is_quoted or "{{" in test.text or file.line(test.end - 1) - 1 != line:
        raise ByHandError("Remove the entry yourself, and turn its `if` round.")
    negated = f"not {test.text}" if test.text.isidentifier() else f"not ({test.text})"
    negated = test.text[4:] if re.fullmatch(r"not \w+", test.text) else negated
    lines[line] = (
        file.text[file.starts[line] : test.start] + negated + lines[line][test.end - file.starts[line] :]
    )
    lines[file.line(other.start) - 1] = lines[file.line(other.start) - 1].replace("else", "then", 1)


def _add_empty_blocks(lines: list[str], gone: set[int]) -> None:
    """Jinja's `if` blocks and last branches that have lost all their lines."""
    kept: list[tuple[int, str]] = []
    for number, line in enumerate(lines):
        if number in gone or not line.strip():
            continue
        word = found[1] if (found := _STATEMENT.fullmatch(line)) else ""
        while word == "endif" and kept and kept[-1][1] in {"if", "elif", "else"}:
            start, opening = kept[-1]
            if gone.isdisjoint(range(start, number)):
                break
            kept.pop()
            gone.update(range(start, number + (opening == "if")))
            word = "" if opening == "if" else word
        if number not in gone:
            kept.append((number, word))


def names(text: str, name: str) -> bool:
    """Whether a recipe or a script has a file's name outside its comments."""
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", re.sub(r"(?m)(?:^|\s)#.*", "", text)))
