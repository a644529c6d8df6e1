"""The API's reference, rendered from its OpenAPI schema."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Response
from markupsafe import Markup, escape

from patchhub.web.requests import PageGet, router

routes = router()


def _kind(schema: Mapping[str, Any]) -> Markup:
    """A type in a few words, with links to the named ones."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return Markup('<a href="#type-{0}">{0}</a>').format(name)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" or ").join(map(_kind, choices))
    if "enum" in schema or "const" in schema:
        return escape(" | ".join(map(json.dumps, schema.get("enum") or [schema["const"]])))
    if isinstance(inner := schema.get("items") or schema.get("additionalProperties"), dict):
        return Markup("{} of {}").format("list" if "items" in schema else "object", _kind(inner))
    return escape(
        "bytes" if schema.get("format") == "binary" else schema.get("format") or schema.get("type", "any")
    )


@routes.get("/docs")
def _reference(request: PageGet) -> Response:
    schema = request.http.app.openapi()
    groups: dict[str, list[tuple[str, str, Any]]] = {}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            groups.setdefault(operation.get("tags", ["other"])[0], []).append(
                (method.upper(), path, operation)
            )
    return request.render("reference", groups=groups, types=schema["components"]["schemas"], kind=_kind)
