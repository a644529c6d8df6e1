"""The values of names that a recipe leaves to its variant files."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from patchhub.conditions.logic import both, either
from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.conda import axes
from patchhub.packaging.formats.conda.document import Document, Text
from patchhub.packaging.formats.conda.expressions import Scope
from patchhub.packaging.formats.conda.meta_yaml import read_meta
from patchhub.packaging.formats.conda.recipe_yaml import read_recipe
from patchhub.packaging.formats.conda.values import LimitError, Span, Value, Variant, can_hold
from patchhub.packaging.model import UnreadableError

_READERS = {"conda_build_config.yaml": read_meta, "variants.yaml": read_recipe}
_MOST_RENDERED = 400


class Variants:
    """The recipe's own variant file comes first, then the builds that conda-smithy has rendered."""

    def __init__(self, folder: Path, files: PackageFiles) -> None:
        self._folder, self._files = folder, files
        self._known: dict[str, Value | None] = {}

    def __call__(self, name: str) -> Value | None:
        if name not in self._known:
            self._known[name] = None
            with suppress(UnreadableError, LimitError):
                self._known[name] = _values(name, self._own) or _values(name, self._rendered(name))
        return self._known[name]

    @cached_property
    def _own(self) -> list[Document]:
        documents = []
        for name, read in _READERS.items():
            if self._files.exists(path := self._folder / name):
                with suppress(InputError):  # its names then count as not set, which is reported
                    documents.append(read(Text(path, self._files), Scope(lambda _: None)))
        return documents

    @cached_property
    def builds(self) -> list[Path]:
        """Each has every variant that the recipe uses."""
        return sorted((self._folder.parent / ".ci_support").glob("*.yaml"))[:_MOST_RENDERED]

    def _rendered(self, name: str) -> list[Document]:
        documents = []
        for path in self.builds:
            with suppress(InputError):
                if f"{name}:" in (file := Text(path, self._files)).text:
                    documents.append(read_recipe(file, Scope(lambda _: None)))
        return documents


def _values(name: str, documents: list[Document]) -> Value | None:
    places: dict[str, Condition] = {}
    spans = []
    for document in documents:
        for when, node in (it for found in document.at(name) for it in document.items(found)):
            places[node.text] = either(places.get(node.text, when), when)
            spans.append(Span(document.file.path, node.start, node.end, name))
    choices = []
    for text, when in places.items():
        has_rivals = any(can_hold(when, other) for it, other in places.items() if it != text)
        # Python is written as `3.12.* *_cpython`.
        chosen = axes.compare(Variant(name), "==", text.partition(".*")[0]) if has_rivals else ALWAYS
        choices.append((both(when, chosen), text))
    return Value(choices, tuple(spans)) if choices else None
