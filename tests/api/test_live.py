"""Runs while they go on."""

import json
from contextlib import ExitStack

import httpx

from patchhub.api.routes import live
from patchhub.server import create_app
from patchhub.service.records import runs
from tests.api.kit import assert_problem, client_of, serving


def next_event(lines):
    fields = dict(line.split(": ", 1) for line in iter(lines.__next__, "") if line != ":")
    return (fields["event"], json.loads(fields["data"])) if fields else next_event(lines)


def test_lines_are_polled_to_the_end(hub, admin, anyone):
    number = admin.post("/runs").json()["id"]
    for text in "abc":
        runs.append_log(hub, number, text, is_activity=True)
    assert not anyone.get(f"/runs/{number}/lines").json()["ended"]
    admin.post(f"/runs/{number}/cancel")
    first = anyone.get(f"/runs/{number}/lines?limit=2").json()
    rest = anyone.get(f"/runs/{number}/lines?after={first['items'][-1]['id']}").json()
    assert [it["text"] for it in first["items"] + rest["items"]] == list("abc")
    assert (first["ended"], rest["ended"], rest["run"]["status"]) == (False, True, "cancelled")
    resumed = anyone.get(f"/runs/{number}/events", headers={"Last-Event-ID": str(first["items"][-1]["id"])})
    assert resumed.text.count("event: line") == 1
    assert_problem(anyone.get("/runs/9/events"), 404)


def test_more_streams_than_threads_follow_a_run_and_end_with_it(hub, admin, monkeypatch):
    monkeypatch.setattr(live, "MAX_STREAMS", 45)  # the server has 40 threads
    number = admin.post("/runs").json()["id"]
    runs.append_log(hub, number, "one\n\nevent: end", is_activity=False)
    with (
        serving(hub) as url,
        httpx.Client(base_url=f"{url}/api/v1", timeout=60) as client,
        ExitStack() as stack,
    ):
        path = f"/runs/{number}/events"
        streams = [stack.enter_context(client.stream("GET", path)).iter_lines() for _ in range(45)]
        assert {next_event(it)[1]["text"] for it in streams} == {"one\n\nevent: end"}
        assert_problem(client.get(path), 429)
        assert client.head(f"/runs/{number}").status_code == 200
        runs.append_log(hub, number, "two", is_activity=False)
        runs.cancel(hub, number)
        for stream in streams:
            (_, line), (kind, run) = next_event(stream), next_event(stream)
            assert (line["text"], kind, run["status"], list(stream)) == ("two", "end", "cancelled", [])
        assert client.get(path).status_code == 200


def test_a_stream_does_not_hold_up_a_shutdown(hub, admin):
    app, number = create_app(hub), admin.post("/runs").json()["id"]
    app.state.is_ending = iter([False, True]).__next__
    assert client_of(app).get(f"/runs/{number}/events").text == ":\n\n"


def test_runs_are_filtered(admin, hot):
    admin.post("/runs")
    admin.post("/runs", json={"package": "oven"})
    admin.post("/packages/oven/verify", json={"version": "1.0"})
    admin.post("/runs/2/cancel")
    wanted = {"kind=nightly": [2, 1], "package=OVEN": [3, 2], "active=true": [3, 1], "active=false": [2]}
    assert {
        query: [it["id"] for it in admin.get(f"/runs?{query}").json()["items"]] for query in wanted
    } == wanted
