"""What can go wrong between a command and its server."""

import json
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager

import pytest

from patchhub import errors
from patchhub.cli.server_option import LOCAL
from patchhub.client import connection
from tests.cli.kit import PATCHHUB, Served, relay, scripted, with_more
from tests.kit import oven

HTML = {"Content-Type": "text/html"}
EMPTY = 200, {}, {"items": [], "total": 0, "next_offset": None}


@pytest.fixture
def closed():
    """An address at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_no_local_store_stands_in_for_a_server(cli, closed, tmp_path, monkeypatch):
    for line in (
        f"--server {closed} package list",
        f"package --server={closed} list",
        f"runs --server {closed}",
    ):
        assert cli.json(*line.split(), code=3)["error"] == "no-server"
    for url in ("", closed.removeprefix("http://"), closed.replace("//", "//ann:secret@")):
        assert "secret" not in cli("package", "list", "--server", url, code=2).err
    assert "--server" in cli.json("apply", "fix.patch", "--server", closed, code=2)["hint"]
    monkeypatch.setenv("PATCHHUB_URL", closed)
    for line in LOCAL:
        file = ["file"] * (line in {"backup", "restore"})
        assert "PATCHHUB_URL" in cli(*line.split(), *file, code=2).err
    assert "fix.patch" in cli("apply", "fix.patch", "--dir=.", code=2).err
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    "url", ["ftp://a", "http://", "http://[", "http://a b", "http://a:99999", "http://a?b"]
)
def test_what_is_no_address_is_refused_before_any_request(url):
    with pytest.raises(errors.InputError, match="not the address"):
        connection.Connection(url, None)


def test_a_local_command_loads_nothing_of_the_way_to_a_server(cli, package):
    probe = "import sys, patchhub.cli.main as it; assert it._run() == 0; print(*sys.modules)"
    command = [sys.executable, "-c", probe, "resolve", "oven", "1.0"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "patchhub.service.serving.resolve" in loaded
    assert not loaded & {"fastapi", "starlette", "dbos", "patchhub.client", "patchhub.cli.routes"}


def test_the_token_comes_from_a_variable_or_a_file_and_is_never_shown(cli, tmp_path, monkeypatch):
    with scripted(lambda _: EMPTY) as server:
        monkeypatch.setenv("PATCHHUB_URL", f"{server.url}/under/api/v1/")
        (tmp_path / "token").write_bytes(b"\xef\xbb\xbfph_secret\r\n")
        monkeypatch.setenv("PATCHHUB_TOKEN_FILE", str(tmp_path / "token"))
        cli("token", "list")
        (asked,) = server.asked
        assert asked.headers["Authorization"] == "Bearer ph_secret"
        assert asked.path.startswith("/under/api/v1/tokens?")
        for file, token in (
            ("ph_secret", ""),
            ("", "ph_secret\nX: y"),
            (str(tmp_path / "token"), "ph_secret"),
        ):
            monkeypatch.setenv("PATCHHUB_TOKEN_FILE", file)
            monkeypatch.setenv("PATCHHUB_TOKEN", token)
            assert "secret" not in cli("token", "list", code=2).err
        assert len(server.asked) == 1


@pytest.mark.parametrize("status", [301, 303, 307])
def test_no_redirect_is_followed(cli, monkeypatch, status):
    monkeypatch.setenv("PATCHHUB_TOKEN", "ph_secret")
    with (
        scripted(lambda _: EMPTY) as other,
        scripted(lambda it: (status, {"Location": other.url + it.path}, b"")) as server,
    ):
        assert f"redirects to {other.url} " in cli("token", "list", "--server", server.url, code=3).err
        cli("token", "create", "ci", "--server", server.url, code=3)
    assert other.asked == []


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((502, HTML, b"<h1>Bad Gateway</h1>"), "502 Bad Gateway"),
        ((404, {}, {"message": "Not here"}), "Check the address"),
        ((413, HTML, b"<h1>nginx</h1>"), "proxy's limit"),
        ((200, HTML, b"<form>Sign in</form>"), "it is a web page"),
        ((200, {}, b"[]"), "JSON object"),
        ((200, {}, {"name": "ci"}), "token: is missing"),
        ((200, {"Content-Length": 999}, b"{"), "may have been made"),
        (None, "may have been made"),
    ],
)
def test_an_answer_that_is_not_patchhubs_is_a_fault(cli, answer, said):
    with scripted(lambda _: answer) as server:
        failed = cli("token", "create", "ci", "--server", server.url, "--json", code=3)
    assert json.loads(failed.out)["error"] == "no-server"
    assert said in failed.err
    assert "<" not in failed.err
    assert len(server.asked) == 1


def test_a_silent_server_is_given_up(cli, monkeypatch):
    monkeypatch.setenv("PATCHHUB_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "did not answer in 1 s" in cli("package", "list", "--server", url, code=3).err


def test_an_untrusted_certificate_names_the_setting_that_helps(cli, closed, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split()
    subprocess.run([*request, "-keyout", key, "-out", certificate], capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with scripted(lambda _: EMPTY, context) as server:
        for url, is_named in ((server.url, True), (closed, False)):
            assert ("SSL_CERT_FILE" in cli.json("runs", "--server", url, code=3)["hint"]) == is_named


def test_a_rate_limit_is_waited_out(cli):
    answers = iter([(429, {"Retry-After": "1"}, b""), EMPTY])
    with scripted(lambda _: next(answers)) as server:
        assert cli.json("package", "list", "--server", server.url) == {"packages": []}


@pytest.mark.parametrize("name", ["hot/revisions", "..", "", "\udcff"])
def test_a_name_cannot_lead_to_another_route(cli, closed, name):
    assert repr(name) in cli.json("patch", "show", "oven", name, "--server", closed, code=2)["message"]


def test_lists_are_paged_and_a_newer_servers_fields_are_ignored(cli, package, live, monkeypatch):
    for shelf in (3, 12, 21):
        cli.add(f"s{shelf}", package.diff(oven(**{f"s{shelf}": 99})))
    monkeypatch.setattr(connection, "_PAGE", 2)

    def newer(request):
        status, headers, body = relay(live, request)
        return status, headers, with_more(json.loads(body))

    with scripted(newer) as proxy:
        for line in ("patch list oven", "history oven --limit 3", "package list", "package show oven"):
            assert cli.json(*line.split(), "--server", proxy.url) == cli.json(*line.split())
    assert len(proxy.asked) == 2 + 2 + 1 + 1


def test_a_role_that_does_not_suffice_is_named(cli, package, live, monkeypatch):
    token = cli("token", "create", "ci").out.strip()
    monkeypatch.setenv("PATCHHUB_URL", live)
    assert "PATCHHUB_TOKEN" in cli("nightly", code=2).err
    monkeypatch.setenv("PATCHHUB_TOKEN", token)
    refusal = cli.json("nightly", "oven", code=2)
    assert (refusal["error"], "oven" in refusal["message"]) == ("forbidden", True)
    assert "upgrade it" in cli("runs", "--server", f"{live}/api/v0", code=3).err


def test_a_work_tree_from_a_server_is_not_saved_elsewhere(cli, package, live, token, tmp_path, monkeypatch):
    cli.add("hot", package.diff(oven(s5=50)))
    monkeypatch.setenv("PATCHHUB_TOKEN", token)
    cli("edit", "oven", "hot", "1.0", "--dir", tmp_path / "work", "--server", live)
    assert f"--server {live}" in cli("save", tmp_path / "work", code=2).err


def kinds(base):
    return [base, *(kind for each in base.__subclasses__() for kind in kinds(each))]


def test_every_error_keeps_its_code_and_exit_code_through_a_run_and_http(cli):
    import patchhub.builder  # noqa: F401, PLC0415 - for its errors
    from patchhub.api.problems import explain  # noqa: PLC0415

    found = kinds(errors.ExplainedError)
    assert {"no-container", "unavailable", "misfit", "already-applied", "database"} <= {
        it.code for it in found
    }
    with scripted(lambda _: (response.status_code, {}, response.body)) as server:
        for kind in found:
            error = kind.__new__(kind)
            errors.ExplainedError.__init__(error, "It failed.", hint="Mend it.", details={"file": "a.c"})
            kept = errors.from_json(error.as_json())
            assert (kept.as_json(), kept.exit_code) == (error.as_json(), kind.exit_code)
            response = explain(error)
            assert (response.status_code >= 500) == (kind.exit_code == 3), kind
            told = cli.json("lint", "--server", server.url, code=kind.exit_code)
            assert told | {"hint": "Mend it."} == error.as_json()


def test_a_followed_run_outlasts_the_server_and_an_interrupt_says_how_to_cancel(
    upstream, cli, tmp_path, monkeypatch
):
    upstream.commit(oven(), tag="v1.0")

    @contextmanager
    def following(*args):
        pipe = subprocess.PIPE
        with subprocess.Popen([PATCHHUB, *args], stdout=pipe, stderr=pipe, text=True) as command:
            try:
                assert "Following run" in command.stderr.readline()
                yield command
            finally:
                command.kill()

    with Served(tmp_path, "--no-worker") as server:
        monkeypatch.setenv("PATCHHUB_TOKEN", server.token)
        cli("package", "add", "oven", "--git", upstream.path, "--server", server.url)
        with following("nightly", "--server", server.url) as command:
            command.send_signal(signal.SIGINT)
            assert f"`patchhub run cancel 1 --server {server.url}`" in command.communicate()[1]
        assert command.returncode == 130
        monkeypatch.setenv("PATCHHUB_URL", server.url)
        assert cli.json("run", "show", 1)["status"] == "queued"
        cli("run", "cancel", 1)
        assert "cancelled" in cli("run", "follow", 1, code=1).err
        with following("run", "retry", "1") as command:
            server.stop()
            assert any("Trying again" in line for line in iter(command.stderr.readline, ""))
            server.start()
            assert "oven  done" in command.communicate()[0]
        assert command.returncode == 0


def test_bad_input_changes_nothing_here_or_there(cli, package, live, token, tmp_path, monkeypatch):
    cli("package", "set", "oven", "--matrix", "cuda=13.0")
    cli.add("hot", package.diff(oven(s5=50)))
    (recipe := tmp_path / "recipe.toml").write_text("gpu = 2025-01-31\n")
    monkeypatch.setenv("PATCHHUB_TOKEN", token)
    before, latin = cli("history").out, "caf\udce9"
    assert "add patch hot in oven" in before
    for line in (
        ("package", "add", "kiln", "--git", tmp_path / "mistyped"),
        ("package", "set", "oven", "--git", ""),
        ("package", "set", "oven", "--matrix", "cuda"),
        ("package", "set", "oven", "--recipe", recipe),
        ("add", "oven", "--name", "s", "--base", "1.0", "--in", "door.c", "--old", "1", "--new", latin),
        ("patch", "origin", "oven", "hot", "--take", latin),
        ("bisect", "oven", "hot", "--axis", latin),
        ("resolve", "oven", ""),
        ("export", tmp_path / "catalog", ""),
        ("export", recipe),
    ):
        cli(*line, code=2)
        cli(*line, "--server", live, code=2)
    assert cli("history").out == before
