"""An include graph, read from the text. It guides the choice of units; the compiler has the last word."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cached_property

from patchhub.builder.languages import is_compiled, is_cython, language
from patchhub.builder.workspace import Workspace

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n\0]+)[">]')
_CYTHON_INCLUDE = re.compile(rb"(?m)^[ \t]*(?:include|cdef extern from)[ \t]+[\"']([^\"'\n\0]+)")
_CIMPORT = re.compile(rb"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+cimport[ \t(]+(\w*)|cimport[ \t]+([\w.]+))")


class Includes:
    def __init__(self, tree: Workspace) -> None:
        self._tree = tree
        self._named: dict[str, list[str]] = defaultdict(list)
        for path in self._tree.files:
            self._named[posixpath.basename(path)].append(path)
        self._direct: dict[str, list[tuple[str, str]]] = {}

    def includers(self, headers: Iterable[str]) -> list[str]:
        """The units that may include one of these files, nearest first."""
        start = list(headers)
        found = _spread(start, lambda path: self._included_by.get(path, []))
        return [path for path in found if language(path) and path not in start]

    def naming(self, header: str) -> list[str]:
        """The files that include a header by this name, whether or not the tree has it."""
        return [path for path in filter(is_compiled, self._tree.files) if header in self._names(path)]

    @cached_property
    def _included_by(self) -> dict[str, list[str]]:
        included_by: dict[str, list[str]] = defaultdict(list)
        for path in filter(is_compiled, self._tree.files):
            for header, _ in self._included(path):
                included_by[header].append(path)
        return included_by

    def reach(self, unit: str) -> list[str]:
        """The unit and all that it may include."""
        return _spread([unit], lambda path: [header for header, _ in self._included(path)])

    def folders(self, unit: str) -> list[str]:
        """The include folders under which the unit's directives find a file of the tree."""
        found = (folder for path in self.reach(unit) for _, folder in self._included(path))
        return list(dict.fromkeys(filter(None, found)))

    def _included(self, path: str) -> list[tuple[str, str]]:
        """The files that `path` may include, each with the include folder that it needs, if any."""
        if path not in self._direct:
            self._direct[path] = [it for name in self._names(path) for it in self._find(name, path)]
        return self._direct[path]

    def _names(self, path: str) -> list[str]:
        data = self._tree.read(path) or b""
        if not is_cython(path):
            return [name.decode(errors="replace") for name in _INCLUDE.findall(data)]
        modules = [it for start, name, whole in _CIMPORT.findall(data) for it in (start, name, whole) if it]
        declarations = [f"{it.decode().strip('.').replace('.', '/')}.pxd" for it in modules]
        own = f"{posixpath.splitext(posixpath.basename(path))[0]}.pxd"
        return [*(it.decode(errors="replace") for it in _CYTHON_INCLUDE.findall(data)), *declarations, own]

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
