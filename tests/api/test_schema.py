"""Generated requests find no fault and no breach of the schema. FUZZ_EXAMPLES and FUZZ_SEED vary it."""

import os
import socket

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from patchhub.errors import UnreachableError
from patchhub.service.records import runs
from patchhub.upstream.git import remote
from patchhub.upstream.http import requests
from tests.api import routes
from tests.api.kit import ROOT, populate

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
schemathesis.serializer.alias("application/gzip", "application/octet-stream")
checks.load_all_checks()
CHECKS = checks.CHECKS.get_by_names(
    ["status_code_conformance", "content_type_conformance", "response_schema_conformance"]
)


@pytest.fixture
def no_network(monkeypatch):
    """The two ways out, HTTP and git's transports, say that nobody answers. Any other fails the test."""
    tried = []

    def unreachable(*_, **__):
        raise UnreachableError("There is no network.")

    def forbidden(*args, **_):
        tried.append(args)
        raise OSError

    monkeypatch.setattr(requests, "request", unreachable)
    monkeypatch.setattr(remote.Remote, "run", unreachable)
    for name in ("getaddrinfo", "gethostbyname", "socket.connect", "socket.connect_ex"):
        monkeypatch.setattr(f"{socket.__name__}.{name}", forbidden)
    yield
    assert tried == []


@pytest.fixture
def store(hub, upstream, admin, no_network):
    made = populate(hub, upstream)
    admin.post("/webhooks", json={"name": "oven", "url": ROOT})
    return made


def tamed(request, sound, pick):
    """A sound request with one generated value: most that are generated whole end at the first check."""
    for part in ("params", "json"):
        generated = request.get(part) or {}
        if isinstance(generated, dict) and (generated or part in sound):
            request[part] = sound.get(part, {}) | dict(
                list(generated.items())[pick % (len(generated) or 1) :][:1]
            )
    if "content" in sound and pick % 2:
        request["content"] = sound["content"]
    request["headers"]["If-Match"] = "*"
    return request


def test_no_request_breaks_the_server_or_the_schema(hub, admin, store, subtests):
    real = {"name": "oven", "patch": "hot", "number": 1, "maintainer": "ann", "sha256": store.sha256}
    real["version"] = "1.1"
    sound = {row[0]: row[2] for row in reversed(routes.api(store, ROOT))}
    schema = schemathesis.openapi.from_dict(admin.get(f"{ROOT}/openapi.json").json())
    operations, succeeded = [it.ok() for it in schema.get_all_operations()], set()
    last = [it for it in operations if it.label.startswith("DELETE") or it.label.endswith("/rename")]
    last.sort(key=lambda it: -len(it.path))  # each takes away a name that the others need
    for operation in [it for it in operations if it not in last] + last:
        cases = st.one_of(operation.as_strategy(generation_mode=it) for it in GenerationMode)

        @seed(int(os.environ.get("FUZZ_SEED", "1")))
        @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(
            cases, st.sampled_from(["one value", "one value", "all but the path", "all"]), st.integers(0, 99)
        )
        def check(case, generated, pick):
            if generated != "all":
                case.path_parameters = {key: real[key] for key in case.path_parameters or ()}
            request = case.as_transport_kwargs(base_url=ROOT)
            request["headers"].pop("Authorization", None)
            del request["cookies"]
            if isinstance(request.get("data"), bytes | str):
                request["content"] = request.pop("data")
            if generated == "one value":
                request = tamed(request, sound[case.operation.label], pick)
            response = admin.request(**request)
            assert response.status_code < 500 or response.json()["error"] == "unreachable", response.text
            case.validate_response(response, checks=CHECKS)
            if response.is_success:
                succeeded.add(case.operation.label)

        with subtests.test(operation.label):
            check()
        for run in runs.list_runs(hub, 1000, active=True).items:  # or its stream of events would have no end
            runs.cancel(hub, run.id)
    assert len(succeeded) > len(operations) / 2
