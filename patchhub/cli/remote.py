"""Calling a use case through a server: send its request, and parse the response as its return type."""

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from patchhub import settings
from patchhub.client.connection import API, TIMEOUT, Connection, segment, token_from_environment
from patchhub.service.core.inputs import problems
from patchhub.service.core.views import Page


class Route(NamedTuple):
    """An operation of the API. The first arguments of a call fill in the path."""

    method: str
    path: str
    request: Callable[..., dict[str, Any]] = dict
    """Turns the remaining arguments into httpx's `params`, `json` or `content`."""


class ServerBackend:
    def __init__(self, url: str) -> None:
        timeout = settings.number("PATCHHUB_TIMEOUT", TIMEOUT) or None
        self.connection = Connection(url, token_from_environment(), timeout)

    def call(self, route: Route, returns: Any, /, *args: object, **kwargs: object) -> Any:  # noqa: ANN401
        rest = iter(args)
        path = API + re.sub(r"{\w+}", lambda _: segment(next(rest)), route.path)
        request = route.request(*rest, **kwargs)
        is_page = inspect.isclass(returns) and issubclass(returns, Page)
        if is_page or get_origin(returns) is list:
            params = request.get("params", {})
            pages = list(self.connection.pages(path, params, params.get("limit")))
            items = [item for page in pages for item in page["items"]]
            return self._parse(returns, pages[-1] | {"items": items} if is_page else items)
        # A command overwrites whatever is stored, as it does in a local store.
        headers = {} if route.method == "GET" else {"If-Match": "*"}
        response = self.connection.send(route.method, path, headers=headers, **request)
        if returns is type(None):
            return None
        if returns is str:
            return response.text
        return self._parse(returns, self.connection.json(response))

    def _parse(self, kind: Any, data: object) -> Any:  # noqa: ANN401
        try:
            return TypeAdapter(kind).validate_python(_known_fields(kind, data))
        except ValidationError as error:
            raise self.connection.unreadable(problems(error.errors()[:1])) from None


def _known_fields(kind: Any, data: object) -> object:  # noqa: ANN401
    """Drop the fields that a newer server added. Models of settings would reject them as typos."""
    inner = get_args(kind)
    if isinstance(data, dict) and inspect.isclass(kind) and issubclass(kind, BaseModel):
        fields = kind.model_fields
        return {key: _known_fields(fields[key].annotation, it) for key, it in data.items() if key in fields}
    if isinstance(data, dict) and get_origin(kind) is dict:
        return {key: _known_fields(inner[1], it) for key, it in data.items()}
    if isinstance(data, list) and get_origin(kind) is list:
        return [_known_fields(inner[0], it) for it in data]
    return _known_fields(inner[0], data) if type(None) in inner else data
