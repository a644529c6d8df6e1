"""Trees in memory and on disk, and the real git and GNU patch to compare with."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from patchhub.diff import exact, fit, read_patch, render
from patchhub.diff.apply.on_disk import FolderTree
from patchhub.diff.tree import SYMLINK, File, MemoryTree

GIT = ("git", "apply", "--whitespace=nowarn")
GNU = ("patch", "-p1", "-F0", "--force", "--no-backup-if-mismatch", "-r-")


def files(texts):
    return {
        path: File(text.encode())
        if isinstance(text, str)
        else File(text)
        if isinstance(text, bytes)
        else text
        for path, text in texts.items()
    }


def present(state):
    return {path: file for path, file in state.items() if file}


def lay_out(state, root):
    root.mkdir(exist_ok=True)
    for name, file in present(files(state)).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.mode == SYMLINK:
            path.symlink_to(os.fsdecode(file.data))
        else:
            path.write_bytes(file.data)
            path.chmod(file.mode & 0o777)
    return root


def on_disk(root):
    tree = FolderTree(root)
    return {path: tree.read(path) for path in tree.paths()}


def run_tool(command, patch, state):
    """The tree that a real tool leaves, or None if it refuses."""
    with tempfile.TemporaryDirectory() as scratch:
        root = lay_out(state, Path(scratch, "tree"))
        env = os.environ | {"GIT_CEILING_DIRECTORIES": scratch, "GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(command, input=patch, cwd=root, env=env, capture_output=True, check=False)
        return None if done.returncode else on_disk(root)


def diff(before, after, *, ids=True):
    patch = render(files(before), files(after))
    return patch if ids else re.sub(rb"(?m)^index .*\n", b"", patch)


def fitted(patch, before, **options):
    """The fit, once it is checked that its canonical form gives the same result again."""
    result = fit(
        read_patch(patch.encode() if isinstance(patch, str) else patch), MemoryTree(files(before)), **options
    )
    assert fit(read_patch(result.canonical), MemoryTree(result.before)).after == result.after
    assert exact(result.canonical, MemoryTree(files(before))) == result.after or result.warnings
    return result


def applied(patch, before, **options):
    return present(files(before) | dict(fitted(patch, before, **options).after))
