"""A definition as a catalog entry."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patchhub.conditions.logic import TooManyCasesError, at_version, possible
from patchhub.conditions.syntax import NEVER, Condition
from patchhub.diff import read_patch
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.model import Definition, MountedSource, PatchEntry, Remark, Replacement, patch_name
from patchhub.service.catalog.model import CatalogEntry, CatalogPatch
from patchhub.service.core.inputs import NewPatch, Origin, PackageSettings, PinnedRelease, Upstream, validate
from patchhub.service.importing import mounts
from patchhub.service.importing.model import ImportDraft, ImportedPackage, ImportedPatch, ImportOptions
from patchhub.service.packages.packages import with_absolute_paths
from patchhub.service.patches import patches
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.listing import PLACEHOLDER
from patchhub.upstream.locations import is_url, redact

_MOST_DEPENDENCIES = 200
_LINK = re.compile(r"https://\S+/(?:pull|issues|merge_requests|commit)/\w+")
_ERROR = re.compile(r"(?m)^\s*(?:\S+ )?(?:fatal )?error: (.{10,})$")


def _orderable(version: str) -> str:
    """The old spelling `unstable-DATE` is no version; nixpkgs now writes `0-unstable-DATE`."""
    return f"0-{version}" if version.startswith("unstable-") else re.sub(r"^v(?=\d)", "", version)


class Translation:
    """`upstream` stands in for the definition's source."""

    def __init__(
        self,
        files: PackageFiles,
        definition: Definition,
        name: str,
        options: ImportOptions,
        upstream: Upstream | None,
    ) -> None:
        self._definition, self._options, self._named = definition, options, upstream
        self._files = files
        self._versions = [(when, _orderable(options.base or it)) for when, it in definition.versions]
        self._version = self._versions[0][1] if self._versions else _orderable(options.base or "")
        self._report = ImportedPackage(
            name=name,
            file=definition.file,
            line=definition.line,
            version=self._version,
            remarks=definition.remarks,
        )
        self._draft = ImportDraft(self._report)
        self._mounts = list(definition.mounts)
        self._sources: dict[str, dict[str, str]] = {}

    def draft(self) -> ImportDraft:
        report, clone = self._report, self._named and self._named.git
        if clone:
            self._mounts += mounts.submodules(self._definition, clone)
        entries = []
        for diff in self._definition.patches:
            try:
                entries.append(self._diff(diff))
            except InputError as error:
                report.remarks.append(Remark("unread", diff.file, diff.line, f"{diff.name}: {error.message}"))
        for command in self._definition.replacements:
            try:
                entries.append(self._replacement(command))
            except InputError as error:
                message = f"This `substituteInPlace` stays in the definition. {error.message}"
                report.remarks.append(Remark("left", command.file, command.line, message))
        if any(it.kind == "unread" for it in report.remarks) and not self._options.partial:
            report.hold("Its series would lack what is unread. --partial loads it all the same.")
        if not self._definition.scheme.valid(self._version):
            said = f"`{self._version}` is no version" if self._version else "Its version cannot be read"
            self._draft.causes.append(f"{said}.")
            report.hold(f"{said}. Name the release that the patches are for with --base.")
        try:
            settings = self._settings()
        except InputError as error:
            self._draft.causes.append(error.message)
            report.hold(f"{error.message} Name its upstream with --git, --pypi or --tarball.")
            return self._draft
        report.upstream, report.subdir = redact(settings.upstream.location), settings.upstream.subdir
        report.notes += self._unknowns(settings.upstream)
        if report.status != "held":
            self._draft.entry = CatalogEntry(report.name, settings, self._pins(settings.upstream), entries)
        return self._draft

    def _unknowns(self, upstream: Upstream) -> Iterator[str]:
        """What the file cannot tell. A wrong guess here makes a patch misfit, so `resolve` refuses."""
        origin, name = self._definition.source, self._report.name
        if upstream.subdir and not origin:
            yield (
                f"The patches apply in the folder {upstream.subdir}. If that is the top of this upstream, "
                f"run `patchhub package set {name} --subdir ''`."
            )
        if origin and origin.has_submodules and self._definition.patches and is_url(upstream.location):
            yield ("The source has submodules. If a patch is for one, give a local clone with --git.")

    def _settings(self) -> PackageSettings:
        origin = self._definition.source
        if self._named:
            upstream = self._named.model_dump(exclude_defaults=True)
        elif origin:
            upstream = {origin.kind: origin.location}
        else:
            raise InputError(self._definition.no_source)
        if "git" in upstream and origin and PLACEHOLDER in origin.rev:
            upstream.setdefault("tags", origin.rev)
        upstream["fetched_as"] = origin.fetched_as if origin and "git" in upstream else None
        for kind in ("dos2unix", "unix2dos"):
            commands = (it for it in self._definition.preparations if it.kind == kind)
            upstream[kind] = [
                glob if it.is_shallow else glob.replace("*", "**") for it in commands for glob in it.files
            ]
        settings = {
            "description": self._definition.description,
            "scheme": self._definition.scheme.name,
            "upstream": upstream | {"subdir": self._definition.root},
            "sources": self._sources,
            "dependencies": list(self._definition.dependencies)[:_MOST_DEPENDENCIES],
        }
        return with_absolute_paths(validate(PackageSettings, settings), Path.cwd())

    def _pins(self, upstream: Upstream) -> list[PinnedRelease]:
        """A version that the definition takes from a commit is a release of its own."""
        origin = self._definition.source
        if not (upstream.git and origin and origin.rev) or PLACEHOLDER in origin.rev or self._options.base:
            return []
        commit = origin.rev if re.fullmatch(r"[0-9a-f]{40}", origin.rev) else None
        if not commit and not is_url(upstream.git):
            with suppress(InputError), Repo(Path(upstream.git)) as repo:
                commit = repo.find(origin.rev)
        if not commit:
            pin = f"patchhub release pin {self._report.name} {self._version} --commit {origin.rev}"
            self._report.notes.append(f"If no tag is named after the version, run `{pin}`.")
        return [PinnedRelease(version=self._version, commit=commit)] if commit else []

    def _base(self, name: str, when: Condition) -> str:
        """The version that the definition has when it takes the patch."""
        base = self._version
        with suppress(TooManyCasesError):
            fitting = (
                it
                for holds, it in self._versions
                if possible(at_version(when, it, self._definition.scheme), holds) is not None
            )
            base = next(fitting, base)
        if base and at_version(when, base, self._definition.scheme) == NEVER:
            self._report.notes.append(
                f"{name} is not for {base}. If it does not fit there, add it again with its own base."
            )
        return base

    def _patch(self, name: str, when: Condition, why: str, **more: object) -> NewPatch:
        links = sorted(_LINK.findall(why), key=lambda link: "/issues/" in link)  # the fix before the report
        values = {"name": name, "when": str(when), "why": why, "link": links[0] if links else ""}
        is_security = re.search(r"CVE-\d{4}-\d+", f"{name} {why}")
        patch = validate(
            NewPatch,
            values
            | {"symptoms": _ERROR.findall(why), "purpose": "security" if is_security else "unknown"}
            | more,
        )
        patches.check(patch, self._definition.scheme.name)
        return patch

    def _source(self, mount: MountedSource | None) -> str:
        if mount is None:
            return ""
        if mount.source.kind != "git":
            raise InputError(f"It patches {mount.path}, a further source that is not in git.")
        name, rev = patch_name(mount.path), mount.source.rev
        path = posixpath.relpath(mount.path, self._definition.root or ".")
        rule = {"tags" if PLACEHOLDER in rev else "rev": rev} if rev else {}
        self._sources[name] = {"git": mount.source.location, "path": path, "subdir": mount.folder, **rule}
        return name

    def _diff(self, diff: PatchEntry) -> CatalogPatch:
        mount, diff = mounts.into_mount(diff, self._definition.root, self._mounts)
        header = read_patch(diff.data).provenance if diff.data else None
        why = diff.why or (header.subject if header else "")
        facts = {"link": diff.link} if diff.link else {}
        facts |= {"purpose": "security"} if header and header.cves else {}
        patch = self._patch(
            diff.name,
            diff.when,
            why,
            group=diff.group,
            parameters=diff.parameters,
            source=self._source(mount),
            **facts,
        )
        sha256 = hashlib.sha256(diff.data).hexdigest() if diff.data else diff.sha256
        if diff.data and sha256:
            self._draft.blobs[sha256] = diff.data
        base = self._base(diff.name, diff.when)
        paths = {"strip": diff.strip, "directory": diff.directory, "packaged": True, "fetcher": diff.fetcher}
        filters = {"relative": diff.relative, "include": diff.include, "exclude": diff.exclude}
        origin = {"base": base or "0", "url": diff.url or None, "sha256": sha256, "reverse": diff.reverse}
        entry = CatalogPatch(patch, [validate(Origin, origin | paths | filters)])
        shown = self._files.shown(diff.path) if diff.path else redact(diff.url)
        self._listed(entry, "url" if diff.url else "file", diff.file, diff.line, shown, base)
        return entry

    def _replacement(self, command: Replacement) -> CatalogPatch:
        root = self._definition.root
        files = [posixpath.relpath(file, root or ".") for file in command.files]
        foreign = [it.path for it in self._mounts if any(f.startswith(f"{it.path}/") for f in command.files)]
        obstacles = {
            command.obstacle: bool(command.obstacle),
            "Substitutions were not asked for.": not self._options.substitutions,
            "Its file lies outside the main source.": bool(foreign)
            or any(it.startswith("../") for it in files),
        }
        if obstacle := next((text for text, holds in obstacles.items() if holds), None):
            raise InputError(obstacle)
        rules = [{"files": files, "old": rule.old, "new": rule.new} for rule in command.rules]
        base = self._base(command.name, command.when)
        origin = validate(Origin, {"base": base or "0", "substitutions": rules})
        entry = CatalogPatch(self._patch(command.name, command.when, command.why), [origin])
        self._listed(entry, "substitution", command.file, command.line, " ".join(files), base)
        return entry

    def _listed(self, entry: CatalogPatch, kind: str, file: str, line: int, origin: str, base: str) -> None:
        said = entry.patch.model_dump(include={"name", "when", "why", "source", "parameters"})
        paths = entry.origins[0].model_dump(include={"strip", "directory"})
        place = {"kind": kind, "file": file, "line": line, "origin": origin, "base": base}
        self._report.patches.append(ImportedPatch.model_validate(said | paths | place))
