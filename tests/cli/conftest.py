import socket
import threading

import pytest
import uvicorn

from patchhub.server import create_app
from patchhub.service.records import tokens


@pytest.fixture
def live(hub, tmp_path, monkeypatch):
    """The address of a server in this process, on the test's own store."""
    monkeypatch.setenv("PATCHHUB_ALLOW", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(hub), log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def token(hub):
    return tokens.ensure_first(hub).read_text().strip()
