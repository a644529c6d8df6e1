"""Which further source a patch applies in: one that a hook copies into the tree, or a submodule."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin

from patchhub.diff import read_patch
from patchhub.diff.paths import strip_path
from patchhub.packaging.model import Definition, MountedSource, PatchEntry, Source
from patchhub.upstream.git.repo import Repo, Snapshot
from patchhub.upstream.listing import PLACEHOLDER
from patchhub.upstream.locations import is_url


def submodules(definition: Definition, clone: str) -> list[MountedSource]:
    """Only the repository knows them, so this needs a local clone."""
    source = definition.source
    if is_url(clone) or (source and source.kind == "git" and not source.has_submodules):
        return []
    with Repo(Path(clone)) as repo:
        rev = source.rev.replace(PLACEHOLDER, definition.version) if source else ""
        commit = (rev and repo.find(rev)) or repo.find("HEAD")
        file = Snapshot(repo, commit).read(".gitmodules") if commit else None
    found = []
    for section in re.split(r"(?m)^\s*\[", file.data.decode(errors="replace") if file else ""):
        keys = dict(re.findall(r"(?m)^\s*(path|url)\s*=\s*(.+?)\s*$", section))
        if len(keys) == 2:
            home = source.location if source else clone
            url = urljoin(f"{home}/", keys["url"]) if keys["url"].startswith(".") else keys["url"]
            found.append(MountedSource(Source("git", url), keys["path"]))
    return found


def into_mount(
    entry: PatchEntry, root: str, mounts: list[MountedSource]
) -> tuple[MountedSource | None, PatchEntry]:
    """The mount that holds all the files of a patch, and the patch as seen from there."""
    paths = [path for part in read_patch(entry.data).files for path in part.paths] if entry.data else []
    folder = posixpath.join(root, entry.directory).strip("/")
    level = 1 if entry.strip is None else entry.strip
    for mount in mounts:
        if f"{folder}/".startswith(f"{mount.path}/"):
            inner = folder[len(mount.path) + 1 :]
            if not (entry.include or entry.exclude):  # the globs name the path of the mount
                return mount, replace(entry, directory=inner)
        elif paths and all(
            posixpath.join(folder, strip_path(path, level) or "").startswith(f"{mount.path}/")
            for path in paths
        ):
            depth = posixpath.relpath(mount.path, folder or ".").count("/") + 1
            return mount, replace(entry, strip=level + depth, directory="")
    return None, entry
