"""What is known of a Buildroot package beyond its `Definition`."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from patchhub.conditions.versions import COMMIT
from patchhub.packaging.formats.buildroot.variables import Variables, prefix_of
from patchhub.packaging.model import Definition

_TAG_PREFIX = re.compile(r"[A-Za-z][\w-]*?[-_/]v?(?=\d+[._]\d)|[A-Za-z][\w/-]*?(?=\d+(?:[._-]\d|$))")


@dataclass(kw_only=True)
class Package(Definition):
    variables: Variables
    prefix: str
    """Of its variables: `BUSYBOX`, or `HOST_FOO` if only the host's package has a version."""
    spelled: str = ""
    """The value of `_VERSION`, which may be a whole tag."""
    downloads: list[str] = field(default_factory=list)
    """The addresses of the source, if it is a file, and of `_EXTRA_DOWNLOADS`."""
    is_repacked: bool = False
    """Buildroot makes the archive itself, from a checkout or with vendored dependencies."""
    hash_path: Path

    @property
    def folder(self) -> Path:
        return self.path.parent

    def value(self, suffix: str, default: str = "") -> str:
        """A host package takes what it does not set from the target's."""
        first = self.variables.first
        return first(f"{self.prefix}_{suffix}") or first(f"{prefix_of(self.name)}_{suffix}", default)

    def names(self, suffix: str) -> list[str]:
        return [f"{host}{prefix_of(self.name)}_{suffix}" for host in ("", "HOST_")]


def bare_version(spelled: str) -> str:
    """Without what a tag has before the numbers."""
    found = None if COMMIT.fullmatch(spelled) else _TAG_PREFIX.match(spelled)
    return spelled[found.end() :] if found else spelled


def folder_name(spelled: str) -> str:
    """Buildroot's `sanitize`."""
    return re.sub(r"[/: ]", "_", spelled)


def file_name(url: str) -> str:
    """What a download is called in the hash file."""
    return url.rpartition("/")[2]
