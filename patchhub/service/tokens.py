"""Bearer tokens. Only their hashes are stored."""

import hashlib
import os
import secrets
from datetime import datetime
from pathlib import Path

from sqlalchemy.orm import Session

from patchhub.errors import ExistsError, NotFoundError
from patchhub.service.hub import Hub
from patchhub.service.specs import Name, Spec
from patchhub.service.views import Made, View
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Token


class NewToken(Spec):
    name: Name


class Secret(View):
    name: str
    token: str


class TokenView(Made):
    name: str
    revoked_at: datetime | None


def _hashed(token: str) -> str:
    """A token is 256 random bits, so a fast hash suffices."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _make(hub: Hub, session: Session, name: str) -> Secret:
    if queries.one(session, Token, name=name):
        raise ExistsError(f"A token named {name} exists, or did.", hint="Choose another name.")
    secret = Secret(name=name, token=f"ph_{secrets.token_urlsafe(32)}")
    session.add(Token(name=name, sha256=_hashed(secret.token), created_by=hub.actor))
    hub.record(session, None, "create token", name)
    return secret


def create(hub: Hub, new: NewToken) -> Secret:
    with hub.db.write() as session:
        return _make(hub, session, new.name)


def ensure_first(hub: Hub) -> Path | None:
    """Make the admin token if there never was a token, and return its file if that is there."""
    path = hub.home / "admin-token"
    with hub.db.write() as session:
        if not queries.one(session, Token):
            path.unlink(missing_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(_make(hub, session, "admin").token + "\n")
    return path if path.exists() else None


def revoke(hub: Hub, name: str) -> TokenView:
    with hub.db.write() as session:
        token = queries.one(session, Token, name=name)
        if token is None:
            raise NotFoundError(f"There is no token {name!r}.", hint="`patchhub token list` names them.")
        if token.revoked_at is None:
            token.revoked_at = now()
            hub.record(session, None, "revoke token", name)
    return TokenView.model_validate(token)


def listed(hub: Hub) -> list[TokenView]:
    with hub.db.read() as session:
        return list(map(TokenView.model_validate, queries.every(session, Token)))


def holder(hub: Hub, token: str) -> str | None:
    """The name of a valid token."""
    with hub.db.read() as session:
        found = queries.one(session, Token, sha256=_hashed(token), revoked_at=None)
    return found.name if found else None
