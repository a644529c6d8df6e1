"""Gitea and Forgejo."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from patchhub.forges.base import Forge, PullRequest, Text
from patchhub.forges.github import read_pull

_PAGE = 50
"""The most that a server gives by default."""
_ENDED_PAGES = 4


def _fields(text: Text) -> dict[str, str]:
    return {"title": "WIP: " * text.is_draft + text.title, "body": text.body}


class Gitea(Forge):
    keeps_merged_head = False

    @property
    def _path(self) -> str:
        return f"/repos/{self.place.project}/pulls"

    def _read(self, data: dict[str, Any]) -> PullRequest:
        return read_pull(data)

    @cached_property
    def _listed(self) -> list[dict[str, Any]]:
        """It has no filter for the head. Oldest first, so that a new request shifts no page."""
        waiting = self.api.pages(self._path, {"state": "open", "sort": "oldest", "limit": _PAGE})
        ended = {"state": "closed", "sort": "recentupdate"}
        every = [*waiting, *self.api.pages(self._path, {**ended, "limit": _PAGE}, _ENDED_PAGES)]
        return list({it["number"]: it for it in every}.values())

    def _find(self, branch: str) -> Iterator[dict[str, Any]]:
        for it in self._listed:
            head, project = it["head"], (it["head"]["repo"] or {}).get("full_name", "")
            # `ref` changes when the branch is deleted.
            if (head["label"], it["base"]["label"]) == (branch, self.base):
                yield from [it] if project.lower() == self.place.fork.lower() else []

    def _open(self, branch: str, text: Text) -> Any:  # noqa: ANN401
        place = self.place
        head = branch if place.fork == place.project else f"{place.fork.partition('/')[0]}:{branch}"
        return self.api.call("POST", self._path, _fields(text) | {"head": head, "base": self.base})

    def _update(self, number: int, text: Text, *, close: bool) -> None:
        if close:
            vars(self).pop("_listed", None)
        fields = _fields(text) | ({"state": "closed"} if close else {})
        self.api.call("PATCH", f"{self._path}/{number}", fields)
