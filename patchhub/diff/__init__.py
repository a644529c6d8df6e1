"""Patches: parse any form, apply it to a tree, and write a form that git and GNU patch accept."""

from patchhub.diff.apply.canonical import fit
from patchhub.diff.apply.exact import exact
from patchhub.diff.apply.on_base import fit_on_base
from patchhub.diff.apply.relocate import change_id, relocate
from patchhub.diff.apply.substitution import Substitution, substitute
from patchhub.diff.model import AlreadyAppliedError, FilePatch, Fit, Hunk, MisfitError, Patch
from patchhub.diff.provenance import Provenance
from patchhub.diff.read.parser import read_patch
from patchhub.diff.rendering import render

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
    "fit_on_base",
    "read_patch",
    "relocate",
    "render",
    "substitute",
]
