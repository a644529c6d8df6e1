"""The dependencies that pyproject.toml, conda-forge and a definition declare, by name and version."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from patchhub.builder.dependencies import providers
from patchhub.builder.dependencies.missing import Missing
from patchhub.builder.outcome import Dependency
from patchhub.builder.toolchains.axes import PYTHON
from patchhub.builder.toolchains.model import name_of
from patchhub.builder.workspace import Workspace
from patchhub.files import decode_text

if TYPE_CHECKING:
    from patchhub.builder.toolchains.conda import Conda

SETUPTOOLS = "setuptools.build_meta"
# The toolchain's own run-time packages, and very large ones. A failed trial build can still add those.
_NOT_A_LIBRARY = re.compile(
    r"_.*|python.*|pypy.*|lib(gcc|stdcxx|gfortran|gomp|cxx)[\w-]*|llvm-openmp|(gcc|gxx|binutils|sysroot).*"
    r"|cuda.*|cutensor|cusparselt|cudnn|libcudnn.*|nccl|libtorch|mkl.*|intel-.*|libmagma.*|tensorflow.*|ca-certificates|tzdata"
)

# A trial build finds these, in versions that suit it.
_BUILD_TOOL = re.compile(
    r"cmake.*|ninja.*|meson.*|make|auto\w+|libtool|pkg-?conf\w*|m4|git|gnuconfig|.*compilers?"
)


@dataclass(frozen=True)
class Pyproject:
    """pyproject.toml, as a build front end reads it. Without a usable one, setuptools is the back end."""

    name: str = ""
    requires: list[str] = field(default_factory=lambda: ["setuptools", "wheel"])
    backend: str = SETUPTOOLS
    backend_path: list[str] = field(default_factory=list)
    python: str = ""
    is_declared: bool = False

    @classmethod
    def read(cls, tree: Workspace, folder: str) -> Self:
        return cls.parse(tree.read(f"{folder}/pyproject.toml") or b"")

    @classmethod
    def parse(cls, text: bytes) -> Self:
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            data = tomllib.loads(decode_text(text))
            system, project = data.get("build-system", {}), data.get("project", {})
            return cls(
                name=str(project.get("name", "")),
                requires=list(map(str, system.get("requires", cls().requires))),
                backend=str(system.get("build-backend", SETUPTOOLS)),
                backend_path=list(map(str, system.get("backend-path", []))),
                python=str(project.get("requires-python", "")),
                is_declared=bool(system),
            )
        return cls(is_declared=True)  # setuptools will say what is wrong with it

    @property
    def default_python(self) -> str:
        """The default Python version, or else the nearest that the release allows."""
        own = int(PYTHON.partition(".")[2])
        minors = sorted(range(7, 20), key=lambda it: abs(it - own))
        with suppress(ValueError):
            return next((f"3.{it}" for it in minors if f"3.{it}.99" in SpecifierSet(self.python)), PYTHON)
        return PYTHON

    def requirements(self, python: str) -> list[Dependency]:
        """The build requirements for a Python version. A requirement's URL is dropped."""
        facts = {"python_version": ".".join(python.split(".")[:2]), "python_full_version": f"{python}.0"}
        wanted: dict[str, Requirement] = {}
        for text in self.requires:
            with suppress(InvalidRequirement, ValueError, KeyError):
                it = Requirement(text)
                if not it.marker or it.marker.evaluate(facts):
                    it.url, it.marker, it.name = None, None, canonicalize_name(it.name)
                    wanted.setdefault(it.name, it).specifier &= it.specifier
        why = "pyproject.toml requires it" if self.is_declared else "setup.py runs with it"
        return [Dependency(key="requires", spec=str(it), why=why) for it in wanted.values()]


def libraries(conda: "Conda", name: str, version: str) -> Iterator[Dependency]:
    """The libraries that conda-forge's package of this name depends on, or that its subpackages do."""
    name = canonicalize_name(name)
    if not re.fullmatch(r"[a-z0-9][\w-]*", name, re.ASCII):
        return
    own = name if conda.depends(name, version) is not None else f"lib{name}"
    parts, why = [own], f"conda-forge's {own} depends on it"
    for part in parts:
        for spec in conda.depends(part, version) or ():
            library, _, allowed = spec.partition(" ")
            if re.fullmatch(rf"(lib)?{name.removeprefix('lib')}[\d]*(-.*)?", library):
                parts += [library] * (library not in parts)
            elif _is_library(conda, library):
                # Many libraries are split, and the run-time package has no headers.
                split = providers.known_provider(Missing("library", library))
                pinned = f"{library} {allowed.partition(' ')[0]}".strip()
                yield from (it.model_copy(update={"why": why}) for it in split if it.spec != library)
                if all(it.spec == library for it in split):
                    yield Dependency(key="conda", spec=pinned, why=why)


def named_libraries(conda: "Conda", named: Iterable[str]) -> Iterator[Dependency]:
    """The libraries among a package definition's dependencies, where conda-forge has them."""
    why = "the package definition names it"
    for name in dict.fromkeys(re.sub(r"[-.]dev$", "", name_of(it)) for it in named):
        if not re.fullmatch(r"[a-z0-9][\w.-]*", name, re.ASCII) or _BUILD_TOOL.fullmatch(name):
            continue
        if known := providers.known_provider(Missing("library", name)):
            yield from (it.model_copy(update={"why": why}) for it in known if it.key.startswith("conda"))
        elif _is_library(conda, name):
            yield Dependency(key="conda", spec=name, why=why)


def _is_library(conda: "Conda", name: str) -> bool:
    return not _NOT_A_LIBRARY.fullmatch(name) and "python" not in map(
        name_of, conda.depends(name) or ["python"]
    )
