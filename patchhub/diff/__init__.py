"""Patches: read any form, fit it to a tree, and write a form that every tool takes."""

from patchhub.diff.fitting import fit
from patchhub.diff.model import AlreadyAppliedError, FilePatch, Fit, Hunk, MisfitError, Patch
from patchhub.diff.provenance import Provenance
from patchhub.diff.reading import read_patch
from patchhub.diff.rendering import render
from patchhub.diff.rewriting import change_id, relocate
from patchhub.diff.strict import exact
from patchhub.diff.substitution import Substitution, substitute

__all__ = [
    "AlreadyAppliedError",
    "FilePatch",
    "Fit",
    "Hunk",
    "MisfitError",
    "Patch",
    "Provenance",
    "Substitution",
    "change_id",
    "exact",
    "fit",
    "read_patch",
    "relocate",
    "render",
    "substitute",
]
