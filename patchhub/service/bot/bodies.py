"""The body of a pull request. Whatever patchhub did not write itself goes through `code`."""

from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from patchhub import settings
from patchhub.conditions.values import NONE
from patchhub.forges.base import MAX_BODY
from patchhub.forges.quoting import code as _quoted
from patchhub.packaging.compiled import Compiled, places
from patchhub.packaging.refresh.report import PatchReport, RefreshReport
from patchhub.service.bot.plans import Decision
from patchhub.upstream.locations import is_url, redact

_FOOT = (
    "patchhub never replaces a commit that you push to this branch. "
    "If you close this request, it is not opened again for this change."
)
WITHDRAWN = "patchhub has closed this request."
_ROOM = MAX_BODY - 2000
_MOST_NAMED = 20


def code(text: str) -> str:
    return _quoted(redact(text))


def mark(version: str, decisions: str) -> str:
    """It tells which change a request is for, should the store not know the request."""
    return f"<!-- patchhub {quote(version, safe='')} {decisions or 'bump'} -->"


def _listed(values: Sequence[str]) -> str:
    more = f" and {len(values) - _MOST_NAMED} more" * (len(values) > _MOST_NAMED)
    return ", ".join(map(code, values[:_MOST_NAMED])) + more


def _patch(it: PatchReport, decision: Decision | None) -> str:
    what = {"none": "kept", "remove": "dropped", "vendor": "rebased, and now a file"}.get(
        it.action, "rebased"
    )
    why = code(it.reason)
    if decision and it.accepted and it.action != "none":
        what = "dropped" if it.action == "remove" else "settled"
        why = f"That was decided by {code(decision.by)}. {code(decision.why)}"
    if commit := it.evidence.get("upstream_commit"):
        why += f" Upstream commit: {code(str(commit))}."
    when = f" (for {code(it.when)})" if it.when else ""
    return f"- {code(it.name)}{when}: **{what}**. {why}".rstrip()


def _build(build: Compiled) -> Iterator[str]:
    tools = [f"{name} {value}" for name, value in build.toolchain.items() if name != "cuda"]
    cuda = build.toolchain.get("cuda", NONE)
    where = "With no CUDA" if cuda == NONE else f"With CUDA {code(cuda)}"
    result = "not verified" if build.result == "untested" else build.result
    yield f"- {where}{f' ({_listed(tools)})' * bool(tools)}: **{result}**. {code(build.reason)}"
    facts = {
        "Changed lines compiled": list(places(build.compiled)),
        "Changed lines not compiled": list(places(build.not_compiled)),
        "Changed files that no compiler reads": build.not_code,
        "Patches that this build does not get": build.left_out,
    }
    yield from (f"  - {name}: {_listed(values)}" for name, values in facts.items() if values)


def _section(title: str, lines: Sequence[str], room: int) -> str:
    """As many whole lines as there is room for."""
    kept: list[str] = []
    for line in lines:
        if (room := room - len(line.encode()) - 1) < 0:
            kept.append(f"- … and {len(lines) - len(kept)} more lines, for which the forge has no room.")
            break
        kept.append(line)
    return "\n".join([f"### {title}\n", *kept]) if lines else ""


def body(
    package: str,
    old: str,
    report: RefreshReport,
    upstream: str,
    decisions: Mapping[str, Decision],
    builds: Sequence[Compiled],
    steps: Sequence[str],
) -> str:
    """`old` is empty if the version stays."""
    versions = f"from {code(old)} to {code(report.version)}" if old else f"at {code(report.version)}"
    lead = f"This {'updates' if old else 'changes the patches of'} {code(package)} {versions}."
    lead += f" Upstream is {code(upstream)}." * is_url(upstream)
    lead += f" The release is commit {code(report.commit)}." if report.commit else ""
    changed_first = sorted(report.patches, key=lambda it: it.action == "none")
    compiled = [line for it in builds for line in _build(it)] or ["Nothing was compiled: builds were off."]
    ends = [
        _section("Left to do", [f"- [ ] {code(it)}" for it in steps], _ROOM // 6),
        _section("Build", compiled, _ROOM // 4),
    ]
    room = _ROOM - len("".join([lead, *ends]).encode())
    patches = _section("Patches", [_patch(it, decisions.get(it.name)) for it in changed_first], room)
    link = (site := settings.public_url()) and f" [The evidence]({site}/packages/{quote(package)})."
    return "\n\n".join(filter(None, [lead, ends[0], patches, ends[1], _FOOT + link]))


def waiting(reason: str) -> str:
    return f"Do not merge this yet. It needs a person again: {code(reason)}\n\n{_FOOT}"


def withdrawn(reason: str) -> str:
    return f"{WITHDRAWN} {code(reason)}"
