"""Every route against every role, on a public and on a private server."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import func, select

from patchhub.server import create_app
from patchhub.service.records import tokens
from patchhub.store import tables
from tests.api import routes
from tests.api.kit import ROOT, assert_problem, client_of, populate, token

ROLES = {
    "anonymous": None,
    "reader": ["reader"],
    "other maintainer": ["maintainer", "kiln"],
    "maintainer": ["maintainer", "OVEN"],
    "admin": ["admin"],
}


def refusals(role, least, *, private, is_page):
    if least == routes.OPEN:
        return ()
    if role == "anonymous" and (private or least != routes.READ):
        return (403,) if is_page and not private else (401,)
    return (403,) if list(ROLES).index(role) < list(ROLES).index(least) else ()


def traces(hub):
    """What any change leaves behind."""
    counts = [select(func.count()).select_from(it).scalar_subquery() for it in (tables.Change, tables.Run)]
    return tuple(hub.db.first(select(*counts, select(func.count(tables.Run.finished_at)).scalar_subquery())))


def login(hub, client, role, *, is_page):
    """The headers and the form fields of someone with the role."""
    if not ROLES[role]:
        return {}, {}
    secret = token(hub, role.replace(" ", "-"), *ROLES[role])
    if not is_page:
        return {"Authorization": f"Bearer {secret}"}, {}
    cookie = {"Cookie": f"patchhub_session={tokens.sign_in(hub, secret)}"}
    return cookie, {"csrf": re.search(r'name="csrf" value="(\w+)"', client.get(ROOT, headers=cookie).text)[1]}


@pytest.mark.parametrize("is_page", [False, True], ids=["api", "pages"])
@pytest.mark.parametrize("private", [False, True], ids=["public", "private"])
def test_every_route_against_every_role(hub, upstream, web, monkeypatch, private, is_page):
    monkeypatch.setenv("PATCHHUB_PRIVATE", str(private))
    store, app, wrong = populate(hub, upstream), create_app(hub), []
    api, pages = routes.api(store, web.url), routes.pages(store)
    served = {
        f"{verb} {it.path_format}" for it in iter_route_contexts(app.routes) for verb in it.methods or ()
    }
    assert {row[0] for row in api + pages} == served - {"HEAD /openapi.json"}, "List it in routes.py."
    values = {"name": "oven", "patch": "hot", "maintainer": "ann", "sha256": store.sha256, "version": "1.1"}
    with client_of(app) as client:
        logins = {role: login(hub, client, role, is_page=is_page) for role in ROLES}
        for route, least, request, *otherwise in pages if is_page else api:
            method, path = route.split()
            url = ROOT + path.format(number=request.get("number", 1), **values)
            for role, (headers, fields) in logins.items():
                options = {key: it for key, it in request.items() if key != "number"}
                options["headers"] = headers | request.get("headers", {})
                if fields and method == "POST":
                    options["data"] = fields | request.get("data", {})
                before, answer = traces(hub), client.request(method, url, **options)
                if refused := refusals(role, least, private=private, is_page=is_page):
                    is_right = answer.status_code in refused and traces(hub) == before
                else:
                    is_right = not answer.is_error or answer.status_code in otherwise
                is_shared = not re.search("private|no-store", answer.headers["Cache-Control"])
                if not is_right or (private and is_shared):
                    wrong.append(f"{route} as {role}: {answer.status_code} {answer.text[:200]!r}")
    assert not wrong, "\n".join(wrong)


def test_only_an_admin_sees_the_changes_to_tokens(hub, admin, anyone):
    admin.post("/tokens", json={"name": "ci"})
    assert "ci" in [it["subject"] for it in admin.get("/history").json()["items"]]
    assert client_of(anyone.app, token(hub, "r")).get("/history").json()["items"] == []
    assert_problem(admin.post("/tokens", json={"name": "x", "role": "maintainer", "packages": ["nope"]}), 404)
