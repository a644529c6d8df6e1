"""Shares the machine's cores and memory between all builds that use one cache, in any process."""

import os
import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from patchhub import settings
from patchhub.builder.disk import Stop, file_lock, is_held, try_lock
from patchhub.files import digest

_MEMORY_SHARE = 0.85


class Capacity:
    """A container reserves its cores and its memory limit twice: in its worker's share, and in the machine.

    A share set by PATCHHUB_BUILD_* is for one process. Otherwise, processes with the same control group and
    CPU affinity have one share between them.
    """

    def __init__(self, folder: Path) -> None:
        cores, memory_mb = (settings.number(f"PATCHHUB_BUILD_{it}", 0) for it in ("CORES", "MEMORY_MB"))
        usable = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        self.cores = cores or min([len(usable) or os.cpu_count() or 1, *_core_quotas()])
        self.memory_mb = memory_mb or _megabytes(min([physical, *_memory_quotas()]))
        self._whole = max(self.cores, os.cpu_count() or 1), max(self.memory_mb, _megabytes(physical))
        self._folder = folder
        self._machine = digest(_read("/proc/sys/kernel/random/boot_id") or platform.node())[:16]
        process = os.getpid() if cores or memory_mb else 0
        self._share = digest(platform.node(), _read("/proc/self/cgroup"), usable, process)[:16]

    @contextmanager
    def reserve(self, cores: int, memory_mb: int, stop: Stop) -> Iterator[None]:
        # The next in line holds the queue's lock while it waits, so small claims cannot starve a large one.
        with file_lock(self._folder / f"{self._machine}-queue-{self._share}", stop):
            while not self._fits(self._share, (cores, memory_mb), (self.cores, self.memory_mb)):
                stop.pause()
            with file_lock(self._folder / f"{self._machine}-queue-all", stop):
                while not self._fits("*", (cores, memory_mb), self._whole):
                    stop.pause()
                name = f"{self._machine}-claim-{self._share}-{cores}-{memory_mb}-{uuid.uuid4().hex}"
                claim = (self._folder / name).open("w")
                try_lock(claim)
        with claim:
            try:
                yield
            finally:
                (self._folder / name).unlink(missing_ok=True)

    def _fits(self, share: str, wanted: tuple[int, int], room: tuple[int, int]) -> bool:
        (cores, memory_mb), alone = wanted, True
        for path in self._folder.glob(f"{self._machine}-claim-{share}-*"):
            if is_held(path):
                its_cores, its_memory = map(int, path.name.split("-")[3:5])
                cores, memory_mb, alone = cores + its_cores, memory_mb + its_memory, False
            else:
                path.unlink(missing_ok=True)
        return alone or (cores <= room[0] and memory_mb <= room[1])


def _megabytes(memory: int) -> int:
    return int(memory * _MEMORY_SHARE) >> 20


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text()
    return ""


def _cgroup(controller: str, name: str) -> Iterator[list[int]]:
    """The numbers in one file of this process's control group and of each group above it."""
    for line in _read("/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                words = _read(f"/sys/fs/cgroup/{controller}/{level}/{name}").split()
                if words and "max" not in words:
                    yield [int(word) for word in words]


def _core_quotas() -> list[int]:
    old = zip(_cgroup("cpu", "cpu.cfs_quota_us"), _cgroup("cpu", "cpu.cfs_period_us"), strict=False)
    quotas = [*_cgroup("", "cpu.max"), *(quota + period for quota, period in old)]
    return [max(1, quota // period) for quota, period in quotas if quota > 0]


def _memory_quotas() -> list[int]:
    return [limit[0] for limit in (*_cgroup("", "memory.max"), *_cgroup("memory", "memory.limit_in_bytes"))]
