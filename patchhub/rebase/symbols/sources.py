"""The source files of a tree, and which of them one file can see through its includes and imports.

Only trees are read, never history, so an archive is as good as a commit.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from posixpath import commonprefix, dirname, join, normpath

from patchhub.diff.memoize import memoize
from patchhub.diff.tree import File
from patchhub.rebase.blobs import Blobs, Target
from patchhub.rebase.code.languages import Language, language_of
from patchhub.rebase.code.text import Text
from patchhub.upstream.git import history
from patchhub.upstream.git.repo import FOLDER, SUBMODULE, Repo, TreeEntry

_INDEX_FILES = frozenset(("__init__", "index", "mod", "lib"))
"""They stand for their folder, and pass on what they import."""
_WORD = re.compile(r"[\w+-]+")
_GENERATED = re.compile(rb"(?i)do not (?:edit|modify)|generated (?:by|from|automatically)|made by GNU Bison")
_MOST_VISIBLE = 1000
_TEXTS_BUDGET = 32 << 20


class Index:
    """What all patches and releases of one repository share. Everything is read on first use."""

    def __init__(self, repo: Repo, blobs: Blobs) -> None:
        self._blobs, self._size = blobs, 0
        self._texts: dict[tuple[str, File | TreeEntry], Text] = {}
        self.listing = lru_cache(4)(partial(Listing, repo))
        self.differences = lru_cache(16)(partial(history.differences, repo))
        self.grep = lru_cache(1024)(partial(_grep, repo))

    def text(self, path: str, state: File | TreeEntry | None) -> Text | None:
        """None if there is no such file. The text is empty if it cannot be read."""
        if state is None or state.mode in {FOLDER, SUBMODULE}:
            return None
        if (path, state) not in self._texts:
            if self._size > _TEXTS_BUDGET:
                self._texts, self._size = {}, 0
            text = Text(path, state.data) if isinstance(state, File) else self._blobs.text(path, state)
            self._texts[path, state] = text
            self._size += len(text.data)
        return self._texts[path, state]


@memoize
def _index(blobs: Blobs, repo: Repo) -> Index:
    return Index(repo, blobs)


def _grep(repo: Repo, commit: str, name: bytes) -> list[str]:
    options = ("-l", "-z", "-w", "-F", "-I", "--no-color", "--full-name", "--no-recurse-submodules")
    found = repo.run("grep", *options, "-e", os.fsdecode(name), commit, ok=(0, 1, 128))
    return [os.fsdecode(row).partition(":")[2] for row in found.split(b"\0")[:-1]]


class Listing:
    """The paths of one commit."""

    def __init__(self, repo: Repo, commit: str) -> None:
        self._paths = os.fsdecode(repo.run("ls-tree", "-r", "-z", "--name-only", commit)).split("\0")[:-1]

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            found[stem(path)].append(path)
        return dict(found)

    @cached_property
    def by_folder_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            found[path.rpartition("/")[0].rpartition("/")[2]].append(path)
        return dict(found)


def stem(path: str) -> str:
    """The name by which other files import this one."""
    folder, _, name = path.rpartition("/")
    name = name.partition(".")[0]
    is_index = name == "CMakeLists" or (name in _INDEX_FILES and not path.endswith((".h", ".hpp", ".sh")))
    return folder.rpartition("/")[2] if is_index else name


def is_generated(text: Text) -> bool:
    return _GENERATED.search(text.data, 0, 1500) is not None


class Sources:
    """One tree, with the changes of earlier patches."""

    def __init__(self, tree: Target) -> None:
        self.state, self._snapshot, self._blobs = tree.state, tree.snapshot, tree.blobs
        self.commit, self._index = tree.snapshot.commit, _index(tree.blobs, tree.snapshot.repo)

    def text(self, path: str) -> Text | None:
        return self._index.text(path, self.state(path))

    def holding(self, name: bytes, language: Language) -> Iterator[Text]:
        """The files of a language that have a word. This searches the whole tree."""
        paths = dict.fromkeys([*self._snapshot.overlay, *self._index.grep(self.commit, name)])
        texts = (self.text(path) for path in paths if language.is_akin(language_of(path)))
        return (text for text in texts if text and text.has_word(name))

    def changed_with(
        self, word: bytes, language: Language, base: "Sources", folder: str
    ) -> Iterator[tuple[Text, Text]]:
        """Both versions of each file in a folder that upstream changed and that has a word now."""
        for path, entry in self._changed(language, base.commit, folder).items():
            if word in self._blobs.squeezed(entry) and (new := self.text(path)) and new.has_word(word):
                yield base.text(path) or Text(path, b""), new

    @memoize
    def _changed(self, language: Language, base: str, folder: str) -> dict[str, TreeEntry]:
        changed = self._index.differences(base, self.commit, folder).items()
        files = {path: new for path, (_, new) in changed if new and language.is_akin(language_of(path))}
        self._blobs.prefetch(files.values())
        return files

    def imported(self, statement: str, by: str) -> list[Text]:
        """The files that an include or import names."""
        language = language_of(by)
        paths = self._resolve(statement, dirname(by), language) if language else ()
        return [text for path in paths if (text := self.text(path))]

    @memoize
    def visible(self, text: Text) -> Sequence[Text]:
        """The other files whose names this one can use, the nearest first."""
        language = language_of(text.path)
        if language is None:
            return []
        found = {text.path: text}
        waiting = deque([*self._ambient(text.path, language), *self._imported(text, language, every=True)])
        while waiting and len(found) <= _MOST_VISIBLE:
            path = waiting.popleft()
            if path not in found and language.is_akin(language_of(path)) and (other := self.text(path)):
                found[path] = other
                is_index = path.rpartition("/")[2].partition(".")[0] in _INDEX_FILES
                waiting += self._imported(other, language, every=language.flat or is_index)
        return list(found.values())[1:]

    def _ambient(self, path: str, language: Language) -> Iterator[str]:
        """The files that need no import: those of a Go package, or the build files of the folders above."""
        repo, folder = self._snapshot.repo, path
        while folder and (language.sees_parents or (language.sees_folder and folder == path)):
            folder = dirname(folder)
            entry = repo.entry(self.commit, folder)
            if entry and entry.mode == FOLDER:
                yield from (join(folder, name) for name in repo.folder(entry.id))

    def _imported(self, text: Text, language: Language, *, every: bool) -> Iterator[str]:
        """The files that one names, or only those whose names it passes on with a `*`."""
        for statement in imports(text):
            if every or "*" in statement:
                yield from self._resolve(statement, dirname(text.path), language)

    @memoize
    def _resolve(self, statement: str, folder: str, language: Language) -> Sequence[str]:
        """The search path is unknown, so the best match for each name is taken."""
        if language.family == "c" and self.state(beside := normpath(join(folder, statement))):
            return [beside]
        listing, words = self._index.listing(self.commit), _WORD.findall(statement)
        if language.family == "c":
            tail = "/" + statement.lstrip("./")
            paths = listing.by_stem.get(stem(statement), ())
            return _best((it for it in paths if f"/{it}".removesuffix(".in").endswith(tail)), words, folder)
        if language.sees_folder:
            best = _best(listing.by_folder_name.get(words[-1], ()), words, folder) if words else []
            return [it for it in best if language.is_akin(language_of(it))]
        named = (listing.by_stem.get(word, ()) for word in dict.fromkeys(words))
        akin = ((it for it in paths if language.is_akin(language_of(it))) for paths in named)
        return [path for paths in akin for path in _best(paths, words, folder)]


@memoize
def imports(text: Text) -> list[str]:
    """What a file's include and import statements name."""
    language = language_of(text.path)
    found = re.finditer(language.imports, text.data) if language else ()
    return list(dict.fromkeys(os.fsdecode(b" ".join(filter(None, it.groups()))) for it in found))


def _best(paths: Iterable[str], words: Sequence[str], folder: str) -> list[str]:
    """The paths whose folder the statement names, and of those the nearest to the importing file."""

    def rank(path: str) -> tuple[bool, int]:
        parts = path.split("/")[:-1]
        return bool(parts) and parts[-1] in words, len(commonprefix([parts, folder.split("/")]))

    ranks = {path: rank(path) for path in paths}
    best = max(ranks.values(), default=None)
    return [path for path, it in ranks.items() if it == best]
