import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from sqlalchemy import update

from patchhub.service.core.hub import Hub
from patchhub.service.nightly import deliveries, start, webhooks
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.status.findings import Finding
from patchhub.store.columns import now
from patchhub.store.tables import Delivery, Notice, Webhook
from tests.api.kit import add_package, assert_problem, night, serving, token

MANUAL = Path(__file__).parents[2] / "docs/notices.md"


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.got.append((self.path, self.headers, body))
        self.send_response(self.server.status(self.path, body))
        self.send_header("Retry-After", self.server.wait)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Receiver) as server:
        server.got, server.status, server.url = [], lambda *_: 204, f"http://127.0.0.1:{server.server_port}"
        server.wait = "0"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def add(hub, receiver, name="chat"):
    webhooks.add(hub, webhooks.NewWebhook(name=name, url=f"{receiver.url}/{name}"))


def tell(hub, *messages):
    run = start.start(hub, None, NightlyRequest()).id
    with hub.db.write() as session:
        for message in messages:
            finding = Finding.of_fault("oven", message).model_dump()
            session.add(Notice(run_id=run, package_id=1, finding=finding, created_by="test"))


def messages(receiver, name="chat"):
    return [
        json.loads(body)["data"]["finding"]["message"] for path, _, body in receiver.got if path == f"/{name}"
    ]


def set_all(hub, table, **values):
    with hub.db.write() as session:
        session.execute(update(table).values(**values))


def test_a_night_sends_each_new_cause_once_and_signed(hub, admin, hot, upstream, receiver):
    add_package(hub, upstream, "kiln")
    body = {"name": "chat", "url": receiver.url, "packages": ["OVEN"]}
    secret = admin.post("/webhooks", json=body).json()["secret"]
    assert_problem(admin.post("/webhooks", json=body), 409)
    upstream.commit({"oven.c": "fn main() {}\n"}, tag="v2.0")
    night(hub)
    add(hub, receiver, "late")
    night(hub)
    ((_, headers, sent),) = receiver.got
    manual = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], manual)
    assert [manual["is_genuine"](secret, headers, it) for it in (sent, sent + b" ")] == [True, False]
    assert json.loads(sent)["text"] == "oven hot on 2.0: conflict"
    assert secret not in admin.get("/webhooks").text + admin.get("/history").text


def test_retries_back_off_outlive_a_restart_and_keep_their_id(hub, hot, receiver):
    add(hub, receiver)
    tell(hub, "one")
    receiver.status, pauses = lambda *_: 503, []
    for _ in range(3):
        set_all(hub, Webhook, due_at=now())
        deliveries.deliver(hub)
        deliveries.deliver(hub)
        (view,) = webhooks.list_webhooks(hub)
        pauses.append((view.next_try - now()).total_seconds())
    assert pauses == pytest.approx([10, 20, 40], abs=5)
    assert (view.waiting, view.last_error, len(receiver.got)) == (1, "The receiver answered 503.", 3)
    receiver.status = lambda *_: 200
    set_all(hub, Webhook, due_at=now())
    deliveries.deliver(restarted := Hub.open())
    restarted.db.close()
    assert len({(headers["webhook-id"], body) for _, headers, body in receiver.got}) == 1
    assert [(it.waiting, it.last_error, it.next_try) for it in webhooks.list_webhooks(hub)] == [(0, "", None)]


def test_a_refused_message_blocks_no_other_and_is_given_up_in_the_end(hub, hot, receiver):
    add(hub, receiver)
    tell(hub, "poison", "two", "three")
    receiver.status = lambda _, body: 400 if b"poison" in body else 200
    deliveries.deliver(hub)
    set_all(hub, Webhook, due_at=now())
    set_all(hub, Delivery, created_at=now() - timedelta(days=8))
    deliveries.deliver(hub)
    assert messages(receiver) == ["poison", "two", "three", "poison"]
    assert [(it.waiting, it.given_up) for it in webhooks.list_webhooks(hub)] == [(0, 1)]


def test_many_senders_send_each_notice_once_and_outlast_a_killed_one(hub, hot, receiver):
    add(hub, receiver)
    tell(hub, *"abcdef")
    set_all(hub, Webhook, leased_until=now() + timedelta(minutes=1))
    deliveries.deliver(hub)
    assert receiver.got == []
    set_all(hub, Webhook, leased_until=now())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(deliveries.deliver, [hub] * 8))
    assert messages(receiver) == list("abcdef")


def test_a_silent_receiver_holds_up_no_other(hub, hot, receiver, monkeypatch):
    released = threading.Event()
    receiver.status = lambda path, _: 200 if path != "/silent" or released.wait(60) else 500
    add(hub, receiver, "silent")
    add(hub, receiver)
    tell(hub, "one", "two")
    silent, chat = deliveries.start(hub)
    chat.join()
    assert (messages(receiver), silent.is_alive()) == (["one", "two"], True)
    monkeypatch.setattr(deliveries, "SECONDS", 0.1)
    assert "did not answer" in webhooks.ping(hub, "silent").last_error
    assert webhooks.remove(hub, "silent").waiting == 2
    released.set()
    silent.join()
    assert [it.name for it in webhooks.list_webhooks(hub)] == ["chat"]


def test_a_worker_sends_by_itself(hub, hot, receiver, worker):
    arrived = threading.Event()
    receiver.status = lambda *_: arrived.set() or 200
    add(hub, receiver)
    tell(hub, "one")
    assert arrived.wait(60)


def test_only_a_shell_can_name_a_private_address(hub, admin, receiver, monkeypatch):
    admin.post("/webhooks", json={"name": "api", "url": f"{receiver.url}/key-in-the-path"})
    monkeypatch.delenv("PATCHHUB_ALLOW")
    for url in (receiver.url, "file:///nowhere", "git://127.0.0.1/x"):
        assert_problem(admin.post("/webhooks", json={"name": "x", "url": url}), 400)
    error = admin.post("/webhooks/api/ping").json()["last_error"]
    assert "private address" in error
    assert "key-in-the-path" not in error
    assert receiver.got == []
    add(hub, receiver)
    assert admin.post("/webhooks/chat/ping").json()["last_error"] == ""
    assert json.loads(receiver.got[0][2])["type"] == "ping"


@pytest.mark.parametrize("through_server", [False, True])
def test_the_commands(hub, cli, hot, receiver, monkeypatch, through_server):
    with serving(hub) if through_server else nullcontext("") as url:
        monkeypatch.setenv("PATCHHUB_URL", url)
        monkeypatch.setenv("PATCHHUB_TOKEN", token(hub, "boss", "admin"))
        assert cli("webhook", "add", "chat", receiver.url, "--package", "oven").out.startswith("whsec_")
        assert cli.json("webhook", "ping", "chat")["last_error"] == ""
        receiver.status = lambda *_: 404
        assert "answered 404" in cli("webhook", "ping", "chat", code=1).out
        tell(hub, "one")
        assert "The receiver answered 404. 1 waiting" in cli("webhook", "list").out
        cli("webhook", "remove", "chat")
        cli("webhook", "remove", "chat", code=2)
        assert cli.json("webhook", "list") == {"webhooks": []}


@pytest.mark.parametrize("as_date", [False, True])
def test_a_busy_receiver_says_when_to_try_again(hub, hot, receiver, as_date):
    then = now() + timedelta(hours=3)
    receiver.status = lambda *_: 429
    receiver.wait = format_datetime(then, usegmt=True) if as_date else str(3 * 3600)
    add(hub, receiver)
    tell(hub, "one")
    deliveries.deliver(hub)
    assert abs(webhooks.list_webhooks(hub)[0].next_try - then) < timedelta(minutes=30)


def test_a_receiver_that_is_gone_is_left_alone_until_a_ping_arrives(hub, hot, receiver):
    receiver.status = lambda *_: 410
    add(hub, receiver)
    for message in ("one", "two"):
        tell(hub, message)
        deliveries.deliver(hub)
    (hook,) = webhooks.list_webhooks(hub)
    assert (hook.disabled, hook.next_try, hook.waiting, messages(receiver)) == (True, None, 2, ["one"])
    receiver.status = lambda *_: 204
    assert not webhooks.ping(hub, "chat").disabled
    receiver.got.clear()
    deliveries.deliver(hub)
    assert sorted(messages(receiver)) == ["one", "two"]
