"""A definition and its entries, with the syntax that they were read from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from patchhub.conditions.versions import SCHEMES
from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.sources import Arguments
from patchhub.packaging.formats.nix.syntax import Expr, NixFile
from patchhub.packaging.model import Definition, PatchEntry, Remark, RemarkKind


def remark_at(place: Expr, kind: RemarkKind, message: str) -> Remark:
    return Remark(kind, place.document.name, place.line, message)


@dataclass(frozen=True, kw_only=True)
class NixEntry(PatchEntry):
    place: Expr
    """The path or the fetcher's call."""
    element: Expr
    """The element of a list that leads to it."""

    @classmethod
    def at(cls, place: Expr, element: Expr, **fields: Any) -> Self:  # noqa: ANN401
        return cls(place=place, element=element, file=element.document.name, line=element.line, **fields)


@dataclass(kw_only=True)
class Derivation(Definition):
    place: Expr
    origin: NixFile
    """The file that was read to reach it. `place` may lie in a builder that this calls."""
    terms: Terms = field(default_factory=Terms)
    fetcher: Arguments | None = None
    """The call that gives `source`."""
    patches: list[NixEntry] = field(default_factory=list)
    covers: list[Expr] = field(default_factory=list)
    """The syntax that its entries and remarks account for."""

    @property
    def read_from(self) -> Path:
        return self.origin.path

    @classmethod
    def at(cls, place: Expr, name: str) -> Self:
        file = place.document
        return cls(
            format="nix",
            name=name,
            place=place,
            origin=file,
            path=file.path,
            file=file.name,
            line=place.line,
            scheme=SCHEMES["nix"],
        )

    @property
    def own_path(self) -> Path:
        version = self.terms.version
        is_given = version and version.place.document != self.place.document
        return self.origin.path if is_given else self.path

    def remark(self, place: Expr, kind: RemarkKind, message: str) -> None:
        if (remark := remark_at(place, kind, message)) not in self.remarks:
            self.remarks.append(remark)
        if kind in {"unread", "left"}:
            self.covers.append(place)
