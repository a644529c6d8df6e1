"""The source that the patches meet in the build: the archive, after the commands that run before them."""

import re
import tempfile
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from patchhub.conditions.syntax import ALWAYS
from patchhub.diff import MisfitError, Substitution, substitute
from patchhub.diff.paths import parents
from patchhub.diff.tree import SYMLINK, File, Files
from patchhub.packaging.model import Definition, Preparation
from patchhub.upstream.archives.commits import MAX_UNPACKED, unpack
from patchhub.upstream.git.export import git_archive
from patchhub.upstream.git.repo import Snapshot

_CHANGES_ARCHIVES = re.compile(rb"export-|eol=crlf|\bident\b|working-tree-encoding")


def as_built(
    tree: Snapshot, definition: Definition, version: str, paths: Collection[str], archive: Snapshot | None
) -> Snapshot:
    """Only `paths` are brought up to date. `archive` is the release's own, where `tree` is from git."""
    if archive:
        tree = _changed(tree, {path: archive.read(path) for path in paths})
    elif (source := definition.source) and source.kind == "git":
        tree = _changed(tree, _exported(tree, paths, is_archive=source.is_archive))
    for command in definition.preparations:
        if command.kind != "unknown":
            touched = {path: tree.read(path) for path in paths if touches(command, path)}
            tree = _changed(tree, {path: it and _convert(it, command.kind) for path, it in touched.items()})
    for it in definition.replacements:
        for rule in (
            it.rules if it.is_early and it.when == ALWAYS and not set(it.files).isdisjoint(paths) else ()
        ):
            if rule.old and rule.new is not None:
                with suppress(MisfitError):  # the check of the texts reports that
                    done = substitute([Substitution(it.files, rule.old, rule.new)], tree, version=version)
                    tree = tree.changed(done.after)
    return tree


def touches(command: Preparation, path: str) -> bool:
    if command.is_shallow:
        return any(fnmatchcase(path, glob) and path.count("/") == glob.count("/") for glob in command.files)
    return any(fnmatchcase(path, glob) or path.startswith(f"{glob}/") for glob in command.files)


def _changed(tree: Snapshot, files: Files) -> Snapshot:
    return tree.changed({path: file for path, file in files.items() if file != tree.read(path)})


def _convert(file: File, kind: str) -> File:
    if file.mode == SYMLINK or b"\0" in file.data:
        return file
    plain = file.data.replace(b"\r\n", b"\n")
    return File(
        plain.replace(b"\n", b"\r\n") if kind == "unix2dos" else plain.removeprefix(b"\xef\xbb\xbf"),
        file.mode,
    )


def _exported(tree: Snapshot, paths: Collection[str], *, is_archive: bool) -> Files:
    """What upstream's `.gitattributes` make of the files."""
    present = {path: file for path in paths if (file := tree.read(path)) and file.mode != SYMLINK}
    folders = {"", *(f"{folder}/" for path in present for folder in parents(path))}
    rules = (tree.read(f"{folder}.gitattributes") for folder in folders)
    if not (present and any(it and _CHANGES_ARCHIVES.search(it.data) for it in rules)):
        return {}
    with tempfile.NamedTemporaryFile() as out:
        git_archive(tree.repo, tree.commit, Path(out.name), present, as_checkout=not is_archive)
        archived = unpack(out.read(), MAX_UNPACKED)
    return {
        path: File(archived[path], file.mode) if path in archived else None for path, file in present.items()
    }
