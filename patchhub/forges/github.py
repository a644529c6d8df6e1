"""GitHub and GitHub Enterprise Server."""

from collections.abc import Iterator
from typing import Any

from patchhub.forges.api import Api
from patchhub.forges.base import Forge, PullRequest, State, Text
from patchhub.forges.places import Place

_MUTATION = "mutation($id: ID!) {{ {}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"


def read_pull(data: dict[str, Any]) -> PullRequest:
    """Gitea's have the same fields."""
    state: State = "open" if data["state"] == "open" else "merged" if data["merged_at"] else "closed"
    return PullRequest(int(data["number"]), data["html_url"], state, data["head"]["sha"], data["body"] or "")


class GitHub(Forge):
    def __init__(self, place: Place, base: str, api: Api) -> None:
        super().__init__(place, base, api)
        api.headers |= {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        api.seconds_between_writes = 1

    @property
    def _path(self) -> str:
        return f"/repos/{self.place.project}/pulls"

    def _read(self, data: dict[str, Any]) -> PullRequest:
        return read_pull(data)

    def _head(self, branch: str) -> str:
        return f"{self.place.fork.partition('/')[0]}:{branch}"

    def _find(self, branch: str) -> Iterator[dict[str, Any]]:
        query = {"state": "all", "head": self._head(branch), "base": self.base}
        found = self.api.pages(self._path, {**query, "per_page": 100})
        return (it for it in found if it["head"]["ref"] == branch)  # it ignores a filter that it cannot read

    def _open(self, branch: str, text: Text) -> Any:  # noqa: ANN401
        place = self.place
        fields = {"title": text.title, "body": text.body, "draft": text.is_draft, "base": self.base}
        if place.fork != place.project and place.fork.partition("/")[0] == place.project.partition("/")[0]:
            fields["head_repo"] = place.fork
        return self.api.call("POST", self._path, fields | {"head": self._head(branch)})

    def _update(self, number: int, text: Text, *, close: bool) -> None:
        fields = {"title": text.title, "body": text.body} | ({"state": "closed"} if close else {})
        data = self.api.call("PATCH", f"{self._path}/{number}", fields)
        if not close and bool(data.get("draft")) != text.is_draft:  # only GraphQL can change that
            name = "convertPullRequestToDraft" if text.is_draft else "markPullRequestReadyForReview"
            query = {"query": _MUTATION.format(name), "variables": {"id": data["node_id"]}}
            answer = self.api.call("POST", f"{self.api.url.removesuffix('/v3')}/graphql", query)
            if errors := answer.get("errors"):
                raise self.api.failure(f"refuses {name}: {errors[0]['message']}", "Check the token's rights.")
