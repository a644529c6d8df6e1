"""The adapter for Debian's `debian/` folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from email.utils import formatdate
from pathlib import Path

from patchhub.conditions.logic import both, negate
from patchhub.conditions.syntax import ALWAYS, Comparison
from patchhub.conditions.versions import REPACK
from patchhub.errors import InputError
from patchhub.files import decode_text
from patchhub.packaging.files import Edits, absolute
from patchhub.packaging.formats.adapter import ByHandError, NewRelease
from patchhub.packaging.formats.debian import watch
from patchhub.packaging.formats.debian.changelog import DEBIAN, Changelog
from patchhub.packaging.formats.debian.control import build_dependencies, paragraphs
from patchhub.packaging.formats.debian.mangling import Mangling
from patchhub.packaging.formats.quilt import SERIES, Quilt
from patchhub.packaging.model import Definition, Reading, Source, UnreadableError

CHANGELOG = "changelog"

_FROM_VCS = re.compile(r"[+~.](?:git|svn|hg|bzr|cvs)")
_SNAPSHOT = re.compile(r"[+~]git(?:\d{8}\d*[.+~-])?(?:\d+[.+~-])?g?(?!\d{8}$)([0-9a-f]{7,40})$")


@dataclass(kw_only=True)
class _Package(Definition):
    mangling: Mangling

    def version_of(self, release: str) -> str:
        mangled = self.mangling.to_debian(release)
        return release if mangled == release else _bare(mangled)


def _bare(version: str) -> str:
    return REPACK.sub("", version).removeprefix("0~")


class Debian(Quilt):
    """Without a changelog, it is a plain series."""

    def main_file(self, path: Path) -> Path:
        near = [path / "debian", path, *absolute(path).parents[:2]]
        found = next((it for it in near if (it / CHANGELOG).is_file() and self.files.is_allowed(it)), None)
        if found:
            return found / CHANGELOG
        return super().main_file(path / "debian" if (path / "debian").is_dir() else path)

    def read(self, path: Path) -> Reading:
        return Reading([it for it in self.read_main(path).definitions if it.patches])

    def read_main(self, file: Path) -> Reading:
        if (file := self.main_file(file)).name != CHANGELOG:
            return super().read(file)
        folder, changelog = file.parent, self._changelog(file)
        source, *binaries = paragraphs(self._text(folder / "control")) or [{}]
        mangling = Mangling(watch.first_rule(self._text(folder / "watch"), changelog.name))
        own = changelog.upstream
        definition = _Package(
            format="debian",
            mangling=mangling,
            name=changelog.name,
            path=file,
            file=self.files.shown(file),
            is_main=True,
            description=next((it["description"][:200] for it in binaries[:1] if "description" in it), ""),
            scheme=DEBIAN,
            versions=[(ALWAYS, own if _FROM_VCS.search(own) else _bare(mangling.from_debian(own)))],
            source=self._source(folder, changelog, source.get("homepage", "")),
            no_source="Neither debian/watch nor debian/upstream/metadata names a source that can be read.",
            allows_fuzz="3.0 (quilt)" not in self._text(folder / "source/format"),
            dependencies=build_dependencies(source),
        )
        self._add_series(definition, folder / "patches")
        definition.patches = [replace(it, strip=1) if it.strip is None else it for it in definition.patches]
        return Reading([definition])

    def _add_series(self, definition: Definition, folder: Path) -> None:
        """A vendor's own series replaces the common one, as in `dpkg-source`."""
        listed = self.files.files_under(folder) or []
        vendors = {
            it: Comparison("vendor", "==", it.stem)
            for it in listed
            if it.parent == folder and re.fullmatch(r"[a-z]+\.series", it.name)
        }
        if self.files.exists(folder / SERIES):
            self.add_series(definition, folder / SERIES, both(*map(negate, vendors.values())))
        for series, when in vendors.items():
            self.add_series(definition, series, when)

    def _text(self, path: Path) -> str:
        """Empty for a file that is not there."""
        is_there = self.files.exists(path) and not path.is_dir()
        return decode_text(self.files.read(path), "replace") if is_there else ""

    def _changelog(self, file: Path) -> Changelog:
        try:
            return Changelog.of(self.files.read(file).decode(errors="surrogateescape"))
        except UnreadableError as error:
            raise InputError(
                f"{self.files.shown(file)}: {error}",
                hint="Correct it, and save it as UTF-8 with LF line ends.",
            ) from None

    def _source(self, folder: Path, changelog: Changelog, homepage: str) -> Source | None:
        source = watch.watched(self._text(folder / "watch"), changelog.name)
        repo = watch.repository(self._text(folder / "upstream/metadata"))
        repo = repo or "".join(re.findall(r"^(https://github\.com/[\w.-]+/[\w.-]+)/?$", homepage))
        snapshot = _SNAPSHOT.search(changelog.upstream)
        if repo and (not source or (snapshot and source.kind != "git")):
            source = Source("git", repo)
        return replace(source, rev=snapshot[1]) if source and source.kind == "git" and snapshot else source

    def set_version(self, definition: Definition, release: NewRelease) -> Edits:
        file, rev = definition.path, definition.source.rev if definition.source else ""
        if file.name != CHANGELOG or DEBIAN.same(release.version, definition.version):
            return {}
        if not release.version and rev and release.commit.startswith(rev):
            return {}
        changelog, day = self._changelog(file), release.day.replace("-", "")
        assert isinstance(definition, _Package)  # noqa: S101
        keeps_zero = definition.mangling.to_debian(definition.version).startswith("0~")
        if fault := definition.mangling.fault:
            raise ByHandError(f"Add the changelog's entry yourself. {fault}")
        if not DEBIAN.same(definition.version, changelog.upstream):
            raise ByHandError(
                f"Add the changelog's entry yourself: by debian/watch, {changelog.upstream} stands for "
                f"upstream's {definition.version}, and no rule gives the name for a new release."
            )
        upstream = release.version or f"{release.previous or '0.0'}+git{day}.{release.commit[:7]}"
        changes = [
            f"New upstream {'release' if release.version else 'snapshot'}.",
            *self._changes(file.parent),
        ]
        text = changelog.with_entry(
            changelog.version_for(upstream, keeps_zero=keeps_zero), changes, self._signature(file, changelog)
        )
        return {file: text.encode(errors="surrogateescape")}

    def _changes(self, folder: Path) -> Iterator[str]:
        for path, data in sorted(self.files.edits.items()):
            if path.is_relative_to(folder / "patches") and not path.name.endswith(SERIES):
                yield f"{'Drop' if data is None else 'Refresh'} {path.relative_to(folder / 'patches')}."

    def _signature(self, file: Path, changelog: Changelog) -> str:
        """The person that `dch` would name, or else the package's maintainer."""
        email, name = os.environ.get("DEBEMAIL", "").strip(), os.environ.get("DEBFULLNAME", "").strip()
        own = email if email.endswith(">") else f"{name} <{email}>" if name and email else ""
        source = (paragraphs(self._text(file.with_name("control"))) or [{}])[0]
        if not (signer := own or source.get("maintainer", "").rstrip(",") or changelog.signer):
            raise ByHandError("Nobody is named to sign the changelog. Set DEBFULLNAME and DEBEMAIL.")
        return f"{signer}  {formatdate(localtime=True)}"

    def manual_step(self, definition: Definition, version: str, commit: str) -> str:
        if definition.path.name != CHANGELOG:
            return super().manual_step(definition, version, commit)
        return f"Add a changelog entry for {f'a snapshot of `{commit}`' if commit else f'`{version}`'}."

    def next_steps(self, definition: Definition, *, is_changed: bool) -> Iterator[str]:
        if is_changed and definition.path.name == CHANGELOG:
            top = definition.path.parent.parent
            if self._text(top / ".pc/applied-patches").strip():
                yield "The source tree has the old patches applied. Undo them with `quilt pop -af`."
            how = "Repack and import" if self._changelog(definition.path).is_repacked else "Import"
            yield f"{how} the new upstream archive, as with `uscan --download-current-version`."


FORMAT = Debian
