"""Finds a build's options in its files: the one for CUDA, and those that guard a file or some lines."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from patchhub.builder.coverage.branches import at_lines, branches_of, statements, syntax_of
from patchhub.builder.strategies.units.setups import ASIDE, SetUp
from patchhub.builder.workspace import Workspace
from patchhub.diff.tree import File

_FILLERS = frozenset(
    "use with enable enabled have has build force support ext extension backend config".split()
)
_AGAINST = frozenset(
    "no not skip disable without only static win win32 windows msvc apple android hip rocm".split()
)
_COMPILES_CUDA = re.compile(
    r"(?i)enable_language\s*\(\s*CUDA|LANGUAGES[\w\s]{0,99}\bCUDA\b|add_languages\s*\(\s*'cuda|CUDAExtension\(|cuda_add_library"
)
_MOST = 4


@dataclass(frozen=True)
class Option:
    """`on` and `off` are flags for the set-up. `off` is empty where that is the default."""

    name: str
    on: str
    off: str = ""


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[a-z0-9]+", name.lower()) if word not in _FILLERS]


class BuildOptions:
    def __init__(self, tree: Workspace, setup: SetUp, given: Sequence[str]) -> None:
        """Options that the recipe has `given` are never changed."""
        self._tree, self._setup = tree, setup
        self._given = {
            tuple(_words(re.sub(r"^-D|^--(dis|en)able|^--with(out)?|[:=].*", "", it))) for it in given
        }

    def for_cuda(self, *, wanted: bool) -> list[str]:
        named = [
            it for it in self._declared if _words(it.name)[-1:] == ["cuda"] and len(_words(it.name)) <= 3
        ]
        named = named or [
            it for it in self._declared if _words(it.name)[-1:] == ["gpu"] and self.compiles_cuda
        ]
        shortest = min((len(_words(it.name)) for it in named), default=0)
        chosen = [it for it in self._open(named) if len(_words(it.name)) == shortest]
        if wanted:
            return [*(it.on for it in chosen), *self._cuda_choices()]
        return [it.off for it in chosen if it.off]

    @cached_property
    def compiles_cuda(self) -> bool:
        """Whether the build's main files have a CUDA build at all."""
        depth = len(self._setup.folder.split("/")) + 1
        return any(
            _COMPILES_CUDA.search(text) for path, text in self._texts.items() if path.count("/") < depth
        )

    def for_files(self, paths: Iterable[str]) -> list[str]:
        """The options in the conditions under which the build files name these files, or their folders."""
        names: set[str] = set()
        for path in paths:
            for own, text in self._texts.items():
                folder, syntax = posixpath.dirname(own), syntax_of(own)
                parts = posixpath.relpath(path, folder or ".").split("/")
                inner = rf"(add_subdirectory|subdir|SUBDIRS\s*\+?=)[\s(\"']*{re.escape(parts[0])}\b"
                mention = re.compile(rf"(?<![\w.-]){re.escape(parts[-1])}\b|{inner}", re.IGNORECASE)
                if syntax and parts[0] != ".." and mention.search(text):
                    named = (it for it in statements(text, syntax) if mention.search(it.text))
                    names.update(*(re.findall(r"[\w-]+", test.text) for it in named for test in it.within))
        return self._matching(names)

    def for_lines(self, missed: Mapping[str, tuple[File | None, Iterable[int]]]) -> list[str]:
        """The options in the conditions around these lines of build files."""
        names: set[str] = set()
        for path, (file, lines) in missed.items():
            if file and (syntax := syntax_of(path)):
                for line, it in at_lines(statements(file.data.decode("latin-1"), syntax), lines).items():
                    names.update(*(re.findall(r"[\w-]+", test.text) for test in branches_of(it, line)))
        return self._matching(names)

    def for_macros(self, macros: Iterable[str]) -> list[str]:
        """The options that are named like these macros, or under which the build files name them."""
        names = set(macros)
        for own, text in self._texts.items():
            if (syntax := syntax_of(own)) and (here := [it for it in names if it in text]):
                named = (it for it in statements(text, syntax) if any(macro in it.text for macro in here))
                names = names.union(*(re.findall(r"[\w-]+", test.text) for it in named for test in it.within))
        return self._matching(names)

    def _matching(self, names: set[str]) -> list[str]:
        """The flags that turn on the options with these names, or the options that set these variables."""
        if not names:
            return []
        for text in self._texts.values():
            for name, value in re.findall(r"(?m)^[ \t]*(?:AM_CONDITIONAL\(\[?)?(\w+)\]?\s*[=,](.*)", text):
                names = names | set(re.findall(r"[\w-]+", value)) if name in names else names
        forms = {tuple(_words(name)) for name in names}
        off = [it for it in self._open(self._declared) if not it.off and "cuda" not in _words(it.name)[-1:]]
        return [it.on for it in off if tuple(_words(it.name)) in forms][:_MOST]

    def _open(self, options: Iterable[Option]) -> list[Option]:
        return [it for it in options if tuple(_words(it.name)) not in self._given]

    def _cuda_choices(self) -> Iterator[str]:
        """Flags for options that take the value `cuda`."""
        for text in self._texts.values():
            cmake = re.findall(r"(?i)set\s*\(\s*(\w+)\s+\S+\s+CACHE\s+STRING", text)
            for name in cmake:
                tested = rf"(?i){name}\b[}}\"]*\s+(?:STREQUAL|MATCHES)\s+\"?(cuda)\b"
                tested += rf"|{name}\s+PROPERTY\s+STRINGS[^)]*\b(cuda)\b"
                if (found := re.search(tested, text)) and tuple(_words(name)) not in self._given:
                    yield f"-D{name}={found[1] or found[2]}"
            for name, rest in _meson_options(text):
                offers_cuda = re.search(r"choices\s*:\s*\[[^\]]*'cuda'", rest)
                if offers_cuda and tuple(_words(name)) not in self._given:
                    yield f"-D{name}=cuda"

    @cached_property
    def _texts(self) -> dict[str, str]:
        setup = self._setup
        sources = SetUp("autoreconf", setup.folder) if setup.tool == "configure" else setup
        own = [it for it in self._tree.files if setup.owns(it) or (sources is not setup and sources.owns(it))]
        own = [it for it in own if not ASIDE.search(it.removeprefix(f"{setup.folder}/"))]
        return {path: (self._tree.read(path) or b"").decode("latin-1") for path in own}

    @cached_property
    def _declared(self) -> list[Option]:
        found = {it.name: it for path, text in self._texts.items() for it in _declared(path, text)}
        return [it for it in found.values() if _words(it.name) and _AGAINST.isdisjoint(_words(it.name))]


def _meson_options(text: str) -> list[tuple[str, str]]:
    return re.findall(r"(?ms)^option\s*\(\s*'([\w-]+)'(.*?)(?=^option|\Z)", text)


def _declared(path: str, text: str) -> Iterator[Option]:
    syntax = syntax_of(path)
    if syntax == "cmake":
        options = re.findall(r"(?i)option\s*\(\s*(\w+)\s+\"(?:\\.|[^\"])*\"\s*\"?([\w$]*)", text)
        options += re.findall(r"(?i)set\s*\(\s*(\w+)\s+\"?([\w$]*)\S*\s+CACHE\s+BOOL", text)
        for name, default in options:
            on_by_default = default.upper() in {"ON", "TRUE", "YES", "Y", "1"}
            # A variable may give either. Any other option is then left free to be turned on.
            may_be_on = default.startswith("$") and _words(name)[-1:] in (["cuda"], ["gpu"])
            yield Option(name, f"-D{name}=ON", f"-D{name}=OFF" * (on_by_default or may_be_on))
    elif syntax == "python" and "env" in text:
        for name in re.findall(r"[\"']([A-Z][A-Z0-9]*_[A-Z0-9_]+)[\"']", text):
            yield Option(name, f"{name}=1")
    elif syntax == "shell" or path.endswith(".m4"):
        pairs = re.findall(r"AC_ARG_(ENABLE|WITH)\(\s*\[?([\w-]+)", text)
        for verb, name in pairs + re.findall(r"(?m)^  --(enable|with)-([\w-]+)", text):
            yield Option(name.replace("_", "-"), f"--{verb.lower()}-{name.replace('_', '-')}")
    elif syntax == "make":
        pattern = r"(?mi)^ *(?:ifdef +(\w+)|ifeq *\( *\$[({](\w+)[)}] *, *(1|yes|on|true|y) *\))"
        tested = re.findall(pattern, text)
        yield from (Option(plain or name, f"{plain or name}={value or 1}") for plain, name, value in tested)
    for name, rest in _meson_options(text):
        if kind := re.search(r"type\s*:\s*'(boolean|feature)'", rest):
            on, off = ("true", "false") if kind[1] == "boolean" else ("enabled", "disabled")
            is_on = re.search(rf"value\s*:\s*'?{on}", rest) or (on == "true" and "value" not in rest)
            yield Option(name, f"-D{name}={on}", f"-D{name}={off}" * bool(is_on))
