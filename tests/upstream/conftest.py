import os

import pytest

from tests.upstream.kit import forge


@pytest.fixture(autouse=True)
def _plain_network(monkeypatch, tmp_path):
    """No proxy, allowance or stored login of the user's."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in ("PATCHHUB_ALLOW", "NETRC"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def inside(tmp_path):
    """A server with a private address."""
    with forge(tmp_path) as server:
        yield server


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """A server whose loopback address the guard takes for a public one."""
    monkeypatch.setattr("patchhub.upstream.http.guard.is_public", lambda address: str(address) == "127.0.0.2")
    with forge(tmp_path, "127.0.0.2") as server:
        yield server
