"""Makes a toolchain: see what the container has, add what it lacks, then check the versions."""

import glob
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING

from patchhub.builder import disk
from patchhub.builder.config import BuildConfig, cache_key
from patchhub.builder.containers import oci
from patchhub.builder.containers.base import REPORT, Run
from patchhub.builder.containers.choice import Containers
from patchhub.builder.diagnostics import Scan
from patchhub.builder.toolchains import axes as known
from patchhub.builder.toolchains import probe
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.layout import with_cuda_home, with_folder
from patchhub.builder.toolchains.model import ROOT, Locked, Toolchain, UnavailableError
from patchhub.conditions.values import NONE
from patchhub.errors import InputError, PatchhubError

if TYPE_CHECKING:
    from patchhub.builder.toolchains.conda import Conda
    from patchhub.builder.toolchains.wheels import Wheels

_FROM_NVIDIA = ("cuda", "cudnn", "cudnn-frontend")
_BUILD_TOOLS = {"cmake": ("cmake", "make"), "meson": ("meson", "ninja")}


class Provisioner:
    def __init__(self, cache: Cache, containers: Containers, progress: Callable[[str], None]) -> None:
        self._cache, self._containers, self._progress = cache, containers, progress

    # Loaded only when a package is needed: an offline worker with an installed toolchain needs neither.
    @cached_property
    def _conda(self) -> "Conda":
        from patchhub.builder.toolchains.conda import Conda  # noqa: PLC0415

        return Conda(self._cache, self._progress)

    @cached_property
    def _wheels(self) -> "Wheels":
        from patchhub.builder.toolchains.wheels import Wheels  # noqa: PLC0415

        return Wheels(self._cache, self._progress)

    def toolchain(self, axes: Mapping[str, str], recipe: BuildConfig) -> Toolchain:
        axes = known.wanted(axes, recipe)
        image = self._image(recipe, axes) if recipe.image else ""
        installed = [self._installed(Path(folder)) for folder in known.fill(recipe.installed, axes)]
        base = [recipe.container, image or _host(), [_contents(folder) for folder in installed]]
        extras = [recipe.conda, recipe.conda_headers, recipe.pypi, recipe.links]

        def make() -> Toolchain:
            bare = Toolchain(container=recipe.container, image=image, axes=axes)
            self._progress(f"Preparing a toolchain: {bare.title}")
            made = self._complete(self._base(bare, installed), recipe)
            locked = sorted(package["sha256"] for package in made.packages)
            return made.model_copy(update={"key": cache_key(base, locked, made.axes, made.tools, made.env)})

        return self._cache.toolchain([axes, base, extras], make)

    def with_build_system(self, toolchain: Toolchain, tool: str) -> Toolchain:
        """The toolchain with CMake or Meson, which is fetched only once a tree turns out to use it."""
        lacking = [name for name in _BUILD_TOOLS[tool] if name not in toolchain.tools]
        if not lacking:
            return toolchain
        inside = f"{ROOT}/{tool}"
        with self._cache.installing():
            mounts = toolchain.mounts | {inside: self._conda.layer(self._conda.lock(lacking), inside)}
        env = toolchain.env | {"PATH": f"{toolchain.env['PATH']}:{inside}/bin"}
        return toolchain.model_copy(update={"mounts": mounts, "env": env})

    def versions(self, axis: str) -> list[str]:
        if axis == "cuda":
            offered = {known.shorten(version, 2) for version in self._conda.versions("cuda-nvcc-impl")}
            offered = {version for version in offered if self._conda.solvable(known.cuda_specs(version))}
        elif axis in ("gcc", "python"):
            name, numbers = ("gxx", 1) if axis == "gcc" else ("python", 2)
            offered = {known.shorten(version, numbers) for version in self._conda.versions(name)}
        else:
            names = {known.wheel_name(axis, cuda) for cuda in ("12", "13")}
            offered = {known.shorten(version, 3) for name in names for version in self._wheels.versions(name)}
        numbered = [version for version in offered if version.replace(".", "").isdecimal()]
        return sorted(numbered, key=lambda version: [int(number) for number in version.split(".")])

    def _image(self, recipe: BuildConfig, axes: Mapping[str, str]) -> str:
        if not (names := known.fill([recipe.image], axes)):
            hint = "Give a version for each axis in its name."
            raise UnavailableError(f"There is no image {recipe.image} for `none`.", hint=hint)
        return oci.image_id(recipe.container, names[0], self._progress)

    def _installed(self, folder: Path) -> Path:
        if any(private.is_relative_to(folder.resolve()) for private in self._containers.private):
            message = f"{folder} holds the home folder or patchhub's data, which no build may see."
            raise InputError(message, hint="Name only the toolchain's own folder in `installed`.")
        if not (folder / "bin").is_dir() and not (folder / "include").is_dir():
            hint = "Install it there, or take `installed` out of the recipe to use conda-forge."
            raise UnavailableError(f"This worker has no toolchain in {folder}.", hint=hint)
        return folder

    def _base(self, bare: Toolchain, installed: Sequence[Path]) -> Toolchain:
        env = {"PATH": "/usr/bin:/bin"}
        if bare.image:
            found = self._probe(bare)
            env = found.search_paths
            if found.nvcc:
                env = with_cuda_home(env, Path(found.nvcc).parent.parent)
        base = bare.model_copy(update={"env": env | {"HOME": "/tmp", "LC_ALL": "C"}})  # noqa: S108
        for folder in reversed(installed):
            base = with_folder(base, folder.resolve(), str(folder))
        return base

    def _complete(self, base: Toolchain, recipe: BuildConfig) -> Toolchain:
        found = self._probe(base)
        # An image or an installed folder supplies what it has. The plain host supplies no CUDA.
        own = bool(base.image or recipe.installed)
        supplied = {axis: found.versions[axis] for axis in _FROM_NVIDIA if own and axis in found.versions}
        axes = known.with_implied(base.axes, supplied)
        promised = known.placeholders([recipe.image, *recipe.installed])
        _verify({axis: axes[axis] for axis in axes if axis in supplied or axis in promised}, found)
        missing = {axis: value for axis, value in axes.items() if value != NONE and axis not in supplied}

        base = base.model_copy(update={"axes": axes})
        # conda-forge's compiler does not search /usr/include, so the host's CUDA headers stay out.
        gcc = axes.get("gcc")
        is_asked = not gcc or (own and known.satisfies("gcc", gcc, found.versions.get("gcc", NONE)))
        suitable = found.compiles and (own or not found.nvidia_headers) and is_asked
        fetched = known.compiler_specs(gcc, supplied.get("cuda", ""))
        compilers = [[], fetched] if suitable else [fetched]
        for compiler in compilers:
            made = self._add_conda(base, recipe, missing, [*compiler, *_python(recipe, axes, found)])
            made = self._add_wheels(made, recipe, missing)
            final = found if made == base else self._probe(made)
            if final.compiles:
                _verify(axes, final)
                exact = {axis: final.versions.get(axis, NONE) for axis in axes if axis in known.PRECISION}
                tools = final.versions | {"compiler": final.compiler}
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
            specs += known.cuda_specs(cuda) + (["cuda-driver-dev"] if recipe.links else [])
            headers += ["cuda-nvrtc-dev"] if "cudnn-frontend" in missing else []
        packages = self._conda.lock(specs) if specs else []
        if headers:
            cuda = next((it["version"] for it in packages if it["name"] == "cuda-version"), cuda)
            alone = self._conda.lock(headers, beside=[] if cuda == NONE else known.cuda_specs(cuda)[:1])
            toolchain = self._with_conda(toolchain, alone, f"{ROOT}/headers", headers_only=True)
        return (
            self._with_conda(toolchain, packages, f"{ROOT}/env", headers_only=False) if specs else toolchain
        )

    def _with_conda(
        self, toolchain: Toolchain, packages: Sequence[Locked], inside: str, *, headers_only: bool
    ) -> Toolchain:
        folder = self._conda.layer(packages, inside)
        return with_folder(toolchain, folder, inside, packages, "headers" if headers_only else "prefix")

    def _add_wheels(self, toolchain: Toolchain, recipe: BuildConfig, missing: Mapping[str, str]) -> Toolchain:
        specs = known.fill(recipe.pypi, toolchain.axes)
        python = self._probe(toolchain).versions.get("python", "") if specs and recipe.links else ""
        wheels = [(self._wheels.lock(spec, python), recipe.links) for spec in specs]
        for axis in ("cudnn", "cudnn-frontend"):
            if axis in missing:
                spec = f"{known.wheel_name(axis, toolchain.axes['cuda'])}=={missing[axis]}.*"
                wheels.append((self._wheels.lock(spec), recipe.links and axis == "cudnn"))
        for wheel, whole in wheels:
            folder = self._wheels.layer(wheel, whole=whole)
            toolchain = with_folder(toolchain, folder, f"{ROOT}/wheels/{wheel['name']}", [wheel], "wheel")
        return toolchain

    def _probe(self, toolchain: Toolchain) -> probe.Probe:
        scan = Scan()
        with disk.scratch(self._cache.work) as tmp:
            argv = ["/bin/sh", "-c", f"exec > {REPORT}\n{probe.SCRIPT}"]
            run = Run(argv, tmp, mounts=toolchain.mounts, env=toolchain.env)
            ended = self._containers.of(toolchain).run(run, tmp, disk.Stop(), scan)
        # A tool that was cut short would pass for a missing one, and that would be kept.
        trouble = ended.exceeded or scan.end()[1] or ("it was killed" if not 0 <= ended.code < 128 else "")
        if trouble and "unsupported GNU version" not in trouble:
            raise PatchhubError(f"The toolchain could not be examined: {trouble}.", hint="Check the worker.")
        return probe.Probe(ended.report, ended.log)


def _python(recipe: BuildConfig, axes: Mapping[str, str], found: probe.Probe) -> list[str]:
    if "python" in axes:
        return [f"python={axes['python']}"]
    return [] if "python" in found.versions or recipe.image or recipe.installed else ["python"]


def _verify(axes: Mapping[str, str], found: probe.Probe) -> None:
    for axis, asked in axes.items():
        version = found.versions.get(axis, NONE)
        if axis in known.PRECISION and not known.satisfies(axis, asked, version):
            raise UnavailableError(
                f"{axis} {asked} was asked for, but the container has {version}.",
                hint="Ask for that version, or name an image or an installed folder that has the other.",
            )


def _host() -> list[object]:
    """What bubblewrap takes from the host. Results stay cached until one of these changes."""
    facts: list[object] = [platform.machine(), platform.libc_ver()]
    for tool in ("g++", "python3", "cmake", "meson", "ninja", "make"):
        with suppress(OSError):
            status = Path("/usr/bin", tool).stat()
            facts.append([tool, status.st_size, int(status.st_mtime)])
    for pattern in ("*", "*/*"):  # Deeper headers are upgraded together with these.
        for path in sorted(glob.glob(f"/usr/include/{pattern}")):  # noqa: PTH207
            with suppress(OSError):
                status = os.lstat(path)
                facts.append(
                    [path, status.st_size, int(status.st_mtime)] if S_ISREG(status.st_mode) else path
                )
    return facts


def _contents(folder: Path) -> list[object]:
    files = sorted(path for path in (*folder.glob("bin/*"), *folder.glob("include/*")) if path.exists())
    return [str(folder), [[path.name, path.stat().st_size, int(path.stat().st_mtime)] for path in files]]
