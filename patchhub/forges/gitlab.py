"""GitLab, whose pull requests are called merge requests."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

from patchhub.forges.base import Forge, PullRequest, State, Text

_STATES: dict[str, State] = {"opened": "open", "locked": "open", "closed": "closed", "merged": "merged"}


def _project(path: str) -> str:
    return f"/projects/{quote(path, safe='')}"


def _fields(text: Text) -> dict[str, object]:
    return {"title": "Draft: " * text.is_draft + text.title, "description": text.body}


class GitLab(Forge):
    @property
    def _path(self) -> str:
        return f"{_project(self.place.project)}/merge_requests"

    @cached_property
    def _ids(self) -> dict[str, int]:
        paths = {self.place.project, self.place.fork}
        return {it: int(self.api.call("GET", _project(it))["id"]) for it in paths}

    def _read(self, data: dict[str, Any]) -> PullRequest:
        state = _STATES[data["state"]]
        return PullRequest(
            int(data["iid"]), data["web_url"], state, data["sha"] or "", data["description"] or ""
        )

    def _find(self, branch: str) -> Iterator[dict[str, Any]]:
        query = {"state": "all", "source_branch": branch, "target_branch": self.base}
        found = self.api.pages(self._path, {**query, "per_page": 100})
        return (it for it in found if it["source_project_id"] == self._ids[self.place.fork])

    def _open(self, branch: str, text: Text) -> Any:  # noqa: ANN401
        fields = {"source_branch": branch, "target_branch": self.base}
        target = {"target_project_id": self._ids[self.place.project]}
        return self.api.call(
            "POST", f"{_project(self.place.fork)}/merge_requests", _fields(text) | fields | target
        )

    def _update(self, number: int, text: Text, *, close: bool) -> None:
        fields = _fields(text) | ({"state_event": "close"} if close else {})
        self.api.call("PUT", f"{self._path}/{number}", fields)
