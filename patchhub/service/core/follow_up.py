"""The pass that follows a person's decision, and brings the later releases and the builds up to date."""

from sqlalchemy.orm import Session

from patchhub.service.core.hub import Hub
from patchhub.store import queries
from patchhub.store.tables import Change, Package, Run

RUN_ACTOR = "run:"
_REQUEST = {"build": True}


def follow_up(hub: Hub, session: Session, package: Package) -> None:
    """Queue the pass in the decision's own transaction, unless one is waiting. A run starts no other."""
    waiting = {"kind": "nightly", "package": package.name, "status": "queued"}
    if hub.actor.startswith(RUN_ACTOR):
        return
    if all(run.request != _REQUEST for run in queries.select_all(session, Run, **waiting)):
        seen = queries.last_id(session, Change)
        session.add(Run(**waiting, request=_REQUEST, seen=seen, created_by=hub.actor))
