"""The default back end: the host's programs, read-only, in namespaces of their own."""

import os
import select
import signal
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from patchhub.builder.containers.base import Container, Run, Running
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.recipe import Limits

# Not /usr/local: a CUDA installed there would stand in for the one asked for.
_SYSTEM = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")),
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"),
)


class Bubblewrap(Container):
    """Uses no overlay and no option newer than bubblewrap 0.4."""

    def __init__(self, program: Path, private: Iterable[Path]) -> None:
        """`private` folders stay hidden even where they lie among the host's programs."""
        self._program = program
        self._system: list[str] = []
        for path in map(Path, _SYSTEM):
            if path.is_symlink():
                self._system += ["--symlink", str(path.readlink()), str(path)]
            elif path.exists():
                self._system += ["--ro-bind", str(path), str(path)]
        for folder in sorted({path.resolve() for path in private}, reverse=True):
            if folder.is_dir() and _shown(folder):
                self._system += ["--tmpfs", str(folder), "--remount-ro", str(folder)]
        if (nvcc := Path("/usr/bin/nvcc").resolve()).is_file() and _shown(nvcc):
            self._system += ["--ro-bind", os.devnull, str(nvcc)]
        if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
            self.unenforced = ("memory", "processes")

    @property
    def advice(self) -> str:
        return (
            "bubblewrap needs user namespaces. Allow them (on Ubuntu, with an AppArmor profile for bwrap), "
            "or give the recipe container = 'podman' or 'docker' and an image."
        )

    def command(self, run: Run, argv: Sequence[str], tree: str, tmp: str) -> list[str]:
        line = ["/usr/bin/env", "-i", str(self._program), "--unshare-all", "--die-with-parent"]
        line += ["--new-session", "--cap-drop", "ALL", "--hostname", "patchhub", *self._system]
        line += ["--proc", "/proc", "--dev", "/dev", "--bind", tmp, "/tmp", "--bind", tmp, "/dev/shm"]  # noqa: S108
        for device in run.devices:
            line += ["--dev-bind", str(device), str(device)]
        if run.devices:
            line += ["--ro-bind", "/sys", "/sys"]
        for inside, outside in run.mounts.items():
            line += ["--ro-bind", str(outside), inside]
        for name, value in run.env.items():
            line += ["--setenv", name, value]
        line += ["--bind" if run.writable else "--ro-bind", tree, SOURCE, "--chdir", run.folder]
        for path, outside in run.replaced.items():
            line += ["--ro-bind", str(outside), f"{SOURCE}/{path}"]
        return [*line, "--remount-ro", "/dev", "--remount-ro", "/", "--", *argv]

    def start(self, run: Run, argv: Sequence[str], tmp: Path) -> Running:
        return _Sandbox(self.command(run, argv, str(run.tree), str(tmp)), env={})


class _Sandbox(Running):
    """Without root there may be no control group to hold limits, so the processes are watched instead."""

    def over(self, limits: Limits) -> str:
        waiting, count, pages = _children(self.process.pid), 0, 0
        while waiting:
            pid = waiting.pop()
            waiting += _children(pid)
            count += 1
            if count > limits.processes:
                return f"limits.processes = {limits.processes}"
            with suppress(OSError):
                _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
                pages += int(resident) - int(shared)
        if pages * os.sysconf("SC_PAGE_SIZE") > limits.memory_mb << 20:
            return f"limits.memory_mb = {limits.memory_mb}"
        return ""

    def kill(self) -> None:
        # bwrap's child is the namespace's first process. It ends only after all the others have.
        for pid in _children(self.process.pid):
            with suppress(OSError):
                handle = os.pidfd_open(pid)
                try:
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
                    ended = select.poll()
                    ended.register(handle, select.POLLIN)
                    ended.poll(30_000)
                finally:
                    os.close(handle)
        self.process.kill()


def _shown(path: Path) -> bool:
    return any(Path(folder) in path.parents for folder in _SYSTEM)


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (thread / "children").read_text().split())
    return found
