"""`torch/__init__.py` beside PyTorch's own build helpers: it answers what a setup.py asks, with no library.

It speaks as a PyTorch that was built for the toolchain's CUDA, on a machine with one GPU. Any other
module or name exists, and does nothing.
"""

import importlib
import importlib.machinery
import os
import re
import sys
import types
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
_CUDA = os.environ.get("STAND_IN_CUDA") or None
_CUDNN = [int(it) for it in re.findall(r"\d+", os.environ.get("STAND_IN_CUDNN") or "9.10.0")]
_KNOWN: "dict[str, dict[str, Any]]" = {
    "_C": {"_GLIBCXX_USE_CXX11_ABI": True, "_cuda_getArchFlags": lambda: "sm_80"}
    | dict.fromkeys(f"_PYBIND11_{it}" for it in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI")),
    "__config__": dict.fromkeys(("parallel_info", "show"), lambda: "ATen parallel backend: OpenMP"),
    "_utils_internal": {"get_file_path": lambda *parts: str(_HERE.parent.joinpath(*parts))},
    "utils": {"cmake_prefix_path": str(_HERE / "share/cmake")},
    "backends.cuda": {"is_built": lambda: bool(_CUDA)},
    "backends.cudnn": {
        "is_available": lambda: bool(_CUDA),
        "version": lambda: _CUDNN[0] * (10000 if _CUDNN[0] >= 9 else 1000) + _CUDNN[1] * 100 + _CUDNN[2],
    },
    "cuda": {
        "is_available": lambda: bool(_CUDA),
        "_is_compiled": lambda: bool(_CUDA),
        "device_count": lambda: int(bool(_CUDA)),
        "current_device": lambda: 0,
        "get_arch_list": lambda: ["sm_80"],
        "get_device_capability": lambda *_, **__: (8, 0),
        "get_device_name": lambda *_: "NVIDIA GPU",
        "get_device_properties": lambda *_: types.SimpleNamespace(major=8, minor=0, name="NVIDIA GPU"),
    },
}


class _Anything(types.ModuleType):
    """A module, a function and a base class at once. It is false, as `is_available()` should be."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__config__":
            raise AttributeError(name)
        return importlib.import_module(f"{self.__name__}.{name}")

    def __call__(self, *_: object, **__: object) -> "_Anything":
        return self

    def __bool__(self) -> bool:
        return False

    def __iter__(self) -> Any:
        return iter(())

    def __mro_entries__(self, _: object) -> "tuple[type]":
        return (object,)


class _Finder:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, _: Any = None) -> Any:
        if not name.startswith("torch."):
            return None
        real = importlib.machinery.PathFinder.find_spec(name, path)
        loader: Any = cls
        return real if real and real.origin else importlib.machinery.ModuleSpec(name, loader, is_package=True)

    @staticmethod
    def create_module(spec: importlib.machinery.ModuleSpec) -> _Anything:
        return _Anything(spec.name)

    @staticmethod
    def exec_module(module: _Anything) -> None:
        name = module.__name__[len("torch.") :]
        vars(module).update(_KNOWN.get(name, {}), __path__=[str(_HERE / name.replace(".", "/"))])


def compiled_with_cxx11_abi() -> bool:
    return True


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("torch.torch_version").__version__
    if name.startswith("__") and name != "__config__":
        raise AttributeError(name)
    return importlib.import_module(f"torch.{name}")


if __name__ == "torch":
    sys.meta_path.insert(0, _Finder)
    vars(importlib.import_module("torch.version")).update(cuda=_CUDA)
