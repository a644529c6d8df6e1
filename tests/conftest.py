import os
import shutil
import signal

import pytest
from hypothesis import settings

from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.conda import Conda
from patchhub.service.core.hub import Hub
from tests.builder.kit import CACHE
from tests.kit import Cli, file_server, oven
from tests.postgres import server as postgres_server
from tests.support import GitRepo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and child processes inherit that. Some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

_DOWNLOAD_TIMEOUT = 3600


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Start the long tests first, and mark those that use the shared cache, which is filled on first use."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))
    for item in items:
        has_fixture = {"toolchains", "bench", "anywhere"} & set(item.fixturenames)
        if has_fixture or {"CACHE", "Bench"} & vars(item.module).keys():
            item.add_marker(pytest.mark.downloads)
        if item.get_closest_marker("downloads"):
            item.add_marker(pytest.mark.timeout(_DOWNLOAD_TIMEOUT))


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test sees the user's git settings or patchhub data."""
    for name in [name for name in os.environ if name.startswith("PATCHHUB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATCHHUB_SCHEDULE", "off")


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database(request, monkeypatch):
    """Runs a test on each kind of database. It must come before the fixtures that store something."""
    if request.param == "sqlite":
        yield request.param
        return
    with request.getfixturevalue("postgres").database() as url:
        monkeypatch.setenv("PATCHHUB_DATABASE_URL", url)
        yield request.param


@pytest.fixture
def hub():
    opened = Hub.open()
    yield opened
    opened.db.close()


@pytest.fixture
def handlers():
    """The `worker`'s table of task handlers, in which a test may replace one."""
    from patchhub.jobs.tasks import HANDLERS  # noqa: PLC0415 - most tests need no service

    return dict(HANDLERS)


@pytest.fixture
def worker(hub, handlers):
    """A worker in this process."""
    from patchhub.jobs.worker import Worker  # noqa: PLC0415 - DBOS takes a second to import

    running = Worker(hub, handlers=handlers)
    running.start()
    yield running
    assert running.stop()


@pytest.fixture
def upstream(tmp_path):
    return GitRepo(tmp_path / "upstream")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    return Cli(capsys, monkeypatch, tmp_path)


@pytest.fixture
def package(cli, upstream):
    """The package `oven`, whose upstream has the release 1.0."""
    upstream.commit(oven() | {"door.c": "int door = 1;\n"}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path)
    return upstream


@pytest.fixture
def web(tmp_path):
    with file_server(tmp_path / "web") as server:
        yield server


@pytest.fixture
def toolchains(monkeypatch):
    """Builds share one cache of toolchains, which outlives the tests."""
    monkeypatch.setenv("PATCHHUB_CACHE", str(CACHE))


@pytest.fixture(scope="session", autouse=True)
def _gnu_patch():
    """Many tests compare with GNU patch. Where the machine has none, it comes from conda-forge."""
    if not shutil.which("patch"):
        conda = Conda(Cache(CACHE), print)
        folder = conda.layer(conda.lock(["patch"]), "/opt/patch")
        os.environ["PATH"] += f"{os.pathsep}{folder}/bin"
