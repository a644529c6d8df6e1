"""The input and the result of a rebase."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from patchhub.diff.tree import Files
from patchhub.rebase.steps import PatchCheck, Step

ENGINE_VERSION = 2
"""Stored verdicts are keyed by this. Raise it with any change that may alter one."""

Status = Literal["clean", "rebased", "review", "upstreamed", "conflict"]
Source = Literal["remembered", "resolver", "steps"]


@dataclass(frozen=True)
class PatchOnBase:
    """A patch and the files that it was made against.

    `patch` is in -p1 form, with paths from the repository's top. `before` holds the touched files as the
    patch expects them. The merge relies on those, since `base` may be unknown or gone from the repository.
    `commits` and `pulls` are upstream references beyond those in the patch's message.
    """

    patch: bytes
    before: Files
    base: str | None = None
    commits: tuple[str, ...] = ()
    pulls: tuple[int, ...] = ()
    is_approved: bool = False
    """A person has reviewed this form, so lines that it repeats on its base are meant."""


@dataclass(frozen=True)
class HunkReport:
    """The result for one hunk, or for a whole file. Lines count from 1."""

    path: str
    line: int
    status: Status
    step: Step
    evidence: str
    onto_path: str | None = None
    onto_line: int | None = None
    old: str | None = None
    upstream: str | None = None
    ours: str | None = None
    broken_by: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Doubt:
    """A reason to review the patch as a whole. Doubts about one hunk are in its `HunkReport`."""

    check: PatchCheck
    message: str


@dataclass(frozen=True)
class UpstreamCommit:
    """The upstream commit that contains the patch, and how it was found. For archives, `commit` is None."""

    commit: str | None
    subject: str
    found_by: str
    first_release: str | None


@dataclass(frozen=True)
class FileConflict:
    """A file that needs a person, at its path on the target, with its three texts."""

    path: str
    key: str
    """A hash of the lines in conflict alone, so it is the same wherever that conflict comes back."""
    old: bytes
    upstream: bytes
    patched: bytes
    is_clash: bool
    """Both sides changed one place. Otherwise a check doubted the merge."""
    obstacle: str = ""
    """Why a merge driver cannot take it."""


@dataclass(frozen=True)
class Candidate:
    """A whole patch that a person may accept. An empty one drops the patch."""

    sources: tuple[Source, ...]
    """The proposers that gave it. None did for a drop that is only tried in a build."""
    reason: str
    patch: bytes
    before: Files = field(default_factory=dict)
    after: Files = field(default_factory=dict)
    doubts: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.sources[0] if self.patch else "drop"


DROP = Candidate((), "The patch is dropped.", b"")


@dataclass(frozen=True)
class Outcome:
    """A verdict and its evidence.

    `patch` is -p1 against the target. When clean, it is the original bytes. Under review it is a proposal,
    and an empty one proposes dropping the patch. `before` and `after` are the touched files on the target.
    For a conflict, `marked` holds the files with the merged hunks applied and diff3 markers around the rest.
    """

    status: Status
    reason: str
    patch: bytes | None = None
    before: Files = field(default_factory=dict)
    after: Files = field(default_factory=dict)
    marked: Files = field(default_factory=dict)
    hunks: tuple[HunkReport, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    origin: UpstreamCommit | None = None
    conflicts: tuple[FileConflict, ...] = ()
    draft: Files = field(default_factory=dict)
    """What our own steps leave to a person: the marked files, or their proposal."""
    candidates: tuple[Candidate, ...] = ()
    """Best first. Empty unless there is more to offer than our own steps' proposal."""
    notes: tuple[str, ...] = ()
    """Why a proposer gave no candidate."""

    @property
    def offered(self) -> tuple[Candidate, ...]:
        if self.candidates or self.status != "review":
            return self.candidates
        return (Candidate(("steps",), self.reason, self.patch or b"", self.before, self.after),)

    def proposing(self, chosen: Candidate) -> "Outcome":
        """The verdict with one of its candidates as the proposal."""
        hunks = tuple(replace(it, status="review") if it.status == "conflict" else it for it in self.hunks)
        known = replace(
            self, status="review", hunks=hunks, marked={}, before=chosen.before, after=chosen.after
        )
        return replace(known, reason=" ".join([chosen.reason, *chosen.doubts[:1]]), patch=chosen.patch)

    def doubted(self, check: PatchCheck, messages: Sequence[str]) -> "Outcome":
        """With any message, a safe result becomes a proposal."""
        if not messages or self.status not in {"clean", "rebased"}:
            return self
        doubts = tuple(Doubt(check, it) for it in messages)
        return replace(self, status="review", reason=messages[0], doubts=doubts)

    def evidence(self) -> dict[str, object]:
        """The verdict as JSON-ready data, which `describe` turns into text."""
        return {
            "status": self.status,
            "reason": self.reason,
            "hunks": [{k: v for k, v in vars(hunk).items() if v is not None} for hunk in self.hunks],
            "doubts": [asdict(doubt) for doubt in self.doubts],
            **({"notes": list(self.notes)} if self.notes else {}),
            "upstream_commit": self.origin and self.origin.commit,
            "upstream_subject": self.origin and self.origin.subject,
            "found_by": self.origin and self.origin.found_by,
            "first_release": self.origin and self.origin.first_release,
        }
