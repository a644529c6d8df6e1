"""A tree with part of a patch applied, and the repairs and warnings so far."""

from collections.abc import Collection
from dataclasses import dataclass, field

from patchhub.diff.model import MisfitError
from patchhub.diff.tree import File, Tree

REBASE = "If upstream has changed, use patchhub rebase. If the patch is damaged, get it again."


@dataclass
class ApplyResult:
    tree: Tree
    before: dict[str, File | None] = field(default_factory=dict)
    after: dict[str, File | None] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def read(self, path: str) -> File | None:
        return self.after[path] if path in self.after else self.tree.read(path)

    def paths(self) -> Collection[str]:
        return {path for path in (*self.tree.paths(), *self.after) if self.after.get(path, path) is not None}

    def write(self, path: str, file: File | None) -> None:
        if path not in self.before:
            self.before[path] = self.tree.read(path)
        self.after[path] = file


def misfit(path: str, cause: str, hint: str = REBASE) -> MisfitError:
    return MisfitError(f"{path} {cause}.", hint=hint, details={"file": path})
