import os

import pytest
from hypothesis import settings

from tests.support import GitRepo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test sees the user's git settings or patchhub data."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PATCHHUB_DATABASE_URL", raising=False)


@pytest.fixture
def upstream(tmp_path):
    return GitRepo(tmp_path / "upstream")
