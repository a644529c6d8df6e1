"""Series for Nix: every outcome of every patch, each with the condition under which it holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import Field

from patchhub.conditions.logic import possible
from patchhub.conditions.syntax import ALWAYS, All, Condition, Not, Some
from patchhub.errors import InputError, PatchhubError
from patchhub.nix import lock
from patchhub.nix.lock import LockedPatch, Releases
from patchhub.nix.show import expression
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS
from patchhub.service.core.loaded_package import LoadedPackage, names
from patchhub.service.core.views import View, patch_view
from patchhub.service.packages import releases
from patchhub.service.patches import intake
from patchhub.service.patches.series import Series
from patchhub.service.patches.series_loader import open_series
from patchhub.service.patches.variants import PatchVariants, Selection
from patchhub.service.serving import build_evidence
from patchhub.service.serving.answer_cache import warnings
from patchhub.service.serving.resolve import confirm_archive
from patchhub.store import queries
from patchhub.store.tables import Patch
from patchhub.upstream.locations import redact

_PLACEHOLDER = re.compile(r"@([A-Za-z_][0-9A-Za-z_'-]*)(?=@)")


class Refusal(View):
    package: str
    version: str | None
    patch: str | None
    status: str


class NixFiles(View):
    text: str
    patches: dict[str, str] = Field(
        description="The SHA-256 of each file to vendor, by its path in that folder."
    )
    refused: list[Refusal]
    warnings: list[str]


@dataclass(frozen=True)
class Lock:
    packages: Mapping[str, Releases | str]
    warnings: list[str]
    imported: Mapping[str, Mapping[str, str]]

    def render(self, *, url: str | None, vendor: str | None = None) -> bytes:
        return lock.render(self.packages, self.imported, url=server_url(url), vendor=vendor)

    def _all(self) -> Iterator[tuple[str, str, LockedPatch]]:
        for name, locked in self.packages.items():
            for version, series in () if isinstance(locked, str) else locked.items():
                yield from ((name, version, it) for it in series)

    @property
    def only(self) -> list[LockedPatch]:
        """The series, where one release was asked for."""
        return [it for _, _, it in self._all()]

    @property
    def hashes(self) -> dict[str, str]:
        return {f"{name}/{it.file}": it.sha256 for name, _, it in self._all() if it.sha256}

    @property
    def refusals(self) -> list[Refusal]:
        whole = [
            Refusal(package=name, version=None, patch=None, status=locked)
            for name, locked in self.packages.items()
            if isinstance(locked, str)
        ]
        return whole + [
            Refusal(package=name, version=version, patch=it.name, status=it.refused)
            for name, version, it in self._all()
            if it.refused
        ]


def server_url(url: str | None) -> str | None:
    if url and not url.startswith(("http://", "https://")):
        raise InputError(
            f"{url} is not the address of a server.", hint="Write it as in https://patches.example.org."
        )
    return url and redact(url).rstrip("/")


def _login_warning(url: str | None) -> list[str]:
    """Warn that credentials were removed: lock files get committed, and copied to the Nix store."""
    is_left_out = url and redact(url) != url
    return ["The login in the address is left out. Nix takes it from its netrc-file."] * bool(is_left_out)


def _deciding(outcomes: Mapping[Selection, object], count: int) -> list[int]:
    """A minimal subset of the `count` conditions that determines a patch's outcome."""
    kept = list(range(count))
    for place in range(count):
        fewer = [it for it in kept if it != place]
        seen: dict[Selection, object] = {}
        if all(
            seen.setdefault(tuple(chosen[it] for it in fewer), outcome) == outcome
            for chosen, outcome in outcomes.items()
        ):
            kept = fewer
    return kept


def _combine(kind: type[All | Some], parts: Sequence[Condition]) -> Condition:
    kept = tuple(dict.fromkeys(part for part in parts if part != kind(())))
    return kept[0] if len(kept) == 1 else kind(kept)


def _when(own: Condition, ways: Sequence[Sequence[Condition]]) -> Condition:
    """The patch's own condition, and any one of `ways`, each a selection of the earlier patches."""
    narrowed = []
    for way in ways:
        needed = [it for it in way if possible(own, Not(it)) is not None]
        narrowed.append(_combine(All, needed))
    return own if ALWAYS in narrowed else _combine(All, [own, _combine(Some, narrowed)])


def _entry(series: Series, patch: Patch, when: Condition, sha256: str, refused: str) -> LockedPatch:
    """A rebase may take a name out of a template, or bring one in with the context."""
    held: list[str] = []
    parameters = patch.parameters
    if parameters and sha256:
        with series.project.hub.db.read() as session:
            text = queries.blob(session, sha256).decode(errors="replace")
        parameters = [name for name in parameters if f"@{name}@" in text]
        held = _PLACEHOLDER.findall(text) if parameters else []
    return LockedPatch(
        patch.name,
        when,
        sha256,
        refused,
        tuple(parameters),
        patch_view(patch).why,
        kept=tuple(sorted({*held} - {*parameters})),
        substitutions=tuple(
            (it["old"], it["new"], *it["files"]) for it in series.anchor(patch, []).substitutions
        ),
    )


def _entries(series: Series, found: PatchVariants) -> Iterator[LockedPatch]:
    if found.is_partial:
        yield LockedPatch(found.patch.name, found.when, refused="too many selections")
        return
    outcomes = {
        chosen: (it.served.sha256 if it.served else "", it.status if it.stuck else "")
        for chosen, it in found.steps.items()
    }
    conditions = found.conditions
    deciding = _deciding(outcomes, len(conditions))
    for outcome in dict.fromkeys(filter(any, outcomes.values())):  # upstreamed: no entry
        ways = dict.fromkeys(
            tuple(conditions[it] if chosen[it] else Not(conditions[it]) for it in deciding)
            for chosen in outcomes
            if outcomes[chosen] == outcome
        )
        yield _entry(series, found.patch, _when(found.when, list(ways)), *outcome)


def locked_series(series: Series) -> list[LockedPatch]:
    if series.release.moved_to:
        return [LockedPatch(series.project.name, ALWAYS, refused="moved")]
    if series.cache.maker is None and not series.is_final([]):  # a retirement may not hold here
        return [LockedPatch(series.project.name, ALWAYS, refused="untested")]
    entries = [entry for it in series.every_patch for entry in _entries(series, it)]
    return entries + [
        LockedPatch(name, when, refused=build_evidence.BREAKS)
        for name, when in build_evidence.breaking_patches(series)
    ]


def _series_to_lock(project: LoadedPackage, versions: Sequence[str], *, compute: bool) -> list[Series] | str:
    """The series to lock, oldest first; or the reason why there is none."""
    if compute:
        releases.confirm(project)
    if versions:
        for version in versions:
            confirm_archive(project, releases.find(project, version))
        chosen = [open_series(project, version, {}) for version in versions]
        return sorted(chosen, key=lambda series: project.scheme.key(series.release.version))
    listed_at = project.package.listed_at
    if compute:
        if listed_at is None or (project.package.problem and project.hub.may_ask(listed_at)):
            with suppress(PatchhubError):
                releases.refresh(project)
        intake.prepare(project)
        project.reload()  # a download may have shown that an archive was replaced
    elif listed_at is None:
        return "untested"
    # With no patch there is no base to watch from, and every release has the empty series.
    has_patches = any(it.retired_from != ALL_VERSIONS for it in project.patches)
    covered = project.watched() if has_patches else project.releases
    return Series.load(project, covered, compute=compute) or (
        "unreachable" if project.package.problem else "no watched release"
    )


def build_lock(hub: Hub, packages: Sequence[str] = (), versions: Sequence[str] = ()) -> Lock:
    """The watched releases of some packages, or of all; or the named `versions` of one.

    With no token, several packages get only what is stored: one request must not start a whole pass.
    """
    if versions and len(packages) != 1:
        raise InputError("Versions can be named for one package only.", hint="Name exactly one.")
    locked: dict[str, Releases | str] = {}
    messages, imported = [], {}
    chosen = dict.fromkeys([names(hub, it)[0] for it in packages] or names(hub))
    compute = hub.caller.role is not None or len(chosen) == 1
    for name in chosen:
        with LoadedPackage(hub, name) as project:
            with hub.db.read() as session:
                imported[name] = queries.last_import(session, project.package).get("origins", {})
            covered = _series_to_lock(project, versions, compute=compute)
            if isinstance(covered, str):
                locked[name] = covered
                continue
            locked[name] = {series.release.version: locked_series(series) for series in covered}
            for series in covered:
                messages += [
                    f"{name}: {warning}" for warning in warnings(series.release, series.every_step())
                ]
    made = Lock(locked, list(dict.fromkeys(messages)), imported)
    if not compute and any(it.status == "untested" for it in made.refusals):
        made.warnings.append(
            "For what is untested, send a token, name one package, or wait for the next pass."
        )
    return made


def lock_file(
    hub: Hub, packages: Sequence[str], versions: Sequence[str], url: str | None, vendor: str | None
) -> NixFiles:
    """`vendor` is the folder for the patches, relative to the lock file."""
    made = build_lock(hub, packages, versions)
    text = made.render(url=url, vendor=vendor).decode()
    messages = [*made.warnings, *_login_warning(url)]
    return NixFiles(text=text, patches=made.hashes, refused=made.refusals, warnings=messages)


def patches_expression(hub: Hub, name: str, version: str, url: str | None, vendor: str) -> NixFiles:
    """One release's series as a `patches = ...`."""
    made = build_lock(hub, [name], [version])
    text = expression(made.only, url=server_url(url), folder=vendor)
    files = {path.partition("/")[2]: sha256 for path, sha256 in made.hashes.items()}
    messages = [*made.warnings, *_login_warning(url)]
    return NixFiles(text=text, patches=files, refused=made.refusals, warnings=messages)
