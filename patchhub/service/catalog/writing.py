"""Render a catalog entry as a manifest and its patch files."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from typing import Any

import tomli_w
from pydantic import BaseModel
from sqlalchemy.orm import Session

from patchhub.service.catalog.model import FORMAT, MANIFEST, CatalogEntry, CatalogPatch
from patchhub.service.core.inputs import Origin
from patchhub.store import queries
from patchhub.upstream.locations import redact_json

_WIDTH = 100


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        items = list(map(_value, value))
        line = f"[{', '.join(items)}]"
        return line if len(line) < _WIDTH - 20 else "[\n" + "".join(f"  {item},\n" for item in items) + "]"
    return tomli_w.dumps({"k": value}, multiline_strings="\r" not in str(value))[4:].removesuffix("\n")


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key)


def _table(header: str, values: Mapping[str, object]) -> str:
    """One table at a time: tomli-w would pack a short `[[patch]]` into one line, which reviews badly."""
    return "".join(
        [f"{header}\n" * bool(header), *(f"{_key(key)} = {_value(it)}\n" for key, it in values.items())]
    )


def file_stem(name: str, base: str, after: Sequence[str]) -> str:
    return "@".join([name, base.replace("/", "-"), *after])


def _plain(model: BaseModel, **options: Any) -> dict[str, Any]:  # noqa: ANN401
    return dict(redact_json(model.model_dump(mode="json", exclude_defaults=True, **options)))


class Writer:
    def __init__(self, session: Session, spellings: Mapping[str, str], file_names: Mapping[str, str]) -> None:
        """From the existing manifest: its spelling of local paths, and its patch file names by stem."""
        self.session, self.spellings, self.file_names = session, spellings, file_names
        self.files: dict[str, bytes] = {}

    def origin(self, origin: Origin, stem: str) -> dict[str, Any]:
        if not origin.is_bytes:
            return _plain(origin)
        data = queries.blob(self.session, origin.sha256 or "")
        fresh = (f"{stem}{f'-{n}' * (n > 1)}.patch" for n in count(1))
        free = (it for it in fresh if it not in self.file_names.values())
        names = chain(filter(None, [self.file_names.get(stem)]), free)
        file = next(it for it in names if self.files.setdefault(it, data) == data)
        return {"file": file} | _plain(origin, exclude={"sha256"})

    def patch(self, entry: CatalogPatch) -> Iterator[str]:
        name, (first, *later) = entry.patch.name, entry.origins
        yield _table("[[patch]]", {"name": name} | self.origin(first, name) | _plain(entry.patch))
        for origin in later:
            yield _table(
                "[[patch.revision]]", self.origin(origin, file_stem(name, origin.base, origin.after))
            )

    def package(self, entry: CatalogEntry) -> dict[str, bytes]:
        top = _plain(entry.settings)
        for place in (top["upstream"], *top.get("sources", {}).values()):
            place |= {
                key: self.spellings.get(place[key], place[key]) for key in ("git", "tarball") if key in place
            }
        if entry.settings.upstream.pypi:
            top["scheme"] = entry.settings.scheme
        tables = [_table(f"[{key}]", top.pop(key)) for key in ("upstream", "matrix", "build") if key in top]
        tables += [_table(f"[sources.{_key(name)}]", it) for name, it in top.pop("sources", {}).items()]
        tables += [_table("[[release]]", _plain(release)) for release in entry.releases]
        tables += [table for patch in entry.patches for table in self.patch(patch)]
        return {MANIFEST: "\n".join([_table("", {"format": FORMAT} | top), *tables]).encode(), **self.files}
