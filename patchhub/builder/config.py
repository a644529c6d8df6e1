"""A package's recipe: its `[build]` table. Every field has a default, so `BuildConfig()` means no recipe."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from patchhub.files import digest

BUILDER_VERSION = 2
"""Raise this when a change to the builder could change a result. It invalidates all cached results."""

PLACEHOLDER = re.compile(r"\{([A-Za-z][\w-]*)\}")

Backend = Literal["bubblewrap", "podman", "docker"]


def cache_key(*parts: object) -> str:
    return digest(BUILDER_VERSION, *parts)


def _word(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must not be empty or hold a NUL character")
    return text


def _inside(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"{path!r} must be a path inside the source tree")
    return path


def _absolute(path: str) -> str:
    if not path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"{path!r} must be an absolute path")
    return path


def _one_channel(spec: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][\w.*=<>!~,|+{} -]*", spec):
        raise ValueError(f"{spec!r} must be a conda-forge package and version, such as 'cutlass=3.8'")
    return spec


def _one_index(spec: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.*=<>!~,+{}\[\] -]*", spec):
        raise ValueError(f"{spec!r} must be a PyPI package and version, such as 'numpy>=2'")
    return spec


def _definition(text: str) -> str:
    place = text.partition("#")[0]
    is_flake = re.fullmatch(r"[A-Za-z][\w+-]*(:.+|(/[\w.-]+)*(?<!\.nix))", place)
    if text and (not (place.startswith("/") or is_flake) or not text.isprintable()):
        raise ValueError("must be an absolute path or a flake, as in '/srv/pkgs/default.nix#oven'")
    if re.search(r"://[^/]*:[^/]*@", place):
        raise ValueError("must not hold a password: put it in Nix's netrc file")
    return text


Word = Annotated[str, AfterValidator(_word)]
Pattern = Annotated[Word, AfterValidator(_inside)]
CondaSpec = Annotated[str, AfterValidator(_one_channel)]
Requirement = Annotated[str, AfterValidator(_one_index)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Limits(Frozen):
    """For each container: one compiler run, or one command."""

    seconds: int = Field(default=1800, ge=1)
    memory_mb: int = Field(default=4096, ge=16)
    processes: int = Field(default=512, ge=8)
    disk_mb: int = Field(default=10240, ge=1, description="What it may write.")
    cores: int = Field(default=1, ge=1, description="Reserved for `command`, which reads it from $JOBS.")


class BuildConfig(Frozen):
    units: tuple[Pattern, ...] = Field(
        default=(), description="Compiled in place of all that include a touched header."
    )
    skip: tuple[Pattern, ...] = Field(default=(), description="Never compiled.")
    max_units: int = Field(default=24, ge=1, description="The most that are compiled for touched headers.")
    includes: tuple[Word, ...] = ()
    defines: tuple[Word, ...] = ()
    flags: tuple[Word, ...] = Field(default=(), description="For the C++ compiler.")
    c_flags: tuple[Word, ...] = ()
    nvcc_flags: tuple[Word, ...] = ()
    depth: Literal["syntax", "compile"] = "syntax"
    configure: Literal["auto", "python", "cmake", "meson", "autotools", "make", "none"] = "auto"
    configure_flags: tuple[Word, ...] = Field(
        default=(), description="Options for the set-up; NAME=VALUE sets a variable."
    )

    command: str = Field(default="", description="A full build, run by sh in place of the units.")
    nix: Annotated[str, AfterValidator(_definition)] = Field(
        default="", description="FILE#ATTRIBUTE or FLAKE#ATTRIBUTE: a derivation that is the full build."
    )
    check: str = Field(default="", description="A run-time check, run by sh once the build has passed.")
    gpu: bool = Field(default=False, description="The check needs a GPU.")

    conda: tuple[CondaSpec, ...] = Field(default=(), description="Installed with their dependencies.")
    conda_headers: tuple[CondaSpec, ...] = Field(default=(), description="Taken for their headers alone.")
    pypi: tuple[Word, ...] = Field(default=(), description="Wheels, without their dependencies.")
    requires: tuple[Requirement, ...] = Field(
        default=(), description="Python build requirements, with their dependencies."
    )
    tools: tuple[CondaSpec, ...] = Field(default=(), description="conda-forge packages, for their programs.")

    container: Backend = "bubblewrap"
    image: str = Field(default="", pattern=r"^([A-Za-z0-9{][\w./:@{}-]*)?$")
    installed: tuple[Annotated[Word, AfterValidator(_absolute)], ...] = Field(
        default=(), description="Toolchain folders that the worker has already."
    )
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.nix and (others := self.model_dump(exclude={"nix", "limits"}, exclude_defaults=True)):
            raise ValueError(f"nix cannot be combined with {', '.join(others)}: the derivation decides that")
        if self.container == "bubblewrap" and self.image:
            raise ValueError("an image needs container = 'podman' or 'docker'")
        if self.container != "bubblewrap" and not self.image:
            raise ValueError(f"container = {self.container!r} needs an image")
        if self.gpu and not self.check:
            raise ValueError("gpu = true needs a check command")
        if "\0" in self.command + self.check:
            raise ValueError("a command must not hold a NUL character")
        return self

    @property
    def key(self) -> str:
        """A hash for caching results. It omits the limits: exceeding one is an error, not a result."""
        return cache_key(self.model_dump(mode="json", exclude={"limits"}, exclude_defaults=True))

    @property
    def is_full_build(self) -> bool:
        """Whether the whole package is built, whatever the patches touch."""
        return bool(self.command or self.nix)

    @property
    def links(self) -> bool:
        """Whether libraries are needed, and not only headers."""
        return bool(self.command or self.check)
