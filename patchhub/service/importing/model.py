"""What an import is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from patchhub.packaging.model import Remark
from patchhub.service.catalog.model import CatalogEntry
from patchhub.service.core.inputs import Folder, Location, Name, Pattern, Spec, Upstream, Word, validate
from patchhub.service.core.views import Public, View


class ImportOptions(Spec):
    package: str | None = Field(default=None, description="Only the package of this name or attribute.")
    name: Name | None = Field(default=None, description="The name for the package.")
    git: Location | None = Field(default=None, description="A repository to use in place of the source.")
    pypi: Name | None = Field(default=None, description="A PyPI project to use in place of the source.")
    tarball: Pattern | None = Field(default=None, description="A URL with {version}, in place of the source.")
    base: Word | None = Field(default=None, description="The version that the patches are for.")
    substitutions: bool = Field(default=True, description="Import literal substituteInPlace commands.")
    partial: bool = Field(default=False, description="Load a package even without its unreadable patches.")
    force: bool = Field(default=False, description="Let the files win wherever the store differs.")
    dry_run: bool = Field(default=False, description="Only report what would be loaded.")

    @property
    def upstream(self) -> Upstream | None:
        named = self.model_dump(include={"git", "pypi", "tarball"}, exclude_none=True)
        return validate(Upstream, named) if named else None


class ArchiveOptions(ImportOptions):
    path: Folder = Field(
        default="", description="The file or folder of the archive to import; by default all."
    )
    cwd: Folder = Field(default="", description="The folder of the archive from which files are named.")


class ImportedPatch(View):
    name: str
    kind: Literal["file", "url", "substitution"]
    file: str
    line: int
    when: str
    why: Public[str]
    base: str
    origin: str
    """The patch file, the URL, or the files of a substitution."""
    strip: int | None = None
    directory: str = ""
    source: str = ""
    parameters: list[str] = []


class ImportedPackage(View):
    name: str
    file: str
    line: int
    version: str
    upstream: str = ""
    subdir: str = ""
    status: Literal["loaded", "ready", "held", "empty"] = "ready"
    """`ready` is for a dry run. A `held` package is not loaded, for the reasons in `problems`.

    An `empty` one has only edits that stay in the expression."""
    problems: list[str] = []
    patches: list[ImportedPatch] = []
    remarks: list[Remark] = []
    changes: list[str] = []
    clashes: list[str] = []
    notes: list[str] = []

    def hold(self, problem: str) -> None:
        self.status = "held"
        self.problems.append(problem)


class Imported(View):
    packages: list[ImportedPackage]
    remarks: list[Remark]
    """What belongs to no package."""
    needs_person: bool


@dataclass
class ImportDraft:
    """A package on its way into the store. With no entry, it is held."""

    report: ImportedPackage
    entry: CatalogEntry | None = None
    blobs: dict[str, bytes] = field(default_factory=dict)
    causes: list[str] = field(default_factory=list)
    """Why it is held, besides its unread entries, without the options that would help."""
