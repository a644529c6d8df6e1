"""A real server under the memory cap refuses what is too large or too often, and goes on serving."""

import base64
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from patchhub.api.bodies import MAX_BODY, MAX_FORM, MAX_JSON_DEPTH, MAX_JSON_VALUES, MAX_UPLOAD_FORM
from patchhub.diff.limits import MAX_BYTES
from patchhub.service.core.inputs import MAX_MATRIX
from tests.api.kit import assert_problem
from tests.limits.kit import PATCHHUB, under_cap

RATE = 100
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PATCHHUB_")}
    env |= {"PATCHHUB_HOME": str(home), "PATCHHUB_RATE_LIMIT": str(RATE)}
    command = under_cap(PATCHHUB, "serve", "--port", "0", "--no-worker")
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://[\d.:]+", line)))
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                client.admin = JSON | {
                    "Authorization": f"Bearer {(home / 'admin-token').read_text().strip()}"
                }
                yield client
                assert client.get("/readyz").status_code == 200
        finally:
            process.terminate()
        said = process.stderr.read()
    assert "Traceback" not in said, said[-3000:]


def megabytes(count):
    return (b"x" * (1 << 20) for _ in range(count))


@pytest.mark.parametrize("path", ["/api/v1/diagnose", "/api/v1/packages", "/sign-in"])
def test_an_announced_size_is_refused_before_any_of_it_is_sent(server, path):
    with socket.create_connection((server.base_url.host, server.base_url.port), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BODY + 1}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 413"


def test_an_upload_that_breaks_off_leaves_no_trace(server):
    with socket.create_connection((server.base_url.host, server.base_url.port), timeout=60) as connection:
        head = b"POST /api/v1/diagnose HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % MAX_BODY
        connection.sendall(head + bytes(MAX_BODY - 1))
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    assert server.post("/api/v1/diagnose", content=megabytes(3)).status_code == 200


def test_a_body_without_a_size_is_cut_off(server):
    refusal = assert_problem(server.post("/api/v1/diagnose", content=megabytes(100)), 413)
    assert (refusal["error"], refusal["detail"]) == ("too-large", "This request may hold at most 64 MB.")


@pytest.mark.parametrize("path", ["/sign-in", "/search"])
def test_the_largest_forms_are_read_and_larger_ones_refused(server, path):
    def plain(size):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return server.post(path, content=iter([b"log=", b"%41" * (size // 3)]), headers=kind).status_code

    def multipart(size):
        return server.post(path, files={"log": (None, "\N{FIRE}".encode() + b"x" * size)}).status_code

    assert {plain(MAX_FORM - 9), multipart(MAX_UPLOAD_FORM - 999)} == {403 if path == "/sign-in" else 200}
    assert plain(MAX_FORM + 9) == multipart(MAX_UPLOAD_FORM) == 413


def test_many_large_bodies_at_once_do_not_fill_the_memory(server):
    with ThreadPoolExecutor(9) as pool:
        answers = list(pool.map(lambda _: server.post("/api/v1/diagnose", content=megabytes(65)), range(9)))
    assert {it.status_code for it in answers} == {413, 429}


@pytest.mark.parametrize(
    ("start", "piece", "end", "limit"),
    [
        (b"[", b"[],", b"1]", f"{MAX_JSON_VALUES:,} JSON values"),
        (b"", b"[", b"", f"{MAX_JSON_DEPTH} levels"),
        (b'{"', b"key", b'": 1}', "2 MB of JSON"),
        (b'{"name": "', b"x", b'"}', "2 MB of JSON"),
    ],
)
def test_json_that_would_swell_is_not_parsed(server, start, piece, end, limit):
    body = start + piece * ((MAX_BODY - 20) // len(piece)) + end
    answer = server.post("/api/v1/packages", content=body, headers=server.admin)
    assert limit in assert_problem(answer, 413)["detail"]


def test_the_largest_patch_passes_and_a_long_name_is_not_echoed(server):
    body = {"name": "big", "base": "1.0", "base64": base64.b64encode(bytes(MAX_BYTES)).decode()}
    answer = server.post("/api/v1/packages/oven/patches", json=body, headers=server.admin)
    assert "no package" in assert_problem(answer, 404)["detail"]
    body = {"name": "x" * 10**6, "upstream": {"git": "/"}}
    answer = server.post("/api/v1/packages", json=body, headers=server.admin)
    assert "name" in assert_problem(answer, 400)["detail"]
    assert len(answer.content) < 50_000


def test_a_matrix_is_counted_before_it_is_made(server):
    matrix = {f"axis{number}": list("0123456789") for number in range(1000)}
    body = {"name": "oven", "upstream": {"git": "/"}, "matrix": matrix}
    answer = server.post("/api/v1/packages", json=body, headers=server.admin)
    assert f"at most {MAX_MATRIX} combinations" in assert_problem(answer, 400)["detail"]


def test_a_flood_behind_a_proxy_stops_only_its_sender(server):
    def ask(forwarded):
        return server.get("/api/v1/runs", headers={"X-Forwarded-For": forwarded})

    answers = [ask(f"198.51.100.{number}, 192.0.2.1") for number in range(RATE + 100)]
    assert all(it.is_success for it in answers[:RATE])
    assert int(next(it for it in answers if it.status_code == 429).headers["Retry-After"]) == 1
    assert ask("192.0.2.2").status_code == 200
