"""A refresh onto the version that the package has already."""

from collections.abc import Collection, Sequence

from patchhub.conditions.syntax import ALWAYS
from patchhub.diff import Fit, MisfitError
from patchhub.diff.place.repeats import repeats
from patchhub.packaging.carry import Bump, CarriedPatch, with_patches
from patchhub.packaging.model import Definition
from patchhub.packaging.series import same_result
from patchhub.upstream.git.repo import Snapshot


def is_current(definition: Definition, bump: Bump, since: str | None) -> bool:
    if since:
        return bump.base is None or bump.base[1].commit == bump.target.commit
    return definition.scheme.same(bump.version, definition.version) and not (bump.git and bump.base)


def keep_if_all_apply(
    steps: Sequence[CarriedPatch], tree: Snapshot, decided: Collection[str], *, only_if_same: bool, fuzz: bool
) -> None:
    """A package that builds at this version needs no refresh. If a patch fails, it was bumped by hand.

    With `only_if_same`, a patch is kept only if GNU patch gives what the rebase does.
    """
    fits: dict[CarriedPatch, Fit] = {}
    for step in (it for it in steps if it.status != "unused"):
        if step.old is None:
            return
        if step.accepted and step.entry.name in decided:
            tree = with_patches(tree, [step.new])
            continue
        try:
            fits[step] = step.old.fit_on_base(tree)
            if fits[step].fuzz and not fuzz:
                return
            tree = tree.changed(fits[step].after)
        except MisfitError:
            if step.when == ALWAYS or step.status != "clean":  # else it may exclude an earlier one
                return
    for step, found in fits.items():
        is_same = bool(step.new and step.outcome and same_result(tree, found.after, step.outcome.after))
        if is_same or not only_if_same:
            _keep(step, found, is_same=is_same)


def _keep(step: CarriedPatch, found: Fit, *, is_same: bool) -> None:
    """One that looks wrong where it is still needs a person."""
    step.warnings = found.warnings
    doubts = [*found.doubts, *map(str, repeats(found.before, found.after))]
    if found.fuzz and step.new and not is_same:
        doubts.append(f"GNU patch needs fuzz, and does not give what a rebase from {step.base} gives.")
    if not doubts:
        step.new = step.old
        step.conclude("clean", "The package is at this version, and the patch applies.")
    elif step.accepted:
        step.new = step.old if is_same else step.new
    elif not step.stuck:
        step.conclude("review", doubts[0])
