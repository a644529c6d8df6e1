"""Which names upstream removed, renamed or gave other parameters.

Each question is first put to the text, so a file is parsed only if upstream changed that name in it.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.languages import Role
from patchhub.rebase.code.mentions import Mention
from patchhub.rebase.code.parsing import parsed
from patchhub.rebase.code.renames import aligned, new_name
from patchhub.rebase.code.text import Text, code_of, names, squeeze
from patchhub.rebase.symbols.sources import Sources, is_generated, stem

_BRACKETS = rb"\((?>(?:[^()]++|\((?>(?:[^()]++|\([^()]*+\))*)\))*)\)"
_AFTER_NAME = re.compile(rb"\b[^(){};]{0,200}+(?:%s|\))" % _BRACKETS)
_MOST_PARSED = 12
_OWN = frozenset((b"self", b"this", b"cls", b"Self", b"super", b"crate"))


class Edit(NamedTuple):
    """Two versions of a file. The new one is empty if upstream removed it."""

    old: Text
    new: Text

    def lost(self, name: bytes) -> bool:
        return has_in_code(self.old, name) and not has_in_code(self.new, name)

    def changed_brackets(self, name: bytes) -> bool:
        """Whether the brackets after a name changed somewhere, as they do with its parameters."""
        return self.old.has_word(name) and not _brackets(self.old, name) <= _brackets(self.new, name)


@memoize
def has_in_code(text: Text, name: bytes) -> bool:
    """A quick test that leaves out lines of comment."""
    return text.has_word(name) and any(name in names(code_of(text.line(row))) for row in text.mentions(name))


@memoize
def _brackets(text: Text, name: bytes) -> set[bytes]:
    found = (
        _AFTER_NAME.match(text.data, text.starts[row] + it.end())
        for row in text.mentions(name)
        for it in re.finditer(name, text.lines[row])
    )
    return {squeeze(it[0]).replace(b"\n", b"") for it in found if it}


def declarations(text: Text, name: bytes) -> Sequence[Mention]:
    """Those that other files can see."""
    code = parsed(text) if text.has_word(name) else None
    return [it for it in code.declarations(name) if not it.is_local] if code else []


class Gone(NamedTuple):
    path: str
    """The file that declared it."""
    renamed_to: bytes | None


@dataclass(frozen=True, eq=False)
class Changes:
    """Upstream's changes as one patched file sees them."""

    user: Text
    """The patched file on the new release."""
    own: Text
    """That file without the patch."""
    onto: Sources

    @cached_property
    def _visible(self) -> Sequence[Text]:
        return [self.own, *self.onto.visible(self.user)]

    def gone(self, use: Mention, edits: Sequence[Edit]) -> Gone | None:
        """`edits` are those to the files that had the name and that the patched file could see."""
        name = use.name
        lost = [edit for edit in edits if edit.lost(name)][:_MOST_PARSED]
        meant = [(edit, it) for edit in lost for it in self._meant(use, edit.old)]
        if not meant or _is_in(self._visible, name):
            return None
        anywhere = use.language.flat or any(it.is_member for _, it in meant)
        if anywhere and _is_in(
            (it for it in self.onto.holding(name, use.language) if not is_generated(it)), name
        ):
            return None
        # The declaration alone may be too little to go by, so the other files that lost the name vote too.
        return Gone(meant[0][0].old.path, new_name(name, (aligned(edit.new, edit.old) for edit in lost)))

    def redeclared(self, call: Mention, edits: Sequence[Edit]) -> str | None:
        """The file in which the called function takes other arguments now, if no declaration fits."""
        name, arguments = call.name, call.arguments
        changed = [edit for edit in edits if edit.changed_brackets(name)][:_MOST_PARSED]
        if arguments is None or not changed:
            return None
        were = [it.signature for edit in changed for it in self._meant(call, edit.old)]
        fitted = [it for it in were if it and it.accepts(arguments)]
        now = [(text, it) for text in self._visible if fitted for it in self._meant(call, text)]
        now = [(text, it) for text, it in now if it.role is not Role.IMPORT]
        for _, it in now:
            new = it.signature
            if not new or (
                new.accepts(arguments) and any(new.means_the_same(old, arguments) for old in fitted)
            ):
                return None
        return now[0][0].path if now else None

    def _meant(self, use: Mention, text: Text) -> Iterator[Mention]:
        """The declarations in a file that a use may refer to."""
        language = use.language
        for it in declarations(text, use.name):
            if it.role is Role.IMPORT and language.overloads:  # these languages pass no import on
                continue
            if use.qualifier is not None and use.role is not Role.IMPORT:
                fits = it.is_member or it.qualifier is not None or self._names_module(use.qualifier, it, text)
            elif language.flat:
                fits = True
            elif statements := self._imports(use.name):
                named = not statements.isdisjoint(_modules(text)) and text.path != self.user.path
                fits = named and (not it.is_member or language.overloads)
            else:
                fits = it.role is not Role.IMPORT and (
                    not it.is_member or language.overloads or use.role is Role.KEY
                )
            if fits:
                yield it

    def _imports(self, name: bytes) -> set[bytes]:
        """The words of the statements by which the patched file imports a name."""
        code = parsed(self.user)
        return names(
            it.statement for it in (code.declarations(name) if code else ()) if it.role is Role.IMPORT
        )

    def _names_module(self, qualifier: bytes, declared: Mention, text: Text) -> bool:
        """Whether the `a` of `a.b` stands for this file, its folder or a namespace in it."""
        if declared.language.flat:
            return qualifier in declared.namespaces or not qualifier
        if qualifier in _OWN:
            return declared.role is not Role.IMPORT
        aliases = (self.user.lines[row] for row in self.user.mentions(b" as " + qualifier) if qualifier)
        return not _modules(text).isdisjoint({qualifier, *names(aliases)})


def _modules(text: Text) -> set[bytes]:
    """The names under which a file's contents may be imported."""
    return set(map(os.fsencode, (stem(text.path), *text.path.split("/")[:-1])))


def _is_in(texts: Iterable[Text], name: bytes) -> bool:
    """Any use counts, since a macro or the system may declare what upstream's own code still uses."""
    for text in texts:
        if has_in_code(text, name) and ((code := parsed(text)) is None or code.mentions(name)):
            return True
    return False
