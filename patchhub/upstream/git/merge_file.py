"""git's three-way merge of one file."""

import tempfile
from pathlib import Path

from patchhub.upstream.git.process import GitError, run_git


def merge_texts(base: bytes, one: bytes, other: bytes) -> bytes | None:
    """None if the two sides clash, or a text is binary."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in (("one", one), ("base", base), ("other", other)):
            Path(scratch, name).write_bytes(data)
        try:
            return run_git(["-C", scratch, "merge-file", "--stdout", "one", "base", "other"])
        except GitError:
            return None
