"""Makes a toolchain: see what the container has, add what it lacks, then check the versions."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchhub.builder import disk, stand_ins
from patchhub.builder.config import BuildConfig, cache_key
from patchhub.builder.containers import oci
from patchhub.builder.containers.base import REPORT, ContainerRun, Exit
from patchhub.builder.containers.choice import Containers
from patchhub.builder.diagnostics import Scan
from patchhub.builder.toolchains import axes as known
from patchhub.builder.toolchains import installed, probe, system
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.layout import Kind, with_cuda_home, with_folder
from patchhub.builder.toolchains.model import ROOT, Toolchain, UnavailableError, name_of
from patchhub.conditions.values import NONE
from patchhub.errors import PatchhubError

if TYPE_CHECKING:
    from patchhub.builder.toolchains.conda import Conda
    from patchhub.builder.toolchains.wheels import Wheels

TORCH = f"{ROOT}/torch"
_ENV = f"{ROOT}/env"
_FROM_NVIDIA = ("cuda", "cudnn", "cudnn-frontend")
_PART_OF_CUDA = re.compile(r"cuda-.*|lib(cu|nv|npp)\w*-dev")
_VARIABLES = {"HOME": "/tmp", "LC_ALL": "C", "USER": "build"}  # noqa: S108


class Provisioner:
    def __init__(
        self, cache: Cache, containers: Containers, progress: Callable[[str], None], budget_mb: int = 0
    ) -> None:
        self._cache, self._containers, self._progress = cache, containers, progress
        self._budget_mb = budget_mb

    # Loaded only when a package is needed: an offline worker with an installed toolchain needs neither.
    @cached_property
    def conda(self) -> "Conda":
        from patchhub.builder.toolchains.conda import Conda  # noqa: PLC0415

        return Conda(self._cache, self._progress, self._budget_mb)

    @cached_property
    def wheels(self) -> "Wheels":
        from patchhub.builder.toolchains.wheels import Wheels  # noqa: PLC0415

        return Wheels(self._cache, self._progress, self._budget_mb)

    def toolchain(
        self, axes: Mapping[str, str], recipe: BuildConfig, released: date | None = None
    ) -> Toolchain:
        """`released` is the source's date, which chooses the versions that nothing else names."""
        axes = known.wanted_axes(axes, recipe)
        image = self._image(recipe, axes) if recipe.image else ""
        private = self._containers.private
        folders = [installed.check_folder(Path(it), private) for it in known.fill(recipe.installed, axes)]
        host = folders and not image and installed.host_facts()
        base = [recipe.container, image or host, list(map(installed.contents, folders))]
        extras = [recipe.conda, recipe.conda_headers, recipe.pypi, recipe.links]
        tools = [recipe.tools, recipe.requires, str(released)]
        helpers = stand_ins.layer(self._cache)

        def keyed(made: Toolchain) -> Toolchain:
            locked = sorted(package["sha256"] for package in made.packages)
            key = cache_key(base, locked, made.axes, made.tools, made.env, helpers.name)
            return made.model_copy(update={"key": key, "asked": axes})

        def compilers() -> Toolchain:
            bare = Toolchain(container=recipe.container, image=image, axes=axes)
            self._progress(f"Preparing a toolchain: {bare.title}")
            made = self._complete(self._base(bare, folders), recipe)
            return keyed(with_folder(made, helpers, stand_ins.INSIDE, kind="files"))

        core = self._cache.toolchain([axes, base, extras, helpers.name], compilers)
        torch = _torch(recipe, core)
        if not (recipe.tools or recipe.requires or torch):
            return core
        return self._cache.toolchain(
            [axes, core.key, tools, torch], lambda: keyed(self._add_tools(core, recipe, torch, released))
        )

    def versions(self, axis: str) -> list[str]:
        if axis == "cuda":
            offered = {known.shorten(version, 2) for version in self.conda.versions("cuda-nvcc-impl")}
            offered = {version for version in offered if self.conda.solvable(known.cuda_specs(version))}
        elif axis in ("gcc", "python"):
            name, numbers = ("gxx", 1) if axis == "gcc" else ("python", 2)
            offered = {known.shorten(version, numbers) for version in self.conda.versions(name)}
        else:
            names = {known.wheel_name(axis, cuda) for cuda in ("12", "13")}
            offered = {known.shorten(version, 3) for name in names for version in self.wheels.versions(name)}
        numbered = [version for version in offered if version.replace(".", "").isdecimal()]
        return sorted(numbered, key=lambda version: [int(number) for number in version.split(".")])

    def _image(self, recipe: BuildConfig, axes: Mapping[str, str]) -> str:
        if not (names := known.fill([recipe.image], axes)):
            hint = "Give a version for each axis in its name."
            raise UnavailableError(f"There is no image {recipe.image} for `none`.", hint=hint)
        return oci.image_id(recipe.container, names[0], self._progress)

    def _base(self, bare: Toolchain, folders: Sequence[Path]) -> Toolchain:
        if not (bare.image or folders):
            packages = self.conda.lock(system.PACKAGES)
            folder = self.conda.layer(packages, system.SYSTEM, system.make_root)
            root = bare.model_copy(update={"env": _VARIABLES, "links": system.LINKS})
            return with_folder(root, folder, system.SYSTEM, packages, "programs")
        env = {"PATH": "/usr/bin:/bin"}
        if bare.image:
            found = self._probe(bare)
            env = found.search_paths
            if found.nvcc:
                env = with_cuda_home(env, Path(found.nvcc).parent.parent)
        base = bare.model_copy(update={"env": env | _VARIABLES})
        for folder in reversed(folders):
            base = with_folder(base, folder.resolve(), str(folder))
        return base

    def _complete(self, base: Toolchain, recipe: BuildConfig) -> Toolchain:
        # An image or an installed folder supplies what it has. Our own root has no compiler.
        found = probe.ProbedVersions("", "") if base.links else self._probe(base)
        supplied = {axis: found.versions[axis] for axis in _FROM_NVIDIA if axis in found.versions}
        axes = known.with_implied(base.axes, supplied)
        promised = known.placeholders([recipe.image, *recipe.installed])
        _verify({axis: axes[axis] for axis in axes if axis in supplied or axis in promised}, found)
        missing = {axis: value for axis, value in axes.items() if value != NONE and axis not in supplied}

        base = base.model_copy(update={"axes": axes})
        gcc = axes.get("gcc")
        is_asked = not gcc or known.satisfies("gcc", gcc, found.versions.get("gcc", NONE))
        fetched = known.compiler_specs(gcc, supplied.get("cuda", ""))
        for compiler in [[], fetched] if found.compiles and is_asked else [fetched]:
            made = self._add_python(self._add_conda(base, recipe, missing, compiler), recipe, found)
            made = self._add_wheels(made, recipe, missing)
            final = found if made == base else self._probe(made)
            if final.compiles:
                checked = {axis: it for axis, it in axes.items() if axis != "torch" or axis in final.versions}
                _verify(checked, final)
                exact = {axis: final.versions.get(axis, NONE) for axis in checked if axis in known.PRECISION}
                tools = final.versions | {"compiler": final.compiler, "python-path": final.python}
                tools |= {"programs": "all"} if final.has_programs else {}
                return made.model_copy(update={"axes": axes | exact, "tools": tools})
        hint = "Name another compiler with the axis gcc, or another image."
        if "unsupported GNU version" in final.complaint:
            tools = final.versions
            raise UnavailableError(f"CUDA {tools.get('cuda')} refuses GCC {tools.get('gcc')}.", hint=hint)
        raise PatchhubError(f"The toolchain cannot compile an empty file: {final.complaint}", hint=hint)

    def _add_conda(
        self, toolchain: Toolchain, recipe: BuildConfig, missing: Mapping[str, str], specs: Sequence[str]
    ) -> Toolchain:
        axes = toolchain.axes
        specs = [*specs, *known.fill(recipe.conda, axes)]
        headers = known.fill(recipe.conda_headers, axes)
        cuda = axes.get("cuda", NONE)
        if "cuda" in missing:
            specs += [*known.cuda_specs(cuda), "cuda-driver-dev"]
            headers += ["cuda-nvrtc-dev"] if "cudnn-frontend" in missing else []
        packages = self.conda.lock(specs) if specs else []
        version = next((it["version"] for it in packages if it["name"] == "python"), "")
        if version and not known.satisfies("python", axes.get("python", version), version):
            packages = self.conda.lock([*specs, f"python={axes['python']}"])
        if headers:
            cuda = next((it["version"] for it in packages if it["name"] == "cuda-version"), cuda)
            alone = self.conda.lock(headers, beside=[] if cuda == NONE else known.cuda_specs(cuda)[:1])
            alone = [it for it in alone if it["name"] not in {package["name"] for package in packages}]
            if "cuda" in missing:  # CMake looks for CUDA's libraries only beside nvcc.
                packages += [it for it in alone if _PART_OF_CUDA.fullmatch(it["name"])]
            if alone := [it for it in alone if it not in packages]:
                folder = self.conda.layer(alone, f"{ROOT}/headers")
                toolchain = with_folder(toolchain, folder, f"{ROOT}/headers", alone, "headers")
        if not packages:
            return toolchain
        folder = self.conda.layer(packages, _ENV, system.as_toolkit)
        if toolchain.links and "cuda" in missing:
            links = toolchain.links | {system.CUDA: system.cuda_home(folder, _ENV)}
            toolchain = toolchain.model_copy(update={"links": links})
        return with_folder(toolchain, folder, _ENV, packages)

    def _add_python(
        self, toolchain: Toolchain, recipe: BuildConfig, found: probe.ProbedVersions
    ) -> Toolchain:
        """Add Python if the container lacks it. Its headers are searched only if the axis is given."""
        asked, has = toolchain.axes.get("python"), found.versions.get("python")
        if _ENV in toolchain.mounts and (toolchain.mounts[_ENV] / "bin/python3").exists():
            return toolchain
        if known.satisfies("python", asked, has or NONE) if asked else not toolchain.links:
            return toolchain
        pinned = [it for it in known.fill(recipe.conda_headers, toolchain.axes) if name_of(it) == "python"]
        specs = [f"python={asked}"] if asked else pinned or [f"python={known.PYTHON}"]
        kind: Kind = "python" if asked else "programs"
        return self._with_programs(toolchain, specs, f"{ROOT}/python", kind, last=not has)

    def _with_programs(
        self, toolchain: Toolchain, specs: Sequence[str], inside: str, kind: Kind, *, last: bool
    ) -> Toolchain:
        packages = self.conda.lock(specs)
        folder = self.conda.layer(packages, inside, system.only_programs)
        return with_folder(toolchain, folder, inside, packages, kind, last=last)

    def _add_wheels(self, toolchain: Toolchain, recipe: BuildConfig, missing: Mapping[str, str]) -> Toolchain:
        specs = [
            it for it in known.fill(recipe.pypi, toolchain.axes) if recipe.links or name_of(it) != "torch"
        ]
        python = self._probe(toolchain).versions.get("python", "") if specs and recipe.links else ""
        wheels = [(self.wheels.lock(spec, python), recipe.links) for spec in specs]
        for axis in ("cudnn", "cudnn-frontend"):
            if axis in missing:
                spec = f"{known.wheel_name(axis, toolchain.axes['cuda'])}=={missing[axis]}.*"
                wheels.append((self.wheels.lock(spec), recipe.links and axis == "cudnn"))
        for wheel, whole in wheels:
            folder = self.wheels.layer(wheel, whole=whole)
            toolchain = with_folder(toolchain, folder, f"{ROOT}/wheels/{wheel['name']}", [wheel], "wheel")
        return toolchain

    def _add_tools(
        self, toolchain: Toolchain, recipe: BuildConfig, torch: str, released: date | None
    ) -> Toolchain:
        """Add the tools, PyTorch and Python requirements that a set-up needs."""
        if tools := known.fill(recipe.tools, toolchain.asked):
            toolchain = self._with_programs(toolchain, tools, f"{ROOT}/tools", "programs", last=True)
        if torch:
            toolchain = self._add_torch(toolchain, torch, released)
        if specs := [it for it in known.fill(recipe.requires, toolchain.asked) if name_of(it) != "torch"]:
            toolchain = self._add_requirements(toolchain, specs, released)
        return toolchain

    def _add_torch(self, toolchain: Toolchain, spec: str, released: date | None) -> Toolchain:
        from patchhub.builder.toolchains import torch  # noqa: PLC0415

        cuda = toolchain.tools.get("cuda", NONE)
        wheel = torch.lock(self._cache, self.wheels, spec, cuda, released)
        folder = torch.layer(self._cache, self.wheels, wheel)
        made = with_folder(toolchain, folder, TORCH, [wheel], "torch")
        told = {f"STAND_IN_{axis.upper()}": made.tools.get(axis, "") for axis in ("cuda", "cudnn")}
        version = {"torch": wheel["version"]}
        tools = made.tools | version | {"standard": torch.standard(folder)}
        return made.model_copy(update={"axes": made.axes | version, "tools": tools, "env": made.env | told})

    def _add_requirements(
        self, toolchain: Toolchain, specs: Sequence[str], released: date | None
    ) -> Toolchain:
        from patchhub.builder.toolchains.requirements import SITE, Requirements  # noqa: PLC0415

        if "python" not in toolchain.tools:
            raise UnavailableError("`requires` needs a Python.", hint="Give one, as with --with python=3.11.")
        python = known.shorten(toolchain.tools["python"], 2)
        requirements = Requirements(self._cache, self.wheels)

        def write_bytecode(folder: Path) -> None:
            """Precompile: builds cannot write bytecode, and Meson starts Python hundreds of times."""
            argv = [toolchain.tools["python-path"], "-IS", "-m", "compileall", "-qq", "-x", "/tests?/", "lib"]
            self._run(toolchain, argv, folder)

        wheels = requirements.lock(specs, python, released)
        folder = requirements.layer(wheels, toolchain.tools["python-path"], python, write_bytecode)
        return with_folder(toolchain, folder, SITE, wheels, "site")

    def _run(self, toolchain: Toolchain, argv: Sequence[str], folder: Path | None, *scan: Scan) -> Exit:
        with disk.scratch(self._cache.work) as tmp:
            run = ContainerRun(
                argv,
                folder or tmp,
                mounts=toolchain.mounts,
                env=toolchain.env,
                writable=bool(folder),
                links=toolchain.links,
            )
            return self._containers.of(toolchain).run(run, tmp, disk.Stop(), *scan)

    def _probe(self, toolchain: Toolchain) -> probe.ProbedVersions:
        scan = Scan()
        ended = self._run(toolchain, ["/bin/sh", "-c", f"exec > {REPORT}\n{probe.SCRIPT}"], None, scan)
        # A tool that was interrupted would look like a missing one, and that result would be cached.
        trouble = ended.exceeded or scan.end()[1] or ("it was killed" if not 0 <= ended.code < 128 else "")
        if trouble and "unsupported GNU version" not in trouble:
            raise PatchhubError(f"The toolchain could not be examined: {trouble}.", hint="Check the worker.")
        return probe.ProbedVersions(ended.report, ended.log)


def _torch(recipe: BuildConfig, toolchain: Toolchain) -> str:
    """The requirement for PyTorch's headers, if they are wanted: the axis, or else the recipe's."""
    asked = toolchain.asked.get("torch")
    if asked == NONE or "torch" in toolchain.tools:
        return ""
    named = known.fill([*recipe.pypi, *recipe.requires], toolchain.asked)
    return f"torch=={asked}.*" if asked else next((it for it in named if name_of(it) == "torch"), "")


def _verify(axes: Mapping[str, str], found: probe.ProbedVersions) -> None:
    for axis, asked in axes.items():
        version = found.versions.get(axis, NONE)
        if axis in known.PRECISION and not known.satisfies(axis, asked, version):
            raise UnavailableError(
                f"{axis} {asked} was asked for, but the container has {version}.",
                hint="Ask for that version, or name an image or an installed folder that has the other.",
            )
