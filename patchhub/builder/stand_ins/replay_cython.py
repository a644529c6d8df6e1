"""replay_cython.py SOURCE OUTPUT READ [CALL]: translates one file, as a recorded call would have.

Without a call, the options are Cython's defaults. READ gets the Cython files that were read.
"""

import importlib
import os
import pickle
import sys
from pathlib import Path


def main() -> None:
    source, output, listing, *call = sys.argv[1:]
    read = {source}

    def note(event: str, arguments: "tuple[object, ...]") -> None:
        if event == "open" and str(arguments[0]).endswith((".pyx", ".pxd", ".pxi")):
            read.add(os.path.realpath(str(arguments[0])))

    sys.addaudithook(note)
    cython = importlib.import_module("Cython.Compiler.Main")
    if call:
        source, options, module = pickle.loads(Path(call[0]).read_bytes())  # noqa: S301
    else:
        options, module = cython.CompilationOptions(cython.default_options, language_level=3), None
        options.include_path, options.cplus = ["/src"], output.endswith(".cpp")
    options.output_file, options.annotate, options.depfile, options.gdb_debug = output, False, False, False
    errors = cython.compile_single(source, options, module).num_errors
    Path(listing).write_text("".join(" " + path.replace(" ", "\\ ") for path in sorted(read)))
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
