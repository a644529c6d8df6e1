"""What a refresh found, as data and as Markdown for a pull request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from patchhub.packaging.carry import NEEDS_PERSON, CarriedPatch, PatchStatus
from patchhub.packaging.choices import describe_candidate
from patchhub.packaging.compiled import Compiled, places
from patchhub.packaging.files import Edits
from patchhub.packaging.model import Remark
from patchhub.rebase import describe

LONGEST = 60_000
"""GitHub takes 65,536 characters in the body of a pull request."""
TextStatus = Literal["present", "gone", "absent", "unchecked"]
"""`absent` is a text that is gone, and that its command does not insist on."""
_LOG_END = 2000


@dataclass
class PatchReport:
    name: str
    file: str
    line: int
    when: str
    status: PatchStatus
    reason: str
    base: str = ""
    action: Literal["none", "rewrite", "vendor", "remove", "by-hand"] = "none"
    accepted: bool = False
    evidence: Mapping[str, object] = field(default_factory=dict)
    proposal: str | None = None
    warnings: Sequence[str] = ()
    """What is wrong with the patch today, on its base."""
    candidates: Sequence[Mapping[str, Any]] = ()
    """Best first."""
    error: str = ""
    """The code of the error that left it unchecked."""

    @classmethod
    def of(cls, step: CarriedPatch) -> "PatchReport":
        entry, outcome = step.entry, step.outcome
        report = cls(entry.name, entry.file, entry.line, str(entry.when), step.status, step.reason, step.base)
        report.warnings, report.candidates = step.warnings, [it.as_json() for it in step.candidates]
        report.error = step.error.code if step.error else ""
        if outcome is None:
            return report
        report.accepted, report.evidence = step.accepted, outcome.evidence()
        if step.status == "review":
            report.proposal = (outcome.patch or b"").decode(errors="replace")
            report.reason += "" if outcome.patch else " The proposal is to drop it."
        if step.stuck:
            return report
        if step.new is step.old:
            if step.status != "clean" and not (step.accepted and outcome.doubts):
                report.status, report.reason = "clean", "It applies as it is."
            return report
        report.action = "remove" if step.new is None else "vendor" if entry.url else "rewrite"
        if step.status == "clean":
            report.status, report.reason = (
                "rebased",
                "It applied only with fuzz or repairs, so it is rewritten.",
            )
        return report

    @property
    def is_stuck(self) -> bool:
        return (self.status in NEEDS_PERSON and not self.accepted) or self.action == "by-hand"


@dataclass(frozen=True)
class TextReport:
    """A text that a `substituteInPlace` looks for."""

    file: str
    line: int
    target: str
    old: str
    status: TextStatus
    reason: str = ""


@dataclass
class RefreshReport:
    package: str
    version: str
    onto: str
    commit: str | None
    base: str
    patches: list[PatchReport]
    substitutions: list[TextReport]
    remarks: list[Remark]
    todo: list[str] = field(default_factory=list)
    """What is left for the maintainer."""
    next_steps: list[str] = field(default_factory=list)
    """The part of `todo` that follows a finished bump, such as a `cargoHash`."""
    planned: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why the bump cannot be finished, beyond its patches."""
    is_finished: bool = False
    """The version and the hashes are set, or would be without --dry-run."""
    build: Compiled | None = None
    """What --verify showed."""
    edits: Edits = field(default_factory=dict)

    @property
    def needs_person(self) -> bool:
        return (
            any(it.is_stuck or it.status == "unchecked" for it in self.patches)
            or any(it.status == "gone" for it in self.substitutions)
            or any(it.kind == "unread" for it in self.remarks)
            or bool(self.problems)
            or bool(self.build and self.build.stops)
        )

    def as_json(self) -> dict[str, object]:
        data = asdict(replace(self, edits={}))
        del data["edits"]
        return data | {"needs_person": self.needs_person, "summary": self.markdown()}

    def markdown(self) -> str:
        """Short enough for the body of a pull request: long evidence and proposals are cut."""
        room = LONGEST
        while len(text := self._markdown(room)) > LONGEST and room:
            room //= 2
        return (
            text if len(text) <= LONGEST else text[: text.rfind("\n", 0, LONGEST - 100)] + "\n\n(Cut here.)"
        )

    def _markdown(self, room: int) -> str:
        title = f"## {self.package}: patches {f'from {self.base} ' if self.base else ''}onto {self.onto}"
        if self.is_finished:
            title = f"## {self.package}: {f'{self.base} to' if self.base else 'at'} {self.onto}"
        gone = [it for it in self.substitutions if it.status != "present"]
        parts = [
            title,
            "\n".join(self._table())
            if self.patches
            else "It has no patch that could be read."
            if self.needs_person
            else "It has no patches.",
            *(text for it in self.patches for text in _details(it, room)),
            *_section("Wrong today", [f"{_code(it.name)}: {w}" for it in self.patches for w in it.warnings]),
            *(_build(self.build, room) if self.build else ()),
            self._counted(),
            "\n".join(
                f"- **{it.status}** {it.file}:{it.line}: {_code(it.old) + ' in ' if it.old else ''}"
                f"{_code(it.target) + '. ' if it.target else ''}{it.reason}"
                for it in gone
            ),
            *_section("Not read", [f"{it.file}:{it.line}: {it.message}" for it in self.remarks]),
            *_section("Not finished", self.problems),
            self._changes(),
            *_section("Left to do", self.todo),
        ]
        return "\n\n".join(filter(None, parts))

    def _table(self) -> Iterator[str]:
        yield "| Patch | Condition | Result | Details |"
        yield "|---|---|---|---|"
        for it in self.patches:
            status = f"**{it.status}**" if it.is_stuck else f"{it.status}{', accepted' * it.accepted}"
            commit = it.evidence.get("upstream_commit") or ""
            named = f" {commit}" if commit and str(commit)[:7] not in it.reason else ""
            cells = (_code(it.name), it.when and _code(it.when), status, it.reason + named)
            yield "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"

    def _counted(self) -> str:
        present = sum(it.status == "present" for it in self.substitutions)
        return f"`substituteInPlace`: {present} of {len(self.substitutions)} texts found." * bool(
            self.substitutions
        )

    def _changes(self) -> str:
        if self.written or self.deleted:
            return "\n".join(
                [
                    *(f"- Wrote {_code(it)}" for it in self.written),
                    *(f"- Deleted {_code(it)}" for it in self.deleted),
                ]
            )
        files = ", ".join(map(_code, self.planned))
        return f"Nothing was written. The refresh would change {files}." if files else "No file was changed."


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(text.split("\n"))
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"### {title}", "\n".join(f"- {line}" for line in lines)] if lines else []


def _details(it: PatchReport, room: int) -> Iterator[str]:
    if room and (it.status in NEEDS_PERSON or it.proposal) and it.evidence:
        yield f"### {_code(it.name)}"
        yield from _block("text", describe({**it.evidence, "reason": it.reason}), room)
        yield from () if it.candidates else _block("diff", it.proposal or "", room)
        for place, candidate in enumerate(it.candidates, start=1):
            yield f"#### Candidate {place}, `{candidate['name']}`: {candidate['result']}"
            yield from _block("text", "\n".join(describe_candidate(candidate)), room)
            yield from _block("diff", candidate["patch"], room)


def _block(language: str, text: str, room: int) -> Iterator[str]:
    if text:
        yield f"{_fence(text, 3)}{language}\n{_shorten(text, room)}\n{_fence(text, 3)}"


def _build(build: Compiled, room: int) -> Iterator[str]:
    yield f"### Build: {build.result}"
    yield build.reason
    facts: dict[str, Sequence[str]] = {
        "Toolchain": [f"{axis} {value}" for axis, value in build.toolchain.items()],
        "Patches": list(map(_code, build.patches)),
        "Patches left out of this build": list(map(_code, build.left_out)),
        "Changed lines compiled": list(map(_code, places(build.compiled))),
        "Changed lines not compiled": list(map(_code, places(build.not_compiled))),
        "Changed files that no compiler reads": list(map(_code, build.not_code)),
        "Without the patches": [build.unpatched] if build.unpatched else [],
    }
    yield "\n".join(f"- {name}: {', '.join(values)}" for name, values in facts.items() if values)
    errors = "".join(
        f"{it['file']}:{it['line']}: " * bool(it["file"]) + f"{it['message']}\n" for it in build.errors
    )
    if room and (text := errors or build.log[-_LOG_END:]):
        yield f"{_fence(text, 3)}text\n{_shorten(text, room)}\n{_fence(text, 3)}"


def _shorten(text: str, room: int) -> str:
    if len(text) <= room:
        return text.rstrip()
    return text[: text.rfind("\n", 0, room) + 1] + "[cut here; --json has all of it]"
