"""The builder's one entry point."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, ExitStack
from datetime import date
from functools import partial
from pathlib import Path
from typing import IO

from patchhub.builder import disk, strategies
from patchhub.builder.attempt import Attempt
from patchhub.builder.capacity import Capacity
from patchhub.builder.config import BuildConfig, cache_key
from patchhub.builder.containers.base import EXCERPT
from patchhub.builder.containers.choice import Containers
from patchhub.builder.containers.streams import CappedLog
from patchhub.builder.job import Job
from patchhub.builder.outcome import Build, Check
from patchhub.builder.steps import Runner
from patchhub.builder.toolchains.axes import PRECISION
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import DownloadTooLargeError, Toolchain, UnavailableError
from patchhub.builder.toolchains.provision import Provisioner
from patchhub.errors import InputError, PatchhubError, UnreachableError

LARGEST_LOG = 64 << 20


class Builder:
    """Safe to use from several threads, and beside other processes with the same cache."""

    def __init__(
        self,
        cache: Path,
        *,
        progress: Callable[[str], None] = lambda _: None,
        output: Callable[[str], None] = lambda _: None,
    ) -> None:
        """Both functions are called from worker threads, one call at a time.

        `output` gets what a command, a check or a set-up prints while it runs: the job's label, then
        up to 4 KB of the newest lines, with no final newline, about once a second for each container.
        """
        self._report, self._output, self._reporting = progress, output, threading.Lock()
        self._cache = Cache(cache)
        self._containers = Containers(self._cache, self._progress)
        self._capacity = Capacity(self._cache.capacity)

    def toolchain(self, axes: Mapping[str, str], recipe: BuildConfig, budget_mb: int = 0) -> Toolchain:
        """Lock and install on first use; later calls need no network.

        Raises `UnavailableError` if the combination does not exist, `UnreachableError` if a registry does not
        answer, `ContainerError` if no container starts, and `DownloadTooLargeError` past the budget.
        """
        try:
            with self._cache.installing():
                return strategies.of(recipe).toolchain(axes, recipe, self._provisioner(budget_mb))
        except OSError as error:
            hint = f"Check the free space and the permissions of {self._cache.root}."
            raise PatchhubError(f"A toolchain could not be prepared: {error}.", hint=hint) from error

    def source(self, key: str, fill: Callable[[Path], None]) -> AbstractContextManager[Path]:
        """A cached source folder. `fill` is called only if the cache has none under this key."""
        return self._cache.tree(cache_key("source", key), fill)

    def released(self, project: str, version: str) -> date | None:
        """The day on which a release was uploaded to PyPI, if known."""
        with self._cache.installing():
            return self._provisioner().wheels.released(project, version)

    def versions(self, axis: str) -> list[str]:
        """The values of an axis that can be installed, ascending."""
        if axis not in PRECISION:
            hint = f"Name one of {', '.join(PRECISION)}."
            raise InputError(f"patchhub does not know the versions of {axis}.", hint=hint)
        with self._cache.installing():
            return self._provisioner().versions(axis)

    def build(
        self, jobs: Sequence[Job], *, cancel: threading.Event | None = None
    ) -> Iterator[tuple[Job, Build]]:
        """Run the jobs in parallel, and yield each as it ends. A cancelled job ends as an error."""
        stop, width = disk.Stop(cancel), self._capacity.cores
        with (
            ExitStack() as files,
            ThreadPoolExecutor(2 * width, "patchhub-unit") as units,
            ThreadPoolExecutor(width + 1, "patchhub-job") as pool,
        ):
            try:
                futures = {pool.submit(self._build, job, units, stop, files): job for job in jobs}
                for future in as_completed(futures):
                    yield futures[future], future.result()()
            finally:
                stop.set()

    def _build(self, job: Job, units: Executor, stop: disk.Stop, files: ExitStack) -> Callable[[], Build]:
        """The log stays on disk until the caller takes the result, to bound the memory of many builds."""
        began, file, log = time.monotonic(), None, CappedLog(EXCERPT)
        try:
            stop.check()
            self._cache.work.mkdir(parents=True, exist_ok=True)
            file = files.enter_context(tempfile.TemporaryFile(buffering=0, dir=self._cache.work))  # noqa: SIM115
            log = CappedLog(LARGEST_LOG, file)
            build = self._attempt(job, units, stop, log)
        except disk.CancelledError:
            build = _error(job, "The build was cancelled.")
        except (UnavailableError, UnreachableError, DownloadTooLargeError) as error:
            cause = {"phase": "dependencies", "waiting": isinstance(error, DownloadTooLargeError)}
            build = _error(job, str(error)).model_copy(update=cause)
        except PatchhubError as error:
            build = _error(job, str(error))
        except OSError as error:
            build = _error(job, f"The worker failed: {error}. Check its disk and its permissions.")
        return partial(_with_log, build, log, file, round(time.monotonic() - began, 2))

    def _attempt(self, job: Job, units: Executor, stop: disk.Stop, log: CappedLog) -> Build:
        toolchain, work = job.toolchain, self._cache.work
        strategy = strategies.of(job.recipe)
        container = strategy.container(toolchain, self._containers)
        label = job.label or toolchain.title

        def say(message: str) -> None:
            self._progress(f"{label}: {message}")

        def show(lines: str) -> None:
            with self._reporting:
                self._output(f"{label}\n{lines}")

        runner = Runner(container, self._capacity, toolchain, job.recipe.limits, work, stop, show)
        with ExitStack() as held:
            held.enter_context(self._cache.using(toolchain, stop))
            provisioner = self._provisioner(job.budget_mb)
            attempt = Attempt(job, runner, provisioner, self._cache, held, units, say, log)
            strategy.run(attempt)
            return attempt.conclude()

    def _provisioner(self, budget_mb: int = 0) -> Provisioner:
        """A new one each time, so that a long-lived builder sees new releases."""
        return Provisioner(self._cache, self._containers, self._progress, budget_mb)

    def _progress(self, message: str) -> None:
        with self._reporting:
            self._report(message)


def _with_log(build: Build, log: CappedLog, file: IO[bytes] | None, seconds: float) -> Build:
    whole, excerpt = log.read(), CappedLog(EXCERPT)
    if file:
        file.close()
    excerpt.add(whole)
    update = {"log": excerpt.read().decode(errors="replace"), "whole_log": whole, "seconds": seconds}
    return build.model_copy(update=update)


def _error(job: Job, reason: str) -> Build:
    check: Check = "untested" if job.recipe.check else "none"
    return Build(result="error", reason=reason, unchecked=job.touched, check=check)
