"""What the hooks around the patches do: change the folder, replace texts, mount further sources."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import dropwhile

from patchhub.conditions.syntax import ALWAYS
from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.model import Derivation
from patchhub.packaging.formats.nix.preparations import Resolver, preparation
from patchhub.packaging.formats.nix.shell import HOLE, VERSION_MARK, Command, commands
from patchhub.packaging.formats.nix.sources import source_of
from patchhub.packaging.formats.nix.strings import literals
from patchhub.packaging.formats.nix.values import Attrs, Value, is_unset
from patchhub.packaging.model import (
    MountedSource,
    Remark,
    RemarkKind,
    Replacement,
    ReplacementRule,
    UnreadableError,
    patch_name,
)

_REPLACE = {"--replace", "--replace-fail", "--replace-warn", "--replace-quiet"}
_HARMLESS = {"echo", "nixLog", "chmod", "patchShebangs", "runHook", "export", "mkdir", "test", "["}
_KEYWORDS = {"then", "else", "do", "{", "!"}
_IGNORED_FLAG = re.compile(
    r"-[stfNElu]+|-F\d*|--(?:binary|batch|force|forward|verbose|silent|quiet|unified|fuzz=\d+"
    r"|ignore-whitespace|no-backup-if-mismatch|remove-empty-files)"
)


def _inside(folder: str | None, path: str) -> str | None:
    """A path from the source's top, or None if it is not known to lie in the source."""
    if folder is None or HOLE in path or VERSION_MARK in path or path.startswith(("/", "~", "-")):
        return None
    joined = posixpath.normpath(posixpath.join(folder, path))
    return None if joined.split("/")[0] == ".." else "" if joined == "." else joined


class Hooks:
    """Goes through the hooks in the order of the build."""

    def __init__(self, derivation: Derivation, attrs: Attrs, terms: Terms) -> None:
        self._derivation, self._attrs, self._terms = derivation, attrs, terms
        self._folder: str | None = ""
        self._stack: list[str | None] = []
        self._touched: list[str] = []

    def before_patches(self) -> None:
        """Find the folder and the flags that the patches are applied with."""
        derivation, root = self._derivation, self._attrs.get("sourceRoot")
        if not is_unset(root):
            text = self._terms.text(root) or "/".join(
                "".join(it.words).replace(VERSION_MARK, "") if it.when == ALWAYS else f"/{HOLE}"
                for it in commands(root, self._terms)
            )
            self._folder = _inside("", text.removeprefix("./").partition("/")[2]) if text != "." else ""
        if "setSourceRoot" in self._attrs.fields:
            self._folder = self._set_source_root(commands(self._attrs.get("setSourceRoot"), self._terms))
        for command in commands(self._attrs.get("postUnpack"), self._terms):
            self._mount(command)
            if _applies_patches(command.words[0], command.words[1:]):
                self._own_patches("postUnpack", command)
            if command.words[0].startswith("sourceRoot") or command.words[-1].startswith("sourceRoot"):
                found = re.fullmatch(rf"sourceRoot(?:\+=|={HOLE}|=source)/(.*)", command.words[-1])
                self._folder = _inside(self._folder, found[1]) if found else None
            else:
                self._prepare(command, self._unpacked)
        self._run("prePatch")
        derivation.root = self._folder or ""
        has_patches = not {"patches", "cargoPatches"}.isdisjoint(self._attrs.fields)
        if has_patches and self._folder is None:
            derivation.remark(derivation.place, "unread", "The folder that the patches apply in is computed.")
        if has_patches and not is_unset(flags := self._attrs.get("patchFlags")):
            self._flags(flags)
        for name in ("patchPhase", "dontPatch"):
            if has_patches and name in self._attrs.fields:
                message = f"`{name}` is set, so Nix may not apply `patches` at all."
                derivation.remark(self._attrs.fields[name].place, "unread", message)

    @staticmethod
    def _set_source_root(script: Sequence[Command]) -> str | None:
        """`sourceRoot=$(pwd)/source/lib`."""
        word = script[0].words[-1] if len(script) == 1 and script[0].when == ALWAYS else ""
        found = re.fullmatch(rf"sourceRoot=(?:{HOLE}/)?source(?:/(.*))?", word)
        return _inside("", found[1] or ".") if found else None

    def after_patches(self) -> None:
        for hook in ("patchPhase", "postPatch", "preConfigure"):
            self._run(hook)

    def _flags(self, value: Value) -> None:
        derivation = self._derivation
        words = literals(value, self._terms.today)
        words = [self._terms.text(value) or HOLE] if words is None else words
        joined = re.sub(r"(-p|-d|-F|--strip|--directory)[ =]+", r"\1", " ".join(words))
        for flag in joined.split():
            if found := re.fullmatch(r"(?:-N?p|--strip)(\d{1,2})", flag):
                derivation.strip = int(found[1])
            elif (found := re.fullmatch(r"(?:-d|--directory)(.+)", flag)) and (
                folder := _inside(derivation.root, found[1])
            ) is not None:
                derivation.root = folder
            elif not _IGNORED_FLAG.fullmatch(flag):
                derivation.remark(
                    value.place, "unread", f"`patchFlags = {value.place.brief}` cannot be read."
                )
        if derivation.strip != 1:
            derivation.remark(value.place, "note", "Served patches are for `-p1`, whatever these flags say.")

    def _mount(self, command: Command, folder: str | None = None) -> None:
        """`cp -r ${other}/modules $sourceRoot/contrib`, with `other` a git source."""
        words = [word for word in command.words if not word.startswith("-")]
        if (
            len(words) != 3
            or words[0] not in {"cp", "ln"}
            or not words[1].startswith(HOLE)
            or not command.values
        ):
            return
        try:
            source = source_of(command.values[0], self._terms)
        except UnreadableError:
            return
        if folder is None:
            path = _inside("", re.sub(rf"^(?:{HOLE}/)?(?:source|{HOLE})/", "", words[2]))
        else:
            path = _inside(folder, words[2])
        part = _inside("", words[1][1:].strip("/*"))
        if source.kind == "git" and path and part is not None:
            self._derivation.mounts.append(MountedSource(source, path, part))

    def _run(self, hook: str) -> None:
        for command in commands(self._attrs.get(hook), self._terms):
            name, *words = list(dropwhile(_KEYWORDS.__contains__, command.words)) or [""]
            if name in {"cd", "pushd", "popd"}:
                self._move(name, words, command)
                continue
            if name == "substituteInPlace":
                self._replace(hook, words, command)
            elif _applies_patches(name, words):
                self._own_patches(hook, command)
            elif name not in _HARMLESS:
                if hook == "prePatch":
                    self._mount(command, self._folder)
                self._touch(words)
            elif command.is_redirected:
                self._touch(words)
            if hook == "prePatch":
                self._prepare(command, partial(_inside, self._folder))

    def _unpacked(self, word: str) -> str | None:
        """`postUnpack` runs above the source, and reaches it as `$sourceRoot` or `source`."""
        top, _, rest = word.removeprefix("./").partition("/")
        return _inside(self._folder if top == HOLE else "" if top == "source" else None, rest or ".")

    def _prepare(self, command: Command, resolve: Resolver) -> None:
        name, *words = list(dropwhile({*_KEYWORDS, "if", "elif"}.__contains__, command.words)) or [""]
        if name in {*_HARMLESS, "cd", "pushd", "popd"} and not command.is_redirected:
            return
        if name == "substituteInPlace" and command.is_plain and command.when == ALWAYS:
            count = next((n for n, word in enumerate(words) if word.startswith("--")), len(words))
            is_literal = all(None not in (it.old, it.new) for it in _rules(words[count:]))
            if is_literal and all(_inside(self._folder, it) for it in words[:count]):
                return  # it is among the replacements
        if found := preparation(name, words, command, resolve):
            self._derivation.preparations.append(found)
            if found.kind == "unknown":
                message = "This command changes the source before the patches; that is not followed."
                self._derivation.remarks.append(Remark("note", found.file, found.line, message))

    def _touch(self, words: Sequence[str]) -> None:
        """A command that is given the source's top, as in `find .`, may change any file."""
        paths = (_inside(self._folder, word) for word in words if word)
        self._touched += [path or "*" for path in paths if path is not None]

    def _own_patches(self, hook: str, command: Command) -> None:
        """Before the patch phase, such a command changes the series or what it applies to."""
        kind: RemarkKind = "unread" if hook in {"postUnpack", "prePatch"} else "left"
        message = f"A command in `{hook}` applies patches by itself."
        self._derivation.remarks.append(Remark(kind, command.place.document.name, command.line, message))
        self._derivation.covers += [value.place for value in command.values]

    def _move(self, name: str, words: Sequence[str], command: Command) -> None:
        if name == "popd":
            self._folder = self._stack.pop() if self._stack else None
            return
        if name == "pushd":
            self._stack.append(self._folder)
        is_sure = command.is_plain and command.when == ALWAYS and words
        self._folder = _inside(self._folder, words[0]) if is_sure else None

    def _replace(self, hook: str, words: Sequence[str], command: Command) -> None:
        count = next((n for n, word in enumerate(words) if word.startswith("--")), len(words))
        files = [_inside(self._folder, word) for word in words[:count]]
        known = tuple(filter(None, files))
        rules = _rules(words[count:])
        touched = any(
            fnmatchcase(file, it) or file.startswith(f"{it}/") for file in known for it in self._touched
        )
        obstacles = {
            f"It is in `{hook}`, not in `postPatch`.": hook != "postPatch",
            "It is in a loop, a test or a pipe.": not command.is_plain,
            "Its files are known only in the build.": not known or len(known) < len(files),
            "An earlier command changes its file.": touched,
            "Its texts are known only in the build.": any(None in (it.old, it.new) for it in rules)
            or not rules,
            "It may find nothing to replace.": any(it.is_optional for it in rules),
        }
        name = patch_name(f"substitute-{posixpath.basename(known[0]) if known else 'text'}")
        self._derivation.replacements.append(
            Replacement(
                self._derivation.free_name(name),
                command.place.document.name,
                command.line,
                known,
                tuple(rules),
                command.when,
                command.why,
                obstacle=next((text for text, holds in obstacles.items() if holds), ""),
                is_checkable=command.is_plain and not touched,
                is_early=hook == "prePatch",
            )
        )


def _applies_patches(name: str, words: Sequence[str]) -> bool:
    return (
        name in {"patch", "quilt"}
        or (name == "git" and not {"apply", "am"}.isdisjoint(words))
        or (name in {"appendToVar", "prependToVar"} and "patches" in words)
        or any(re.match(r"patches\+?=", word) for word in (name, *words[: name == "export"]))
    )


def _rules(words: Sequence[str]) -> list[ReplacementRule]:
    def text(word: str) -> str | None:
        return None if HOLE in word or "@version@" in word else word.replace(VERSION_MARK, "@version@")

    rules, rest = [], list(words)
    while rest:
        option = rest.pop(0)
        if option in _REPLACE and len(rest) >= 2:
            rules.append(
                ReplacementRule(text(rest.pop(0)) or None, text(rest.pop(0)), option != "--replace-fail")
            )
        else:
            rules.append(ReplacementRule(None, None))
    return rules
