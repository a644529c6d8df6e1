"""Validated user input about packages and patches, shared by the CLI, the API and the catalog."""

import base64
import re
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from patchhub.builder.config import BuildConfig
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import VERSION, axes_of
from patchhub.conditions.values import read_axes
from patchhub.conditions.versions import SchemeName
from patchhub.errors import InputError
from patchhub.upstream.listing import PLACEHOLDER
from patchhub.upstream.locations import forge_link

MAX_MATRIX = 256
ALL_VERSIONS = "all"


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {rule}")
        return text

    return AfterValidator(check)


def _folder(text: str) -> str:
    parts = [part for part in text.split("/") if part not in {"", "."}]
    if text.startswith("/") or ".." in parts:
        raise ValueError(f"{text!r} is not a folder inside the source tree")
    return "/".join(parts)


_lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_listed = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)

Name = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}", "a name of letters, digits and . _ + -")]
Word = Annotated[str, _matching(r"[^\s\0-][^\s\0]{0,199}", "one word that does not start with -")]
Location = Annotated[str, _matching(r"[^\0\n-][^\0\n]{0,1999}", "a URL or a path")]
Pattern = Annotated[Location, _matching(r".*\{version\}.*", f"a pattern with {PLACEHOLDER} in it")]
Sha256 = Annotated[str, _lower, _matching(r"[0-9a-f]{64}", "a SHA-256 of 64 hexadecimal digits")]
Folder = Annotated[str, AfterValidator(_folder)]
Texts = Annotated[list[str], _listed]
Binary = Annotated[
    bytes,
    BeforeValidator(
        lambda value: base64.b64decode(value, validate=True) if isinstance(value, str) else value
    ),
    PlainSerializer(lambda data: base64.b64encode(data).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]
Purpose = Annotated[Literal["build", "runtime", "packaging", "security", "unknown"], _lower]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: object) -> object:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                near = get_close_matches(key, cls.model_fields, n=1)
                advice = (
                    f"did you mean {near[0]!r}?" if near else f"the keys are {', '.join(cls.model_fields)}"
                )
                raise ValueError(f"unknown key {key!r}; {advice}")
        return data


SOURCE_FORM = ("fetched_as", "dos2unix", "unix2dos")
"""The keys of an upstream that say in what form the build has its files."""


class Upstream(Spec):
    git: Location | None = Field(default=None, description="URL or path of a git repository.")
    pypi: Name | None = Field(default=None, description="Name of a PyPI project that has sdists.")
    tarball: Pattern | None = Field(default=None, description="URL with {version} in it.")
    tags: Pattern | None = Field(default=None, description="Release tags, such as v{version}.")
    branch: Word | None = Field(default=None, description="A branch to watch beside the releases.")
    subdir: Folder = Field(default="", description="The package's folder in a monorepo.")
    fetched_as: Literal["archive", "checkout"] | None = Field(
        default=None, description="How the build gets a git upstream, whose .gitattributes then count."
    )
    dos2unix: Texts = Field(default=[], description="Globs of the files that get LF before the patches.")
    unix2dos: Texts = Field(default=[], description="Globs of the files that get CRLF before the patches.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(place is not None for place in (self.git, self.pypi, self.tarball)) != 1:
            raise ValueError("give exactly one of git, pypi and tarball")
        if not self.git and (self.tags or self.branch):
            raise ValueError("tags and branch go with a git upstream only")
        return self

    @property
    def kind(self) -> str:
        return "git" if self.git else "pypi" if self.pypi else "tarball"

    @property
    def location(self) -> str:
        return self.git or self.pypi or self.tarball or ""


class Source(Spec):
    """A submodule or second repository. With neither `tags` nor `rev`, the submodule's own commit."""

    git: Location
    path: Annotated[Folder, Field(min_length=1, description="Where it is mounted in the package.")]
    subdir: Folder = Field(default="", description="Mount only this folder of it.")
    tags: Pattern | None = Field(default=None, description="Its tag for the package's version.")
    rev: Word | None = Field(default=None, description="One tag or commit for every release.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.tags and self.rev:
            raise ValueError("give tags or rev, not both")
        return self


class PackageSettings(Spec):
    description: str = ""
    upstream: Upstream
    sources: dict[Name, Source] = {}
    scheme: Annotated[SchemeName, _lower] = Field(
        default="dotted", description="For PyPI, pep440 by default."
    )
    maintainers: Texts = []
    watch: str = Field(
        default="", description="A condition on `version` that replaces the oldest base as the bound."
    )
    manual_accept: bool = Field(default=False, description="Serve a rebased patch only once it is accepted.")
    matrix: dict[str, Texts] = Field(
        default={}, description="The values of each axis that the nightly pass builds."
    )
    build: BuildConfig = BuildConfig()
    dependencies: Texts = Field(
        default=[], description="What the package definition names for the build, in its own spelling."
    )

    @model_validator(mode="after")
    def _normalize(self) -> Self:
        if "scheme" not in self.model_fields_set and self.upstream.pypi:
            self.scheme = "pep440"
        if prod(map(len, self.matrix.values())) not in range(1, MAX_MATRIX + 1):
            raise ValueError(f"the matrix needs a value for each axis, and at most {MAX_MATRIX} combinations")
        if len({name.strip().lower() for name in self.matrix}) < len(self.matrix):
            raise ValueError("the matrix names one axis twice")
        self.matrix = {name.strip().lower(): values for name, values in self.matrix.items()}
        self.toolchains()
        if set(axes_of(parse(self.watch, self.scheme))) - {VERSION}:
            raise ValueError("watch can test only `version`")
        return self

    def toolchains(self) -> list[dict[str, str]]:
        return [
            read_axes(zip(self.matrix, values, strict=True), stored=True)
            for values in product(*self.matrix.values())
        ]

    def is_trial(self, axes: Mapping[str, str]) -> bool:
        """Whether a toolchain is built only on request."""
        return not ((self.matrix or self.build != BuildConfig()) and axes in self.toolchains())


class NewPackage(PackageSettings):
    name: Name


class NewName(Spec):
    to: Name


class Substitution(Spec):
    """Replace a text in some files. `@version@` stands for the package's version."""

    model_config = ConfigDict(str_strip_whitespace=False)

    files: Annotated[Texts, Field(min_length=1)]
    old: Annotated[str, Field(min_length=1)]
    new: Annotated[str, Field(min_length=0)]  # the bound makes pydantic validate the Unicode


class Origin(Spec):
    """Where one revision comes from. With no url, pull, commit or substitutions, it is uploaded bytes."""

    base: Word = Field(description="The version that it is made for.")
    url: Location | None = Field(
        default=None, description="A patch file, or a forge's pull request or commit."
    )
    pull: int | None = Field(
        default=None, gt=0, lt=2**31, description="A pull or merge request of the upstream."
    )
    commit: Word | None = Field(
        default=None, description="A commit or range; with a pull request, its pinned head."
    )
    substitutions: list[Substitution] = []
    sha256: Sha256 | None = Field(default=None, description="The hash that the bytes must have.")
    strip: int | None = Field(default=None, ge=0, le=99, description="As `patch -p`; found if left out.")
    directory: Folder = Field(default="", description="The folder of the source that it applies in.")
    relative: Folder = Field(default="", description="Keep only files under this folder, and strip it.")
    include: Texts = Field(default=[], description="Globs on the resulting paths: keep only these.")
    exclude: Texts = Field(default=[], description="Globs on the resulting paths: leave these out.")
    reverse: bool = Field(default=False, description="Undo the change.")
    fetcher: Literal["fetchpatch", "fetchpatch2"] | None = Field(
        default=None, description="Keep only what this fetcher of nixpkgs keeps."
    )
    packaged: bool = Field(
        default=False, description="A package builds with it, so it means what GNU patch makes of it."
    )
    after: Texts = Field(default=[], description="The earlier patches that had changed its files.")

    @property
    def is_bytes(self) -> bool:
        return not (self.url or self.pull or self.commit or self.substitutions)

    @property
    def filters(self) -> bool:
        return bool(self.relative or self.include or self.exclude)

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.substitutions and (self.url or self.pull or self.commit):
            raise ValueError("a patch is either substitutions or a diff; make two patches")
        if self.url and (self.pull or (self.commit and not forge_link(self.url))):
            raise ValueError("give only one of url, pull and commit")
        return self


class PatchSettings(Spec):
    when: str = Field(default="", description="The condition; empty for always.")
    why: str = ""
    purpose: Purpose = "unknown"
    link: str = Field(default="", description="Where upstream discusses it.")
    symptoms: Texts = Field(default=[], description="Error messages that it fixes.")
    group: str = Field(default="", description="Variants of one fix share a group; at most one is served.")
    parameters: Texts = Field(default=[], description="The @names@ that the packager fills in.")
    retired_from: str = Field(
        default="", description=f"The first version that no longer gets it, or `{ALL_VERSIONS}`."
    )
    retired_why: str = ""


class NewPatch(PatchSettings):
    name: Name
    source: str = Field(
        default="", description="One of the package's further sources; empty for the main one."
    )


class PinnedRelease(Spec):
    version: Word
    commit: Word | None = Field(
        default=None, description="A tag or commit; by default what upstream has now."
    )
    sha256: Sha256 | None = Field(default=None, description="The hash that the archive must have.")


Model = TypeVar("Model", bound=BaseModel)


def problems(errors: list[Any]) -> str:
    """Pydantic's errors, one a line, with list items counted from 1."""
    lines = []
    for error in errors:
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
        message = {"missing": "is missing", "extra_forbidden": "is not a known key"}.get(error["type"])
        message = message or error["msg"].removeprefix("Value error, ")
        lines.append(f"{place}: {message}" if place else message)
    return "\n".join(lines)


def validate(model: type[Model], data: Mapping[str, object]) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(problems(error.errors()), hint="Correct it and try again.") from None


def of_row(model: type[Model], row: object) -> Model:
    """Build an input model from the row's columns of the same names."""
    return model.model_validate({name: getattr(row, name) for name in model.model_fields})
