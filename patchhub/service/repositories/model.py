"""The settings of a packaging repository, and how it is shown."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from patchhub.service.core.inputs import Folder, Location, Name, Spec
from patchhub.service.core.views import Made, Public, View

TOKEN_VARIABLE = "PATCHHUB_FORGE_TOKEN"  # noqa: S105

Forge = Literal["", "github", "gitlab", "gitea", "none"]


def _or_empty(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if text and not re.fullmatch(pattern, text):
            raise ValueError(f"write {rule}")
        return text

    return AfterValidator(check)


_BRANCH = _or_empty(r"(?![-/.])(?!.*(?:\.\.|//|@\{))[^\x00-\x20\x7f~^:?*\[\\]{1,200}", "the name of a branch")
_ADDRESS = _or_empty(r"[^\0\n-][^\0\n]{0,1999}", "a URL or a path")
_WEB = _or_empty(
    r"https?://[^\s/?#@]+(?:/[^\s?#]*)?", "an address such as https://HOST/api/v1, with no login"
)
_VARIABLE = _or_empty(r"[A-Z_][A-Z0-9_]{0,99}", "the name of an environment variable, and not the token")


class RepositorySettings(Spec):
    git: Location = Field(description="URL or path of the git repository.")
    branch: Annotated[str, _BRANCH] = Field(default="", description="By default, the repository's own.")
    paths: list[Folder] = Field(
        default=[], max_length=100, description="Globs of the files or folders to follow; by default all."
    )
    push: bool = Field(default=False, description="Push each finished bump to the branch patchhub/PACKAGE.")
    fork: Annotated[str, _ADDRESS] = Field(default="", description="Push to this repository instead.")
    forge: Forge = Field(default="", description="Where pull requests are opened; by default, by the host.")
    forge_api: Annotated[str, _WEB] = Field(
        default="", description="The forge's API; by default, by the host."
    )
    token_variable: Annotated[str, _VARIABLE, Field(min_length=1)] = Field(
        default=TOKEN_VARIABLE, description="The environment variable that holds the forge's token."
    )
    max_open: int = Field(default=10, ge=0, le=1000, description="The most pull requests open at once.")


class NewRepository(RepositorySettings):
    name: Name


class Unread(View):
    """Something that keeps a package, or a part of the repository, from being followed."""

    file: str
    line: int
    message: Public[str]
    package: str = ""


class FollowedView(View):
    name: str
    format: str
    file: str
    line: int
    version: str
    status: Literal["loaded", "held", "unpatched"] = Field(description="`unpatched` has lost its last patch.")
    is_stored: bool = Field(description="A held package that is stored stays as it was last loaded.")


class RepositoryView(Made):
    name: str
    git: Public[str]
    branch: str
    paths: list[str]
    push: bool
    fork: Public[str]
    forge: Forge
    forge_api: str
    token_variable: str
    max_open: int
    commit: str = Field(description="The last commit that was read; empty before the first nightly pass.")
    checked_at: datetime | None
    problem: Public[str] = Field(description="Why the last nightly pass could not read it.")
    loaded: int = 0
    held: int = 0


class RepositoryDetails(RepositoryView):
    packages: list[FollowedView]
    unread: list[Unread]


class RepositoryNight(View):
    """What a nightly pass did with a repository."""

    name: str
    problem: str = ""
    commit: str = ""
    loaded: int = 0
    held: int = 0
    added: list[str] = []
    changed: list[str] = []
    removed: list[str] = []

    @property
    def summary(self) -> str:
        if self.problem:
            return f"Not read. {self.problem}"
        news = [
            f"{len(names)} {it}" for it in ("added", "changed", "removed") if (names := getattr(self, it))
        ]
        return f"{self.loaded} loaded, {self.held} held; {', '.join(news) or 'no change'}."
