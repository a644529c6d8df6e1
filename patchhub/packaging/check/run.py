"""A check, from the tree to the report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from patchhub.conditions.logic import TooManyCasesError
from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.errors import InputError, NotFoundError, PatchhubError
from patchhub.packaging.carry import carry
from patchhub.packaging.check import entries
from patchhub.packaging.check.applying import Trial, cause
from patchhub.packaging.check.report import CheckReport, Finding, PackageResult, Status, name_of
from patchhub.packaging.check.sources import HASH, Sources
from patchhub.packaging.check.tree import Change, Tree, change_since
from patchhub.packaging.check.unnamed import Unnamed
from patchhub.packaging.files import absolute
from patchhub.packaging.model import Definition
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.locations import local_path

Progress = Callable[[str], None]


@dataclass(frozen=True)
class CheckOptions:
    since: str | None = None
    changed: Sequence[Path] = ()
    repos: Mapping[str, str] = field(default_factory=dict)
    """Git repositories in place of the sources, by package. The empty name stands for the only one."""
    offline: bool = False
    """Try patches only on the local ones among `repos`."""
    latest: bool = False
    trusted: bool = False
    jobs: int = 1


def check(path: Path, options: CheckOptions, progress: Progress = lambda _: None) -> CheckReport:
    tree = Tree(path, trusted=options.trusted)
    if others := [it for it in options.changed if path.is_file() or (it.is_dir() and not tree.holds(it))]:
        raise InputError(
            f"{others[0]} does not lie in {path}.",
            hint=f"Name the whole tree first, as in `patchhub check . {path} {others[0]}`.",
        )
    changed = [absolute(it) for it in options.changed or ([] if path.is_dir() or options.since else [path])]
    change = change_since(tree, options.since, changed) if options.since else None
    change = change or (Change(tree, changed) if changed else None)
    if not (tree.definition_files or tree.unread or (change and options.since and change.definition_files)):
        raise InputError(
            f"{path} holds no package definition.",
            hint="Name a folder with Nix expressions, conda recipes, Buildroot packages or a quilt series.",
        )
    definitions = list(change.definitions()) if change else tree.definitions
    repos, conditions = _repos(tree, definitions, options.repos), entries.Conditions(tree)
    findings = [Finding.unread(it) for it in tree.unread if not change or change.is_near(tree.top / it.file)]
    unused = list(Unnamed(tree, change).findings())
    explained = {(it.file, it.line) for it in unused}
    findings = [*unused, *(it for it in findings if (it.file, it.line) not in explained)]
    findings += entries.empty(tree, change)
    audits = [_Audit(it, repos.get(id(it)), options, progress) for it in definitions]
    for audit in audits:
        audit.read(tree, conditions)
    pool = ThreadPoolExecutor(options.jobs)
    try:
        packages = list(pool.map(_Audit.run, audits))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return CheckReport(packages, [*findings, *(it for each in audits for it in each.findings)], bool(change))


def _repos(tree: Tree, chosen: Sequence[Definition], repos: Mapping[str, str]) -> dict[int, str]:
    found: dict[int, str] = {}
    for name, repo in sorted(repos.items()):
        if path := local_path(repo):
            Repo(path)  # a wrong path is the caller's mistake
        if name:
            named = [it for it in tree.definitions if name.lower() in {it.name.lower(), it.attribute.lower()}]
            if not named:
                raise NotFoundError(f"No package {name} has patches here.", hint="Check the name in --repo.")
        else:
            named = [it for it in chosen if it.is_main] or list(chosen)
            if len(names := sorted(set(map(name_of, named)))) > 1:
                raise InputError(
                    f"--repo names one upstream, but {len(names)} packages are checked.",
                    hint=f"Say whose it is, as in --repo {names[0]}={repo}.",
                )
        found |= dict.fromkeys(map(id, named), repo)
    return found


class _Audit:
    """One definition. `read` uses the tree; `run` only the source, so that it may have a thread."""

    def __init__(
        self, definition: Definition, repo: str | None, options: CheckOptions, progress: Progress
    ) -> None:
        self._definition, self._repo, self._options, self._progress = definition, repo, options, progress
        self._is_skipped = options.offline and not (repo and local_path(repo))
        self._tried: set[str] = set()
        self._hashes: list[str] = []
        self.findings = [Finding.unread(it, name_of(definition)) for it in definition.unread]

    def read(self, tree: Tree, conditions: entries.Conditions) -> None:
        definition = self._definition
        self.findings += [*entries.missing(tree, definition), *conditions.findings(definition)]
        if not self._is_skipped:
            texts = tree.texts_of(definition)
            self._hashes = sorted({it.decode() for text in texts for it in HASH.findall(text)})

    def run(self) -> PackageResult:
        it, options = self._definition, self._options
        if not self._is_skipped:
            guarded = not options.trusted
            with Sources(
                it, self._repo, self._hashes, self._progress, guarded=guarded, offline=options.offline
            ) as sources:
                for chosen, version in it.versions or [(ALWAYS, "")]:
                    self._attempt(self._apply(chosen, version, sources))
                if options.latest and self._tried:
                    self._attempt(self._on_latest(sources), "The newest release was not checked. ")
        levels = {each.level for each in self.findings}
        status: Status = "failed" if "error" in levels else "unchecked" if "unchecked" in levels else "passed"
        status = "skipped" if status == "passed" and self._is_skipped else status
        return PackageResult(
            name_of(it), it.format, it.file, it.line, it.version, status, len(it.patches), len(self._tried)
        )

    def _attempt(self, findings: Iterator[Finding], lead: str = "") -> None:
        try:
            self.findings += findings
        except PatchhubError as error:
            self.findings.append(Finding.at(cause(error), self._definition, None, f"{lead}{error}"))
        except TooManyCasesError:
            message = "Its conditions have too many combinations."
            self.findings.append(Finding.at("undecided", self._definition, None, message))
        except Exception as error:  # noqa: BLE001 - it must stop no other package
            message = f"Unexpected {type(error).__name__}: {error}. Please report this."
            self.findings.append(Finding.at("fault", self._definition, None, message))

    def _apply(self, chosen: Condition, version: str, sources: Sources) -> Iterator[Finding]:
        definition = self._definition
        if not (definition.source or self._repo):
            message = f"{definition.no_source} Name the upstream's git repository with --repo."
            yield from [Finding.at("undecided", definition, None, message)] if definition.patches else ()
            return
        trial = Trial(definition, chosen, version, sources)
        yield from trial.run()
        self._tried |= trial.tried

    def _on_latest(self, sources: Sources) -> Iterator[Finding]:
        definition, bump = self._definition, sources.latest()
        if bump.base is None or bump.version == definition.version:
            return
        known = {it.patch for it in self.findings if it.kind == "upstreamed"}
        for step in carry(sources.with_contents(), bump, guarded=not self._options.trusted):
            if step.status == "upstreamed" and step.entry.name not in known:
                message = f"Upstream has it in {bump.version}, so it can go with that bump. {step.reason}"
                yield Finding.at("upstreamed-later", definition, step.entry, message)
