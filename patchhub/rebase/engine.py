"""From a patch and a target to a verdict."""

from collections.abc import Sequence

from patchhub.diff import exact, read_patch, render
from patchhub.diff.lines import edits, split_lines
from patchhub.diff.tree import File, MemoryTree
from patchhub.errors import InputError
from patchhub.rebase.outcome import Carried, Outcome
from patchhub.upstream.git import Repo, Snapshot


class Rebaser:
    def __init__(self, repo: Repo, releases: Sequence[tuple[str, str]] = ()) -> None:
        self.repo = repo
        self.releases = releases

    def carry(self, carried: Carried, onto: Snapshot) -> Outcome:
        ours = exact(carried.patch, MemoryTree(carried.before))
        if ours is None:
            raise InputError("The patch does not apply to the files recorded with it.", hint="Add it again.")
        before = {path: onto.read(path) for path in ours}
        after: dict[str, File | None] = {}
        for path, mine in ours.items():
            base, new = carried.before.get(path), before[path]
            if new in (base, mine):
                after[path] = mine
            elif base and mine and new and (data := _merge(base.data, mine.data, new.data)) is not None:
                after[path] = File(data, new.mode)
            else:
                return Outcome("conflict", f"Upstream changed the same lines of {path}.", before=before)
        if after == before:
            return Outcome("upstreamed", "Upstream has every change.", before=before, after=after)
        if exact(carried.patch, onto) == after:
            return Outcome("clean", "The patch applies as it is.", carried.patch, before, after)
        patch = render(before, after, read_patch(carried.patch).message)
        return Outcome("rebased", "A three-way merge placed every hunk.", patch, before, after)


def _merge(*versions: bytes) -> bytes | None:
    base, *sides = (split_lines(data) for data in versions)
    both = {
        (e.a_start, e.a_end, b"".join(side[e.b_start : e.b_end])) for side in sides for e in edits(base, side)
    }
    merged, done = [], -1
    for start, end, text in sorted(both):
        if start <= done:
            return None
        merged += [*base[max(done, 0) : start], text]
        done = end
    return b"".join([*merged, *base[max(done, 0) :]])
