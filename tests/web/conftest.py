from contextlib import ExitStack

import pytest

from patchhub.server import create_app
from tests.api.kit import serving, token
from tests.kit import oven
from tests.web.kit import REWRITTEN, User


@pytest.fixture
def app(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHHUB_ALLOW", f"127.0.0.1,{tmp_path}")
    return create_app(hub)


@pytest.fixture
def anyone(app):
    return User(app)


@pytest.fixture
def admin(app):
    return User(app).sign_in("root", "admin")


@pytest.fixture
def night(cli, package):
    """The patch `hot` waits for review on 1.1, and is in conflict on 2.0."""
    cli("package", "set", "oven", "--manual-accept")
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s3=33), tag="v1.1")
    package.commit({"oven.c": REWRITTEN}, "Use a struct", tag="v2.0")
    cli("nightly", code=1)
    return package


@pytest.fixture(scope="module")
def browser():
    from tools.screenshot import chromium  # noqa: PLC0415 - most tests need no Playwright

    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, hub, tmp_path, monkeypatch):
    """Signs someone in, in Chromium. The server has no worker, so follow-up passes wait."""
    from tests.web.chromium import Visitor  # noqa: PLC0415

    monkeypatch.setenv("PATCHHUB_ALLOW", f"127.0.0.1,{tmp_path}")
    with serving(hub) as address, ExitStack() as stack:

        def signed_in(name="root", role="admin", *packages):
            context = stack.enter_context(browser.new_context(base_url=address))
            return Visitor(context, token(hub, name, role, *packages))

        yield signed_in
