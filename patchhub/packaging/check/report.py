"""What a check found: as data, as text, and as annotations for a CI service."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.files import digest
from patchhub.packaging.model import Definition, PatchEntry, Remark
from patchhub.upstream.locations import redact

Kind = Literal[
    "does-not-apply",
    "upstreamed",
    "missing",
    "unnamed",
    "never-holds",
    "wrong-today",
    "suspect",
    "unused",
    "upstreamed-later",
    "unreadable",
    "unreachable",
    "undecided",
    "fault",
]
Level = Literal["error", "warning", "notice", "unchecked"]
Status = Literal["passed", "failed", "unchecked", "skipped"]

_NO_ERROR: dict[Kind, Level] = {
    "suspect": "warning",
    "unused": "warning",
    "upstreamed-later": "notice",
    "unreadable": "unchecked",
    "unreachable": "unchecked",
    "undecided": "unchecked",
    "fault": "unchecked",
}
_ORDER = ("error", "warning", "notice", "unchecked")
_GITLAB = {"error": "major", "warning": "minor", "notice": "info", "unchecked": "info"}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    file: str
    line: int
    message: str
    package: str = ""
    patch: str = ""
    when: str = ""
    """The builds of which it is true; empty for all."""

    @classmethod
    def at(
        cls,
        kind: Kind,
        definition: Definition,
        entry: PatchEntry | None,
        message: str,
        when: Condition = ALWAYS,
    ) -> Self:
        place, patch = entry or definition, entry.name if entry else ""
        return cls(kind, place.file, place.line, redact(message), name_of(definition), patch, str(when))

    @classmethod
    def unread(cls, remark: Remark, package: str = "") -> Self:
        return cls("unreadable", remark.file, remark.line, redact(remark.message), package)

    @property
    def level(self) -> Level:
        return _NO_ERROR.get(self.kind, "error")

    @property
    def sentence(self) -> str:
        subject = ", ".join(filter(None, (self.package, self.patch, self.when and f"if `{self.when}`")))
        return f"{subject}: {self.message}" if subject else self.message

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"level": self.level}


def name_of(definition: Definition) -> str:
    return definition.name or definition.attribute or definition.file


@dataclass(frozen=True)
class PackageResult:
    name: str
    format: str
    file: str
    line: int
    version: str
    status: Status
    """`passed` only if each of its patches was applied. `skipped` is for a check that reads no source."""
    patches: int
    tried: int
    """How many of them were tried on the source."""


@dataclass
class CheckReport:
    packages: list[PackageResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    is_limited: bool = False
    """It covers only what some files touch."""

    def __post_init__(self) -> None:
        unique = dict.fromkeys(self.findings)
        self.findings = sorted(unique, key=lambda it: (_ORDER.index(it.level), it.file, it.line))

    def exit_code(self, *, strict: bool) -> int:
        """What was not checked fails nothing, unless nothing else was checked."""
        levels, kinds = {it.level for it in self.findings}, {it.kind for it in self.findings}
        if "error" in levels:
            return 1
        if "fault" in kinds:
            return 3
        is_any_checked = any(it.tried or it.status != "unchecked" for it in self.packages)
        if "unchecked" in levels and not is_any_checked:
            return 3 if "unreachable" in kinds else 1
        return int(strict and bool(levels - {"notice"}))

    def summary(self) -> str:
        statuses, levels = (
            Counter(it.status for it in self.packages),
            Counter(it.level for it in self.findings),
        )
        packages = f"{_count(len(self.packages), 'patched package')}{' touched' * self.is_limited}"
        words = {"passed": "passed", "failed": "failed", "unchecked": "not fully checked"}
        parts = [f"{statuses[it]} {word}" for it, word in words.items() if statuses[it]]  # type: ignore[index]
        parts += [f"{statuses['skipped']} read, with no patch tried"] * bool(statuses["skipped"])
        return (
            f"{packages}{': ' * bool(parts)}{', '.join(parts)}. {_count(levels['error'], 'error')}, "
            f"{_count(levels['warning'], 'warning')}, {levels['unchecked']} not checked."
        )

    def as_json(self) -> dict[str, object]:
        return {
            "packages": list(map(asdict, self.packages)),
            "findings": [it.as_json() for it in self.findings if it.level != "unchecked"],
            "unchecked": [it.as_json() for it in self.findings if it.level == "unchecked"],
            "summary": self.summary(),
        }

    def text(self) -> str:
        lines = (f"{it.file}:{it.line}: {it.level}: {it.sentence} [{it.kind}]" for it in self.findings)
        return "\n".join([*(" ".join(it.splitlines()) for it in lines), self.summary()])

    def github(self) -> str:
        """Workflow commands. The tree's text is only ever inside one, where it can start no other."""
        return "\n".join([*self._commands(), self.summary()])

    def _commands(self) -> Iterator[str]:
        for it in self.findings:
            command, title = ("warning", "not checked") if it.level == "unchecked" else (it.level, it.kind)
            file = _escaped(it.file).replace(":", "%3A").replace(",", "%2C")
            yield f"::{command} file={file},line={it.line},title=patchhub%3A {title}::{_escaped(it.sentence)}"

    def gitlab(self) -> list[dict[str, object]]:
        """A Code Quality report. A fingerprint has no line, so that a finding that moves is not new."""
        return [
            {
                "description": "Not checked: " * (it.level == "unchecked") + it.sentence,
                "check_name": f"patchhub/{it.kind}",
                "fingerprint": digest(it.kind, it.file, it.sentence),
                "severity": _GITLAB[it.level],
                "location": {"path": it.file, "lines": {"begin": it.line}},
            }
            for it in self.findings
        ]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
