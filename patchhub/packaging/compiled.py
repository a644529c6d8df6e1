"""What compiling a patched tree showed. It is apart from `compiling`, so that a report loads no builder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

CompileResult = Literal["passed", "failed", "untested", "error"]
Lines = Sequence[tuple[int, int]]
"""Runs of lines in the patched file, each a first and a last, counted from 1."""


@dataclass(frozen=True)
class Compiled:
    """`passed` only if a compiler read every changed line of code. `error` is ours or the machine's."""

    result: CompileResult
    reason: str
    toolchain: Mapping[str, str] = field(default_factory=dict)
    compiled: Mapping[str, Lines] = field(default_factory=dict)
    not_compiled: Mapping[str, Lines] = field(default_factory=dict)
    not_code: Sequence[str] = ()
    """Changed files that no compiler or set-up reads, such as documents."""
    errors: Sequence[Mapping[str, object]] = ()
    """Each has a `file`, a `line` and a `message`."""
    unpatched: CompileResult | None = None
    """After a failure: the same build without the patches."""
    dependencies: Sequence[str] = ()
    log: str = ""
    patches: Sequence[str] = ()
    """In a refresh, the names of those that were applied."""
    left_out: Sequence[str] = ()
    """In a refresh, the names of those that are for another build or another source."""

    @property
    def stops(self) -> bool:
        """Whether nothing may be written on the strength of it."""
        return self.result in {"failed", "error"}


def places(files: Mapping[str, Lines]) -> Iterator[str]:
    for path, lines in files.items():
        yield f"{path}:{','.join(str(a) if a == b else f'{a}-{b}' for a, b in lines)}"
