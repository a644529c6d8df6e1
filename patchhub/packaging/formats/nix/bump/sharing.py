"""Who else in the packaging repository uses a patch file or a builder."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patchhub.conditions.logic import at_version
from patchhub.conditions.syntax import NEVER
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.formats.nix.evaluate import bindings
from patchhub.packaging.formats.nix.model import Derivation, NixEntry
from patchhub.packaging.formats.nix.reading import read_path
from patchhub.packaging.formats.nix.syntax import Expr, NixFiles
from patchhub.packaging.formats.nix.values import Free

_PATH = re.compile(rb"(?<![\w./+-])[\w.+-]+(?:/[\w.+-]+)+")
_COMMENT = re.compile(rb"(?m)(?:^|(?<=\s))#.*")
_LISTS_A_FOLDER = re.compile(rb"listFilesRecursive|readDir")
_SIBLINGS_ONLY = 2


def _tree(folder: Path, files: PackageFiles) -> tuple[Path, int]:
    """The packaging repository, and how deep to look. With no sign of one, the folders beside this one."""
    above = [it for it in (folder, *folder.parents) if files.is_allowed(it)]
    marked = (
        *(it for it in above if (it / ".git").exists()),
        *(it for it in above if (it / "flake.nix").exists()),
        *(it.parent if it.parent in above else it for it in reversed(above) if it.name == "pkgs"),
    )
    top = next(iter(marked), files.confine)
    return (top, 100) if top else (folder.parent, _SIBLINGS_ONLY)


def _walk(folder: str, depth: int) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif depth and not entry.name.startswith(".") and entry.name != "node_modules":
                yield from _walk(entry.path, depth - 1)


def _keys(attrset: Expr) -> dict[str, Expr]:
    keys: dict[str, Expr] = {}
    for it in bindings(attrset):
        names = it["attrpath"].children[:1] if it.kind == "binding" else it["attrs"].children
        keys |= {name.text: it for name in names}
    return keys


class Neighbours:
    """`found` keeps, from one edit to the next, the files that may lead into each folder."""

    def __init__(self, files: PackageFiles, found: dict[Path, list[Path]]) -> None:
        self._files, self._found = files, found

    def _near(self, folder: Path) -> list[Path]:
        """Nix files in the folder, those outside that have its name, and links into it."""
        if folder not in self._found:
            (top, depth), name, near = _tree(folder, self._files), os.fsencode(folder.name), []
            inside = [it for it in folder.rglob("*.nix") if it.is_file()]
            for entry in _walk(str(top), depth):
                with suppress(OSError):
                    if entry.is_symlink():
                        is_near = Path(os.path.realpath(entry)).parent == folder.resolve()
                    else:
                        is_near = (
                            entry.name.endswith(".nix")
                            and entry.is_file()
                            and name in Path(entry).read_bytes()
                        )
                    near += [Path(entry)] if is_near else []
            self._found[folder] = sorted(filter(self._files.is_allowed, {*near, *inside}))
        return self._found[folder]

    def _code(self, file: Path) -> bytes:
        with suppress(InputError):
            return _COMMENT.sub(b"", self._files.read(file)) if file.suffix == ".nix" else b""
        return b""

    def users(self, target: Path, *folders: Path) -> Iterator[Path]:
        """The files that have the path of `target`, or its name and the path of a folder above it."""
        spellings = b"|".join(re.escape(os.fsencode(it)) for it in (target.name, target.stem))
        name = re.compile(rb'(?<=[/"])(?:%b)(?=")' % spellings)
        same = {target, target.parent} if target.name == "default.nix" else {target}
        for file in dict.fromkeys(it for folder in (target.parent, *folders) for it in self._near(folder)):
            code = self._code(file)
            paths = {absolute(file.parent / os.fsdecode(it)) for it in _PATH.findall(code)}
            is_link = file.is_symlink() and file.resolve() == target.resolve()
            is_named = paths & same or (name.search(code) and not paths.isdisjoint(target.parents))
            is_listed = target.parent in paths and _LISTS_A_FOLDER.search(code)
            if file != target and (is_link or is_named or is_listed):
                yield file

    def other_user(self, derivation: Derivation, patch_file: Path) -> Path | None:
        own = {it.document.path for each in derivation.patches for it in (each.place, each.element)}
        return next((it for it in self.users(patch_file, derivation.path.parent) if it not in own), None)

    def other_callers(self, derivation: Derivation, builder: Path) -> Iterator[Path]:
        """The files that reach `builder` other than through the one that is refreshed."""
        own, todo = derivation.origin.workspace.paths, [builder]
        for file in todo:
            for user in self.users(file) if file != derivation.origin.path else ():
                if user not in own:
                    yield user
                elif user not in todo:
                    todo.append(user)

    def other_version(self, derivation: Derivation, entry: NixEntry) -> Path | None:
        """A file that builds the entry into something that the bump does not move."""
        builders = dict.fromkeys(it.document.path for it in (entry.element, entry.place))
        callers = (it for builder in builders for it in self.other_callers(derivation, builder))
        return next((it for it in callers if self._may_take(it, entry)), None) or self._pinning(derivation)

    def _may_take(self, caller: Path, entry: NixEntry) -> bool:
        with suppress(InputError):
            reading = read_path(caller, NixFiles(self._files))
            conditions = [
                at_version(it.when, owner.version, owner.scheme) if owner.version else it.when
                for owner, it in reading.entries
                if (it.file, it.line) == (entry.file, entry.line)
            ]
            return set(conditions) != {NEVER}
        return True

    def _pinning(self, derivation: Derivation) -> Path | None:
        """A file that calls or overrides the package with a version or a source of its own."""
        origin, version = derivation.origin.path, derivation.terms.version
        if isinstance(version, Free) and not version.default and (user := next(self.users(origin), None)):
            return user
        for file, keys in self._calls(origin, derivation.attribute):
            keeps_patches = "patches" not in keys or re.search(r"\.patches\b", keys["patches"].text)
            if file != origin and not {"version", "src"}.isdisjoint(keys) and keeps_patches:
                return file
        return None

    def taking_src(self, derivation: Derivation) -> Iterator[tuple[Path, dict[str, Expr]]]:
        """The sets in other files that have `inherit (oven) src` or `src = oven.src`."""
        origin = derivation.origin.path
        own = origin.parent.name if origin.stem in {"default", "package"} else origin.stem
        names = "|".join(map(re.escape, filter(None, (own, derivation.name, derivation.attribute))))
        package = rf"(?:[\w-]+\.)*(?:{names})"
        takes = re.compile(
            rf"inherit\s*\(\s*{package}\s*\)[^;]*(?<![\w-])src(?![\w-])|src\s*=\s*{package}\.src\s*;"
        )
        for file in self._near(origin.parent):
            if file in derivation.origin.workspace.paths or not takes.search(os.fsdecode(self._code(file))):
                continue
            with suppress(InputError):
                root = NixFiles(self._files).document(file).root
                for keys in map(_keys, root.every("attrset_expression", "rec_attrset_expression")):
                    if "src" in keys and takes.match(keys["src"].text):
                        yield file, keys

    def patching_src(self, derivation: Derivation) -> Iterator[Path]:
        """Those of them that would not simply follow a bump."""
        for file, keys in self.taking_src(derivation):
            patches, version = (keys[it].text if it in keys else "" for it in ("patches", "version"))
            if re.search(r"\./|fetch", patches) or re.match(r'version\s*=\s*"\d', version):
                yield file

    def is_passed(self, file: Path, argument: str) -> bool:
        """Whether a caller gives this argument, and so would fail without it."""
        return any(argument in keys for _, keys in self._calls(file, "", argument))

    def _calls(
        self, target: Path, attribute: str, word: str = "version|src"
    ) -> Iterator[tuple[Path, dict[str, Expr]]]:
        """The sets that `target` is called or overridden with, in the files that have the word."""
        is_whole = target.stem in {"default", "package"}
        names = filter(None, (attribute, target.parent.name if is_whole else target.stem))
        name = "|".join(map(re.escape, names))
        overrides, users = re.compile(rf"(?<![\w-])(?:{name})\.override"), set(self.users(target))
        for file in self._near(target.parent):
            code = os.fsdecode(self._code(file))
            if not (re.search(word, code) and (file in users or overrides.search(code))):
                continue
            with suppress(InputError):
                document = NixFiles(self._files).document(file)
                for call in document.root.every("apply_expression"):
                    callee = call["function"]
                    paths = {document.beside(it.text) for it in callee.every("path_expression")}
                    if (
                        target in paths
                        or (is_whole and target.parent in paths)
                        or overrides.search(callee.text)
                    ):
                        sets = call["argument"].every("attrset_expression", "rec_attrset_expression")
                        yield file, _keys(sets[0]) if sets else {}
