"""The default back end: a toolchain's folders, read-only, in namespaces of their own."""

import os
import re
import signal
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from patchhub.builder.config import Limits
from patchhub.builder.containers.base import Container, ContainerRun, Running
from patchhub.builder.diagnostics import SOURCE

# Mounted only for an `installed` toolchain. Not /usr/local: a CUDA there would hide the one asked for.
_SYSTEM = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")),
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/nix/store"),
)

# bubblewrap's error for each missing privilege, and how to grant it.
_ADVICE = {
    r"uid map|setgroups|loopback: Failed": "AppArmor restricts new user namespaces, as on Ubuntu. "
    "Give bwrap a profile with `userns`, or set kernel.apparmor_restrict_unprivileged_userns=0 on the host.",
    r"max_\S+_namespaces": "The kernel allows no more namespaces. Raise the sysctl user.max_user_namespaces.",
    r"mount proc|mounting proc": "Parts of /proc are masked, so no new one can be mounted. "
    "Start the worker's container with `--security-opt systempaths=unconfined` (Podman: `unmask=ALL`).",
    r"make / slave|mount tmpfs": "Mounting is forbidden. Start the worker's container with "
    "`--security-opt apparmor=unconfined` (with SELinux: `label=disable`).",
    r"new namespace|pivot_root": "This user may not make namespaces. Start a worker's container with "
    "`--security-opt seccomp=unconfined`; on a host, set the sysctl kernel.unprivileged_userns_clone=1.",
    r"Unknown option": "Install bubblewrap 0.4 or newer.",
}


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

    def advice(self, said: str) -> str:
        known = (advice for sign, advice in _ADVICE.items() if re.search(sign, said))
        advice = next(known, "bubblewrap needs user namespaces.")
        return f"{advice} Or give the recipe container = 'podman' or 'docker' and an image."

    def command(self, run: ContainerRun, argv: Sequence[str], tree: str, tmp: str) -> list[str]:
        line = [str(self._program), "--unshare-all", "--die-with-parent", "--new-session"]
        line += ["--cap-drop", "ALL", "--hostname", "patchhub", *(() if run.links else self._system)]
        for path, target in run.links.items():
            line += ["--symlink", target, path]
        line += ["--proc", "/proc", "--dev", "/dev", "--bind", tmp, "/tmp", "--tmpfs", "/dev/shm"]  # noqa: S108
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

    def reproduce(self, run: ContainerRun) -> str:
        return f"env -i {super().reproduce(run)}"

    def start(self, run: ContainerRun, argv: Sequence[str], tmp: Path) -> Running:
        return _Sandbox(self.command(run, argv, str(run.tree), str(tmp)), {}, tmp)


class _Sandbox(Running):
    """Without root there may be no control group to enforce limits, so the processes are polled instead."""

    def over(self, limits: Limits) -> str:
        waiting, count, pages, in_files = _children(self.process.pid), 0, 0, 0
        while waiting:
            pid = waiting.pop()
            waiting += _children(pid)
            count += 1
            if count > limits.processes:
                return f"limits.processes = {limits.processes}"
            with suppress(OSError):
                _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
                pages += int(resident) - int(shared)
                disk = os.statvfs(f"/proc/{pid}/root/dev/shm")
                if count > 1:  # the first is bwrap
                    in_files = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
        if pages * os.sysconf("SC_PAGE_SIZE") + in_files > limits.memory_mb << 20:
            return f"limits.memory_mb = {limits.memory_mb}"
        return ""

    def end(self) -> None:
        if self.process.poll() is not None:
            return
        # bwrap's child is the namespace's first process. It ends after all the others, and bwrap after it.
        for pid in _children(self.process.pid):
            with suppress(OSError, subprocess.TimeoutExpired):
                os.kill(pid, signal.SIGKILL)
                self.process.wait(30)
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
