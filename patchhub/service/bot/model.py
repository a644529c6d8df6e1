"""The states of a bump, and how it is shown."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from patchhub.service.core.views import Public, View

BRANCH_PREFIX = "patchhub/"
WAIVED = "waived"

Status = Literal["waiting", "failed", "ready", "held", "open", "merged", "closed", "dropped"]
FINISHED = ("ready", "held", "open")
"""There is a commit, pushed or not."""
ANSWERED = ("merged", "closed")
"""It is not proposed again."""
ENDED = (*ANSWERED, "dropped")


class BumpView(View):
    """A change to a package's definition. With the same two versions, it holds only decisions."""

    package: str
    repository: str
    old_version: str
    version: str
    status: Status = Field(
        description="`waiting` needs a person; `failed` is tried again; `ready` is not pushed yet; "
        "`held` would replace a person's commit; `open` is pushed; `dropped` is no longer wanted."
    )
    reason: Public[str]
    problem: Public[str] = Field(description="Why the last pass could not push it, or reach its request.")
    title: str
    steps: Public[list[str]] = Field(description="What is left to do. With any, the request is a draft.")
    build: str = Field(description="The worst result of its builds, `waived`, or empty if there was none.")
    branch: str
    commit: str = Field(description="The last that was pushed.")
    number: int | None
    url: Public[str] = Field(description="Of the pull request.")
    updated_at: datetime

    @property
    def subject(self) -> str:
        if self.old_version == self.version:
            return f"{self.package}, decisions for {self.version}"
        return f"{self.package} {self.old_version} to {self.version}"

    @property
    def standing(self) -> str:
        """What keeps it back, or else where it is."""
        return self.problem or self.reason or self.url or (self.branch if self.commit else "")


class BumpDetails(BumpView):
    message: str = Field(description="Of the commit.")
    diff: Public[str]
    body: str = Field(description="Of the pull request.")

    @property
    def is_made(self) -> bool:
        return bool(self.diff) and self.status in (*FINISHED, *ANSWERED)
