"""The public interfaces as data, and what a snapshot of them promises."""

import inspect
import json

from patchhub import client
from patchhub.cli.main import create_app
from patchhub.cli.server_option import walk_commands, with_server_option
from patchhub.server import create_app as create_server


def openapi():
    return json.loads(json.dumps(create_server(None).openapi()))


def commands():
    """Each command's arguments and options. `!` marks what is required, `=` what takes a value."""
    found = {}
    for path, command in walk_commands(with_server_option(create_app())):
        words = found[f"patchhub {path}".strip()] = []
        for place, it in enumerate(it for it in command.params if not it.opts[0].startswith("-")):
            words.append(f"argument {place + 1}{'!' * it.required}")
        for it in (it for it in command.params if it.opts[0].startswith("-")):
            words += sorted(
                f"{name}{'=' * (not it.is_flag)}{'!' * it.required}" for name in it.opts + it.secondary_opts
            )
    return found


def python():
    """The client's classes with their bases and fields, and its methods' parameters."""
    found = {}
    for name in client.__all__:
        kind = getattr(client, name)
        bases = [f"is a {it.__name__}" for it in kind.__mro__[1:] if it.__name__ in client.__all__]
        found[name] = [*bases, *getattr(kind, "__annotations__", {})]
    for name, method in vars(client.Client).items():
        if callable(method) and (name == "__init__" or not name.startswith("_")):
            found[f"Client.{name}"] = [
                it.name + f" at {place}" * (it.kind != it.KEYWORD_ONLY) + "!" * (it.default is it.empty)
                for place, it in enumerate(inspect.signature(method).parameters.values())
                if place
            ]
    return found


def _fields(document, schema, at, seen=()):
    if ref := schema.get("$ref"):
        if ref not in seen:
            yield from _fields(
                document, document["components"]["schemas"][ref.rpartition("/")[2]], at, (*seen, ref)
            )
        return
    if "type" in schema:
        yield f"{at}: {schema['type']}"
    yield from (f"{at} = {value}" for value in schema.get("enum", ()))
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from _fields(document, inner, at, seen)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from _fields(document, schema[key], f"{at}[]", seen)
    for name, inner in schema.get("properties", {}).items():
        yield f"{at}.{name}{'!' * (at.startswith('body') and name in schema.get('required', ()))}"
        yield from _fields(document, inner, f"{at}.{name}", seen)


def operations(document):
    """An OpenAPI document in the form of `commands`: each parameter, and each field of each body."""

    def words(operation):
        for it in operation.get("parameters", ()):
            yield f"{it['in']} {it['name']}{'!' * it['required']}"
            yield from _fields(document, it["schema"], f"{it['in']} {it['name']}")
        for at, body in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
            for media, content in body.get("content", {}).items():
                yield from _fields(document, content.get("schema", {}), f"{at} {media}")

    return {
        f"{method.upper()} {path}": list(words(operation))
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def breaks(old, new):
    """What is gone, and what is newly required of callers who use only what was there."""
    found = [f"{name} is gone" for name in old.keys() - new.keys()]
    for name in old.keys() & new.keys():
        before, after = ({word.removesuffix("!") for word in it[name]} for it in (old, new))
        found += [f"{name}: `{word}` is gone" for word in before - after]
        for word in set(new[name]) - set(old[name]):
            holder = word.rpartition(".")[0]
            if word.endswith("!") and (not holder or f"{holder}: object" in before):
                found.append(f"{name}: `{word[:-1]}` is required now")
    return sorted(found)
