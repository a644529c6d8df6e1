"""Tokens, private mode, host names and rates."""

import subprocess
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import update

from patchhub.api.rates import Rates, network_of
from patchhub.errors import InputError
from patchhub.server import create_app
from patchhub.service.records import tokens
from patchhub.service.serving import resolve
from patchhub.store.columns import now
from patchhub.store.tables import SignIn, Token
from tests.api.kit import ROOT, assert_problem, client_of, serving, token

RESOLVE = "/packages/oven/resolve?version=1.0"


def test_a_bad_token_is_not_taken_for_none(hub, anyone, hot):
    revoked, expired = token(hub, "revoked"), token(hub, "expired")
    for secret in (revoked, expired):
        assert client_of(anyone.app, secret).get(RESOLVE).status_code == 200
    tokens.revoke(hub, "revoked")
    with hub.db.write() as session:
        session.execute(
            update(Token).filter_by(name="expired").values(expires_at=now() - timedelta(seconds=1))
        )
    for header in (f"Bearer {revoked}", f"Bearer {expired}", "Bearer", "Basic %%", "Basic /w==", "Digest x"):
        assert_problem(anyone.get(RESOLVE, headers={"Authorization": header}), 401)


def test_what_a_browser_sends_unasked_only_reads(hub, hot, monkeypatch):
    monkeypatch.setenv("PATCHHUB_PRIVATE", "1")
    client, secret = client_of(create_app(hub)), token(hub, "boss", "admin")
    challenges = client.get(RESOLVE).headers.get_list("WWW-Authenticate")
    assert challenges == ['Bearer realm="patchhub"', 'Basic realm="patchhub"']
    cookie = {"headers": {"Cookie": f"patchhub_session={tokens.sign_in(hub, secret)}"}}
    for login in (cookie, {"auth": ("anyone", secret)}):
        assert client.get(RESOLVE, **login).headers["Cache-Control"] == "private, no-cache"
        assert client.head(RESOLVE, **login).status_code == 200
        assert_problem(client.post("/tokens", json={"name": "mine"}, **login), 401)
    with hub.db.write() as session:
        session.execute(update(SignIn).values(expires_at=now()))
    assert_problem(client.get(RESOLVE, **cookie), 401)
    cookie = {"Cookie": f"patchhub_session={tokens.sign_in(hub, secret)}"}
    tokens.revoke(hub, "boss")
    assert_problem(client.get(RESOLVE, headers=cookie), 401)


def test_a_private_server_sends_a_browser_to_sign_in_and_shows_no_more(hub, monkeypatch):
    monkeypatch.setenv("PATCHHUB_PRIVATE", "1")
    client, browser = client_of(create_app(hub)), {"Accept": "text/html,*/*"}
    answer = client.get(f"{ROOT}/packages/oven?tab=a&b", headers=browser)
    assert httpx.URL(answer.headers["Location"]).params["next"] == "/packages/oven?tab=a&b"
    assert client.get(f"{ROOT}/static/style.css").status_code == 200
    for path in ("/api/v1/packages", "/api/v1/nothing", "/feeds/all.atom", "/blobs/0.patch"):
        assert_problem(client.get(ROOT + path, headers=browser), 401)
    assert_problem(client.get(f"{ROOT}/static/%2e%2e/api/v1/packages"), 404)


def test_a_shared_cache_keeps_only_public_patches(hub, anyone, admin, hot):
    blob = ROOT + anyone.get(RESOLVE).json()["patches"][0]["path"]
    assert admin.get(blob).headers["Cache-Control"] == "public, max-age=31536000, immutable"
    assert anyone.get(RESOLVE).headers["Cache-Control"] == "no-cache"
    assert admin.get("/tokens").headers["Cache-Control"] == "private, no-cache"
    assert admin.post("/tokens", json={"name": "ci"}).headers["Cache-Control"] == "no-store"
    assert anyone.get(f"{ROOT}/blobs/0.patch").headers["Cache-Control"] == "no-store"


@pytest.mark.nix
def test_nix_fetches_from_a_private_server_with_netrc(hub, hot, monkeypatch, tmp_path):
    monkeypatch.setenv("PATCHHUB_PRIVATE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    netrc, (patch,) = tmp_path / "netrc", resolve.resolve(hub, "oven", "1.0", {}).patches
    options = ["--store", tmp_path / "store", "--option", "netrc-file", netrc, "--option", "substituters", ""]
    with serving(hub) as url:
        fetch = f'builtins.fetchurl {{ url = "{url}{patch.path}"; sha256 = "{patch.sha256}"; }}'
        command = ["nix-instantiate", *options, "--eval", "--read-write-mode", "--expr", fetch]
        assert b"HTTP error 401" in subprocess.run(command, capture_output=True, check=False).stderr
        netrc.write_text(f"machine 127.0.0.1 login nix password {token(hub, 'nix')}\n")
        assert subprocess.check_output(command).startswith(b'"/nix/store/')


def test_only_its_own_names_are_answered(hub, monkeypatch):
    def answered(arrived_at, *hosts, path="/api/v1/runs"):
        client = client_of(create_app(hub))  # its requests reach the application, and no network
        url = f"http://{arrived_at}{path}"
        return [client.get(url, headers={"Host": host}).status_code for host in hosts]

    own = ["localhost:8000", "LOCALHOST.", "hub.localhost", "127.0.0.1:1", "[::1]:8000"]
    others = [
        "rebound.test",
        "localhost.rebound.test",
        "127.0.0.1.rebound.test",
        "notlocalhost",
        "[",
        "a@localhost",
    ]
    assert answered("127.0.0.1", *own, *others) == [200] * len(own) + [421] * len(others)
    assert answered("127.0.0.1", "rebound.test", path="/") == [421]
    assert answered("127.0.0.1", "rebound.test", path="/healthz") == [200]
    assert answered("192.0.2.1", "any.test") == [200]
    monkeypatch.setenv("PATCHHUB_PUBLIC_URL", "https://Hub.test:8443/")
    monkeypatch.setenv("PATCHHUB_HOSTS", "server:8000, other.test")
    assert answered("192.0.2.1", "hub.test", "server:8000", "192.0.2.1", "any.test") == [200, 200, 200, 421]
    monkeypatch.setenv("PATCHHUB_PUBLIC_URL", "hub.test")
    with pytest.raises(InputError, match="PATCHHUB_PUBLIC_URL"):
        create_app(hub)


def test_each_client_has_its_own_rate(hub, monkeypatch):
    monkeypatch.setenv("PATCHHUB_RATE_LIMIT", "2")
    app = create_app(hub)
    first, second = (client_of(app, client=(address, 1)) for address in ("192.0.2.1", "192.0.2.2"))
    guessing = {"Authorization": "Bearer guess"}
    assert [first.get("/runs", headers=guessing).status_code for _ in range(3)] == [401, 401, 429]
    refused = first.get(f"{ROOT}/")
    assert "PATCHHUB_RATE_LIMIT" in assert_problem(refused, 429)["hint"]
    assert 1 <= int(refused.headers["Retry-After"]) <= 30
    assert first.get(f"{ROOT}/healthz").status_code == second.get("/runs").status_code == 200
    holder = {"Authorization": f"Bearer {token(hub, 'ci')}"}
    assert [it.get("/runs", headers=holder).status_code for it in (first, second, first)] == [200, 200, 429]


def test_a_rate_fills_up_evenly_and_no_further():
    clock = [0.0]
    rates = Rates(6, lambda: clock[0])
    assert [rates.wait("a") for _ in range(8)] == [0] * 6 + [10, 10]
    clock[0] = 15
    assert [rates.wait("a"), rates.wait("a")] == [0, 5]
    clock[0] = 1000
    assert [rates.wait("a") for _ in range(7)] == [0] * 6 + [10]
    assert not any(Rates(0).wait("a") for _ in range(9))
    assert network_of("2001:db8::1") == network_of("2001:db8::2:0") != network_of("2001:db8:0:1::1")
    assert network_of("::ffff:192.0.2.1") == "192.0.2.1"
