"""Find the release that a vendored or edited folder came from, and turn its local edits into a patch."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from patchhub.capture.edits import Edits
from patchhub.capture.folder import Copy, with_lf
from patchhub.diff.apply.canonical import rendered_fit
from patchhub.diff.line_diff import split_lines
from patchhub.diff.paths import folder_prefix, parents
from patchhub.diff.tree import File
from patchhub.errors import RefusedError
from patchhub.upstream.git.cross_check import check_with_git
from patchhub.upstream.git.repo import FOLDER, Repo, Snapshot, TreeEntry

Confidence = Literal["high", "medium", "low"]

_PRERELEASE = re.compile(r"\d[-._]?(?:a|b|alpha|beta|rc|pre|dev)", re.IGNORECASE)
_SAMPLED_RELEASES = 6


@dataclass(frozen=True)
class Capture:
    base: str
    commit: str
    subdir: str
    confidence: Confidence
    evidence: str
    equally_close: tuple[str, ...]
    """Other releases that match the folder equally well."""
    patch: bytes
    """-p1 from the repository's top. Empty when the folder has no edits."""
    files: tuple[str, ...]
    left_out: Mapping[str, str]
    """Differences that are not in the patch, each with the reason."""
    warnings: tuple[str, ...]


def capture(
    folder: Path,
    repo: Repo,
    *,
    subdir: str | None = None,
    base: str | None = None,
    everything: bool = False,
    ignore: Collection[str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Capture:
    """`subdir` and `base` are found if not given. With `everything`, no difference is left out."""
    copy = Copy(folder, ignore)
    releases = {base: repo.commit(base)} if base else _releases(repo)
    progress(f"Comparing {len(copy.paths)} files with {len(releases)} releases")
    prefix = _find_folder(copy, repo, list(releases.values())) if subdir is None else folder_prefix(subdir)
    closest = _closest(copy, repo, releases, prefix.rstrip("/"))
    if not closest:
        raise RefusedError(
            f"No release has any file of {folder} in {prefix or 'its top folder'}.",
            hint="Check --repo, and name the folder of the repository with --subdir.",
        )
    name = min(closest, key=lambda tag: (not _is_named(tag, folder), _PRERELEASE.search(tag) is not None))
    snapshot = Snapshot(repo, releases[name])
    edits = Edits(copy, snapshot, prefix, everything=everything)
    before = {prefix + path: snapshot.read(prefix + path) for path in edits.files}
    result = rendered_fit(before, {prefix + path: file for path, file in edits.files.items()}, b"")
    check_with_git(result.canonical, result.before, result.after)
    later = None if base else _upstream_commit(repo, result.after)
    warnings = [*edits.warnings, *result.warnings]
    if later:
        warnings.append(
            f"Some edits are upstream's own. If the copy was taken between releases, try --base {later}."
        )
    same_patch = len({repo.entry(releases[tag], prefix.rstrip("/")) for tag in closest}) == 1
    share = edits.same / max(edits.shared, 1)
    is_sure = share >= 0.5 and same_patch and not later
    is_near = edits.same > 0 or _distance(copy, snapshot, prefix)[1] < 0.5
    return Capture(
        base=name,
        commit=snapshot.commit,
        subdir=prefix.rstrip("/"),
        confidence="high"
        if is_sure
        else "medium"
        if is_near and (share >= 0.25 or edits.shared < 5)
        else "low",
        evidence=f"{edits.same} of the {edits.shared} files that both have are identical",
        equally_close=tuple(tag for tag in closest if tag != name),
        patch=result.canonical,
        files=tuple(sorted(result.after)),
        left_out=dict(sorted(edits.left_out.items())),
        warnings=tuple(warnings),
    )


def _releases(repo: Repo) -> dict[str, str]:
    """Each tag's commit, oldest first. With no tags, HEAD is the only candidate."""
    commits = repo.refs("refs/tags")
    order = repo.run(
        "for-each-ref", "--sort=version:refname", "--sort=creatordate", "--format=%(refname)", "refs/tags"
    )
    tags = {
        ref.removeprefix("refs/tags/"): commits[ref] for ref in os.fsdecode(order).split() if ref in commits
    }
    return tags or {(head := repo.commit("HEAD")): head}


def _is_named(tag: str, folder: Path) -> bool:
    version = re.sub(r"^\D+", "", tag)
    return bool(version) and re.search(rf"(?<![\d.]){re.escape(version)}$", folder.resolve().name) is not None


def _find_folder(copy: Copy, repo: Repo, commits: list[str]) -> str:
    """The repository folder that has most of the copy's files, judged on a sample of releases."""
    votes: dict[str, int] = {}
    for commit in commits[:: -max(len(commits) // _SAMPLED_RELEASES, 1)]:
        found: Counter[str] = Counter()
        for path, entry in repo.entries(commit).items():
            for prefix in ("", *(f"{folder}/" for folder in parents(path))):
                if ids := copy.ids(path.removeprefix(prefix)):
                    found[prefix] += 10 if entry.id in ids else 1
        votes |= {prefix: count for prefix, count in found.items() if count > votes.get(prefix, 0)}
    best = sorted(prefix for prefix, count in votes.items() if count == max(votes.values()))
    if len(best) > 1:
        raise RefusedError(
            f"The copy matches {best[0] or 'the top folder'} and {best[1]} equally well.",
            hint="Say which with --subdir.",
        )
    return best[0] if best else ""


def _closest(copy: Copy, repo: Repo, releases: Mapping[str, str], subdir: str) -> list[str]:
    """The releases with the most identical files, and of those, the ones with the fewest differing lines."""
    counted: dict[tuple[str, str], tuple[int, int]] = {}

    def count(entry: TreeEntry | None, path: str) -> tuple[int, int]:
        if entry is None or entry.mode != FOLDER:
            return (entry.id in copy.ids(path), path in copy.paths) if entry else (0, 0)
        if (entry.id, path) not in counted and (not path or path in copy.folders):
            inner = [count(one, posixpath.join(path, name)) for name, one in repo.folder(entry.id).items()]
            counted[entry.id, path] = sum(same for same, _ in inner), sum(shared for _, shared in inner)
        return counted.get((entry.id, path), (0, 0))

    tops = {tag: repo.entry(commit, subdir) for tag, commit in releases.items()}
    scores = {tag: count(top, "") for tag, top in tops.items()}
    most = max(same for same, _ in scores.values())
    finalists = {
        tops[tag]: releases[tag] for tag, (same, shared) in scores.items() if shared and same == most
    }
    prefix = folder_prefix(subdir)
    distances = {top: _distance(copy, Snapshot(repo, commit), prefix)[0] for top, commit in finalists.items()}
    return [
        tag for tag, top in tops.items() if top in distances and distances[top] == min(distances.values())
    ]


def _distance(copy: Copy, release: Snapshot, prefix: str) -> tuple[tuple[int, int], float]:
    """(Differing lines, files missing from the copy), and the fraction of lines that differ."""
    entries = release.repo.entries(release.commit, prefix.rstrip("/"))
    changed = total = 0
    for path in copy.paths & entries.keys():
        if entries[path].id not in copy.ids(path):
            files = copy.read(path), release.read(prefix + path)
            ours, theirs = (Counter(split_lines(with_lf(file.data) if file else b"")) for file in files)
            changed += (ours - theirs).total() + (theirs - ours).total()
            total += ours.total() + theirs.total()
    return (changed + len(copy.paths - entries.keys()), len(entries.keys() - copy.paths)), changed / max(
        total, 1
    )


def _upstream_commit(repo: Repo, files: Mapping[str, File | None]) -> str | None:
    """The newest commit that gave one of the edited files exactly the content that the copy has."""
    known = {
        path: file.blob_id for path, file in files.items() if file and file.data and repo.object(file.blob_id)
    }
    if not known:
        return None
    log = repo.run(
        "log", "--all", "--format=%H", "--raw", "--no-abbrev", "--no-renames", "--", *list(known)[:200]
    )
    commit, ids = None, set(known.values())
    for words in map(str.split, os.fsdecode(log).splitlines()):
        if len(words) == 1:
            commit = words[0][:12]
        elif words and words[3] in ids:
            return commit
    return None
