"""A package's folder as a `Definition`, by the rules of `pkg-generic.mk` and `apply-patches.sh`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchhub.conditions.logic import both, either, negate
from patchhub.conditions.syntax import ALWAYS, NEVER, VERSION, Comparison, Condition
from patchhub.conditions.versions import COMMIT, SCHEMES
from patchhub.diff import read_patch
from patchhub.diff.paths import why_unsafe
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.buildroot.hash_file import HashFile
from patchhub.packaging.formats.buildroot.hooks import preparations
from patchhub.packaging.formats.buildroot.makefile import decode, lines_of
from patchhub.packaging.formats.buildroot.variables import Variables, prefix_of
from patchhub.packaging.formats.urls import source_of_url, with_placeholder
from patchhub.packaging.model import Definition, PatchEntry, Remark, Source, UnreadableError, patch_name

_TAG_PREFIX = re.compile(r"[A-Za-z][\w-]*?[-_/]v?(?=\d+[._]\d)|[A-Za-z][\w/-]*?(?=\d+(?:[._-]\d|$))")
_VENDORS = re.compile(
    r"(?m)^\$\(eval \$\((?:host-)?(?:cargo|golang)-package|= *(?:maturin|setuptools-rust)\s*$"
)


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


def read_package(variables: Variables, files: PackageFiles) -> Package:
    path = variables.makefile.path
    name = _name(variables)
    prefix = prefix_of(name)
    if f"{prefix}_VERSION" not in (known := variables.makefile.assignments):
        prefix = f"HOST_{prefix}" if f"HOST_{prefix}_VERSION" in known else prefix
    package = Package(
        format="buildroot",
        name=name,
        path=path,
        file=files.shown(path),
        line=next((it.line for it in known.get(f"{prefix}_VERSION", ())), 1),
        is_main=True,
        scheme=SCHEMES["buildroot"],
        variables=variables,
        prefix=prefix,
        hash_path=path.with_name(f"{name}.hash"),
    )
    _Reader(package, files).read()
    return package


def _name(variables: Variables) -> str:
    """Buildroot goes by the folder's name. A copy of the folder may have another."""
    path, known = variables.makefile.path, variables.makefile.assignments
    return path.stem if f"{prefix_of(path.stem)}_VERSION" in known else path.parent.name


class _Reader:
    def __init__(self, package: Package, files: PackageFiles) -> None:
        self._package, self._variables, self._files = package, package.variables, files
        self._entries: list[PatchEntry] = []
        package.patches = self._entries

    def read(self) -> None:
        package, spellings = self._package, []
        try:
            spellings = self._versions()
            package.source = self._source()
        except UnreadableError as error:
            package.no_source = str(error)
        self._downloaded_patches()
        for folder, when in self._patch_folders(spellings):
            self._local_patches(folder, when)
        package.preparations = list(preparations(self._variables, package.name, package.file))
        package.dependencies = list(dict.fromkeys(self._dependencies()))
        self._variables.fixed.pop(f"{package.prefix}_VERSION", None)

    def _remark(self, line: int, message: str, file: str = "") -> None:
        self._package.remarks.append(Remark("unread", file or self._package.file, line, message))

    def _versions(self) -> list[str]:
        package, name = self._package, f"{self._package.prefix}_VERSION"
        if name not in self._variables.makefile.assignments:
            raise UnreadableError(f"It sets no {name}.")
        found: dict[str, Condition] = {}
        try:
            for when, value in self._variables.choices(name):
                found |= {value.strip(): either(found.get(value.strip(), NEVER), when)} if value else {}
        except UnreadableError as error:  # a choice in Config.in: its patch folders name the versions
            axis, folders = name.lower(), self._versioned_folders()
            found = {it: Comparison(axis, "==", it) for it in reversed(folders)}
            if not found:
                raise UnreadableError(f"Its version cannot be read: {error}") from None
        if not found or any(len(it.split()) != 1 for it in found):
            raise UnreadableError(f"{name} is not one word.")
        package.versions = [
            (when if len(found) > 1 else ALWAYS, bare_version(it)) for it, when in found.items()
        ]
        package.spelled = self._variables.fixed[name] = next(iter(found))
        versioned = package.folder / folder_name(package.spelled) / package.hash_path.name
        package.hash_path = versioned if self._files.exists(versioned) else package.hash_path
        return list(found)

    def _versioned_folders(self) -> list[str]:
        found = self._files.files_under(self._package.folder) or []
        names = {it.parent.name for it in found if it.parent.parent == self._package.folder and _is_patch(it)}
        return sorted(filter(self._package.scheme.valid, names), key=self._package.scheme.key)

    def _source(self) -> Source:
        package = self._package
        site, version = package.value("SITE").strip('"').rstrip("/"), package.version
        if "luarocks-package" in self._variables.makefile.text and not site:
            raise UnreadableError("Its source is a rock, which patchhub cannot unpack.")
        if not site:
            raise UnreadableError(f"It sets no {package.prefix}_SITE.")
        method = package.value("SITE_METHOD", site.partition("://")[0])
        package.is_repacked = method == "git" or bool(_VENDORS.search(self._variables.makefile.text))
        extra = [self._address(it) for it in package.value("EXTRA_DOWNLOADS").split()]
        is_commit = COMMIT.fullmatch(version)
        if method == "git":
            package.downloads = extra
            rev = version if is_commit else with_placeholder(package.spelled, version)
            return Source("git", site, rev, has_submodules=bool(package.value("GIT_SUBMODULES")))
        if method not in {"http", "https", "ftp", "wget", "file"}:
            raise UnreadableError(f"Its source is fetched by `{method}`, which patchhub cannot do.")
        url = f"{site}/{package.value('SOURCE', f'{package.name}-{folder_name(package.spelled)}.tar.gz')}"
        package.downloads = [url, *extra]
        pypi = re.fullmatch(r"https://files\.pythonhosted\.org/packages/.*/([^/]+)-\d[^/]*", url)
        if pypi:
            return Source("pypi", pypi[1], url=url)
        source = source_of_url(url, version)
        return replace(source, rev=version) if is_commit and source.kind == "git" else source

    def _address(self, word: str) -> str:
        if "://" in word:
            return re.sub(r"^\w+\+(?=\w+://)", "", word)
        return f"{self._package.value('SITE').rstrip('/')}/{word}"

    def _downloaded_patches(self) -> None:
        package = self._package
        assignments = self._variables.makefile.assignments.get(f"{package.prefix}_PATCH", [])
        for index, it in enumerate(assignments):
            replaced = (later for later in assignments[index + 1 :] if later.operator not in {"+=", "?="})
            try:
                holds = both(self._variables.when(it), *(negate(self._variables.when(x)) for x in replaced))
                for when, words in self._variables.expand(it.text) if holds != NEVER else ():
                    for word in words.split():
                        self._downloaded_patch(self._address(word), both(holds, when), it.line)
            except (UnreadableError, InputError) as error:
                if "`BR2_" not in str(error):  # the configuration's own patches are not the package's
                    self._remark(it.line, str(error))

    def _downloaded_patch(self, url: str, when: Condition, line: int) -> None:
        package, name = self._package, url.rpartition("/")[2]
        if re.search(r"\.tar(?:\..*)?$|\.tbz2?$|\.tgz$", name):
            return self._remark(line, f"{name} is an archive of patches, which patchhub does not open.")
        sha256 = HashFile(package.hash_path, self._files).digest(name, "sha256")
        name = package.free_name(patch_name(name))
        entry = PatchEntry(
            name=name, file=package.file, line=line, when=when, url=url, link=url, sha256=sha256
        )
        return self._entries.append(entry)

    def _patch_folders(self, spellings: list[str]) -> Iterator[tuple[Path, Condition]]:
        """A version with a folder of its own gets none of the patches beside the `.mk` file."""
        top, others = self._package.folder, ALWAYS
        for spelled in spellings:
            name = folder_name(spelled)
            if not why_unsafe(name) and self._listing(top / name):
                when = Comparison(VERSION, "==", bare_version(spelled)) if len(spellings) > 1 else ALWAYS
                others = both(others, negate(when))
                yield top / name, when
        if others != NEVER:
            yield top, others

    def _listing(self, folder: Path) -> list[Path]:
        planned = [it for it, data in self._files.edits.items() if it.parent == folder and data is not None]
        found = self._files.files_under(folder) or planned
        return sorted((it for it in found if it.parent == folder), key=os.fsencode)

    def _local_patches(self, folder: Path, when: Condition) -> None:
        series, shown = folder / "series", self._files.shown
        listed = [(it, shown(it), 1) for it in self._listing(folder) if _is_patch(it)]
        if self._files.exists(series):
            lines = enumerate(lines_of(decode(self._files.read(series)).removeprefix("\ufeff")), start=1)
            words = [(n, line.split()[0]) for n, line in lines if line.strip() and not line.startswith("#")]
            listed = [(folder / name, shown(series), number) for number, name in words]
        for path, file, line in listed:
            if ".." in path.parts or not path.is_relative_to(folder):
                self._remark(line, f"{path.name} lies outside the package's folder.", file)
                continue
            try:
                header = read_patch(data := self._files.read(path)).provenance
            except InputError as error:
                self._remark(line, f"{path.name}: {error.message}", file)
                continue
            entry = PatchEntry(
                name=self._package.free_name(patch_name(path.name)),
                file=file,
                line=line,
                when=when,
                why=header.reason or header.subject,
                link=header.links[0] if header.links else "",
                path=path,
                data=data,
            )
            self._entries.append(entry)

    def _dependencies(self) -> Iterator[str]:
        """Those of every configuration. The host's package counts only if there is no other."""
        known = self._variables.makefile.assignments
        target, host = self._package.names("DEPENDENCIES")
        for it in known.get(target) or known.get(host, ()):
            for word in re.findall(r"(?:\$\((?:[^()]|\([^()]*\))*\)|\S)+", "" if it.guards else it.text):
                with suppress(UnreadableError):
                    yield from (
                        x
                        for when, text in self._variables.expand(word)
                        if when == ALWAYS
                        for x in text.split()
                    )


def _is_patch(path: Path) -> bool:
    return path.suffix == ".patch" and not path.name.startswith(".")
