"""Servers for the commands and the client to talk to."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

PATCHHUB = str(Path(sys.executable).with_name("patchhub"))


class Served:
    """`patchhub serve` as a process of its own."""

    def __init__(self, folder, *options):
        self.home, self._log, self._options, self.url = folder / "server", folder / "server.log", options, ""
        self._env = os.environ | {"PATCHHUB_HOME": str(self.home), "PATCHHUB_ALLOW": f"127.0.0.1,{folder}"}

    def start(self, *options):
        """After a stop, it takes the same port again."""
        command = [PATCHHUB, "serve", "--port", self.url.rpartition(":")[2] or "0", *options]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, env=self._env, stderr=log, cwd="/")
        while not (found := re.search(r"http://127\.0\.0\.1:\d+", self._log.read_text())):
            assert self._process.poll() is None, self._log.read_text()
            time.sleep(0.05)
        self.url, self.token = found[0], (self.home / "admin-token").read_text().strip()
        httpx.get(f"{self.url}/healthz", timeout=60).raise_for_status()

    def stop(self):
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()
        assert "Traceback" not in self._log.read_text(), self._log.read_text()

    def __enter__(self):
        self.start(*self._options)
        return self

    def __exit__(self, *_):
        self.stop()


class _Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append(self)
        if (answer := self.server.answer(self)) is None:
            return
        status, headers, body = answer
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def scripted(answer, tls=None):
    """A server whose `answer(request)` gives status, headers and body; or None, to hang up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Scripted) as server:
        server.asked, server.answer, server.url = [], answer, f"http://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def relay(url, request):
    """What the server at `url` answers to a GET, for a scripted proxy to change."""
    wanted = {name: request.headers[name] for name in ("If-None-Match",) if name in request.headers}
    got = httpx.get(url + request.path, headers=wanted)
    return (
        got.status_code,
        {it: got.headers[it] for it in ("ETag", "Content-Type") if it in got.headers},
        got.content,
    )


def with_more(data):
    """An answer as a newer server might give it. Maps with keys of the user's own stay as they are."""
    if isinstance(data, dict):
        own = {
            "axes",
            "matrix",
            "sources",
            "toolchains",
            "builds",
            "provenance",
            "evidence",
            "env",
            "details",
        }
        more = {key: it if key in own else with_more(it) for key, it in data.items()}
        return more | {"from_the_future": [1]}
    return list(map(with_more, data)) if isinstance(data, list) else data
