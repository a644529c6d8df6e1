"""Carry a patch to another release: merge it, find it upstream, or say why neither is safe."""

from patchhub.rebase.describe import describe
from patchhub.rebase.engine import Rebaser
from patchhub.rebase.outcome import ENGINE_VERSION, Carried, Outcome, Status

__all__ = ["ENGINE_VERSION", "Carried", "Outcome", "Rebaser", "Status", "describe"]
