"""Rebase a patch onto another release: merge it, find it upstream, or say why neither is safe.

engine.py runs the stages: place/ (the merge steps), checks/, history/ with weigh.py, and conclude.py.
"""

from patchhub.rebase.describe import describe
from patchhub.rebase.engine import Rebaser
from patchhub.rebase.outcome import ENGINE_VERSION, Outcome, PatchOnBase, Status

__all__ = ["ENGINE_VERSION", "Outcome", "PatchOnBase", "Rebaser", "Status", "describe"]
