import re

import httpx
import pytest

from tests.jobs.kit import Process, until
from tests.kit import oven


@pytest.fixture
def stocked(cli, package):
    """`oven` with a rebased patch and one whose bytes are not UTF-8, and a night behind it."""
    cli.add("hot", package.diff(oven(s5=50)))
    cli.add("door", b"Caf\xe9.\n\n" + package.diff({"door.c": b"int caf\xe9 = 2;\n"}), "--when", "cuda >= 13")
    package.commit(oven(s3=33), tag="v1.1")
    assert [it["kind"] for it in cli.night()] == ["rebased"]
    return package


@pytest.fixture
def serve(tmp_path):
    """Starts `patchhub serve`, and gives the process and a client of it."""
    started = []

    def start(*args, **settings):
        process = Process(tmp_path / f"serve-{len(started)}.log", "serve", "--port", 0, *args, **settings)
        started.append(process)
        until(lambda: process.has_said("Serving on"))
        url = re.search(r"http://127\.0\.0\.1:\d+", process.log.read_text())[0]
        return process, httpx.Client(base_url=url, timeout=120)

    yield start
    for process in started:
        process.kill()
