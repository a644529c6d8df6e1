"""A server that answers as a test says, and a real Gitea."""

import json
import os
import shutil
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx

from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.conda import Conda
from tests.builder.kit import CACHE
from tests.kit import free_port

_SETTINGS = """\
RUN_USER = {user}
[server]
PROTOCOL = https
CERT_FILE = {folder}/cert.pem
KEY_FILE = {folder}/key.pem
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = https://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        address, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = SimpleNamespace(
            method=self.command,
            path=address.path,
            query=dict(parse_qsl(address.query)),
            body=json.loads(body) if body else None,
            headers=self.headers,
        )
        self.server.calls.append(call)
        status, data, headers = self.server.answer(call)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    do_GET = do_POST = do_PATCH = do_PUT = _answer  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def json_server(answer):
    """`answer` turns a call into a status, data and headers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.calls, server.url = answer, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Gitea:
    """It has the users `team` and `bot`, speaks HTTPS, and gives two items a page."""

    def __init__(self, folder):
        self.folder, self.host = folder, f"127.0.0.1:{(port := free_port())}"
        self.url, self.certificate = f"https://{self.host}", folder / "cert.pem"
        conda = Conda(Cache(CACHE), print)
        shutil.copy(conda.layer(conda.lock(["gitea=1.25"]), "/opt/gitea") / "bin/gitea", folder)
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        shutil.chown(folder, self._user or os.geteuid())
        (folder / "app.ini").write_text(_SETTINGS.format(user=folder.owner(), folder=folder, port=port))
        shutil.chown(folder / "app.ini", folder.owner())
        self._run("cert", "--host", "127.0.0.1", "--ca", "--ecdsa-curve", "P256")
        self._run("migrate")
        self.tokens = {name: self._add_user(name) for name in ("team", "bot")}
        trusted = ssl.create_default_context(cafile=self.certificate)
        self._client = httpx.Client(base_url=f"{self.url}/api", verify=trusted, trust_env=False, timeout=60)

    def start(self, *args, **more):
        env = {"HOME": str(self.folder), "USER": self.folder.owner(), "PATH": os.defpath}
        command = [self.folder / "gitea", "-w", self.folder, "-c", self.folder / "app.ini", *args]
        return subprocess.Popen(command, cwd=self.folder, env=env, user=self._user, **more)

    def _run(self, *args):
        with self.start(*args, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            said = process.communicate()[0]
        assert not process.returncode, said
        return said

    def _add_user(self, name):
        who = ("--username", name, "--email", f"{name}@example.org", "--must-change-password=false")
        said = self._run("admin", "user", "create", *who, "--random-password", "--access-token")
        return next(word for word in said.split() if len(word) == 40)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self._client.get("/healthz").is_success
        return False

    def send(self, method, path, *, user="team", **body):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return self._client.request(method, f"/v1{path}", headers=headers, json=body or None)

    def __call__(self, method, path, **more):
        answer = self.send(method, path, **more)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def address(self, project, user=None):
        return f"https://{f'{user}:{self.tokens[user]}@' if user else ''}{self.host}/{project}.git"

    def pulls(self, project):
        found = []
        while page := self("GET", f"/repos/{project}/pulls?state=all&sort=oldest&page={len(found) // 2 + 1}"):
            found += page
            if len(page) < 2:
                break
        return sorted(found, key=lambda it: it["number"])

    def merge(self, project, number):
        """It first checks in the background whether it can."""
        until(lambda: self.send("POST", f"/repos/{project}/pulls/{number}/merge", Do="squash").is_success)


def until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@contextmanager
def gitea_server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        gitea = Gitea(Path(folder))
        with gitea.start("web", stdout=subprocess.DEVNULL) as process:
            try:
                until(lambda: process.poll() is not None or gitea.is_ready())
                yield gitea
            finally:
                process.kill()
