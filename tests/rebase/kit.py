"""Carry a change between two states of a real repository."""

from patchhub.diff import render
from patchhub.diff.tree import File
from patchhub.rebase import PatchOnBase, Rebaser
from patchhub.upstream.git.repo import Repo, Snapshot
from patchhub.upstream.git.tags import Tags

POOL = """\
#include <stdlib.h>

int pool_open(struct pool *pool, int size)
{
    int flags = default_flags();
    pool->memory = device_alloc(size, flags);
    pool->capacity = size;
    return pool_register(pool);
}

void pool_close(struct pool *pool)
{
    pool_unregister(pool);
    device_free(pool->memory);
}
"""
FIXED = POOL.replace("device_alloc(size, flags)", "device_alloc_pinned(size, flags, NUMA_ANY)")
REWRITTEN = (
    POOL[: POOL.index("    int flags")] + "    return arena_take(global_arena());\n" + POOL[POOL.index("}") :]
)


def as_files(texts):
    return {
        path: None if text is None else File(text if isinstance(text, bytes) else text.encode())
        for path, text in texts.items()
    }


def carried(repo, base, ours, message="", **origins):
    """The change from the commit `base` to the files `ours`."""
    tree = Snapshot(repo, repo.commit(base))
    before = {path: tree.read(path) for path in ours}
    return PatchOnBase(render(before, as_files(ours), message.encode()), before, tree.commit, **origins)


def carry(upstream, ours, onto="HEAD", message="", base="v1", **origins):
    with Repo(upstream.path) as repo:
        rebaser = Rebaser(repo, Tags(repo).releases)
        return rebaser.carry(carried(repo, base, ours, message, **origins), Snapshot(repo, repo.commit(onto)))
