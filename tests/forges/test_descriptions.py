"""Every call to GitHub and GitLab, held against what those forges publish about their APIs."""

import json
import re

import graphql
import jsonschema_rs
import pytest

from patchhub.forges.api import Api
from patchhub.forges.base import Text
from patchhub.forges.kinds import FORGES
from patchhub.forges.places import Place
from tests.forges.kit import json_server
from tests.forges.test_api import TOKEN, Clock
from tests.npm import npm_file

REST = "KIpEIm6oND1tyTT3m/xyJZVJuduifs9BKLevaIjm+MBheg4ossTzLrx2leNgJoXccoIx5SjGGH/Esu/yecjirg=="
GRAPHQL = "RFDC2MpRBd4AxSRvUeBIVeBU7ojN/SxDfALUd7iVYOSeEK3gZaqR2MGOysj4Zh2xj2RY5fQAUT+Oqq7hWTraMA=="


def every_call(kind, server, fork, branch):
    api = Api(
        f"{server.url}/api/{'v3' if kind == 'github' else 'v4'}", TOKEN, clock := Clock(), guarded=False
    )
    forge = FORGES[kind](Place(kind, api.url, "team/pkgs", fork), "main", api)
    (found,) = forge.find(branch)
    made = forge.open(branch, Text("Title", "Body", is_draft=True))
    for is_draft in (True, False):
        forge.update(made.number, Text("Title", "Body", is_draft))
    forge.update(made.number, Text("Title", "Body"), close=True)
    assert {it.headers["Authorization"] for it in server.calls} == {f"Bearer {TOKEN}"}
    return found, made, forge.get(made.number), clock


def require(schema, value):
    """An unknown field would be ignored, so it counts as a fault."""
    jsonschema_rs.Draft4Validator(schema).validate(value)
    assert not isinstance(value, dict) or value.keys() <= schema["properties"].keys()


class GitHub:
    """It answers with the description's own examples."""

    def __init__(self):
        self.rest = json.loads(npm_file("@octokit/openapi", "24.0.0", REST, "generated/api.github.com.json"))
        described = json.loads(npm_file("@octokit/graphql-schema", "15.26.1", GRAPHQL, "schema.json"))
        self.graphql = graphql.build_client_schema(described.get("data", described), assume_valid=True)

    def _followed(self, part):
        return self.rest["components"][it[2]][it[3]] if (it := part.get("$ref", "").split("/"))[0] else part

    def operation(self, call):
        (path,) = (
            it
            for it in self.rest["paths"]
            if "/pulls" in it and re.fullmatch("/api/v3" + re.sub(r"{.*?}", "[^/]+", it), call.path)
        )
        return self.rest["paths"][path][call.method.lower()]

    def __call__(self, call):
        if call.path == "/api/graphql":
            return 200, {"data": {}}, {}
        status, answer = min(self.operation(call)["responses"].items())
        example = self._followed(answer["content"]["application/json"]["examples"]["default"])["value"]
        is_to_be_ready = call.method == "PATCH" and self.flips.pop()
        return int(status), example | {"draft": True} if is_to_be_ready else example, {}

    def check(self, call):
        if call.path == "/api/graphql":
            assert graphql.validate(self.graphql, graphql.parse(call.body["query"])) == []
            return
        operation = self.operation(call)
        known = {it["name"]: it["schema"] for it in map(self._followed, operation["parameters"])}
        for name, value in call.query.items():
            require(known[name], int(value) if value.isdecimal() else value)
        if call.method != "GET":
            require(operation["requestBody"]["content"]["application/json"]["schema"], call.body)


@pytest.mark.downloads
def test_github():
    github = GitHub()
    for fork in ("team/pkgs", "bot/pkgs", "team/copy"):
        github.flips = [False, True, False]
        with json_server(github) as server:
            *requests, clock = every_call("github", server, fork, "new-topic")
        for call in server.calls:
            github.check(call)
        assert {(it.number, it.state, len(it.head)) for it in requests} == {(1347, "open", 40)}
        made = server.calls[1].body
        assert (made["head"], made["draft"]) == (f"{fork.partition('/')[0]}:new-topic", True)
        assert made.get("head_repo") == (fork if fork == "team/copy" else None)
        mutations = [it.body["query"] for it in server.calls if it.path == "/api/graphql"]
        assert ["Draft" in it for it in mutations] == [True, False]
        assert clock.waits  # a second between writes


def fields(required=(), **types):
    kinds = {name: {"enum": it} if isinstance(it, list) else {"type": it} for name, it in types.items()}
    return {"properties": kinds} | ({"required": list(required)} if required else {})


# No registry has GitLab's description. These are the facts that matter here, taken by hand from
# doc/api/openapi/openapi_v2.yaml at commit 00726ccc3c50 of its repository.
_TEXTS = dict.fromkeys(("title", "description", "target_branch"), "string")
_REQUESTS = "/api/v4/projects/[^/]+/merge_requests"
GITLAB = {
    "GET /api/v4/projects/[^/]+": fields(),
    f"GET {_REQUESTS}": fields(
        state=["opened", "closed", "locked", "merged", "all"],
        source_branch="string",
        target_branch="string",
        per_page="integer",
    ),
    f"POST {_REQUESTS}": fields(
        ("title", "source_branch", "target_branch"),
        **_TEXTS,
        source_branch="string",
        target_project_id="integer",
    ),
    rf"GET {_REQUESTS}/\d+": fields(),
    rf"PUT {_REQUESTS}/\d+": fields(**_TEXTS, state_event=["close", "reopen"]),
}


def gitlab(call):
    ours = {
        "iid": 7,
        "web_url": "",
        "state": "opened",
        "sha": "a",
        "description": None,
        "source_project_id": 2,
    }
    if "merge_requests" not in call.path:
        return 200, {"id": 2 if "bot%2F" in call.path else 1}, {}
    return 200, [ours, ours | {"source_project_id": 3}] if call.query else ours, {}


def test_gitlab():
    with json_server(gitlab) as server:
        *requests, _ = every_call("gitlab", server, "bot/pkgs", "patchhub/oven")
    for call in server.calls:
        (schema,) = (it for route, it in GITLAB.items() if re.fullmatch(route, f"{call.method} {call.path}"))
        require(
            schema, call.body or {key: int(it) if it.isdecimal() else it for key, it in call.query.items()}
        )
    assert {(it.number, it.state) for it in requests} == {(7, "open")}
    made, *updates = (it for it in server.calls if it.body)
    assert (made.path, made.body["target_project_id"]) == ("/api/v4/projects/bot%2Fpkgs/merge_requests", 1)
    assert [it.body["title"] for it in (made, *updates)] == ["Draft: Title"] * 2 + ["Title"] * 2
