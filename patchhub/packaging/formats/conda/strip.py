"""The strip level that conda's tools guess, since a recipe cannot state one."""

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
