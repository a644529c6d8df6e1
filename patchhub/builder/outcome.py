"""The result of a build."""

from typing import Literal

from pydantic import Field

from patchhub.builder.config import Frozen

Result = Literal["passed", "failed", "error"]
Depth = Literal["nothing", "syntax", "compile", "build", "run"]
Check = Literal["none", "untested", "passed", "failed"]
Phase = Literal["none", "dependencies", "set-up", "compile", "build", "check"]
Span = tuple[int, int]
"""A first and a last line, counted from 1."""


class Diagnostic(Frozen):
    """An error. `file` is relative to the source tree where it lies inside; "" and 0 mean unknown."""

    file: str = ""
    line: int = 0
    message: str


class Dependency(Frozen):
    """A package that no recipe named. `key` is the recipe's key that would name it, or `axis`."""

    key: Literal["conda", "conda_headers", "pypi", "tools", "requires", "axis"]
    spec: str
    why: str
    version: str = ""


class Build(Frozen):
    """`error` is our fault or the machine's, never the patch's. A pass at depth `nothing` shows nothing."""

    result: Result
    reason: str = ""
    phase: Phase = "none"
    """Where it failed, or where the error arose."""
    log: str = ""
    """An excerpt: the start and the end of `whole_log`."""
    whole_log: bytes = Field(default=b"", exclude=True, repr=False)
    """In UTF-8, which may take a quarter of the memory that a `str` does."""
    diagnostics: tuple[Diagnostic, ...] = ()
    depth: Depth = "nothing"
    checked: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    unreached: dict[str, tuple[Span, ...]] = {}  # noqa: RUF012
    """The changed lines of code that no compiler or set-up read."""
    failed: tuple[str, ...] = ()
    """The units and other steps that failed."""
    skipped: tuple[str, ...] = ()
    """The units that could not be tried."""
    guessed: tuple[str, ...] = ()
    """The steps whose flags or options are patchhub's guess, and neither the package's nor the recipe's."""
    dependencies: tuple[Dependency, ...] = ()
    axes: dict[str, str] = {}  # noqa: RUF012
    """The toolchain's versions, with the axes that the build turned out to need."""
    waiting: bool = False
    """The build needs a large download, so a person must start it."""
    check: Check = "none"
    reproduce: str = ""
    unenforced: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def is_unchecked(self) -> bool:
        """Whether a pass leaves changed code untried."""
        return self.result == "passed" and (self.depth == "nothing" or bool(self.unreached))

    @property
    def is_guess(self) -> bool:
        """Whether it failed only under guessed flags or options, which proves nothing against a patch."""
        return self.result == "failed" and bool(self.failed) and set(self.failed) <= set(self.guessed)

    @property
    def state(self) -> str:
        """The result as shown to people. It is `passed` only if everything was checked."""
        if self.result != "passed":
            return "waiting" if self.waiting else self.result
        if self.is_unchecked:
            return "unchecked"
        return "compiled only" if self.check == "untested" else "passed"
