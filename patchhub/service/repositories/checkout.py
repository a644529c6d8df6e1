"""The head of a repository's branch, as files on disk from which no path leads out."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from patchhub.diff.tree import EXECUTABLE, SYMLINK
from patchhub.errors import InputError
from patchhub.files import digest
from patchhub.packaging.files import MAX_FILE, PackageFiles
from patchhub.service.core.hub import Hub
from patchhub.service.repositories import tokens
from patchhub.store.tables import Repository
from patchhub.upstream.git.cache import explain_full_disk
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.repo import FOLDER, SUBMODULE, Repo, TreeEntry
from patchhub.upstream.locations import is_url

MAX_ENTRIES = 500_000
MAX_BYTES = 4 << 30
_LONGEST_PATH = 1000
_LONGEST_NAME = 255
_NOWHERE = f"{os.devnull}/outside"


def is_guarded(repository: Repository, location: str) -> bool:
    """Whether one of its own addresses (git, fork, forge API) must pass the address guard."""
    return digest(location) not in repository.vouched


def may_name_paths(repository: Repository) -> bool:
    """Whether its definitions may name upstreams on this machine."""
    return not (is_url(repository.git) or is_guarded(repository, repository.git))


def open_remote(hub: Hub, repository: Repository) -> GitUpstream:
    guarded = is_guarded(repository, repository.git)
    location = tokens.with_token(repository, repository.git)
    return GitUpstream(location, hub.cache, hub.progress, hub.stopping, guarded=guarded)


@dataclass(frozen=True)
class Checkout:
    repo: Repo
    """The mirror, or a local repository itself."""
    branch: str
    commit: str
    top: Path
    submodules: list[str]

    def files(self) -> PackageFiles:
        return PackageFiles(self.top)


@contextmanager
def checkout(hub: Hub, repository: Repository, commit: str | None = None) -> Iterator[Checkout]:
    """Fetch the branch, and lay out its head, or `commit`, in a folder that is the caller's to change."""
    with closing(open_remote(hub, repository)) as remote, tempfile.TemporaryDirectory() as folder:
        branch, head = (repository.branch, commit) if commit else remote.head(repository.branch)
        if not remote.repo.find(head):
            remote.fetch_ref(f"refs/heads/{branch}")
        top, head = Path(folder).resolve() / "tree", remote.commit(head)
        with explain_full_disk(top):
            submodules = _write(hub, remote.repo, _entries(remote.repo, head), top)
        yield Checkout(remote.repo, branch, head, top, submodules)


def _too_large(what: str) -> InputError:
    return InputError(f"The repository has {what}.", hint="Follow one that holds only the packaging.")


def _entries(repo: Repo, commit: str) -> dict[str, TreeEntry]:
    """Folders come before their content. Counted as they come: a small pack can hold an endless tree."""
    found: dict[str, TreeEntry] = {}
    root = repo.entry(commit, "")
    waiting = [("", root.id)] if root else []
    while waiting:
        prefix, tree = waiting.pop()
        for name, entry in repo.folder(tree).items():
            if name.lower() in {".", "..", ".git"} or "/" in name:  # git checks none of these out
                continue
            if len(os.fsencode(name)) > _LONGEST_NAME or len(prefix) > _LONGEST_PATH:
                raise _too_large(f"a path too long for a disk: {(prefix + name)[:100]}...")
            found[prefix + name] = entry
            if entry.mode == FOLDER:
                waiting.append((f"{prefix}{name}/", entry.id))
        if len(found) > MAX_ENTRIES:
            raise _too_large(f"more than {MAX_ENTRIES:,} files")
    return found


def _write(hub: Hub, repo: Repo, entries: dict[str, TreeEntry], top: Path) -> list[str]:
    """Returns the submodules. A huge file and a link that leads out stay, in a form that no one can read.

    If they were left out, a series would silently lack them.
    """
    blobs = {path: it for path, it in entries.items() if it.mode not in {FOLDER, SUBMODULE}}
    sizes = repo.sizes({it.id for it in blobs.values()})
    if sum(size for it in blobs.values() if (size := sizes.get(it.id, 0)) <= MAX_FILE) > MAX_BYTES:
        raise _too_large(f"more than {MAX_BYTES >> 30} GB of files")
    top.mkdir()
    links = {}
    for path, entry in entries.items():
        hub.stop_if_asked()
        place, size = top / path, sizes.get(entry.id, 0)
        if path not in blobs:
            place.mkdir()
        elif entry.mode == SYMLINK:
            links[place] = repo.file(entry, path).data if 0 < size <= _LONGEST_PATH else b"/"
        else:
            with place.open("xb") as out:
                if size > MAX_FILE:
                    out.truncate(MAX_FILE + 1)
                else:
                    out.write(repo.file(entry, path).data)
            if entry.mode == EXECUTABLE:
                place.chmod(0o755)
    for place, target in links.items():
        place.symlink_to(_NOWHERE if b"\0" in target else os.fsdecode(target))
    for place in [it for it in links if not Path(os.path.realpath(it)).is_relative_to(top)]:
        place.unlink()
        place.symlink_to(_NOWHERE)
    return [path for path, it in entries.items() if it.mode == SUBMODULE]
