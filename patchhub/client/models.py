"""A server's answers. Fields that a newer server adds are ignored, and statuses are strings, not enums."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class Package(Answer):
    name: str
    description: str
    maintainers: tuple[str, ...]
    problem: str
    """Why its upstream could not be listed; empty if it could."""


class Patch(Answer):
    name: str
    when: str
    why: str
    purpose: str
    link: str
    cves: tuple[str, ...]
    retired_from: str


class Served(Answer):
    name: str
    sha256: str
    sri: str
    status: str
    parameters: tuple[str, ...]
    """The @names@ in it that the packager must fill in."""


class LeftOut(Answer):
    name: str
    reason: str


class Witness(Answer):
    build: int
    axes: dict[str, str]
    state: str
    unpatched: str
    reason: str


class Resolution(Answer):
    package: str
    version: str
    patches: tuple[Served, ...]
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...]
    build: int | None
    """With `require_verified`, the build in which this series passed."""
    builds: tuple[Witness, ...] = ()
    """The builds of this series that apply to the requested axis values."""


class Run(Answer):
    id: int
    kind: str
    package: str | None
    status: str
    summary: str
    result: dict[str, Any]
    """What the command of the same name prints with --json."""
    finished_at: datetime | None
