"""Find, by compiling, the values of one axis for which a patch is needed."""

from collections.abc import Callable, Sequence

from pydantic import Field

from patchhub.builder import Need, UnavailableError
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER, All, Comparison, Condition, Flag, axes_of, with_bound
from patchhub.conditions.values import read_axes
from patchhub.conditions.versions import SCHEMES, numbers_of
from patchhub.errors import InputError, PatchhubError, RefusedError
from patchhub.service.builds import necessity
from patchhub.service.builds.necessity import BuildPair, ReleaseTrees
from patchhub.service.builds.results import BuildCache
from patchhub.service.builds.verify import recipe_for
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Spec
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View
from patchhub.service.patches.series import Series
from patchhub.service.patches.series_loader import open_series
from patchhub.service.serving.resolve import choose
from patchhub.store.tables import Patch


class BisectRequest(Spec):
    patch: str
    axis: str = "cuda"
    version: str | None = Field(
        default=None, description="The release to compile; by default the patch's base."
    )
    values: list[str] = Field(
        default=[], description="The values to search; by default all that can be installed."
    )
    axes: dict[str, str] = Field(
        default={}, description="The other axes; by default the last of each in the matrix."
    )
    recipe: dict[str, object] = {}


class Probe(View):
    """`need` is None where the toolchain does not exist."""

    value: str
    need: Need | None
    with_patch: int | None = None
    without: int | None = None
    symptoms: list[str] = []


class Bisection(View):
    package: str
    patch: str
    version: str
    axis: str
    probes: list[Probe]
    when: str
    suggested: str | None
    """The stored condition, with this axis bounded as the builds showed; None if no build needs the patch."""
    message: str


def search(
    values: Sequence[str], needed: Callable[[str], bool | None]
) -> tuple[str | None, str | None] | None:
    """The first value that needs the patch and the first that no longer does; None if none needs it.

    Either bound is None if it is open. The values that need the patch are assumed to be contiguous. `needed`
    returns None for an inconclusive value, which is skipped.
    """
    values = list(values)

    def conclusive(index: Callable[[], int]) -> bool | None:
        while values and (answer := needed(values[index()])) is None:
            del values[index()]
        return answer if values else None

    def edge(inside: str, outside: str) -> tuple[str, str]:
        while abs((a := values.index(inside)) - (b := values.index(outside))) > 1:
            middle = values[(a + b) // 2]
            if (answer := needed(middle)) is None:
                values.remove(middle)
            elif answer:
                inside = middle
            else:
                outside = middle
        return inside, outside

    last, first = conclusive(lambda: -1), conclusive(lambda: 0)
    ends = [value for value, answer in ((values[0], first), (values[-1], last)) if answer] if values else []
    inside = ends[0] if ends else next((value for value in values if needed(value)), None)
    if inside is None:
        return None
    return None if first else edge(inside, values[0])[0], None if last else edge(inside, values[-1])[1]


class _Prober:
    def __init__(
        self, cache: BuildCache, series: Series, patch: Patch, axis: str, axes: dict[str, str]
    ) -> None:
        self.cache, self.series, self.patch, self.axis, self.axes = cache, series, patch, axis, axes
        self.touched = necessity.touched_files(series)
        self.pairs: dict[str, BuildPair | None] = {}

    def needed(self, value: str) -> bool | None:
        if value not in self.pairs:
            self.pairs[value] = self._pair(value)
        pair = self.pairs[value]
        if pair is None or (need := pair.need([])) == "fails either way":
            return None
        if need == "error":
            failed = pair.without if pair.without.build.result == "error" else pair.with_patch or pair.without
            raise PatchhubError(
                f"{failed.label}: {failed.build.reason}", hint=f"See `patchhub build {failed.id}`."
            )
        return need == "needed"

    def _pair(self, value: str) -> BuildPair | None:
        series, patch = self.series, self.patch
        axes = read_axes([*self.axes.items(), (self.axis, value)])
        try:
            toolchain = self.cache.toolchain(axes)
        except UnavailableError:
            return None
        # Select the patch regardless of its condition, and leave out the other patches of its group.
        series.conditions = [
            ALWAYS if other is patch else NEVER if patch.group and other.group == patch.group else condition
            for other, condition in zip(series.project.patches, series.conditions, strict=True)
        ]
        trees = ReleaseTrees(series, axes, toolchain, choose(series, axes))
        step, without = trees.step(patch), trees.toggle(patch)
        if without is None:
            cause = "a later patch depends on it" if step and step.served else f"it is {step and step.status}"
            raise RefusedError(
                f"{series.release.version} cannot be built both with and without {patch.name}: {cause}.",
                hint="Name another release with --version.",
            )
        built = self.cache.run(series.release, self.touched, trees.whole.changes, [trees.whole, without])
        pair = BuildPair(patch, trees, built[trees.whole], built[without])
        necessity.record_failure(self.cache, pair)
        return pair

    def probe(self, value: str) -> Probe:
        pair = self.pairs[value]
        if pair is None:
            return Probe(value=value, need=None)
        need = pair.need(necessity.failures_of(self.cache, self.patch))
        with_patch = pair.with_patch.id if pair.with_patch else None
        return Probe(
            value=value, need=need, with_patch=with_patch, without=pair.without.id, symptoms=pair.symptoms
        )


def _bound(axis: str, start: str | None, end: str | None) -> Condition:
    tests = [
        Comparison(axis, op, value.removesuffix(".0")) for op, value in ((">=", start), ("<", end)) if value
    ]
    return All(tuple(tests)) if tests else Flag(axis)


def bisect(hub: Hub, name: str, request: BisectRequest) -> Bisection:
    with LoadedPackage(hub, name) as project:
        axis = request.axis.lower()
        series = open_series(project, request.version or project.patch(request.patch).anchors[0].base, {})
        patch = project.patch(request.patch)
        cache = BuildCache(project, recipe_for(project, request.recipe))
        values = request.values or cache.builder.versions(axis)
        if not all(map(numbers_of, values)):
            raise InputError(
                f"The values of {axis} must be versions.", hint="Write numbers and dots, as in 12.8."
            )
        values = sorted(set(values), key=SCHEMES["dotted"].key)
        others = {name: each[-1] for name, each in project.settings.matrix.items()} | read_axes(
            request.axes.items()
        )
        prober = _Prober(
            cache, series, patch, axis, {name: it for name, it in others.items() if name != axis}
        )
        found = search(values, prober.needed)
    probes = [prober.probe(value) for value in values if value in prober.pairs]
    stored = parse(patch.when, project.package.scheme)
    suggested = with_bound(stored, axis, _bound(axis, *found)) if found else None
    if suggested is None:
        message = (
            f"No value of {axis} fails without the patch and passes with it, "
            "so the builds suggest no condition."
        )
    elif suggested == stored:
        message = f"The builds confirm `{patch.when}`."
    else:
        message = f'The builds suggest: patchhub patch set {project.name} {patch.name} --when "{suggested}"'
        if any(axis in axes_of(part) and len(axes_of(part)) > 1 for part in getattr(suggested, "parts", ())):
            message += f" (the condition ties {axis} to other axes too: check that part by hand)"
    if found and (skipped := [probe.value for probe in probes if probe.need in {None, "fails either way"}]):
        message += f"\nNothing could be learnt from {', '.join(skipped)}."
    return Bisection(
        package=project.name,
        patch=patch.name,
        version=series.release.version,
        axis=axis,
        probes=probes,
        when=patch.when,
        suggested=None if suggested is None else str(suggested),
        message=message,
    )
