from functools import cache

import pytest

from patchhub.server import create_app
from patchhub.service.core.hub import Hub
from patchhub.service.records import tokens
from tests.api.kit import add_package, client_of
from tests.kit import oven


@pytest.fixture
def hub(database, tmp_path, monkeypatch):
    """Every test here that stores something runs on each kind of database."""
    monkeypatch.setenv("PATCHHUB_ALLOW", f"127.0.0.1,{tmp_path}")
    opened = Hub.open()
    yield opened
    opened.db.close()


@cache
def _app():
    """Preparing the routes takes longer than most tests."""
    return create_app(None)


@pytest.fixture
def anyone(hub):
    _app().state.hub = hub
    with client_of(_app()) as client:
        yield client


@pytest.fixture
def admin(hub, anyone):
    with client_of(anyone.app, tokens.ensure_first(hub).read_text().strip()) as client:
        yield client


@pytest.fixture
def hot(hub, upstream):
    upstream.commit(oven(), tag="v1.0")
    add_package(hub, upstream)
