"""Dead, overlapping and gapped conditions of stored patches."""

from collections.abc import Iterator

from patchhub.conditions.lint import Fault, Linter
from patchhub.conditions.logic import TooManyCasesError
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import VERSION, All, Comparison, Condition
from patchhub.errors import InputError
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS
from patchhub.service.core.loaded_package import LoadedPackage, names
from patchhub.service.core.views import View
from patchhub.service.patches import retirement


class LintFault(View):
    package: str
    kind: str
    patches: list[str]
    message: str


class Linted(View):
    faults: list[LintFault]


def _faults(project: LoadedPackage) -> Iterator[Fault]:
    linter = Linter(
        project.scheme, [release.version for release in project.releases if release.kind != "branch"]
    )
    groups: dict[str, dict[str, Condition]] = {}
    for patch in project.patches:
        if patch.retired_from == ALL_VERSIONS:
            continue
        condition = parse(patch.when, project.package.scheme)
        yield from linter.single(patch.name, condition)
        if problem := retirement.unknown_release(project, patch):
            yield Fault("dead", (patch.name,), problem)
        if patch.retired_from:
            condition = All((condition, Comparison(VERSION, "<", patch.retired_from)))
        groups.setdefault(patch.group, {})[patch.name] = condition
    for group, variants in groups.items():
        if group and len(variants) > 1:
            yield from linter.group(group, variants)


def lint(hub: Hub, name: str | None = None) -> Linted:
    faults = []
    for each in names(hub, name):
        try:
            faults += [LintFault(package=each, **vars(fault)) for fault in _faults(LoadedPackage(hub, each))]
        except TooManyCasesError:
            raise InputError(
                f"A condition of {each} has too many cases to check.", hint="Split it."
            ) from None
    return Linted(faults=faults)
