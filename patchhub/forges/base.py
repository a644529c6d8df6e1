"""What the bot needs of a forge."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from patchhub.forges.api import Api, ForgeError
from patchhub.forges.places import Place

MAX_TITLE = 240
"""GitLab and Gitea take 255 characters, with the mark of a draft; GitHub takes 256."""
MAX_BODY = 60_000
"""GitHub takes 65,536 characters. GitLab and Gitea take more."""

State = Literal["open", "closed", "merged"]


@dataclass(frozen=True)
class Text:
    title: str
    body: str
    is_draft: bool = False


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: State
    head: str
    """The commit."""
    body: str


class Forge(ABC):
    """The pull requests from the branches of `place.fork` to the branch `base` of `place.project`."""

    keeps_merged_head = True
    """Whether a merged request still names the commit that was merged, and not its branch's present one."""

    def __init__(self, place: Place, base: str, api: Api) -> None:
        self.place, self.base, self.api = place, base, api

    def find(self, branch: str) -> list[PullRequest]:
        """The branch's open request, and those that ended lately. Newest first."""
        with self._reading():
            return sorted(map(self._read, self._find(branch)), key=lambda it: -it.number)

    def get(self, number: int) -> PullRequest | None:
        """None if it was deleted."""
        with self._reading():
            try:
                return self._read(self.api.call("GET", f"{self._path}/{number}"))
            except ForgeError as error:
                if error.status != 404:
                    raise
        self.api.call("GET", self._path)  # a token that has lost its rights gets 404 too
        return None

    def open(self, branch: str, text: Text) -> PullRequest:
        with self._reading():
            return self._read(self._open(branch, text))

    def update(self, number: int, text: Text, *, close: bool = False) -> None:
        with self._reading():
            self._update(number, text, close=close)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise self.api.failure(f"does not answer as {self.place.kind} does ({error!r})") from None

    @property
    @abstractmethod
    def _path(self) -> str: ...

    @abstractmethod
    def _read(self, data: dict[str, Any]) -> PullRequest: ...

    @abstractmethod
    def _find(self, branch: str) -> Iterator[dict[str, Any]]: ...

    @abstractmethod
    def _open(self, branch: str, text: Text) -> Any: ...  # noqa: ANN401

    @abstractmethod
    def _update(self, number: int, text: Text, *, close: bool) -> None: ...
