"""Adds packages to a recipe until a trial build of the unpatched release lacks nothing."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from patchhub.builder.attempt import Attempt
from patchhub.builder.config import BuildConfig
from patchhub.builder.dependencies import declared, providers
from patchhub.builder.dependencies.missing import Missing
from patchhub.builder.languages import is_compiled
from patchhub.builder.outcome import Dependency
from patchhub.builder.steps import Runner
from patchhub.builder.toolchains.model import Locked, Toolchain, UnavailableError, name_of
from patchhub.conditions.values import NONE

Found = tuple[Dependency, ...]
T = TypeVar("T")

MOST_TRIES = 16
_NVIDIA_HEADER = re.compile(r"include\s*[<\"]((?:cu|nv)\w+\.h)")
_FOR_PYTORCH = ("cublas_v2.h", "cusolverDn.h", "cusparse.h")


class DependencySearch:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._job = attempt, attempt.job
        self._runners: dict[Found, Runner] = {(): attempt.runner}

    def runner(self, found: Found) -> Runner:
        """A runner with the job's toolchain and these packages."""
        if found not in self._runners:
            job, attempt = self._job, self._attempt
            axes = dict(it.spec.partition("=")[::2] for it in found if it.key == "axis") | job.toolchain.asked
            with attempt.cache.installing(attempt.runner.stop):
                toolchain = attempt.provisioner.toolchain(axes, _with(job.recipe, found), job.release.day)
                self._runners[found] = attempt.using(toolchain)
        return self._runners[found]

    def installable(self, wanted: Sequence[Dependency], namesake: str) -> Found:
        """`wanted` and the libraries of the definition and of conda-forge's `namesake`, as far as possible.

        If they cannot be installed together, version bounds are dropped first, and then the libraries.
        """

        def bare(key: str, some: Iterable[Dependency]) -> list[Dependency]:
            return [it.model_copy(update={"spec": name_of(it.spec)}) if it.key == key else it for it in some]

        def choices(usable: Sequence[Dependency]) -> Iterator[Sequence[Dependency]]:
            yield usable
            looser = bare("conda", usable)
            yield looser
            looser = [it for it in bare("requires", looser) if it.key != "requires" or self._exists(it)]
            yield looser
            yield [it for it in looser if it.key not in {"conda", "conda_headers"}]

        def choose() -> list[Locked]:
            last = UnavailableError("")
            with self._attempt.cache.installing(self._attempt.runner.stop):
                conda = self._attempt.provisioner.conda
                libraries = list(declared.libraries(conda, namesake, release.version)) if namesake else []
                libraries += declared.named_libraries(conda, named)
            for choice in choices([it for it in dict.fromkeys([*wanted, *libraries]) if self._allows(it)]):
                try:
                    self.runner(tuple(choice))
                except UnavailableError as error:
                    last = error
                else:
                    return [it.model_dump() for it in choice]
            raise last

        release = self._job.release
        named = release.dependencies if namesake else ()
        request = [self._job.toolchain.key, self._job.recipe.key, str(release.day), namesake, release.version]
        chosen = self._attempt.cache.lock([*request, *named, [it.model_dump() for it in wanted]], choose)
        return tuple(map(Dependency.model_validate, chosen))

    def until_found(
        self, found: Found, try_with: Callable[[Found], T], missing_in: Callable[[T], Sequence[Missing]]
    ) -> tuple[T, Found]:
        """Retry with more packages, keeping each one only if it fixes the error that it was added for."""
        result, tried = try_with(found), set[tuple[str, ...]]()
        while len(tried) < MOST_TRIES:
            offers = ((it, more) for it in missing_in(result) for more in self._providers(it, found))
            missing, more = next((it for it in offers if _specs(it[1]) not in tried), (None, ()))
            if missing is None:
                break
            tried.add(_specs(more))
            if _is_part_of_cuda(more[0]):
                more = tuple({it.spec: it for it in (*self._parts_of_cuda(found), *more)}.values())
            self._attempt.say(f"looking for {missing} in {', '.join(_specs(more))}")
            with suppress(UnavailableError):
                if missing not in missing_in(further := try_with((*found, *more))):
                    result, found = further, (*found, *more)
        return result, found

    def report(self, found: Found) -> None:
        """Record these dependencies in the build's result, with their locked versions."""
        toolchain = self.runner(found).toolchain
        versions = {it["name"]: it["version"] for it in toolchain.packages} | toolchain.axes
        self._attempt.axes |= toolchain.axes
        for it in {(it.key, name_of(it.spec)): it for it in found}.values():
            version = versions.get(name_of(it.spec), "")
            self._attempt.dependencies[it.model_copy(update={"version": version})] = None

    def is_broken_include(self, header: str, toolchain: Toolchain) -> bool:
        """Whether no package could supply a header: its library has dropped it, or it belongs to the tree."""
        if provider := providers.known_provider(Missing("header", header)):
            have = {*toolchain.libraries, *(axis for axis, value in toolchain.axes.items() if value != NONE)}
            return all(name_of(it.spec) in have for it in provider)
        pristine, changes, quoted = self._attempt.pristine, self._job.changes, f'"{header}"'
        if any(f"/{path}".endswith(f"/{header}") for path in (*pristine.files, *changes)):
            return True
        if any(file and quoted.encode() in file.data for file in changes.values()):
            is_new = not any(quoted in pristine.text(path) for path in changes)
            return is_new and not any(self._providers(Missing("header", header), ()))
        folder = posixpath.dirname(header)
        cpath = toolchain.env.get("CPATH", "")
        searched = (root / "include" for inside, root in toolchain.mounts.items() if f"{inside}/" in cpath)
        return bool(re.fullmatch(r"\w[\w/-]*", folder)) and any((it / folder).is_dir() for it in searched)

    def _parts_of_cuda(self, found: Found) -> Iterator[Dependency]:
        """All CUDA libraries that the release or PyTorch includes. They are small, and each trial is slow."""
        tree = self._attempt.pristine
        sources = filter(is_compiled, tree.files)
        names = {it for path in sources for it in _NVIDIA_HEADER.findall(tree.text(path))}
        names.update(_FOR_PYTORCH if "torch" in self.runner(found).toolchain.tools else ())
        for name in sorted(names):
            for it in filter(_is_part_of_cuda, providers.known_provider(Missing("header", name))):
                if self._exists(it):
                    yield it.model_copy(update={"why": f"{name} is included"})

    def _providers(self, missing: Missing, found: Found) -> Iterator[Found]:
        if known := providers.known_provider(missing):
            candidates: Iterable[Found] = [known]
        else:
            guesses = providers.guess_providers(missing)
            candidates = (it for it in guesses if not self._is_own(it[0], missing) and self._exists(it[0]))
        have = {(it.key, it.spec) for it in found}
        for candidate in candidates:
            if more := tuple(it for it in candidate if self._allows(it) and (it.key, it.spec) not in have):
                yield more

    def _allows(self, wanted: Dependency) -> bool:
        """Whether the axes allow a dependency. CUDA itself is never added: it is the user's choice."""
        axes, name = self._job.toolchain.axes, name_of(wanted.spec)
        needs_cuda = wanted.key == "pypi" or name.startswith(("cuda-", "cudnn")) or _is_part_of_cuda(wanted)
        if needs_cuda and axes.get("cuda", NONE) == NONE:
            return False
        return name not in {"cuda", *axes} if wanted.key == "axis" else axes.get(name) != NONE

    def _is_own(self, wanted: Dependency, missing: Missing) -> bool:
        """Whether the package itself provides this. A released copy must not replace part of the tree."""
        name = missing.name.lower()
        is_in_tree = any(
            f"/{path.lower()}".endswith((f"/{name}", f"/{name}.in", f"/{name}.py", f"/{name}/__init__.py"))
            for path in self._attempt.pristine.files
        )
        package = self._job.release.name.lower().removeprefix("lib")
        return is_in_tree or wanted.spec.removeprefix("lib") == package

    def _exists(self, wanted: Dependency) -> bool:
        """Whether the registry has it. A Python or R package that shares a library's name does not count."""
        provisioner, name = self._attempt.provisioner, name_of(wanted.spec)
        with self._attempt.cache.installing(self._attempt.runner.stop):
            if wanted.key == "requires":
                return provisioner.wheels.exists(name)
            depends = provisioner.conda.depends(name)
        return depends is not None and (wanted.key == "tools" or "python" not in map(name_of, depends))


def _is_part_of_cuda(wanted: Dependency) -> bool:
    return wanted.key == "conda_headers" and wanted.spec.endswith("-dev")


def _specs(found: Found) -> tuple[str, ...]:
    return tuple(it.spec for it in found)


def _with(recipe: BuildConfig, found: Found) -> BuildConfig:
    """The recipe with these packages added. The recipe's own entry wins, and then the last one found."""
    pinned = {name_of(it): it for it in recipe.pypi}
    update = {}
    for key in ("conda", "conda_headers", "pypi", "tools", "requires"):
        specs = {name_of(it.spec): it.spec for it in found if it.key == key}
        specs |= {name: pinned[name] for name in specs if key == "requires" and name in pinned}
        own = getattr(recipe, key)
        update[key] = (*own, *(spec for name, spec in sorted(specs.items()) if name not in map(name_of, own)))
    return recipe.model_copy(update=update)


def next_step(missing: Missing, toolchain: Toolchain) -> str:
    """A hint on how to supply the missing dependency."""
    provider = providers.known_provider(missing)
    if provider and provider[0].key == "axis" and toolchain.axes.get(name_of(provider[0].spec), NONE) != NONE:
        return "The toolchain has it, so tell the set-up where, under `configure_flags` in the recipe."
    if provider and provider[0].key == "axis":
        axis = name_of(provider[0].spec)
        option = f"--{axis} " if axis in {"cuda", "cudnn"} else f"--with {axis}="
        return f"Give a version, as with {option}VERSION."
    if provider:
        specs = ", ".join(f'"{it.spec}"' for it in provider)
        return f"Name it in the recipe: {provider[0].key} = [{specs}]."
    keys = {
        "program": "`tools`",
        "macro": "`tools`",
        "module": "`requires`",
        "other": "`conda`, `tools` or `requires`",
    }
    return f"Name its package under {keys.get(missing.kind, '`conda`')} in the recipe."
