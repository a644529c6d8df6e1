"""Bearer tokens, and the browser sessions that they open. Only hashes are stored."""

import hashlib
import os
import secrets
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator
from sqlalchemy import Row, bindparam, delete, select
from sqlalchemy.orm import Session

from patchhub.errors import ExistsError, NotFoundError
from patchhub.files import replacing, spare_name
from patchhub.service.core.callers import Caller, Role
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Name, Spec
from patchhub.service.core.loaded_package import names
from patchhub.service.core.views import Made, View
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import SignIn, Token

SIGNED_IN_FOR = timedelta(days=14)
_MANAGE = "manage tokens"
_VALID = select(Token.id, Token.name, Token.role, Token.packages).where(
    Token.revoked_at.is_(None), Token.expires_at.is_(None) | (Token.expires_at > bindparam("now"))
)
_OF_TOKEN = _VALID.where(Token.sha256 == bindparam("sha256"))
_OF_SESSION = _VALID.join(SignIn).where(
    SignIn.sha256 == bindparam("sha256"), SignIn.expires_at > bindparam("now")
)


class NewToken(Spec):
    name: Name
    role: Role = "reader"
    packages: list[Name] = Field(default=[], description="The packages of a maintainer.")
    days: int | None = Field(default=None, ge=1, le=36500, description="It expires after this many days.")

    @model_validator(mode="after")
    def _packages_fit(self) -> Self:
        if (self.role == "maintainer") != bool(self.packages):
            raise ValueError("a maintainer needs one package or more, and no other role has any")
        return self


class TokenView(Made):
    name: str
    role: Role
    packages: list[str]
    expires_at: datetime | None
    revoked_at: datetime | None


class Secret(View):
    name: str
    token: str


def _hashed(secret: str) -> str:
    """A secret is 256 random bits, so a fast hash suffices."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _make(hub: Hub, session: Session, new: NewToken) -> Secret:
    if queries.one(session, Token, name=new.name):
        raise ExistsError(f"A token named {new.name} exists, or did.", hint="Choose another name.")
    secret = Secret(name=new.name, token=f"ph_{secrets.token_urlsafe(32)}")
    rights = new.model_dump(include={"role", "packages"})
    expires_at = now() + timedelta(days=new.days) if new.days else None
    session.add(
        Token(
            name=new.name, sha256=_hashed(secret.token), expires_at=expires_at, created_by=hub.actor, **rights
        )
    )
    hub.record(session, None, "create token", new.name, **rights)
    return secret


def create(hub: Hub, new: NewToken) -> Secret:
    hub.caller.require_admin(_MANAGE)
    new = new.model_copy(update={"packages": [names(hub, name)[0] for name in new.packages]})
    with hub.db.write() as session:
        return _make(hub, session, new)


def ensure_first(hub: Hub) -> Path | None:
    """Create the admin token if there never was one. Returns the path of its file, if that exists."""
    path = hub.home / "admin-token"
    with hub.db.write() as session:
        if not (queries.one(session, Token, role="admin") or queries.one(session, Token, name="admin")):
            if os.path.lexists(path):  # it may be the only copy of another database's token
                path.rename(spare_name(path))
            with replacing(path) as draft:
                draft.touch(0o600, exist_ok=False)
                draft.write_text(_make(hub, session, NewToken(name="admin", role="admin")).token + "\n")
    return path if path.exists() else None


def revoke(hub: Hub, name: str) -> TokenView:
    hub.caller.require_admin(_MANAGE)
    with hub.db.write() as session:
        token = queries.one(session, Token, name=name)
        if token is None:
            raise NotFoundError(f"There is no token {name!r}.", hint="`patchhub token list` names them.")
        if token.revoked_at is None:
            token.revoked_at = now()
            hub.record(session, None, "revoke token", name)
    return TokenView.model_validate(token)


def list_tokens(hub: Hub) -> list[TokenView]:
    hub.caller.require_admin(_MANAGE)
    with hub.db.read() as session:
        return list(map(TokenView.model_validate, queries.select_all(session, Token)))


def _caller(token: Row[*tuple[Any, ...]] | None) -> Caller | None:
    if token is None:
        return None
    return Caller(f"token:{token.name}", token.role, frozenset(map(str.lower, token.packages)))


def authenticate(hub: Hub, token: str) -> Caller | None:
    """The caller with this token; None if it is unknown, expired or revoked."""
    return _caller(hub.db.first(_OF_TOKEN, sha256=_hashed(token), now=now()))


def sign_in(hub: Hub, token: str) -> str | None:
    """Trade a valid token for a session's secret, so that the browser need not keep the token."""
    secret = secrets.token_urlsafe(32)
    row = hub.db.first(_OF_TOKEN, sha256=_hashed(token), now=now())
    if not (row and (caller := _caller(row))):
        return None
    with hub.db.write() as session:
        session.execute(delete(SignIn).where(SignIn.expires_at < now()))
        until = now() + SIGNED_IN_FOR
        session.add(SignIn(sha256=_hashed(secret), token_id=row.id, expires_at=until, created_by=caller.name))
    return secret


def signed_in(hub: Hub, secret: str) -> Caller | None:
    return _caller(hub.db.first(_OF_SESSION, sha256=_hashed(secret), now=now()))


def sign_out(hub: Hub, secret: str) -> None:
    with hub.db.write() as session:
        queries.forget(session, SignIn, sha256=_hashed(secret))
