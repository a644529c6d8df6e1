"""Readiness, metrics, logs and shutdown."""

import json
import logging
import signal
import socket
import threading

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from patchhub import logs
from patchhub.server import create_app
from patchhub.service.records import runs, tokens, workers
from patchhub.service.records.workers import QUEUES, Heartbeat
from tests.jobs.kit import Process, night, until
from tests.kit import oven


def client_of(hub):
    return TestClient(create_app(hub), base_url="http://127.0.0.1")


def scraped(client):
    answer = client.get("/metrics")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    return {
        " ".join([it.name.removeprefix("patchhub_"), *it.labels.values()]): it.value
        for family in text_string_to_metric_families(answer.text)
        for it in family.samples
    }


def test_metrics_tell_what_other_processes_stored(database, hub, cli, stocked):
    client = client_of(hub)
    stocked.commit(oven(s3=33, s5='"gone"'), tag="v1.2")
    cli.night(code=1)
    night(hub)
    Heartbeat(hub, ())
    (present := Heartbeat(hub, ["rebase", "build"])).beat(["run 3: survey"], {"build": 7})
    found = scraped(client)
    present.leave()
    expected = {
        "packages": 1,
        "findings conflict": 0,
        "findings review": 1,
        "inbox": 1,
        "runs nightly done": 2,
        "runs nightly queued": 1,
        "runs verify failed": 0,
        "workers build": 1,
        "workers gpu": 0,
        "tasks_waiting build": 7,
        "tasks_running": 1,
    }
    assert {name: found[name] for name in expected} == expected
    assert 0 < found["oldest_active_run_age_seconds"] < found["last_night_age_seconds"] < float("inf")
    assert {name.split()[1] for name in found if name.startswith("workers")} == set(QUEUES)


def test_a_pass_over_one_package_is_no_night(hub, cli, package):
    cli.night("oven")
    assert scraped(client_of(hub))["last_night_age_seconds"] == float("inf")


def test_private_mode_covers_metrics_and_not_readiness(hub, monkeypatch):
    monkeypatch.setenv("PATCHHUB_PRIVATE", "1")
    client, token = client_of(hub), tokens.create(hub, tokens.NewToken(name="prometheus")).token
    assert [client.get(it).status_code for it in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
    assert client.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status_code == 200


def test_a_server_is_not_ready_once_a_newer_one_has_migrated(database, hub):
    client = client_of(hub)
    assert client.get("/readyz").json() == {"status": "ready"}
    with hub.db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert (answer := client.get("/readyz")).status_code == 503
    assert "9999" in answer.json()["detail"]


@pytest.mark.postgres
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_server_lives_and_is_not_ready_while_its_database_is_away(database, hub, postgres):
    client = client_of(hub)
    postgres.stop()
    try:
        assert [client.get(it).status_code for it in ("/healthz", "/readyz", "/metrics")] == [200, 503, 503]
        assert postgres.folder not in client.get("/readyz").text
    finally:
        postgres.start()
    assert client.get("/readyz").status_code == 200


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("form", ["text", "json"])
def test_no_credential_reaches_the_log(form, monkeypatch):
    def fail():
        raise RuntimeError("postgresql://me:hunter2@db/x, password=hunter2, Authorization: Bearer hunter2")

    monkeypatch.setenv("PATCHHUB_LOG_FORMAT", form)
    lines = []
    with logs.written_to(lines.append):
        with logs.about(run=4, package="oven"):
            logging.getLogger("dbos").warning(
                "%s\nph_%s", "https://hunter2@h/r?token=hunter2", "hunter2".ljust(43, "x")
            )
        (thread := threading.Thread(target=fail)).start()
        thread.join()
    assert "hunter2" not in "".join(lines)
    if form == "text":
        assert lines[0] == "warning: run 4: https://h/r?token=***\nph_***"
    else:
        first, second = map(json.loads, lines)
        assert [first[it] for it in ("level", "logger", "run", "package")] == ["warning", "dbos", 4, "oven"]
        assert "run" not in second
        assert "RuntimeError" in second["traceback"]


def test_a_failed_start_is_a_log_line_too(cli, monkeypatch):
    monkeypatch.setenv("PATCHHUB_LOG_FORMAT", "yaml")
    assert "text or json" in cli("worker", code=2).err
    monkeypatch.setenv("PATCHHUB_LOG_FORMAT", "json")
    monkeypatch.setenv("PATCHHUB_SCHEDULE", "at dusk")
    line = json.loads(cli("worker", code=2).err)
    assert (line["level"], "PATCHHUB_SCHEDULE" in line["message"]) == ("error", True)


@pytest.mark.usefixtures("toolchains")
def test_sigterm_ends_a_build_and_hands_it_on(hub, cli, upstream, serve, tmp_path):
    """The build would outlast the test. A server that is stopped in it hands it to a worker, and so on."""
    upstream.commit(oven(), tag="v1.0")
    (folder := tmp_path / "oven").mkdir()
    (folder / "hot.patch").write_bytes(upstream.diff(oven(s5=50)))
    (folder / "package.toml").write_text(
        f'upstream.git = "{upstream.path}"\nbuild.command = "echo baking; sleep 1000"\n'
        '[[patch]]\nname = "hot"\nfile = "hot.patch"\nbase = "1.0"\n'
    )

    def stop_in_the_build(process, seen):
        until(lambda: any("baking" in it.text for it in runs.lines(hub, 1, seen)))
        cli("worker", "--check")
        process.popen.send_signal(signal.SIGTERM)
        assert process.popen.wait(120) == 0
        assert (workers.alive(hub), runs.get(hub, 1).status) == ([], "queued")
        cli("worker", "--check", code=1)
        return runs.lines(hub, 1)[-1].id

    server, client = serve("--sync", folder, "--nightly", PATCHHUB_LOG_FORMAT="json")
    assert client.get("/readyz").status_code == 200
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(b"not HTTP\r\n\r\n")
        connection.recv(100)
    seen = stop_in_the_build(server, 0)
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert {(it["run"], it["package"]) for it in lines if "package" in it} == {(1, "oven")}
    assert [it["logger"] for it in lines if it["level"] != "info"] == ["uvicorn.error"]

    with Process(tmp_path / "worker.log", "worker") as worker:
        stop_in_the_build(worker, seen)
    assert worker.log.read_text().endswith("Stopped.\n")
    assert "Traceback" not in worker.log.read_text()
    assert cli.json("package", "show", "oven")["findings"] == []


def test_sigterm_lets_a_request_end(hub, serve):
    server, client = serve("--no-worker")
    token, body = (hub.home / "admin-token").read_text().strip(), b'{"name": "late"}'
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(
            f"POST /api/v1/tokens HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
            "Expect: 100-continue\r\n\r\n".encode()
        )
        assert b"100 Continue" in connection.recv(1000)
        server.popen.send_signal(signal.SIGTERM)

        def is_closed():
            with socket.socket() as other:
                return other.connect_ex(("127.0.0.1", client.base_url.port))

        until(is_closed)
        connection.sendall(body)
        assert b"201 Created" in connection.recv(1000)
    assert server.popen.wait(120) == 0
