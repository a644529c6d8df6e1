"""A run as Markdown, for an issue, a mail or a CI summary.

Text from upstream or from users goes in code spans, where no markup, link or @mention takes effect.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from patchhub.conditions.values import describe
from patchhub.forges.quoting import code_span, one_line
from patchhub.service.builds.bisect import Bisection
from patchhub.service.builds.verify import Verified
from patchhub.service.core.hub import Hub
from patchhub.service.nightly.stages import Night
from patchhub.service.records import runs
from patchhub.service.status.findings import Finding

_TITLES = {"nightly": "Nightly pass", "verify": "Verification", "bisect": "Bisection"}


def _code(text: str) -> str:
    return code_span(one_line(text))


def _findings(heading: str, findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        yield f"## {heading}"
    for kind, group in groupby(sorted(findings, key=lambda it: it.rank), lambda it: it.kind):
        yield f"### {kind.capitalize()}"
        yield "\n".join(
            f"- **{_code(it.subject)}** {_code(it.message)}"
            + (f"\n  - Next: {_code(it.next_step)}" if it.next_step else "")
            for it in group
        )


def _night(run: runs.RunView) -> Iterator[str]:
    packages = run.outcome(Night).packages
    findings = [finding for package in packages for finding in package.findings]
    yield run.summary
    if repositories := run.outcome(Night).repositories:
        yield "\n".join(f"- Repository {_code(it.name)}: {_code(it.summary)}" for it in repositories)
    yield from _findings("New", [it for it in findings if it.new])
    if bumps := run.outcome(Night).bumps:
        yield "## Bumps"
        yield "\n".join(f"- {_code(it.subject)}: {it.status}. {_code(it.standing)}".rstrip() for it in bumps)
    if fresh := [it for it in packages if it.new_releases]:
        yield "## New releases"
        yield "\n".join(f"- {_code(it.name)}: {_code(', '.join(it.new_releases))}" for it in fresh)
    yield from _findings("Still waiting", [it for it in findings if it.needs_person and not it.new])


def _verification(run: runs.RunView) -> Iterator[str]:
    verified = run.outcome(Verified)
    yield f"Version {_code(verified.version)}: {run.summary}"
    for report in verified.builds:
        yield f"## {_code(describe(report.axes)) or 'The default compiler'}"
        results = f"With the series: {report.patched}. Without it: {report.unpatched}."
        yield f"{'The toolchain is unavailable.' if report.unavailable else results} {_code(report.reason)}"
        yield "\n".join(f"- {_code(it.name)}: {it.need} {_code(it.note)}".rstrip() for it in report.patches)


def _bisection(run: runs.RunView) -> Iterator[str]:
    found = run.outcome(Bisection)
    yield f"{_code(found.patch)} on {_code(found.version)}: {_code(found.message)}"
    yield "\n".join(
        f"- {_code(f'{found.axis} {it.value}')}: {it.need or 'unavailable'}" for it in found.probes
    )


def markdown(hub: Hub, run_id: int) -> str:
    run = runs.get(hub, run_id)
    subject = f" of {_code(run.package)}" if run.package else ""
    parts = [f"# {_TITLES[run.kind]}{subject}: run {run.id}, {run.created_at:%Y-%m-%d %H:%M} UTC"]
    if run.status == "done":
        parts += {"nightly": _night, "verify": _verification, "bisect": _bisection}[run.kind](run)
    else:
        state = "It failed." if run.status == "failed" else f"It is {run.status}."
        parts += [f"{state} {_code(run.summary or run.activity)}", _code(run.result.get("hint", ""))]
    return "\n\n".join(part.rstrip() for part in parts if part) + "\n"
