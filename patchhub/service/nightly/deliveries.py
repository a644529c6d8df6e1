"""Deliver notices to webhooks at least once, with a stable id and a Standard Webhooks signature.

A sender takes a lease on a webhook. Each webhook has its own thread, so a dead receiver delays only its own
notices.
"""

import base64
import hmac
import json
import logging
import re
import secrets
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from queue import Empty, SimpleQueue
from typing import NamedTuple

from sqlalchemy import Select, delete, select, true
from sqlalchemy.orm import Session

from patchhub import settings
from patchhub.errors import StoreError
from patchhub.service.core.hub import Hub
from patchhub.service.nightly.notices import notice_view
from patchhub.service.records import runs
from patchhub.store import queries
from patchhub.store.columns import Json, now
from patchhub.store.tables import Delivery, Notice, Package, Webhook
from patchhub.upstream.http import download

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=10), timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=7)
SECONDS = 20
"""The total timeout of one attempt, however slowly the receiver responds."""
NEVER = datetime(9000, 1, 1, tzinfo=UTC)
"""The `due_at` of a disabled webhook."""

_MAX_RETRY_AFTER = timedelta(days=1)
_LEASE = timedelta(seconds=3 * SECONDS)
_PATH = re.compile(r"(https?://[^/?#\s]+)\S*[^\s:.]")

_log = logging.getLogger(__name__)


class DeliveryAttempt(NamedTuple):
    error: str = ""
    not_before: datetime | None = None
    """The earliest retry that the receiver allows."""


def _attempt_from_status(status: int, wait: float) -> DeliveryAttempt:
    if 200 <= status < 300:
        return DeliveryAttempt()
    if status == 410:
        return DeliveryAttempt(
            "The receiver answered 410, so the webhook is disabled until a ping arrives.", NEVER
        )
    asked = timedelta(seconds=min(wait, _MAX_RETRY_AFTER.total_seconds()))
    return DeliveryAttempt(f"The receiver answered {status}.", now() + asked)


def message(kind: str, text: str, data: Json) -> tuple[str, str]:
    """A message's id and body. `text` is escaped, since chat servers treat < and & in it as markup."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = {"type": kind, "timestamp": now().isoformat(), "text": text, "data": data}
    return f"msg_{secrets.token_hex(16)}", json.dumps(body)


def send(hook: Webhook, key: str, body: str) -> DeliveryAttempt:
    moment, secret = str(int(time.time())), base64.b64decode(hook.secret.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(secret, f"{key}.{moment}.{body}".encode(), "sha256")).decode()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": key,
        "webhook-timestamp": moment,
        "webhook-signature": f"v1,{signature}",
    }
    outcome: SimpleQueue[DeliveryAttempt] = SimpleQueue()

    def post() -> None:
        try:
            outcome.put(
                _attempt_from_status(*download.post(hook.url, body.encode(), headers, guarded=hook.guarded))
            )
        except Exception as error:  # noqa: BLE001
            # The URL's path is left out: for a chat server it holds the secret.
            outcome.put(DeliveryAttempt(_PATH.sub(r"\1/…", str(runs.as_failure(error)))))

    threading.Thread(target=post, daemon=True).start()
    try:
        return outcome.get(timeout=SECONDS)
    except Empty:
        return DeliveryAttempt(f"The receiver did not answer within {SECONDS} seconds.")


def undelivered(hook: Webhook) -> Select[Notice]:
    """The notices not yet queued. Writes are serialized, so none can appear later with a lower id."""
    chosen = Notice.package_id.in_(select(Package.id).where(Package.name.in_(hook.packages)))
    return (
        select(Notice).where(Notice.id > hook.told, chosen if hook.packages else true()).order_by(Notice.id)
    )


def _enqueue(hub: Hub, session: Session, hook: Webhook, newest: int) -> None:
    base = settings.public_url()
    for notice in map(notice_view, session.scalars(undelivered(hook)).all()):
        link = base + notice.path if base else None
        data = notice.model_dump(mode="json") | {"url": link}
        key, body = message("notice", " ".join(filter(None, [notice.title, link])), data)
        session.add(Delivery(webhook_id=hook.id, key=key, body=body, created_by=hub.actor))
    hook.told = newest


def _next(session: Session, hook: Webhook) -> Delivery | None:
    """The oldest delivery with the fewest attempts, so that a rejected one does not block the rest."""
    waiting = select(Delivery).filter_by(webhook_id=hook.id).order_by(Delivery.tries, Delivery.id)
    return session.scalars(waiting.limit(1)).first()


def _due(session: Session) -> tuple[list[Webhook], int]:
    free = queries.select_all(session, Webhook, Webhook.due_at <= now(), Webhook.leased_until <= now())
    newest = queries.last_id(session, Notice) if free else 0
    return [hook for hook in free if hook.told < newest or _next(session, hook)], newest


def start(hub: Hub) -> list[threading.Thread]:
    """Begin to send whatever is due."""
    with hub.db.read() as session:
        if not _due(session)[0]:
            return []
    with hub.db.write() as session:
        hooks, newest = _due(session)
        for hook in hooks:
            _enqueue(hub, session, hook, newest)
            hook.leased_until = now() + _LEASE
    threads = [threading.Thread(target=_drain, args=(hub, hook), daemon=True) for hook in hooks]
    for thread in threads:
        thread.start()
    return threads


def deliver(hub: Hub) -> None:
    """Send whatever is due, and wait until each receiver has accepted all of it or failed once."""
    for thread in start(hub):
        thread.join()


def _drain(hub: Hub, held: Webhook) -> None:
    sent, attempt = None, DeliveryAttempt()
    with suppress(StoreError):  # the lease expires, and the message is sent again
        while True:
            with hub.db.write() as session:
                hook = queries.one(session, Webhook, id=held.id, leased_until=held.leased_until)
                if hook is None:  # the webhook was removed, or our lease expired
                    return
                if sent:
                    _record_attempt(session, hook, sent, attempt)
                sent = None if attempt.error or hub.stopping.is_set() else _next(session, hook)
                held.leased_until = hook.leased_until = now() + _LEASE if sent else now()
            if sent is None:
                break
            attempt = send(hook, sent.key, sent.body)
    if attempt.error:
        _log.warning("The webhook %s failed. %s", held.name, attempt.error)


def _record_attempt(session: Session, hook: Webhook, sent: Delivery, attempt: DeliveryAttempt) -> None:
    hook.last_error = attempt.error
    if not attempt.error:
        queries.forget(session, Delivery, id=sent.id)
        hook.failures, hook.delivered_at = 0, now()
        return
    session.get_one(Delivery, sent.id).tries += 1
    hook.due_at = now() + min(FIRST_PAUSE * 2 ** min(hook.failures, 20), LONGEST_PAUSE)
    hook.due_at = max(hook.due_at, attempt.not_before or hook.due_at)
    hook.failures += 1
    old = delete(Delivery).where(Delivery.webhook_id == hook.id, Delivery.created_at < now() - GIVE_UP_AFTER)
    hook.given_up += len(session.scalars(old.returning(Delivery.id)).all())
