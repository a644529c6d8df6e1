"""python -m benchmarks.maintainers.mine MIRRORS: write the manifest again."""

import hashlib
import re
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from benchmarks.maintainers.cases import Case, Git, clone_of, write_cases

_MOST_OF_A_KIND = 5  # for one upstream
_MOST_OF_A_PATCH = 2
_RECIPE = re.compile(r"(?m)^([AD])\t(\S+/([^/_]+)_([^/]+)\.bb)$")


class Recipe(NamedTuple):
    version: str
    text: str
    patches: Mapping[str, bytes]


class Upstream:
    def __init__(self, name: str, folder: Path, scratch: Path) -> None:
        self.name, self.git, self._scratch = name, Git(folder), scratch

    @cached_property
    def _tags(self) -> dict[tuple[str, ...], str]:
        tags = sorted(self.git.text("tag").split(), key=len, reverse=True)
        return {_version(re.sub(r"^\D+|-release$", "", tag)): f"refs/tags/{tag}" for tag in tags}

    def commit(self, recipe: Recipe) -> str | None:
        """The commit that a recipe pins, or else its version's tag."""
        pinned = re.findall(r'(?m)^SRCREV\s*\??=\s*"(\w{40})"', recipe.text)
        name = pinned[0] if pinned else self._tags.get(_version(recipe.version))
        known = name and self.git.succeeds("cat-file", "-e", f"{name}^{{commit}}")
        return self.git.text("rev-parse", f"{name}^{{commit}}") if known else None

    def applies(self, patch: bytes, commit: str, *options: str) -> bool:
        index = self._scratch / commit
        git = Git(self.git.folder, GIT_INDEX_FILE=str(index))
        if not index.exists():
            git.read("read-tree", commit)
        return git.succeeds("apply", "--cached", "--check", *options, data=patch)

    def took(self, patch: bytes, old: str, new: str) -> bool:
        """By the maintainer's own header, by the new release's text, or by a commit's subject."""
        return (
            re.search(rb"(?im)^Upstream-Status: *(Backport|Accepted)", patch) is not None
            or self.applies(patch, new, "--reverse")
            or _subject(patch) in self.git.read("log", "--format=%s", f"{old}..{new}").splitlines()
        )


def _version(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+|[a-z]+", text.lower()))


def _subject(patch: bytes) -> bytes | None:
    found = re.search(rb"(?m)^Subject: (?:\[[^]]*\] *)?(.+(?:\n .+)*)", patch)
    return b" ".join(found[1].split()) if found else None


def _plain_name(path: str) -> str:
    return re.sub(r"^0\d+-", "", basename(path))


def _changed_lines(patch: bytes) -> Counter[bytes]:
    body = patch[patch.find(b"\n@@ ") :]
    lines = (b"".join(line.split()) for line in re.findall(rb"(?m)^(?!--- |\+\+\+ |-- ?$)[-+].*", body))
    return Counter(line for line in lines if len(line) > 1)


def _targets(patch: bytes) -> set[bytes]:
    return set(re.findall(rb"(?m)^\+\+\+ [^/\s]+/(\S+)", patch))


def _bumps(layer: Git, tip: str, since: str) -> Iterator[tuple[str, str, re.Match[str], re.Match[str]]]:
    """The commits that give a recipe's file another version, and change or delete a patch."""
    log = layer.text(
        "log", f"--since={since}", "--no-merges", "--no-renames", "--name-status", "--format=@%H", tip
    )
    for entry in f"\n{log}".split("\n@"):
        recipes = list(_RECIPE.finditer(entry)) if re.search(r"(?m)^[MD]\t.*\.patch$", entry) else []
        for name in dict.fromkeys(found[3] for found in recipes):
            pair = sorted((found for found in recipes if found[3] == name), key=lambda found: found[1])
            if [found[1] for found in pair] == ["A", "D"]:
                yield entry[:40], name, pair[1], pair[0]


def _recipe(layer: Git, commit: str, found: re.Match[str]) -> Recipe:
    paths = layer.text("ls-tree", "-r", "--name-only", commit, f"{dirname(found[2])}/").splitlines()
    sources = [found[2], *(path for path in paths if path.endswith(".inc"))]
    text = layer.text("show", *(f"{commit}:{path}" for path in sources))
    listed = set(re.findall(r"(?m)^[^#\n]*file://(?:\S*/)?([^\s;/]+\.patch)(?!;(?:patchdir|strip))", text))
    copies = Counter(map(basename, paths))
    patches = (path for path in paths if basename(path) in listed and copies[basename(path)] == 1)
    return Recipe(
        found[4], text, {path: layer.read("cat-file", "blob", f"{commit}:{path}") for path in patches}
    )


def _successor(path: str, patch: bytes, later: Mapping[str, bytes]) -> str | None:
    same_name = [other for other in later if _plain_name(other) == _plain_name(path)]
    same_subject = [other for other in later if _subject(patch) and _subject(later[other]) == _subject(patch)]
    return next(iter(sorted([*same_name, *same_subject], key=lambda other: other != path)), None)


def _fates(
    upstream: Upstream, before: Recipe, after: Recipe, old: str, new: str
) -> Iterator[tuple[str, str, str | None]]:
    """The kind, the path and the answer's path, for each patch that stopped applying."""
    fresh = {file for path in after.patches.keys() - before.patches for file in _targets(after.patches[path])}
    for path, patch in before.patches.items():
        if (
            after.patches.get(path) == patch
            or not upstream.applies(patch, old)
            or upstream.applies(patch, new)
        ):
            continue
        if answer := _successor(path, patch, after.patches):
            if upstream.applies(after.patches[answer], new):
                same = _changed_lines(patch) == _changed_lines(after.patches[answer])
                yield "refreshed" if same else "adapted", path, answer
        elif fresh.isdisjoint(_targets(patch)) and upstream.took(patch, old, new):
            yield "upstreamed", path, None


def _mine(mirrors: Path, scratch: Path) -> Iterator[Case]:
    sources = tomllib.loads(Path(__file__).with_name("sources.toml").read_text())
    upstreams = {
        name: Upstream(it, clone_of(mirrors, it), scratch) for name, it in sources["recipes"].items()
    }
    for repository, tip in sources["layers"].items():
        layer = Git(clone_of(mirrors, repository))
        for bump, name, removed, added in _bumps(layer, tip, sources["since"]):
            if not (upstream := upstreams.get(name)):
                continue
            before, after = _recipe(layer, f"{bump}^", removed), _recipe(layer, bump, added)
            old, new = upstream.commit(before), upstream.commit(after)
            if old and new and not upstream.git.succeeds("merge-base", "--is-ancestor", new, old):
                for kind, path, answer in _fates(upstream, before, after, old, new):
                    digest = hashlib.sha256(f"{bump}:{path}".encode()).hexdigest()[:6]
                    yield Case(
                        f"{name}-{digest}", kind, upstream.name, old, new, repository, bump, path, answer
                    )


def _sample(cases: Iterable[Case]) -> Iterator[Case]:
    """So that no upstream or patch dominates. The order of the ids' digests decides."""
    taken: Counter[tuple[str, str]] = Counter()
    for case in sorted(cases, key=lambda case: case.id):
        kind, patch = (case.upstream, case.kind), (case.upstream, _plain_name(case.patch))
        if taken[kind] < _MOST_OF_A_KIND and taken[patch] < _MOST_OF_A_PATCH:
            taken.update((kind, patch))
            yield case


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_cases(_sample(_mine(Path(sys.argv[1]), Path(folder))))
