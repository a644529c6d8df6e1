"""The source that the patches meet in the build: the archive, after the commands that run before them."""

from collections.abc import Collection
from contextlib import suppress

from patchhub.conditions.syntax import ALWAYS
from patchhub.diff import MisfitError, Substitution, substitute
from patchhub.packaging.model import Definition
from patchhub.packaging.source_form import SourceForm
from patchhub.upstream.git.repo import Snapshot


def as_built(
    tree: Snapshot, definition: Definition, version: str, paths: Collection[str], archive: Snapshot | None
) -> Snapshot:
    """Only `paths` are brought up to date. `archive` is the release's own, where `tree` is from git."""
    if archive:
        tree = tree.changed({path: file for path in paths if (file := archive.read(path)) != tree.read(path)})
    fetched_as = definition.source.fetched_as if definition.source else None
    tree = tree.changed(SourceForm(fetched_as, definition.preparations).changes(tree, paths))
    for it in definition.replacements:
        for rule in (
            it.rules if it.is_early and it.when == ALWAYS and not set(it.files).isdisjoint(paths) else ()
        ):
            if rule.old and rule.new is not None:
                with suppress(MisfitError):  # the check of the texts reports that
                    done = substitute([Substitution(it.files, rule.old, rule.new)], tree, version=version)
                    tree = tree.changed(done.after)
    return tree
