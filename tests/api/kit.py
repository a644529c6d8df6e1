"""Clients, a real server and a populated store for the API's tests."""

import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import uvicorn
from fastapi.testclient import TestClient

from patchhub.builder import Build
from patchhub.jobs import inline
from patchhub.server import create_app
from patchhub.service.core.inputs import NewPackage, NewPatch, Origin
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.packages import packages
from patchhub.service.patches import patches
from patchhub.service.records import tokens
from patchhub.service.serving import resolve
from patchhub.store import queries, tables
from tests.kit import oven
from tests.service.patches.test_intake import request

ROOT = "http://127.0.0.1"


def client_of(app, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return TestClient(app, base_url=f"{ROOT}/api/v1", headers=headers, follow_redirects=False, **options)


def token(hub, name, role="reader", *maintained):
    return tokens.create(hub, tokens.NewToken(name=name, role=role, packages=list(maintained))).token


def assert_problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    body = response.json()
    assert (body["status"], body["type"]) == (status, "about:blank")
    assert body["title"]
    return body


@contextmanager
def serving(hub):
    """The address of a server on a thread. A test client would read a stream to its end before answering."""
    server = uvicorn.Server(uvicorn.Config(create_app(hub), log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"{ROOT}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def add_package(hub, upstream, name="oven", **settings):
    """A package with the patch `hot`, for the release 1.0."""
    packages.add(hub, NewPackage(name=name, upstream={"git": str(upstream.path)}, **settings))
    patches.add(hub, name, NewPatch(name="hot"), Origin(base="1.0"), upstream.diff(oven(s5=50)))


def night(hub):
    return inline.run(hub, None, NightlyRequest(build=False))


def populate(hub, upstream):
    """Something for every route to show: `hot` waits for review on 1.1, and its request has moved on."""
    upstream.commit(oven(), tag="v1.0")
    cold = upstream.diff(oven(s25=0))
    add_package(hub, upstream, "kiln")
    settings = {"upstream": {"git": str(upstream.path)}, "maintainers": ["ann"], "manual_accept": True}
    packages.add(hub, NewPackage(name="oven", **settings))
    first = request(upstream, oven(s5=50))
    patches.add(hub, "oven", NewPatch(name="hot"), Origin(base="1.0", pull=7), None)
    head = request(upstream, oven(s5=55), start=first)
    upstream.commit(oven(s3=33), tag="v1.1")
    inline.run(hub, "oven", NightlyRequest(package="oven", build=False))
    with hub.db.write() as session:
        session.add(tables.Toolchain(key="gcc", axes={}, packages=[], created_by="test"))
        details, log = Build(result="passed").model_dump(), queries.put_blob(session, b"$ cc oven.c\n")
        made = {"key": "one", "label": "oven", "result": "passed", "created_by": "test"}
        session.add(tables.Build(package_id=2, toolchain_id=1, details=details, log=log, **made))
    sha256 = resolve.resolve(hub, "oven", "1.0", {}).patches[0].sha256
    return SimpleNamespace(sha256=sha256, cold=cold, head=head, location=str(upstream.path))
