"""Anchors made on the tracked branch. A branch has no version, so git ancestry decides where they apply."""

from collections.abc import Sequence

from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages.mounts import Mount
from patchhub.store.tables import Anchor, Patch


def is_on_branch(project: LoadedPackage, anchor: Anchor) -> bool:
    return not project.scheme.valid(project.plain(anchor.base))


def unordered_anchors(project: LoadedPackage, patch: Patch, own: Anchor) -> list[Anchor]:
    """The anchors that cannot be compared with `own` by version, because only one is on the branch."""
    kind = is_on_branch(project, own)
    return [it for it in patch.anchors if it.revision and is_on_branch(project, it) != kind]


def latest(tree: Mount, anchors: Sequence[Anchor], under: Sequence[str]) -> Anchor:
    """The first anchor, unless another was made later in the history that leads to this tree."""
    best, repo = anchors[0], tree.repo
    for other in anchors[1:]:
        ours, theirs = (it.revision and repo.find(it.revision.base_commit) for it in (best, other))
        if not (ours and theirs and repo.is_ancestor(theirs, tree.commit)):
            continue
        if ours == theirs:
            is_newer = (other.under == under, other.id) > (best.under == under, best.id)
            best = other if is_newer and (best is not anchors[0] or ours != tree.commit) else best
        elif not repo.is_ancestor(theirs, ours) and ours != tree.commit:
            best = other
    return best
