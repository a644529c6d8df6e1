"""Where conda-build and rattler-build read a patch in a way of their own."""

import re
from collections import Counter

from patchhub.diff.paths import parents
from patchhub.diff.tree import Tree


def guessed_by_conda_build(patch: bytes, tree: Tree) -> int:
    """The level at which most of the named files exist. The lowest wins a tie, so new files alone get 0."""
    headers = re.findall(r"(?m)^(?:---|\+\+\+) ([^\r\n\t]+)", patch.decode(errors="ignore"))
    names = [it.split("/") for it in set(headers) - {"/dev/null"}]
    levels = range(min(map(len, names), default=1))
    present = {name for path in tree.paths() for name in (path, *parents(path))}
    found = Counter(level for level in levels for name in names if "/".join(name[level:]) in present)
    return max(levels, key=found.__getitem__)


def recounted(patch: bytes) -> bytes:
    """rattler-build counts a hunk's lines itself, so it takes a last hunk that is shorter than it says."""
    start = patch.rfind(b"\n@@ -") + 1
    header = re.compile(rb"@@ -(\d+),(\d{1,9}) \+(\d+),(\d{1,9}) @@").match(patch, start)
    signs = Counter(line[:1] or b" " for line in patch[start:].splitlines()[1:])
    old, new = signs[b" "] + signs[b"-"], signs[b" "] + signs[b"+"]
    if not header or set(signs) - {b" ", b"+", b"-", b"\\"} or not patch.endswith(b"\n"):
        return patch
    if int(header[2]) - old == int(header[4]) - new or (old >= int(header[2]) and new >= int(header[4])):
        return patch  # at most context is missing, which every reader takes
    return patch[:start] + b"@@ -%s,%d +%s,%d @@" % (header[1], old, header[3], new) + patch[header.end() :]
