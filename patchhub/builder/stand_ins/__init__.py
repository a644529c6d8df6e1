"""Programs that run only inside a container, where they take the place of compilers and of PyTorch."""

from importlib.resources import files
from pathlib import Path

from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import ROOT

INSIDE = f"{ROOT}/stand-ins"
STATE = ".patchhub"
"""The folder of the source tree in which they keep their records."""

_PLACES = {
    "begin.sh": ["begin.sh"],
    "compiler.sh": ["compiler.sh", *(f"bin/{name}" for name in ("cc", "c++", "gcc", "g++"))],
    "launcher.c": ["launcher.c"],
    "real_program.py": ["real_program.py"],
    "replay_cython.py": ["replay_cython.py"],
    "python_hooks.py": ["python/sitecustomize.py"],
}


def layer(cache: Cache) -> Path:
    texts = {
        place: (files(__name__) / name).read_text() for name, places in _PLACES.items() for place in places
    }

    def fill(folder: Path) -> None:
        for place, text in texts.items():
            (folder / place).parent.mkdir(exist_ok=True)
            (folder / place).write_text(text)
            (folder / place).chmod(0o755)

    return cache.layer(texts, fill)
