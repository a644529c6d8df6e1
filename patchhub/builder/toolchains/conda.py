"""Packages from conda-forge. None of their scripts is run."""

import asyncio
import json
import platform
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import rattler
from rattler import exceptions
from rattler.networking.middleware import RetryMiddleware

from patchhub.builder import disk
from patchhub.builder.toolchains import registry
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import GLIBC, Locked, UnavailableError, check_budget, name_of
from patchhub.errors import InputError, PatchhubError

_NO_ANSWER = (exceptions.GatewayError, exceptions.FetchRepoDataError)
_INDEX_SECONDS, _PACKAGE_SECONDS, _RETRIES = 600, 3600, 2
_ARCHIVE = re.compile(r"\.(conda|tar\.bz2)$")


class Conda:
    def __init__(self, cache: Cache, progress: Callable[[str], None], budget_mb: int = 0) -> None:
        """A layer that needs more than `budget_mb` of downloads is refused; 0 is no limit."""
        self._cache, self._progress, self._budget_mb = cache, progress, budget_mb
        self._channel = registry.conda_forge()
        self._platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]

    def lock(self, specs: Sequence[str], *, beside: Sequence[str] | None = None) -> list[Locked]:
        """These packages and their dependencies; or these alone, in versions that suit those `beside`."""

        def choose() -> list[Locked]:
            records = self._solve([*specs, *(beside or ())])
            names = set(map(name_of, specs))
            return [_locked(it) for it in records if beside is None or it.name.normalized in names]

        return self._cache.lock([self._channel, str(self._platforms[0]), sorted(specs), beside], choose)

    def layer(
        self, packages: Sequence[Locked], inside: str, finish: Callable[[Path], None] = lambda _: None
    ) -> Path:
        """A folder with the packages, made to work when it is mounted at `inside`."""

        def fill(folder: Path) -> None:
            self.install(packages, folder, inside)
            finish(folder)

        return self._cache.layer([inside, sorted(package["sha256"] for package in packages)], fill)

    def install(self, packages: Sequence[Locked], folder: Path, inside: str) -> None:
        records = [self._record(package) for package in packages]
        new = [it for it in records if not (self._cache.downloads / _ARCHIVE.sub("", it.file_name)).is_dir()]
        megabytes = sum(record.size or 0 for record in new) / 1e6
        check_budget(megabytes, self._budget_mb)
        self._progress(f"Installing {len(records)} conda-forge packages ({megabytes:.0f} MB to download)")
        work = rattler.install(
            records,
            target_prefix=folder,
            alternative_target_prefix=inside,
            cache_dir=self._cache.downloads,
            execute_link_scripts=False,
            show_progress=False,
            client=_client(_PACKAGE_SECONDS),
        )
        try:
            asyncio.run(work)
        except (exceptions.InstallerError, exceptions.LinkError, exceptions.IoError) as error:
            if "failed to fetch" in str(error):
                raise registry.unreachable(self._channel, error) from None
            hint = f"Check the free space and the permissions of {self._cache.root}."
            said = registry.without_addresses(error)
            raise PatchhubError(f"A toolchain could not be installed: {said}", hint=hint) from None
        disk.remove(folder / "conda-meta")  # It holds each package's address, which no build may see.

    def versions(self, name: str) -> list[str]:
        return list({str(record.version) for record in self._records(name)})

    def depends(self, name: str, version: str = "") -> list[str] | None:
        """A package's dependencies, at this version or else its newest. None if there is no such package."""

        def rank(it: rattler.RepoDataRecord) -> tuple[bool, rattler.Version, bool, str]:
            return str(it.version) == version, it.version, "cuda" not in it.file_name, it.file_name

        def choose() -> list[Locked]:
            ranked = sorted(self._records(name), key=rank)
            return [{"depends": json.dumps(it.depends)} for it in ranked[-1:]]

        found = self._cache.lock([self._channel, str(self._platforms[0]), "depends", name, version], choose)
        return list(json.loads(found[0]["depends"])) if found else None

    def _records(self, name: str) -> list[rattler.RepoDataRecord]:
        try:
            query = self._gateway.query([self._channel], self._platforms, [name], recursive=False)
            found = asyncio.run(query)
        except _NO_ANSWER as error:
            raise registry.unreachable(self._channel, error) from None
        return [record for records in found for record in records]

    def solvable(self, specs: Sequence[str]) -> bool:
        try:
            self._solve(specs)
        except UnavailableError:
            return False
        return True

    @cached_property
    def _gateway(self) -> rattler.Gateway:
        # rattler waits and retries for a long time, so ask first whether anybody is there.
        with registry.client(self._channel) as client:
            client.head(f"{self._channel}/noarch/repodata.json.zst", timeout=10)
        return rattler.Gateway(cache_dir=self._cache.repodata, client=_client(_INDEX_SECONDS))

    def _solve(self, specs: Sequence[str]) -> list[rattler.RepoDataRecord]:
        try:
            work = rattler.solve(
                [self._channel],
                specs,
                gateway=self._gateway,
                platforms=self._platforms,
                virtual_packages=_machine(specs),
            )
            return asyncio.run(work)
        except exceptions.InvalidMatchSpecError as error:
            message = f"One of {', '.join(specs)} is not a conda package and version: {error}."
            raise InputError(message, hint="Write it like 'cutlass=3.8'.") from None
        except exceptions.SolverError as error:
            raise UnavailableError(
                f"conda-forge has no combination of {', '.join(specs)}.",
                hint="Check the names and versions. `patchhub toolchain list --axis cuda` lists CUDA's.",
                details={"solver": registry.without_addresses(error)},
            ) from None
        except _NO_ANSWER as error:
            raise registry.unreachable(self._channel, error) from None

    def _record(self, package: Locked) -> rattler.RepoDataRecord:
        more = json.loads(package["record"])
        more["build"] = rattler.BuildString(more["build"])
        record = rattler.PackageRecord(
            package["name"], package["version"], sha256=bytes.fromhex(package["sha256"]), **more
        )
        url = package["url"]
        return rattler.RepoDataRecord(record, url.rpartition("/")[2], url, self._channel)


def _client(seconds: int) -> rattler.Client:
    """A client with a timeout, since by default rattler waits for ever on a stalled server."""
    return rattler.Client([RetryMiddleware(_RETRIES)], timeout=seconds)


def _machine(specs: Sequence[str]) -> list[rattler.GenericVirtualPackage]:
    """Fixed virtual packages, so that every worker solves alike. Compiling needs no CUDA driver."""
    facts = [("__unix", "0", "0"), ("__linux", "4.18", "0"), ("__glibc", GLIBC, "0")]
    facts.append(("__archspec", "1", platform.machine()))
    if "cuda-version" in map(name_of, specs):
        facts.append(("__cuda", "999", "0"))
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(it), rattler.BuildString(build)
        )
        for name, it, build in facts
    ]


def _locked(record: rattler.RepoDataRecord) -> Locked:
    data = json.loads(record.to_json())
    needed = ("build", "build_number", "subdir", "noarch", "size", "python_site_packages_path")
    return {
        "name": record.name.normalized,
        "version": str(record.version),
        "url": record.url,
        "sha256": data["sha256"],
        "record": json.dumps({name: data[name] for name in needed if name in data}),
    }
