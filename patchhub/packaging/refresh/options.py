"""What a refresh is asked to do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from patchhub.packaging.carry import Resolution


@dataclass(frozen=True)
class RefreshOptions:
    onto: str
    since: str | None = None
    repo: str | None = None
    package: str | None = None
    accept: Collection[str] = ()
    partial: bool = False
    dry_run: bool = False
    patches_only: bool = False
    """Leave the version, the hashes and the tidying to the maintainer, as `nix refresh` does."""
    work_tree: Path | None = None
    """Where to open a patch that needs a person."""
    resolved: Mapping[str, Resolution] = field(default_factory=dict)
    """What a person made of patches, by name."""
    decided: Mapping[str, bytes] = field(default_factory=dict)
    """The same from the store: -p1 from the definition's `root`, or empty to drop the patch."""
    guarded: bool = False
    """The definition is untrusted, so its addresses must pass the address guard."""
    may_name_paths: bool = False
    """But for a source on this machine."""
    verify: bool = False
    """Compile the bump before writing it."""
    axes: Mapping[str, str] = field(default_factory=dict)
    """The toolchain of that build, which also selects its patches."""
    recipe: Mapping[str, object] = field(default_factory=dict)
    """The settings of that build, as a stored package has them."""
    budget_mb: int = 0
    """The largest download that the build may start; 0 is no limit."""
    resolver: str | None = None
    """A command that merges a file in conflict."""
    remembers: bool = False
    """Keep this user's resolutions, and offer them for the same conflicts."""

    @property
    def is_continued(self) -> bool:
        return bool(self.resolved)
