"""Track brackets and blocks as an editor does, to predict the next line's indentation."""

import re
from functools import lru_cache
from typing import NamedTuple

_NOT_CODE = re.compile(rb""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|/\*.*?\*/|(?:^|(?<=\s))(?://|#).*""")
_OPENS = re.compile(rb"(?:[{(\[:]|\b(?:then|do|else))$")
_CONTROL = re.compile(rb"(?:else ?)?(?:if|for|foreach|while|else|function|macro)\b")
_CLOSING_WORD = re.compile(rb"(?:else|elseif|elif|except|finally)\b|(?:fi|done|esac|end[a-z]*)(?: ?\(.*|;)?$")
_LABEL = re.compile(rb"(?:case .*|default|public|private|protected) ?:|(?:async )?def \w+\(")
_RULE = re.compile(rb"[^\s=:]+(?: [^\s=:]+)*:(?![=:])[^;]*$")
_CONTINUES = re.compile(rb"(?:[\\=]|&&|\|\|| [+?]|<<)$")
_MAX_WIDTH = 400
_MAX_BRACKETS = 50


@lru_cache(maxsize=4096)
def code_of(text: bytes) -> bytes:
    """A line with its comments blanked and its strings filled in. Columns stay as they are."""
    return _NOT_CODE.sub(
        lambda found: (b"x" if found[0][:1] in b"\"'" else b" ") * len(found[0]), text[:_MAX_WIDTH]
    ).rstrip()


def opens(text: bytes) -> bool:
    code = code_of(text)
    return bool(_OPENS.search(code) or (_CONTROL.match(code) and code.endswith(b")")))


def closes(text: bytes) -> bool:
    return text[:1] in {b"}", b")", b"]"} or _CLOSING_WORD.match(code_of(text)) is not None


class _Bracket(NamedTuple):
    """An open bracket, and the state to restore when it is closed."""

    indent: bytes
    is_control: bool
    resume: bytes | None
    label: bytes | None


class Nesting(NamedTuple):
    """The state after some lines, from which the next line's indent is predicted."""

    unit: bytes
    indent: bytes = b""
    last: bytes = b""
    """The code of the last line that had any."""
    is_hanging: bool = False
    """The next line continues a statement, at a depth that is a matter of taste."""
    brackets: tuple[_Bracket, ...] = ()
    resume: bytes | None = None
    """The indent after the present statement, where that is a body with no braces or takes several lines."""
    label: bytes | None = None
    comment: bytes | None = None

    def expects(self, text: bytes) -> bytes:
        """The likeliest indent of this text as the next line."""
        if self.comment is not None:
            return self.comment + (b" " if text.startswith(b"*") else b"   ")
        if text[:1] in {b"}", b")", b"]"} and self.brackets:
            return self.brackets[-1].indent
        if self.label is not None and _LABEL.match(text):
            return self.label
        if self._starts_chain(text):
            return self.indent + self.unit
        is_shallower = closes(text) and not (text.startswith(b"else") and self.last.endswith((b";", b"}")))
        if is_shallower or (text == b"{" and self.resume is not None):
            return self.indent.removesuffix(self.unit)
        return self.indent

    def _starts_chain(self, text: bytes) -> bool:
        """The first of several `.method()` lines."""
        continues = self.last[-1:].isalnum() or self.last.endswith((b")", b"]", b"?"))
        is_call = text.startswith(b".") and text[1:2].isalpha()
        return is_call and continues and self.resume is None and self.last[:1] not in b".)}"

    @lru_cache(maxsize=4096)  # noqa: B019 - neighbouring hunks repeat the same calls
    def after(self, indent: bytes, text: bytes) -> "Nesting":
        if self.comment is not None:
            return self._replace(comment=None) if b"*/" in text else self
        if text.startswith(b"/*") and b"*/" not in text:
            return self._replace(comment=indent)
        code = code_of(text)
        if not code or (self.brackets and not indent and code.endswith(b":") and not _LABEL.match(code)):
            return self
        state = self._replace(last=code, is_hanging=False, label=indent if _LABEL.match(code) else self.label)
        if self._starts_chain(code):
            state = state._replace(resume=self.indent)
        start, is_control, columns = indent, _CONTROL.match(code.lstrip(b"} ")) is not None, []
        for found in re.finditer(rb"[][(){}]", code):
            if found[0] in b"([{":
                bracket = _Bracket(start, is_control, state.resume, state.label)
                brackets = (*state.brackets[-_MAX_BRACKETS:], bracket)
                state = state._replace(brackets=brackets, resume=None, label=None)
                columns.append(found.end())
            elif state.brackets:
                start, is_control, resume, label = state.brackets[-1]
                state = state._replace(brackets=state.brackets[:-1], resume=resume, label=label)
                del columns[-1:]
        if columns and columns[-1] < len(code.rstrip(b" \\")):
            return state._replace(indent=self._aligned(indent, columns[-1]), is_hanging=True)
        if columns:
            return state._replace(indent=start + self.unit)
        return state.after_statement(start, is_control=is_control, was=self)

    def after_statement(self, start: bytes, *, is_control: bool, was: "Nesting") -> "Nesting":
        """After a line that leaves no new bracket open. `start` is the indent of its statement."""
        code = self.last
        resume = start if self.resume is None else self.resume
        if is_control and code.endswith((b")", b"else")):
            return self._replace(indent=start + self.unit, resume=resume)
        if _OPENS.search(code) or (not start and self.unit == b"\t" and _RULE.match(code)):
            return self._replace(indent=start + self.unit, resume=None)
        continued = _CONTINUES.search(was.last) is not None
        if _CONTINUES.search(code) and not continued and not was.is_hanging:
            return self._replace(indent=start + self.unit, resume=resume, is_hanging=True)
        if code.endswith((b";", b"}", b",")) or (was.last.endswith(b"\\") and not code.endswith(b"\\")):
            return self._replace(indent=resume, resume=None)
        return self._replace(indent=start)

    def _aligned(self, indent: bytes, column: int) -> bytes:
        """Under the first argument of a call."""
        tabs, spaces = divmod(column, 8) if self.unit == b"\t" else (0, column)
        return (
            indent + b"\t" * tabs if tabs and b" " not in indent else indent + b" " * 8 * tabs
        ) + b" " * spaces
