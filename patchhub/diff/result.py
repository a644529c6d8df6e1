"""A tree with part of a patch applied, and the repairs and warnings so far."""

from collections.abc import Collection
from dataclasses import dataclass, field

from patchhub.diff.model import CUT_SHORT, MisfitError, Patch
from patchhub.diff.tree import File, Tree

REBASE = "If upstream has changed, use patchhub rebase. If the patch is damaged, get it again."


@dataclass
class ApplyResult:
    tree: Tree
    before: dict[str, File | None] = field(default_factory=dict)
    after: dict[str, File | None] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    cut: str = ""
    fuzz: int = 0
    damage: set[str] = field(default_factory=set)
    """The kinds of repair that the lines of its hunks needed."""
    drops_lines: bool = False
    """GNU patch skips some of the patch's changes."""

    def alert(self, warning: str) -> None:
        self.warnings.append(warning)
        self.alerts.append(warning)

    def doubt(self, warning: str) -> None:
        self.alert(warning)
        self.doubts.append(warning)

    def sign_of_cut(self, warning: str) -> None:
        self.alert(warning)
        self.cut = self.cut or warning

    def inherit(self, patch: Patch) -> None:
        """Put what the parser has found first."""
        if patch.cut:
            self.sign_of_cut(patch.cut)
        self.repairs = list(dict.fromkeys([*patch.repairs, *self.repairs]))
        self.warnings = list(dict.fromkeys([*patch.warnings, *self.warnings]))

    def read(self, path: str) -> File | None:
        return self.after[path] if path in self.after else self.tree.read(path)

    def paths(self) -> Collection[str]:
        return {path for path in (*self.tree.paths(), *self.after) if self.after.get(path, path) is not None}

    def write(self, path: str, file: File | None) -> None:
        if path not in self.before:
            self.before[path] = self.tree.read(path)
        self.after[path] = file


def ends_within_hunk(path: str) -> str:
    return f"The patch ends within a hunk of {path}. {CUT_SHORT}"


def misfit(path: str, cause: str, hint: str = REBASE) -> MisfitError:
    return MisfitError(f"{path} {cause}.", hint=hint, details={"file": path})
