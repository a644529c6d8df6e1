"""Builds for real, and then runs, a program that a build has linked from empty objects: a generator."""

import fcntl
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STATE = Path("/src/.patchhub")
SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu")
ENV = {name: value for name, value in os.environ.items() if name != "STAND_IN_STATE"}


def call(name: str) -> "tuple[Path, list[str]]":
    folder, *words = os.fsdecode((STATE / "calls" / name).read_bytes()).split("\0")[:-1]
    argv: list[str] = []
    for word in words:
        listed = Path(folder, word[1:])
        argv += shlex.split(listed.read_text()) if word.startswith("@") and listed.is_file() else [word]
    outputs = {"-o", "-MF", "-MT", "-MQ"}
    pairs = zip(["", *argv], argv)  # noqa: B905 - an image's Python may be old
    return Path(folder), [it for before, it in pairs if outputs.isdisjoint((before, it, it[:2]))]


def run(argv: "list[str]", folder: Path) -> None:
    if subprocess.run(
        argv, cwd=folder, env=ENV, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False
    ).returncode:
        sys.exit("A program that the build runs could not be built.")


def input_of(word: str, folder: Path, argv: "list[str]") -> "Path | None":
    paths = [folder / word] if re.search(r"^[^-].*\.(o|obj|os|a|so[.\d]*)$", word) else []
    if word.startswith("-l"):
        searched = [folder / it[2:] for it in argv if it.startswith("-L")]
        paths = [it / f"lib{word[2:]}{suffix}" for it in searched for suffix in (".so", ".a")]
    return next(filter(Path.is_file, paths), None)


def members(path: Path) -> "list[Path]":
    """Real objects for an object, an archive or a library. None are needed for one that is real."""
    is_archive = path.suffix == ".a"
    data = subprocess.check_output(["ar", "p", path]) if is_archive else path.read_bytes()
    names = dict.fromkeys(it.decode() for it in re.findall(rb"PATCHHUB_EMPTY_([\d-]+)", data))
    with ThreadPoolExecutor(int(os.environ.get("JOBS", "1"))) as pool:
        return [it for objects in pool.map(objects_of, names) for it in objects]


def objects_of(name: str) -> "list[Path]":
    folder, argv = call(name)
    sources = [word for word in argv if word.endswith(SOURCES) and not word.startswith("-")]
    inputs = [path for word in argv if (path := input_of(word, folder, argv))]
    made = [it for path in inputs for it in members(path) or [path][: path.suffix == ".o"]]
    for number, source in enumerate(sources):
        made.append(STATE / "real" / f"{name}-{number}.o")
        if not made[-1].exists():
            flags = [word for word in argv if word not in sources and not input_of(word, folder, argv)]
            rule = ["-MD", "-MF", str(made[-1].with_suffix(".d"))]
            run([*flags, "-O0", "-w", *rule, "-c", str(folder / source), "-o", str(made[-1])], folder)
    return made


def link(name: str, program: Path) -> None:
    folder, argv = call(name)
    line = []
    for number, word in enumerate(argv):
        path = input_of(word, folder, argv)
        objects = list(map(str, members(path))) if path else []
        if path and objects and path.suffix not in (".o", ".obj", ".os"):
            archive = f"{program}-{number}.a"
            run(["ar", "rcs", archive, *objects], folder)
            objects = [archive, word]  # the library may have members that were real all along
        line += objects or [word]
    rule = ["-MD", "-MF", f"{program}.d"] if any(word.endswith(SOURCES) for word in argv) else []
    run([*line, "-w", *rule, "-o", str(program)], folder)


def main() -> None:
    name, *arguments = sys.argv[1:]
    program = STATE / "real" / name
    with (STATE / "real" / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            link(name, program)
    os.execv(program, [str(program), *arguments])  # noqa: S606


if __name__ == "__main__":
    main()
