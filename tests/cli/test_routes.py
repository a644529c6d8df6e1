"""The commands' table of requests agrees with the API's OpenAPI schema."""

import inspect
from typing import get_args, get_origin, get_type_hints
from unittest.mock import MagicMock

import pytest

from patchhub.cli.routes import ROUTES
from patchhub.client.connection import API
from patchhub.server import create_app


@pytest.fixture(scope="module")
def schema():
    return create_app(None).openapi()


@pytest.fixture(params=ROUTES, ids=lambda it: f"{ROUTES[it].method} {ROUTES[it].path}")
def use_case(request):
    return request.param


def test_the_route_takes_what_is_sent_and_returns_what_the_use_case_does(schema, use_case):
    route = ROUTES[use_case]
    operation = schema["paths"][API + route.path][route.method.lower()]
    query = {it["name"]: it["required"] for it in operation.get("parameters", ()) if it["in"] == "query"}
    if route.method in {"GET", "DELETE"}:  # the server itself rejects the unknown keys of other methods
        names = () if route.request is dict else inspect.signature(route.request).parameters
        sent = route.request(**{name: MagicMock() for name in names}).get("params", {})
        assert {name for name, required in query.items() if required} <= sent.keys() <= query.keys()
    else:
        assert (route.request is not dict) == ("requestBody" in operation)

    (success,) = (it for status, it in operation["responses"].items() if status.startswith("2"))
    model = success.get("content", {}).get("application/json", {}).get("schema", {}).get("$ref")
    returns = get_type_hints(use_case)["return"]
    if returns in {str, type(None)}:
        assert model is None
    else:
        name = f"Page[{get_args(returns)[0].__name__}]" if get_origin(returns) is list else returns.__name__
        assert schema["components"]["schemas"][model.rpartition("/")[2]]["title"] == name
