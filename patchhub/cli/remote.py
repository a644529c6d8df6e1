"""A call of a use case as a request, and the answer as what the use case returns."""

import base64
import inspect
from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import Any, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from pydantic import BaseModel, TypeAdapter, ValidationError

from patchhub import settings
from patchhub.client.connection import API, TIMEOUT, Connection, segment, token_from_environment
from patchhub.service.core.inputs import problems
from patchhub.service.core.views import Page

Route = str | Callable[..., Any]
"""A request's template, or a function that takes a `Remote` in place of the use case's hub.

A template is `METHOD /path/{argument}?key={argument}`; see `Remote.request` for the other arguments.
"""


class ServerBackend:
    def __init__(self, url: str) -> None:
        timeout = settings.number("PATCHHUB_TIMEOUT", TIMEOUT) or None
        self.connection = Connection(url, token_from_environment(), timeout)

    def call(
        self, use_case: Callable[..., Any], route: Route, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:  # noqa: ANN401
        if callable(route):
            return route(self, *args, **kwargs)
        bound = inspect.signature(use_case).bind(None, *args, **kwargs)
        bound.apply_defaults()
        _, *arguments = bound.arguments.items()
        return self.request(route, get_type_hints(use_case)["return"], **dict(arguments))

    def request(self, template: str, returns: Any, /, **arguments: Any) -> Any:  # noqa: ANN401
        """Arguments that the template does not name are a GET's query, and any other method's body.

        A model or a mapping gives its own keys. A `key={argument}` after a second space renames a key of the
        body. Bytes are the whole body if they are alone, and else its key `base64`.
        """
        method, target, *renames = template.split()
        path, _, query = target.partition("?")
        names = [name for _, name, _, _ in Formatter().parse(path) if name]
        path = API + path.format_map({name: segment(arguments.pop(name)) for name in names})
        params = _keys({key: arguments.pop(name.strip("{}")) for key, name in parse_qsl(query)})
        arguments |= {key: arguments.pop(name.strip("{}")) for key, name in parse_qsl("&".join(renames))}
        # A command changes whatever is there, as it does in a local store.
        request: dict[str, Any] = {} if method == "GET" else {"headers": {"If-Match": "*"}}
        if method == "GET":
            params |= _keys(arguments)
        elif [type(it) for it in arguments.values()] == [bytes]:
            request["content"] = next(iter(arguments.values()))
        elif arguments:
            request["json"] = _keys(arguments)
        params = {key: value for key, value in params.items() if value is not None}
        return self._answer(method, path, params, request, returns)

    def _answer(self, method: str, path: str, params: dict[str, Any], request: Any, returns: Any) -> Any:  # noqa: ANN401
        is_page = inspect.isclass(returns) and issubclass(returns, Page)
        if is_page or get_origin(returns) is list:
            pages = list(self.connection.pages(path, params, params.get("limit")))
            items = [item for page in pages for item in page["items"]]
            return self.read(returns, pages[-1] | {"items": items} if is_page else items)
        response = self.connection.send(method, path, params=params, **request)
        if returns is type(None):
            return None
        if returns in {bytes, str}:
            return response.content if returns is bytes else response.text
        return self.read(returns, self.connection.json(response))

    def read(self, kind: Any, data: object) -> Any:  # noqa: ANN401
        try:
            return TypeAdapter(kind).validate_python(_known(kind, data))
        except ValidationError as error:
            raise self.connection.unreadable(problems(error.errors()[:1])) from None


def _keys(arguments: Mapping[str, Any]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, value in arguments.items():
        if isinstance(value, BaseModel):
            keys |= value.model_dump(mode="json", exclude_unset=True)
        elif isinstance(value, Mapping):
            keys |= value
        elif isinstance(value, bytes):
            keys["base64"] = base64.b64encode(value).decode()
        elif value is not None:
            keys[name] = value
    return keys


def _known(kind: Any, data: object) -> object:  # noqa: ANN401
    """The data without the keys that a newer server has added. Settings refuse those, as they do a typo."""
    inner = get_args(kind)
    if isinstance(data, dict) and inspect.isclass(kind) and issubclass(kind, BaseModel):
        fields = kind.model_fields
        return {key: _known(fields[key].annotation, it) for key, it in data.items() if key in fields}
    if isinstance(data, dict) and get_origin(kind) is dict:
        return {key: _known(inner[1], it) for key, it in data.items()}
    if isinstance(data, list) and get_origin(kind) is list:
        return [_known(inner[0], it) for it in data]
    return _known(inner[0], data) if type(None) in inner else data
