"""A commit's files as a folder, for a build."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from patchhub.diff.tree import EXECUTABLE, SYMLINK
from patchhub.errors import InputError
from patchhub.upstream.git.process import run_git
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


def git_archive(
    repo: Repo, commit: str, out: Path, paths: Iterable[str] = (), *, as_checkout: bool = False
) -> None:
    """Write a tar file as a forge makes it: by upstream's attributes, and by none of the user's settings.

    `as_checkout` gives the files of a fresh clone, for which `export-ignore` and `export-subst` do not count.
    """
    off = {"core.autocrlf": "false", "core.eol": "lf", "core.attributesFile": os.devnull, "tar.umask": "002"}
    off |= {"filter.lfs.required": "false", "filter.lfs.process": "", "filter.lfs.smudge": ""}
    settings = [word for key, value in off.items() for word in ("-c", f"{key}={value}")]
    command = (*settings, "archive", "--format=tar", f"--output={out}", commit, "--", *paths)
    if not as_checkout:
        repo.run(*command)
        return
    with tempfile.TemporaryDirectory() as folder:  # only a repository's own file overrides the tree's rules
        algorithm = "sha256" if len(commit) == 64 else "sha1"
        run_git(["init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}", folder])
        objects = repo.run("rev-parse", "--path-format=absolute", "--git-path", "objects")
        Path(folder, "objects/info/alternates").write_bytes(objects)
        Path(folder, "info").mkdir(exist_ok=True)
        Path(folder, "info/attributes").write_text("* -export-ignore -export-subst\n")
        run_git([f"--git-dir={folder}", *command])
