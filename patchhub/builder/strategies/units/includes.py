"""Which file includes which, read from the text. It guides the choice of units; the compiler confirms."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from patchhub.builder.workspace import Workspace

LANGUAGES = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++", ".c++": "c++", ".C": "c++", ".cu": "cuda"}
_HEADERS = frozenset(".h .hh .hpp .hxx .h++ .cuh .inl .inc .ipp .tpp .tcc .def".split())  # noqa: SIM905
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n\0]+)[">]')


def language(path: str) -> str:
    """The language of a unit, or "" for any other file."""
    suffix = posixpath.splitext(path)[1]
    return "python" if suffix == ".py" else LANGUAGES.get(suffix, "")


def is_c_family(path: str) -> bool:
    suffix = posixpath.splitext(path)[1]
    return suffix in LANGUAGES or suffix in _HEADERS


class Includes:
    def __init__(self, tree: Workspace) -> None:
        self._tree = tree
        self._named: dict[str, list[str]] = defaultdict(list)
        for path in self._tree.files:
            self._named[posixpath.basename(path)].append(path)
        self._direct: dict[str, list[tuple[str, str]]] = {}

    def includers(self, headers: Iterable[str]) -> list[str]:
        """The units that may include one of these files, nearest first."""
        included_by: dict[str, list[str]] = defaultdict(list)
        for path in filter(is_c_family, self._tree.files):
            for header, _ in self._included(path):
                included_by[header].append(path)
        return [path for path in _spread(headers, included_by.__getitem__) if language(path)]

    def reach(self, unit: str) -> list[str]:
        """The unit and all that it may include."""
        return _spread([unit], lambda path: [header for header, _ in self._included(path)])

    def folders(self, unit: str) -> list[str]:
        """The include folders under which the unit's directives find a file of the tree."""
        found = (folder for path in self.reach(unit) for _, folder in self._included(path))
        return list(dict.fromkeys(filter(None, found)))

    def _included(self, path: str) -> list[tuple[str, str]]:
        """Each file that one may include, with the include folder that this takes, if any."""
        if path not in self._direct:
            names = _INCLUDE.findall(self._tree.read(path) or b"")
            self._direct[path] = [
                it for name in names for it in self._find(name.decode(errors="replace"), path)
            ]
        return self._direct[path]

    def _find(self, name: str, origin: str) -> list[tuple[str, str]]:
        candidates = self._named.get(posixpath.basename(name), [])
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(origin), name))
        if beside in candidates:
            return [(beside, "")]
        ending = "/" + posixpath.normpath(name).replace("../", "")
        fitting = [path for path in candidates if f"/{path}".endswith(ending)]
        fitting.sort(key=lambda path: -len(posixpath.commonpath([path, origin])))
        return [(path, "" if path != fitting[0] else path[: -len(ending)] or ".") for path in fitting]


def _spread(start: Iterable[str], neighbours: Callable[[str], list[str]]) -> list[str]:
    seen = dict.fromkeys(start)
    waiting = deque(seen)
    while waiting:
        for path in neighbours(waiting.popleft()):
            if path not in seen:
                seen[path] = None
                waiting.append(path)
    return list(seen)
