"""`sitecustomize` during a set-up: notes the tree's Python files that run, and records calls of Cython."""

import atexit
import importlib.machinery
import json
import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any

STATE = Path("/src/.patchhub")


def note_what_ran() -> None:
    named = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    paths = {
        os.path.realpath(it) for it in [*named, *sys.argv[:1]] if isinstance(it, str) and it.endswith(".py")
    }
    with (STATE / "ran").open("a") as file:
        file.write("".join(f"{path}\n" for path in paths if path.startswith("/src/")))


def record_cython(main: Any) -> None:
    """Every way to call Cython ends in `run_pipeline`."""
    real = main.run_pipeline

    def run_pipeline(
        source: str, options: Any, full_module_name: "str | None" = None, context: Any = None
    ) -> Any:
        output = Path(
            options.output_file or Path(source).with_suffix(".cpp" if options.cplus else ".c")
        ).absolute()
        if output.is_dir():
            output /= Path(source).with_suffix(".cpp" if options.cplus else ".c").name
        call = STATE / "calls" / f"{os.getpid()}-{os.urandom(6).hex()}.cython"
        call.with_suffix(".pickle").write_bytes(pickle.dumps((source, options, full_module_name)))
        call.write_text(json.dumps([str(Path.cwd()), str(Path(source).absolute()), str(output)]))
        if re.search(rb"^c(def|typedef)\s+(public|api)\b", Path(source).read_bytes(), re.MULTILINE):
            return real(source, options, full_module_name, context)  # other files need its header
        output.write_text(" " * 4096)
        result = main.CompilationResult()
        result.c_file, result.main_source_file, result.num_errors = str(output), source, 0
        return result

    main.run_pipeline = run_pipeline


class CythonFinder:
    @staticmethod
    def find_spec(name: str, path: Any = None, _: Any = None) -> Any:
        spec: Any = (
            importlib.machinery.PathFinder.find_spec(name, path) if name == "Cython.Compiler.Main" else None
        )
        if spec:
            load = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                load(module)
                record_cython(module)

            spec.loader.exec_module = exec_module
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, CythonFinder)
    atexit.register(note_what_ran)
