"""Have git check the patches that unidiff cannot read: see `patchhub.diff.cross_check`."""

import tempfile

from patchhub.diff.cross_check import PLAIN_NAME, WriterError
from patchhub.diff.rendering import is_binary
from patchhub.diff.tree import Files
from patchhub.upstream.git.process import GitError, run_git
from patchhub.upstream.git.worktree import import_changes, import_commit


def check_with_git(patch: bytes, before: Files, after: Files) -> None:
    """Call this before saving the result of `render`. It runs git only if unidiff left a part unchecked."""
    changed = {path: (before.get(path), new) for path, new in after.items() if before.get(path) != new}
    may_rename = all(any(pair[side] is None for pair in changed.values()) for side in (0, 1))
    has_binary = any(is_binary(file) for pair in changed.values() for file in pair)
    if not (may_rename or has_binary) and all(map(PLAIN_NAME.fullmatch, changed)):
        return
    stream = []
    for name, files in (("before", before), ("after", {**before, **after})):
        stream += [import_commit(f"refs/{name}", name), *import_changes(files)]
    with tempfile.TemporaryDirectory() as scratch:  # only an index is patched, so no link can lead outside
        git = ("-C", scratch)
        run_git([*git, "init", "-q", "--bare", "--template="])
        run_git([*git, "fast-import", "--quiet"], data=b"".join(stream))
        run_git([*git, "read-tree", "refs/before"])
        try:
            run_git([*git, "apply", "--cached", "--whitespace=nowarn"], data=patch)
        except GitError as error:
            raise WriterError("git", f"cannot apply it ({error.message[:300]})") from None
        if wrong := run_git([*git, "diff-index", "--cached", "--name-only", "refs/after"]).splitlines():
            raise WriterError("git", f"gets another result for {wrong[0].decode()}")
