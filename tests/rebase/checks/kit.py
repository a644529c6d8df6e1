"""Three versions of a tree from one text: `«old¦ours¦upstream»` marks where they differ."""

import re

from patchhub.rebase import Rebaser
from patchhub.upstream.git.repo import Repo, Snapshot
from tests.rebase.kit import carried

_MARK = re.compile(r"«([^¦»]*)¦([^¦»]*)¦([^¦»]*)»")


def version(files, side):
    """`~` stands for a few lines that keep the two sides' changes apart. An empty file does not exist."""

    def text(path, marked):
        comment = "//" if re.search(r"\.(c|h|cc|cu|rs|go|java|js)$", path) else "#"
        chosen = _MARK.sub(lambda found: found[side + 1], marked)
        return chosen.replace("~", "".join(f"{comment} note {n}\n" for n in range(3)))

    return {path: text(path, marked) or None for path, marked in files.items()}


def rebase(upstream, files):
    base, ours, onto = (version(files, side) for side in range(3))
    old = upstream.commit({path: text for path, text in base.items() if text})
    new = upstream.commit({path: text for path, text in onto.items() if text != base[path]})
    with Repo(upstream.path) as repo:
        change = carried(repo, old, {path: text for path, text in ours.items() if text != base[path]})
        return Rebaser(repo).carry(change, Snapshot(repo, new))


def doubts(outcome):
    found = {str(hunk.step) for hunk in outcome.hunks if hunk.status not in {"clean", "rebased"}}
    found |= {str(doubt.check) for doubt in outcome.doubts}
    assert (outcome.status in {"clean", "rebased"}) == (not found), outcome.reason
    return found
