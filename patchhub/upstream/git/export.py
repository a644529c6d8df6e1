"""A commit's files as a folder, for a build."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from patchhub.diff.tree import EXECUTABLE, SYMLINK
from patchhub.errors import InputError
from patchhub.upstream.git.repo import SUBMODULE, MissingObjectError, Repo


def export(repo: Repo, commit: str, folder: str, target: Path) -> list[str]:
    """Write the files under `folder` into `target`, and return the paths whose content the clone lacks.

    Unlike `git archive`, this ignores the export rules and filters that upstream's attributes name.
    """
    missing = []
    real_folders = {target}
    target.mkdir(parents=True, exist_ok=True)
    for path, entry in repo.entries(commit, folder).items():
        place = target / path
        if {"", ".", "..", ".git"} & set(path.lower().split("/")):
            continue
        if place.parent not in real_folders:
            if place.parent.resolve() != target.resolve() / place.parent.relative_to(target):
                raise InputError(
                    f"Upstream's {path} lies behind a symbolic link.", hint="It cannot be built."
                )
            place.parent.mkdir(parents=True, exist_ok=True)
            real_folders.add(place.parent)
        if entry.mode == SUBMODULE:
            place.mkdir(exist_ok=True)
            continue
        try:
            if entry.mode == SYMLINK:
                place.symlink_to(os.fsdecode(repo.file(entry, path).data))
            else:
                with place.open("xb") as out:
                    repo.file(entry, path, out)
                place.chmod(0o755 if entry.mode == EXECUTABLE else 0o644)
        except MissingObjectError:
            place.unlink(missing_ok=True)
            missing.append(path)
    return missing


def git_archive(repo: Repo, commit: str, out: IO[bytes], paths: Iterable[str] = ()) -> None:
    """Write a tar file as a forge makes it: by upstream's attributes, and by none of the user's settings."""
    off = {"core.autocrlf": "false", "core.attributesFile": os.devnull, "filter.lfs.required": "false"}
    off |= {"filter.lfs.process": "", "filter.lfs.smudge": ""}
    settings = [word for key, value in off.items() for word in ("-c", f"{key}={value}")]
    out.write(repo.run(*settings, "--literal-pathspecs", "archive", "--format=tar", commit, "--", *paths))
