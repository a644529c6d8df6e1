"""A verdict's evidence as terminal text."""

from collections.abc import Iterator, Mapping
from typing import Any

from patchhub.rebase.steps import Step

_SIDES = (("old", "old code"), ("upstream", "upstream now"), ("ours", "the patch wants"))


def describe(evidence: Mapping[str, Any]) -> str:
    """Render the result of `Outcome.evidence`. Hunks that apply unchanged are not listed."""
    lines = [f"{evidence['status']}: {evidence['reason']}"]
    if commit := evidence.get("upstream_commit"):
        found = f"{evidence['upstream_subject']} (found by {evidence['found_by']})"
        lines.append(f"  upstream commit: {commit[:12]} {found}")
    if release := evidence.get("first_release"):
        lines.append(f"  first release: {release}")
    lines += (
        f"  doubt: {d['message']}" for d in evidence.get("doubts", ()) if d["message"] != evidence["reason"]
    )
    lines += (f"  note: {note}" for note in evidence.get("notes", ()))
    if evidence["status"] != "upstreamed":
        for hunk in evidence.get("hunks", ()):
            if hunk["step"] != Step.THREE_WAY:
                lines += _hunk(hunk)
    return "\n".join(lines)


def _hunk(hunk: Mapping[str, Any]) -> Iterator[str]:
    place = f"{hunk['path']}:{hunk['line']}"
    if "onto_line" in hunk:
        now = "line " if hunk["onto_path"] == hunk["path"] else f"{hunk['onto_path']}:"
        place += f" (now {now}{hunk['onto_line']})"
    yield f"  {place} {hunk['status']}, {hunk['step']}: {hunk['evidence']}"
    if commit := hunk.get("broken_by"):
        yield f"    changed upstream by {commit['commit'][:12]} {commit['subject']}"
    for key, title in _SIDES:
        if key in hunk:
            yield f"    {title}:"
            yield from (f"      | {line}".rstrip() for line in hunk[key].splitlines() or ["(nothing)"])
