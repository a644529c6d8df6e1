"""Wheels from PyPI. For headers alone, only those bytes are fetched: cuDNN's are 0.1 of 700 MB."""

import hashlib
import io
import platform
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote, urljoin, urlsplit

import httpx
from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from patchhub.builder import disk
from patchhub.builder.toolchains import registry
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import Locked, UnavailableError, check_budget
from patchhub.errors import InputError
from patchhub.upstream.listing import pypi_index

_BLOCK = 1 << 20


class Wheels:
    def __init__(self, cache: Cache, progress: Callable[[str], None], budget_mb: int = 0) -> None:
        self._cache, self._progress, self._budget_mb = cache, progress, budget_mb
        self._index = pypi_index()

    def lock(self, spec: str, python: str = "") -> Locked:
        """The newest wheel that `spec` allows, for this Python if one is named."""
        try:
            wanted = Requirement(spec)
        except InvalidRequirement:
            message = f"{spec!r} is not a PyPI package and version."
            raise InputError(message, hint="Write it like 'torch==2.8.*'.") from None

        def choose() -> list[Locked]:
            offered = self.offered(wanted.name, python)
            if allowed := list(wanted.specifier.filter(offered)):
                return [offered[max(allowed)]]
            known = [str(version) for version in sorted(offered) if not version.is_prerelease]
            hint = f"It has {known[0]} to {known[-1]}." if known else "Check the name."
            raise UnavailableError(f"PyPI has no wheel of {spec} for this machine.", hint=hint)

        return self._cache.lock([self._index, platform.machine(), str(wanted), python], choose)[0]

    def versions(self, name: str) -> list[str]:
        return [version.base_version for version in self.offered(name) if not version.is_prerelease]

    def layer(self, wheel: Locked, *, whole: bool) -> Path:
        def fill(folder: Path) -> None:
            with self.open(wheel, whole=whole) as archive:
                unpack(archive, folder, lambda path: whole or "include" in path.parent.parts)
            for library in sorted(folder.glob("**/lib/lib*.so.*")):
                with suppress(FileExistsError):  # A wheel cannot hold the link that -lcudnn looks for.
                    library.with_name(library.name.partition(".so.")[0] + ".so").symlink_to(library.name)

        return self._cache.layer([wheel["sha256"], whole], fill)

    def exists(self, name: str) -> bool:
        """Whether PyPI had a wheel of this name when that was first asked."""
        request = [self._index, "exists", name]
        return bool(self._cache.lock(request, lambda: [{"name": name}] * bool(self.offered(name))))

    def released(self, name: str, version: str) -> date | None:
        """The day on which a version was first uploaded, if the index says."""

        def choose() -> list[Locked]:
            own = re.compile(rf"-{re.escape(version)}(-|\.tar|\.zip|\.tgz)")
            return [{"uploaded": _day(it)} for it in self._files(name) if own.search(it["filename"])]

        days = [it["uploaded"] for it in self._cache.lock([self._index, "released", name, version], choose)]
        return date.fromisoformat(min(days)) if days and all(days) else None

    def offered(self, name: str, python: str = "") -> dict[Version, Locked]:
        offered = {}
        for file in self._files(name):
            with suppress(InvalidWheelFilename, KeyError):
                project, version, _, tags = parse_wheel_filename(file["filename"])
                if not file.get("yanked") and any(_suits(tag, python) for tag in tags):
                    offered[version] = {
                        "name": project,
                        "version": str(version),
                        "url": file["url"],
                        "sha256": file["hashes"]["sha256"],
                        "size": str(file.get("size") or 0),
                        "uploaded": _day(file),
                    }
        return offered

    def _files(self, name: str) -> list[dict[str, Any]]:
        with registry.client(self._index) as client:
            page = client.get(
                f"{self._index}/{canonicalize_name(name)}/",
                headers={"Accept": "application/vnd.pypi.simple.v1+json"},
            )
            if page.status_code == httpx.codes.NOT_FOUND:
                return []
            page.raise_for_status()
        try:
            files = [file | {"url": urljoin(str(page.url), file["url"])} for file in page.json()["files"]]
        except (ValueError, KeyError):
            raise registry.unreachable(self._index, "its index is not in the JSON form of PEP 691") from None
        return sorted(files, key=lambda file: file["filename"])

    @contextmanager
    def open(self, wheel: Locked, *, whole: bool) -> Iterator[zipfile.ZipFile]:
        url = wheel["url"]
        with registry.client(url) as client, disk.scratch(self._cache.work) as folder, ExitStack() as files:
            file: IO[bytes]
            if size := 0 if whole else _size_if_ranged(client, url):
                file = io.BufferedReader(_Remote(client, url, size), _BLOCK)
            else:
                check_budget(int(wheel.get("size", 0)) / 1e6, self._budget_mb)
                name = posixpath.basename(unquote(urlsplit(url).path))
                file = files.enter_context((folder / name).open("w+b"))
            self._progress(f"Fetching {'the headers of ' if size else ''}{wheel['name']} {wheel['version']}")
            try:
                with zipfile.ZipFile(file if size else _download(client, wheel, file)) as archive:
                    yield archive
            except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise registry.unreachable(url, f"{wheel['name']} arrived damaged ({error})") from None


def _day(file: Mapping[str, Any]) -> str:
    return str(file.get("upload-time") or "")[:10]


def _suits(tag: Tag, python: str) -> bool:
    here = tag.platform.startswith("manylinux") and tag.platform.endswith(platform.machine())
    abi = "cp" + "".join(python.split(".")[:2])
    return (here or tag.platform == "any") and (not python or tag.abi in ("none", "abi3", abi))


def unpack(archive: zipfile.ZipFile, folder: Path, wanted: Callable[[PurePosixPath], bool]) -> None:
    for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
        if wanted(PurePosixPath(member.filename)):
            path = Path(archive.extract(member, folder))
            path.chmod(0o755 if member.is_dir() or member.external_attr >> 16 & 0o100 else 0o644)


def _download(client: httpx.Client, wheel: Locked, file: IO[bytes]) -> IO[bytes]:
    seen = hashlib.sha256()
    with client.stream("GET", wheel["url"]) as response:
        for data in response.raise_for_status().iter_bytes(_BLOCK):
            seen.update(data)
            file.write(data)
    if seen.hexdigest() != wheel["sha256"]:
        raise registry.unreachable(wheel["url"], f"{wheel['name']} does not have the SHA-256 in the lock")
    return file


def _size_if_ranged(client: httpx.Client, url: str) -> int:
    with client.stream("GET", url, headers={"Range": "bytes=0-0"}) as response:
        size = response.raise_for_status().headers.get("content-range", "").rpartition("/")[2]
        return int(size) if size.isdecimal() else 0


class _Remote(io.RawIOBase):
    """A file on a server that honours Range."""

    def __init__(self, client: httpx.Client, url: str, size: int) -> None:
        self._client, self._url, self._size, self._at = client, url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        count = min(len(buffer), self._size - self._at)
        if count <= 0:
            return 0
        headers = {"Range": f"bytes={self._at}-{self._at + count - 1}", "Accept-Encoding": "identity"}
        data = self._client.get(self._url, headers=headers).raise_for_status().content
        if len(data) != count:
            raise registry.unreachable(self._url, "it sent other bytes than were asked for")
        buffer[:count] = data
        self._at += count
        return count
