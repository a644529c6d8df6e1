"""What a build found."""

from typing import Literal

from pydantic import Field

from patchhub.builder.config import Frozen

Result = Literal["passed", "failed", "error"]
Depth = Literal["nothing", "syntax", "compile", "build", "run"]
Check = Literal["none", "untested", "passed", "failed"]


class Diagnostic(Frozen):
    """An error. `file` is relative to the source tree where it lies inside; "" and 0 mean unknown."""

    file: str = ""
    line: int = 0
    message: str


class Build(Frozen):
    """`error` is our fault or the machine's, never the patch's. A pass at depth `nothing` shows nothing."""

    result: Result
    reason: str = ""
    log: str = ""
    """As the builder gives it, the start and the end of `whole_log`."""
    whole_log: bytes = Field(default=b"", exclude=True, repr=False)
    """In UTF-8, which may take a quarter of the memory that a `str` does."""
    diagnostics: tuple[Diagnostic, ...] = ()
    depth: Depth = "nothing"
    checked: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    check: Check = "none"
    reproduce: str = ""
    unenforced: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def state(self) -> str:
        """The result for people: only what was tried in full has `passed`."""
        if self.result != "passed":
            return self.result
        if self.depth == "nothing":
            return "unchecked"
        return "compiled only" if self.check == "untested" else "passed"
