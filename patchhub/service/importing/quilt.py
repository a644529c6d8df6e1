"""A quilt series as a catalog entry."""

import hashlib
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.formats.nix.entries import patch_name
from patchhub.packaging.formats.quilt import read_series
from patchhub.service.catalog.model import CatalogEntry, CatalogPatch
from patchhub.service.core.inputs import NewPatch, Origin, PackageSettings, Upstream, validate
from patchhub.service.importing.model import ImportDraft, ImportedPackage, ImportedPatch
from patchhub.upstream.locations import redact


def quilt_draft(
    series: Path, shown: str, name: str, base: str | None, upstream: Upstream | None
) -> ImportDraft:
    if not (base and upstream):
        raise InputError(
            "A quilt series does not say which upstream and version it is for.",
            hint="Give --name and --base, and for a new package --git, --pypi or --tarball.",
        )
    report = ImportedPackage(name=name, file=shown, line=1, version=base, upstream=redact(upstream.location))
    draft, entries = ImportDraft(report), list[CatalogPatch]()
    sources = read_series(series, None, "")
    words = [(line.split() or [""])[0] for line in series.read_text(errors="surrogateescape").splitlines()]
    for source in sources:
        said, sha256 = source.patch.provenance, hashlib.sha256(source.patch.data).hexdigest()
        taken = {it.patch.name.lower() for it in entries}
        plain = patch_name(source.name)
        names = (plain if n == 1 else f"{plain}-{n}" for n in range(1, len(sources) + 1))
        patch = NewPatch(
            name=next(it for it in names if it.lower() not in taken),
            why=said.reason or said.subject,
            link=said.links[0] if said.links else "",
            purpose="security" if said.cves else "unknown",
        )
        origin = validate(
            Origin, {"base": base, "sha256": sha256, "strip": source.strip, "reverse": source.reverse}
        )
        draft.blobs[sha256] = source.patch.data
        entries.append(CatalogPatch(patch, [origin]))
        report.patches.append(
            ImportedPatch(
                name=patch.name,
                kind="file",
                file=shown,
                line=words.index(source.name) + 1,
                when="",
                why=patch.why,
                base=base,
                origin=source.name,
                strip=source.strip,
            )
        )
    draft.entry = CatalogEntry(name, PackageSettings(upstream=upstream), [], entries)
    return draft
