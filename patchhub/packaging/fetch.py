"""An entry's patch as `patch` gets it in the build, and a new one in the same form."""

import bz2
import gzip
import hashlib
import lzma
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from patchhub.diff import read_patch, relocate, render
from patchhub.errors import InputError, PatchhubError, RefusedError
from patchhub.packaging.fetchpatch import filter_patch
from patchhub.packaging.model import Definition, PatchEntry
from patchhub.packaging.refresh.releases import Bump
from patchhub.rebase.history.find_base import PatchInput
from patchhub.upstream.git.pulls import read_commits, read_pull
from patchhub.upstream.http import download
from patchhub.upstream.locations import ForgeLink, forge_link, is_url, redact, same_repo

_PACKED: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".lzma": partial(lzma.compress, format=lzma.FORMAT_ALONE),
}


def source_of(diff: PatchEntry, derivation: Definition, bump: Bump) -> PatchInput:
    data, strip, directory = diff.data or _fetched(diff, derivation, bump), diff.strip, diff.directory
    if diff.relative or diff.include or diff.exclude:
        level = strip if directory and not diff.relative else strip - 1
        prefix = directory and f"{directory}/"
        data = filter_patch(
            data,
            relative=diff.relative,
            strip=level,
            prefix=prefix,
            include=diff.include,
            exclude=diff.exclude,
        )
        strip, directory = 1, ""
    folder = posixpath.join(derivation.root, directory).strip("/")
    return PatchInput(diff.name, read_patch(data), strip, folder, diff.reverse)


def _fetched(diff: PatchEntry, derivation: Definition, bump: Bump) -> bytes:
    cgit = re.fullmatch(r"(.+)/patch/?\?id=([0-9a-f]{12,64})", diff.url)
    link = ForgeLink(cgit[1], None, cgit[2]) if cgit else forge_link(diff.url)
    if link and bump.git:
        with suppress(PatchhubError):  # a clone may lack it; the forge may still have it
            if data := _from_git(diff.url, link, derivation, bump):
                return data
    data = download.read(diff.url)
    if diff.sha256 not in {None, found := hashlib.sha256(data).hexdigest()}:
        raise RefusedError(f"The download has the SHA-256 {found}, not the expression's.")
    return data


def _from_git(url: str, link: ForgeLink, derivation: Definition, bump: Bump) -> bytes | None:
    """A commit's id names it in any fork. A request's number holds only in its own repository."""
    if bump.git is None:
        return None
    if link.commit:
        span = read_commits(bump.git, link.commit) if bump.repo.find(link.commit) else None
    else:
        places = [
            derivation.origin.location if derivation.origin else "",
            bump.git.location,
            *bump.git.remotes(),
        ]
        known = [place for place in places if is_url(place)]
        is_own = not known or any(same_repo(place, link.repo) for place in known)
        span = read_pull(bump.git, link.pull or 0) if is_own else None
    if span is None:
        return None
    return render(span.before, span.after, span.message + f"\nUpstream: {redact(url)}\n---\n".encode())


def for_the_build(canonical: bytes, diff: PatchEntry, derivation: Definition) -> bytes:
    """A -p1 patch from the repository's top, for the folder and the `-p` that the expression uses."""
    root, level = derivation.root, derivation.strip
    spare = ["src"] * level + (root.split("/") if root else [])
    data = relocate(canonical, root, "/".join(spare[len(spare) - level + 1 :]) if level > 1 else "")
    if level == 0:
        header = rb'(?m)^--- ("?)a/(?=.*\n\+\+\+ )|^\+\+\+ ("?)b/(?=.*\n@@ )|^diff --git a/(.*) b/\3$'
        data = re.sub(header, lambda it: re.sub(rb'(?<=[ "])[ab]/', b"", it[0]), data)
    if (url := redact(diff.url)) and url.encode() not in data:
        data = f"Upstream: {url}\n\n".encode() + data
    if missing := [name for name in diff.parameters if f"@{name}@".encode() not in data]:
        raise InputError(f"The new patch has no @{missing[0]}@ for the expression to fill in.")
    return data


def packed(data: bytes, suffix: str) -> bytes:
    """Nix unpacks a patch by its file's suffix."""
    return _PACKED.get(suffix, bytes)(data)
