"""Fit a patch to the source that it is built with today, where GNU patch has the last word."""

from contextlib import suppress
from dataclasses import replace

from patchhub.diff.apply.canonical import canonical_fit
from patchhub.diff.apply.gnu import apply_as_gnu
from patchhub.diff.apply.patch import apply_patch
from patchhub.diff.model import CUT_SHORT, AlreadyAppliedError, Fit, MisfitError, Patch, TruncatedError
from patchhub.diff.paths import folder_prefix, levels
from patchhub.diff.place.repeats import repeats
from patchhub.diff.result import ApplyResult
from patchhub.diff.tree import Tree


def fit_on_base(
    patch: Patch,
    tree: Tree,
    *,
    strip: int | None = None,
    directory: str = "",
    reverse: bool = False,
    packaged: bool = False,
) -> Fit:
    """As `fit`, but a patch that GNU patch applies is placed as it places it, with fuzz if need be.

    A loose patch may have been damaged on its way, so a repair comes first, and a truncated one is refused.
    One that is `packaged` is what a package builds with, whatever is wrong with it.
    """
    strict: ApplyResult | MisfitError
    try:
        strict = apply_patch(patch, tree, strip=strip, directory=directory, reverse=reverse)
    except MisfitError as error:
        strict = error
    gnu = _as_gnu(patch, tree, strip, folder_prefix(directory), reverse=reverse, packaged=packaged)
    change = _choose(patch, strict, gnu, packaged=packaged)
    for repeat in repeats(change.before, change.after):
        change.warnings.append(str(repeat))
    return canonical_fit(patch, tree, change, reverse=reverse)


def _as_gnu(
    patch: Patch, tree: Tree, strip: int | None, prefix: str, *, reverse: bool, packaged: bool
) -> ApplyResult | None:
    """Where two strip levels fit equally well, a packaging tool takes the lower."""
    if patch.is_wrapped:
        return None
    found = []
    with suppress(MisfitError):
        parts = [part.reversed() for part in reversed(patch.files)] if reverse else patch.files
        for level in levels(parts, prefix, tree) if strip is None else [strip]:
            with suppress(MisfitError):
                found.append(change := apply_as_gnu(patch, tree, level, prefix, reverse=reverse))
                change.repairs += [f"found the strip level -p{level}"] * (strip is None and level != 1)
    found = sorted((it for it in found if it.after != it.before), key=lambda it: it.fuzz)
    is_ambiguous = len(found) > 1 and found[0].fuzz == found[1].fuzz and found[0].after != found[1].after
    return found[0] if found and (packaged or not is_ambiguous) else None


def _choose(
    patch: Patch, strict: ApplyResult | MisfitError, gnu: ApplyResult | None, *, packaged: bool
) -> ApplyResult:
    if isinstance(strict, MisfitError):
        is_cut, is_applied = isinstance(strict, TruncatedError), isinstance(strict, AlreadyAppliedError)
        if gnu is None or (not packaged and (is_cut or is_applied or gnu.drops_lines)):
            raise strict
        if is_applied:
            gnu.doubt("The source has the whole patch already, and GNU patch applies it once more.")
        if is_cut and not gnu.cut:
            gnu.sign_of_cut(f"{strict.message} {CUT_SHORT}")
    elif gnu is None:
        return strict
    elif gnu.after == strict.after:
        return replace(
            strict,
            repairs=list(dict.fromkeys([*strict.repairs, *gnu.repairs])),
            warnings=[*strict.warnings, *gnu.warnings],
            alerts=[*strict.alerts, *gnu.alerts],
            cut=strict.cut or gnu.cut,
            doubts=[*strict.doubts, *gnu.doubts],
            fuzz=gnu.fuzz,
        )
    elif not packaged and (gnu.drops_lines or (gnu.fuzz and strict.damage)):
        return strict
    elif not gnu.doubts:
        paths = (it for it in {**gnu.after, **strict.after} if gnu.read(it) != strict.read(it))
        gnu.doubt(f"GNU patch does not give the {min(paths, default='files')} that the patch seems to mean.")
    gnu.inherit(patch)
    return gnu
