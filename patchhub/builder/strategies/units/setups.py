"""The build systems: how each is recognised, which files are its own, and how it is run."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from patchhub.builder.config import BuildConfig
from patchhub.builder.dependencies.declared import SETUPTOOLS, Pyproject
from patchhub.builder.dependencies.providers import BUILD_TOOLS
from patchhub.builder.outcome import Dependency
from patchhub.builder.workspace import Workspace
from patchhub.diff.tree import Files

Tool = Literal["python", "cmake", "meson", "configure", "autoreconf", "make"]

BUILD = ".patchhub-build"
_MARKERS: dict[Tool, tuple[str, ...]] = {
    "python": ("setup.py", "pyproject.toml"),
    "cmake": ("CMakeLists.txt",),
    "meson": ("meson.build",),
    "configure": ("configure",),
    "autoreconf": ("configure.ac", "configure.in"),
    "make": ("GNUmakefile", "makefile", "Makefile"),
}
_MAKEFILES = r"(GNUm|[Mm])akefile(\.(?!am$)\w+)?|.*\.(mk|mak|make)"
_OWN_FILES: dict[Tool, re.Pattern[str]] = {
    "python": re.compile(r"setup\.py|setup\.cfg|pyproject\.toml|MANIFEST\.in"),
    "cmake": re.compile(r"CMakeLists\.txt|.*\.cmake"),
    "meson": re.compile(r"meson\.build|meson_options\.txt|meson\.options"),
    "configure": re.compile(rf"configure|config\.(sub|guess)|ltmain\.sh|{_MAKEFILES}"),
    "autoreconf": re.compile(r"configure\.(ac|in)|.*\.(am|m4)"),
    "make": re.compile(_MAKEFILES),
}
_OTHER_BUILDS = re.compile(
    r"SConstruct|wscript|BUILD(\.bazel|\.gn)?|Cargo\.toml|go\.mod|Configure|Jamroot.*|.*\.(gyp|pro|cabal|gradle)"
)
ASIDE = re.compile(
    r"(?i)(^|/)(\.|(test|example|sample|doc|bench|contrib|third|3rd|extern|vendor|deps|win)[^/]*/)"
)
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_BUILD_WHEEL = """import functools, importlib, json, sys
name, paths, settings = json.loads(sys.argv[1])
sys.path[:0] = paths
module, _, inner = name.partition(":")
backend = functools.reduce(getattr, filter(None, inner.split(".")), importlib.import_module(module))
if settings is not None: backend.build_wheel("/tmp", settings)"""


@dataclass(frozen=True)
class SetUp:
    """`folder` is "." or lies below it. `drives` is the tool that a Python back end calls in turn."""

    tool: Tool
    folder: str
    pyproject: Pyproject = field(default_factory=Pyproject, compare=False)
    drives: Tool | None = None
    has_script: bool = False

    @property
    def name(self) -> str:
        names = {"python": "Python", "cmake": "CMake", "meson": "Meson", "make": "Make"}
        return f"The {names.get(self.tool, self.tool)} set-up"

    @property
    def tools(self) -> list[Tool]:
        return [self.tool, *filter(None, [self.drives])]

    def owns(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        is_top = (folder or ".") == self.folder
        is_inside = self.folder == "." or path.startswith(f"{self.folder}/")
        return is_inside and any(
            _OWN_FILES[it].fullmatch(name) for it in self.tools if is_top or it != "python"
        )

    def after(self, changes: Files) -> "SetUp":
        """With the pyproject.toml that these changes leave."""
        file = changes.get(posixpath.normpath(f"{self.folder}/pyproject.toml"))
        return replace(self, pyproject=Pyproject.parse(file.data)) if file and self.tool == "python" else self

    def needs(self, python: str) -> Iterator[Dependency]:
        why = f"{self.name[0].lower()}{self.name[1:]} runs it"
        for tool in self.tools:
            yield from (Dependency(key="tools", spec=it, why=why) for it in BUILD_TOOLS.get(tool, ()))
        if self.tool == "meson":
            yield Dependency(key="requires", spec="meson", why=why)
        if self.tool == "python":
            yield Dependency(key="axis", spec=f"python={python}", why=why)
            yield from self.pyproject.requirements(python)

    def script(self, flags: Sequence[str]) -> str:
        """A shell script that configures and builds as far as it can, and installs nothing."""
        variables = [flag for flag in flags if _VARIABLE.match(flag)]
        options = [flag for flag in flags if flag not in variables]
        given, ninja = shlex.join(options), f"ninja -C {BUILD} -j $JOBS -k 0"
        configure = f"./configure {given}\nmake -j $JOBS -k"
        commands = {
            "cmake": f"cmake -S . -B {BUILD} -G Ninja {given}\n{ninja}",
            "meson": f"meson setup --wrap-mode=nodownload {BUILD} {given}\n{ninja}",
            "configure": f"chmod +x configure\n{configure}",
            "autoreconf": f"autoreconf --force --install\n{configure}",
            "make": f"make -j $JOBS -k {shlex.join(flags)}",
        }
        lines = [f"cd {shlex.quote(f'./{self.folder}')}", *(f"export {shlex.quote(it)}" for it in variables)]
        return "\n".join([*lines, commands.get(self.tool) or self._python(options)])

    def _python(self, options: Sequence[str]) -> str:
        backend, defines = self.pyproject.backend, [it for it in options if it.startswith("-D")]
        # Many readers split this at spaces and keep the quotes, so only a value with a space gets any.
        words = " ".join(shlex.quote(it) if re.search(r"[\s'\"]", it) else it for it in defines)
        adding = f'export CMAKE_ARGS="${{CMAKE_ARGS:+$CMAKE_ARGS }}"{shlex.quote(words)}'
        lines = [adding] if self.drives == "cmake" and defines else []
        settings: dict[str, object] = {}
        if backend == "mesonpy":
            setup, keep_going = ["--wrap-mode=nodownload", *options], ["-k0"]
            settings = {"builddir": BUILD, "setup-args": setup, "compile-args": keep_going}  # as before 0.15
            settings["install-args"] = ["--tags=none"]
        elif backend == "scikit_build_core.build":
            settings = {"build-dir": BUILD, "install.components": "none"}
        elif self.has_script or backend.startswith("setuptools."):
            # Not a wheel build: many setup.py files would download a prebuilt wheel instead.
            script = ["setup.py"] if self.has_script else ["-c", "import setuptools; setuptools.setup()"]
            own = [it for it in options if it not in defines]
            lines += [self._back_end(None)] * (backend != SETUPTOOLS)
            return "\n".join([*lines, shlex.join(["python3", *script, "build", *own])])
        return "\n".join([*lines, self._back_end(settings)])

    def _back_end(self, settings: Mapping[str, object] | None) -> str:
        """A command that builds a wheel with the back end, or without settings only imports it."""
        request = json.dumps([self.pyproject.backend, self.pyproject.backend_path, settings])
        return shlex.join(["python3", "-c", _BUILD_WHEEL, request])


def has_build(tree: Workspace) -> bool:
    """Whether the tree has any build system, known to us or not."""
    names = {posixpath.basename(path) for path in tree.files}
    return any(map(_OTHER_BUILDS.fullmatch, names)) or any(names.intersection(it) for it in _MARKERS.values())


def find(tree: Workspace, paths: Sequence[str], recipe: BuildConfig) -> list[SetUp]:
    """The outermost project of each kind around these paths, or else near the top; the likeliest first."""
    around = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    beside = {posixpath.dirname(it) for it in tree.files if 0 < it.count("/") <= 2 and not ASIDE.search(it)}
    found = _projects(tree, around, recipe) or (_projects(tree, beside, recipe) if paths else {})
    has_options = any(flag.startswith("-D") for flag in recipe.configure_flags)

    def rank(setup: SetUp) -> tuple[bool, ...]:
        is_outdated = setup.tool == "configure" and "autoreconf" in found and not any(map(setup.owns, paths))
        takes_options = setup.tool in {"cmake", "meson"}
        is_outdated = is_outdated and any(map(found["autoreconf"].owns, paths))
        return setup.tool == "make", has_options and not takes_options, is_outdated

    return sorted(found.values(), key=rank)


def _projects(tree: Workspace, folders: set[str], recipe: BuildConfig) -> dict[Tool, SetUp]:
    files, found = set(tree.files), dict[Tool, SetUp]()
    for folder in sorted(folders, key=lambda folder: (len(PurePosixPath(folder).parts), folder)):
        here = {
            it for names in _MARKERS.values() for it in names if posixpath.normpath(f"{folder}/{it}") in files
        }
        for tool, names in _MARKERS.items():
            kind = "autotools" if tool in {"configure", "autoreconf"} else tool
            if tool not in found and here.intersection(names) and recipe.configure in ("auto", kind):
                setup = _python(tree, folder, here) if tool == "python" else SetUp(tool, folder)
                found |= {tool: setup} if setup else {}
    return found


def _python(tree: Workspace, folder: str, here: set[str]) -> SetUp | None:
    pyproject, script = Pyproject.read(tree, folder), tree.text(f"{folder}/setup.py")
    if "setup.py" not in here and not pyproject.is_declared:
        return None
    told = f"{pyproject.backend} {script}".lower()
    drives: Tool | None = "meson" if pyproject.backend == "mesonpy" else None
    if re.search(r"scikit_build|skbuild|cmake", told):
        drives = drives or "cmake"
    return SetUp("python", folder, pyproject, drives, "setup.py" in here)
