"""Where a forge's token may go. No forge is contacted."""

from dataclasses import replace

import pytest

from patchhub.errors import InputError
from patchhub.service.repositories import repositories, tokens
from patchhub.service.repositories.model import NewRepository
from tests.kit import free_port


@pytest.fixture
def add(hub, monkeypatch):
    monkeypatch.setenv("PATCHHUB_FORGE_TOKEN", "0pen5esame")
    monkeypatch.setenv("PATCHHUB_ALLOW", "127.0.0.1")

    def added(name, **more):
        address = f"http://127.0.0.1:{free_port()}/team/{name}.git"
        repositories.add(hub, NewRepository(name=name, git=address, forge="gitea", **more))

    return added


def is_sent(hub, name):
    with hub.db.read() as session:
        row = repositories.find(session, name)
    return "0pen5esame" in tokens.with_token(row, row.git)


def test_only_asking_locally_to_push_sends_it(hub, add):
    add("theirs")
    assert not is_sent(hub, "theirs")
    repositories.update(hub.acting(replace(hub.caller, local=False)), "theirs", {"push": True})
    repositories.update(hub, "theirs", {"max_open": 3})
    assert not is_sent(hub, "theirs")
    repositories.update(hub, "theirs", {"push": False})
    repositories.update(hub, "theirs", {"push": True})
    assert is_sent(hub, "theirs")


def test_two_forges_cannot_share_a_variable(hub, add):
    add("ours", push=True)
    with pytest.raises(InputError, match="holds the token for"):
        add("other", push=True)
    add("other", push=True, token_variable="PATCHHUB_FORGE_TOKEN_2")
    assert (is_sent(hub, "ours"), is_sent(hub, "other")) == (True, False)
