"""Manage webhooks. Only an admin sees them, since a webhook's URL is often a secret."""

import base64
import re
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from patchhub.errors import ExistsError, NotFoundError
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Location, Name, Spec
from patchhub.service.core.loaded_package import names
from patchhub.service.core.views import Made, View
from patchhub.service.nightly import deliveries
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Delivery, Notice, Webhook
from patchhub.upstream.http import guard
from patchhub.upstream.locations import redact

_MANAGE = "manage webhooks"


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+\S*", url):
        raise ValueError("write an address such as https://HOST/PATH")
    return url


class NewWebhook(Spec):
    name: Name
    url: Annotated[Location, AfterValidator(_web_address)]
    packages: list[Name] = Field(default=[], description="Notify only about these; by default all.")


class WebhookSecret(View):
    name: str
    secret: str = Field(description="The key of the signatures.")


class WebhookView(Made):
    name: str
    url: str
    packages: list[str]
    waiting: int = Field(description="Notices that have yet to be delivered.")
    given_up: int = Field(description="Notices dropped after a week of retries.")
    delivered_at: datetime | None
    last_error: str = Field(description="Empty if the last try succeeded.")
    next_try: datetime | None
    disabled: bool = Field(
        default=False, description="Its receiver answered 410. A successful ping re-enables it."
    )


def _view(session: Session, hook: Webhook) -> WebhookView:
    waiting = queries.count(session, select(Delivery).filter_by(webhook_id=hook.id))
    waiting += queries.count(session, deliveries.undelivered(hook))
    stored = WebhookView.model_fields.keys() - {"url", "waiting", "next_try", "disabled"}
    disabled = hook.due_at == deliveries.NEVER
    return WebhookView(
        url=redact(hook.url),
        waiting=waiting,
        next_try=hook.due_at if waiting and not disabled else None,
        disabled=disabled,
        **{name: getattr(hook, name) for name in stored},
    )


def _row(session: Session, name: str) -> Webhook:
    if hook := queries.one(session, Webhook, name=name):
        return hook
    raise NotFoundError(f"There is no webhook {name!r}.", hint="`patchhub webhook list` names them.")


def add(hub: Hub, new: NewWebhook) -> WebhookSecret:
    """Add a webhook. It gets only the notices that are made from now on."""
    hub.caller.require_admin(_MANAGE)
    packages = list(dict.fromkeys(names(hub, name)[0] for name in new.packages))
    if not hub.caller.local:
        guard.check(new.url)
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with hub.db.write() as session:
        if queries.one(session, Webhook, name=new.name):
            raise ExistsError(f"The webhook {new.name} exists.", hint="Choose another name, or remove it.")
        session.add(
            Webhook(
                name=new.name,
                url=new.url,
                secret=secret,
                packages=packages,
                guarded=not hub.caller.local,
                told=queries.last_id(session, Notice),
                created_by=hub.actor,
            )
        )
        hub.record(session, None, "add webhook", new.name, packages=packages)
    return WebhookSecret(name=new.name, secret=secret)


def list_webhooks(hub: Hub) -> list[WebhookView]:
    hub.caller.require_admin(_MANAGE)
    with hub.db.read() as session:
        return [_view(session, hook) for hook in queries.select_all(session, Webhook)]


def remove(hub: Hub, name: str) -> WebhookView:
    """Remove a webhook and its undelivered messages."""
    hub.caller.require_admin(_MANAGE)
    with hub.db.write() as session:
        view = _view(session, hook := _row(session, name))
        queries.forget(session, Delivery, webhook_id=hook.id)
        session.delete(hook)
        hub.record(session, None, "remove webhook", name)
    return view


def ping(hub: Hub, name: str) -> WebhookView:
    """Send a signed test message. Success re-enables the webhook and resets its backoff."""
    hub.caller.require_admin(_MANAGE)
    with hub.db.read() as session:
        hook = _row(session, name)
    tried = deliveries.send(hook, *deliveries.message("ping", f"This is a test of the webhook {name}.", {}))
    with hub.db.write() as session:
        hook = _row(session, name)
        hook.last_error = tried.error
        if tried.not_before == deliveries.NEVER:
            hook.due_at = deliveries.NEVER
        elif not tried.error:
            hook.failures, hook.due_at, hook.delivered_at = 0, now(), now()
        return _view(session, hook)
