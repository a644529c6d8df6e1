"""Detect a truncated patch in the store. Release 0.1 accepted those with only a warning."""

from patchhub.diff.model import TruncatedError
from patchhub.diff.tree import MemoryTree
from patchhub.errors import PatchhubError
from patchhub.packaging.fetch import patch_input
from patchhub.service.core.inputs import Origin, of_row
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.store import queries
from patchhub.store.tables import Anchor, Patch


def cut_of(project: LoadedPackage, patch: Patch, anchor: Anchor) -> str:
    """The error if the anchor's patch is truncated, or "". Only a patch that had a warning is read."""
    revision = anchor.revision
    is_from_git = anchor.pull or anchor.commit or "commit" in anchor.pins
    if anchor.packaged or is_from_git or not (revision and revision.received and revision.notes):
        return ""
    with project.hub.db.read() as session:
        data, before = queries.blob(session, revision.received), queries.files(session, revision.preimages)
    top = project.package.sources.get(patch.source, {}).get("path", "")
    try:
        patch_input(patch.name, data, of_row(Origin, anchor), top).fit(MemoryTree(before))
    except TruncatedError as error:
        return f"{error.message} Give the whole patch to `patchhub add --replace`."
    except PatchhubError:
        pass
    return ""
