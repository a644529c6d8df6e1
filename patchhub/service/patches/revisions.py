"""Storing a revision."""

from dataclasses import asdict, dataclass

from sqlalchemy.orm import Session

from patchhub.diff import change_id, read_patch
from patchhub.diff.tree import Files
from patchhub.service.core.views import as_json
from patchhub.store import queries
from patchhub.store.tables import Patch, Revision


@dataclass(frozen=True)
class Draft:
    """A revision that is not stored yet. `data` is -p1 from the package's top, and applies to `before`."""

    kind: str
    data: bytes
    before: Files
    base: str
    base_commit: str
    parent: Revision | None = None
    received: bytes | None = None
    notes: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()

    def store(self, session: Session, patch: Patch, actor: str) -> Revision:
        """Store the revision. A generated one is reused if its bytes, parent and pre-images are the same."""
        sha256 = queries.put_blob(session, self.data)
        received = None if self.received is None else queries.put_blob(session, self.received)
        preimages = queries.put_files(session, self.before)
        parent_id = self.parent.id if self.parent else None
        if self.kind in {"rebased", "proposed", "rendered"}:
            for twin in queries.select_all(
                session, Revision, patch_id=patch.id, sha256=sha256, kind=self.kind
            ):
                if (twin.parent_id, twin.preimages) == (parent_id, preimages):
                    return twin
        parsed = read_patch(self.data)
        revision = Revision(
            patch_id=patch.id,
            parent_id=parent_id,
            kind=self.kind,
            sha256=sha256,
            received=received,
            base=self.base,
            base_commit=self.base_commit,
            preimages=preimages,
            change_id=change_id(self.data),
            binary=any(part.binary for part in parsed.files),
            provenance=as_json(asdict(parsed.provenance)),
            notes=as_json(self.notes),
            alerts=as_json(self.alerts),
            created_by=actor,
        )
        session.add(revision)
        session.flush()
        return revision
