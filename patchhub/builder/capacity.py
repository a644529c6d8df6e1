"""Shares the machine's cores and memory between all builds that use one cache, in any process."""

import os
import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from patchhub.builder.disk import Stop, locked, try_lock
from patchhub.errors import InputError

_MEMORY_SHARE = 0.85


class Capacity:
    """A container reserves its memory limit, so that together they cannot exceed the machine."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / (platform.node() or "local")
        self.cores = _setting("PATCHHUB_BUILD_CORES") or _cores()
        self.memory_mb = _setting("PATCHHUB_BUILD_MEMORY_MB") or int(_memory() * _MEMORY_SHARE) >> 20

    @contextmanager
    def reserve(self, cores: int, memory_mb: int, stop: Stop) -> Iterator[None]:
        # The next in line holds the queue while it waits, so small claims cannot starve a large one.
        with locked(self._folder / "queue", stop):
            while not self._fits(cores, memory_mb):
                stop.pause()
            path = self._folder / f"claim-{cores}-{memory_mb}-{uuid.uuid4().hex}"
            claim = path.open("w")
            try_lock(claim)
        with claim:
            try:
                yield
            finally:
                path.unlink(missing_ok=True)

    def _fits(self, cores: int, memory_mb: int) -> bool:
        alone = True
        for path in self._folder.glob("claim-*"):
            with suppress(FileNotFoundError), path.open() as claim:
                if try_lock(claim):
                    path.unlink()
                else:
                    _, its_cores, its_memory, _ = path.name.split("-", 3)
                    cores, memory_mb, alone = cores + int(its_cores), memory_mb + int(its_memory), False
        return alone or (cores <= self.cores and memory_mb <= self.memory_mb)


def _setting(name: str) -> int:
    value = os.environ.get(name) or "0"
    if not value.isdecimal():
        raise InputError(f"{name} is {value!r}.", hint="Set it to a whole number, or unset it.")
    return int(value)


def _cgroup(controller: str, name: str) -> Iterator[list[int]]:
    """The numbers in one file of this process's control group and of each group above it."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                for level in (Path(group), *Path(group).parents):
                    with suppress(OSError, ValueError):
                        text = Path(f"/sys/fs/cgroup/{controller}/{level}/{name}").read_text()
                        yield [int(word) for word in text.split()]


def _cores() -> int:
    old = zip(_cgroup("cpu", "cpu.cfs_quota_us"), _cgroup("cpu", "cpu.cfs_period_us"), strict=False)
    quotas = [*_cgroup("", "cpu.max"), *(quota + period for quota, period in old)]
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([usable, *(max(1, quota // period) for quota, period in quotas if quota > 0)])


def _memory() -> int:
    limits = [*_cgroup("", "memory.max"), *_cgroup("memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *(limit[0] for limit in limits)])
