"""SQLite on a small file system that fills up."""

import gc
import subprocess
from contextlib import suppress

import pytest

from tests.jobs.kit import ended, night, until
from tests.kit import oven

pytestmark = pytest.mark.root


class Disk:
    def __init__(self, folder):
        self.filler = folder / "filler"

    def fill(self):
        with suppress(OSError), self.filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 16))

    def free(self):
        self.filler.unlink()


@pytest.fixture
def disk(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("PATCHHUB_CACHE", str(tmp_path / "cache"))
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", home], check=True)
    yield Disk(home)
    subprocess.run(["umount", "--lazy", home], check=True)


@pytest.fixture
def idle(disk, cli, upstream, tmp_path):
    """A store that no process has open, so that SQLite's log is gone and has no room in reserve."""
    upstream.commit(oven(), tag="v1.0")
    (folder := tmp_path / "oven").mkdir()
    (folder / "hot.patch").write_bytes(upstream.diff(oven(s5=50)))
    (folder / "package.toml").write_text(
        f'upstream.git = "{upstream.path}"\n[[patch]]\nname = "hot"\nfile = "hot.patch"\nbase = "1.0"\n'
    )
    cli("sync", folder)
    cli("nightly")
    upstream.commit(oven(s3=33), tag="v1.1")
    token = cli("token", "create", "me", "--role", "admin").out.strip()
    gc.collect()
    assert not (tmp_path / "home/patchhub.db-wal").exists()
    return {"Authorization": f"Bearer {token}"}


def test_commands_say_so_read_on_and_recover(disk, idle, cli, tmp_path):
    disk.fill()
    for command in (["nightly"], ["patch", "set", "oven", "hot", "--when", "cuda"]):
        said = cli(*command, code=3).err
        assert "disk of the database" in said
        assert "patchhub clean" in said
    assert cli.names("1.0") == ["hot"]
    assert cli.json("backup", tmp_path / "backup")["rows"]["patches"] == 1
    assert "No space left" in cli("backup", tmp_path / "home/backup", code=3).err
    assert not list(tmp_path.glob("home/*backup*"))
    disk.free()
    assert [it["kind"] for it in cli.night()] == ["rebased"]


def test_a_server_starts_on_a_full_disk_and_outlives_one(disk, idle, upstream, serve):
    def resolved(version):
        return client.get("/api/v1/packages/oven/resolve", params={"version": version}).json()["patches"]

    def start():
        return client.post("/api/v1/runs", headers=idle)

    def finish(number):
        until(lambda: client.get(f"/api/v1/runs/{number}").json()["finished_at"])
        return client.get(f"/api/v1/runs/{number}").json()

    disk.fill()
    server, client = serve(PATCHHUB_WORKER_TIMEOUT=3)
    assert server.has_said("The worker cannot start")
    assert client.get(resolved("1.0")[0]["path"]).status_code == 200
    assert ((refused := start()).status_code, "is full" in refused.json()["detail"]) == (503, True)
    disk.free()
    assert finish(start().json()["id"])["summary"] == "New: 1 rebased."

    upstream.commit(oven(s3=33, s5='"gone"'), tag="v1.2")
    number = start().json()["id"]
    disk.fill()
    until(lambda: server.log.read_text().count("is full") > 2)
    assert resolved("1.1")
    assert [client.get(it).status_code for it in ("/api/v1/packages", "/readyz", "/metrics")] == [200] * 3
    disk.free()
    first, second = finish(number), finish(start().json()["id"])
    assert second["status"] == "done"
    assert "New: 1 review" in first["summary"] + second["summary"]
    assert "Traceback" not in server.log.read_text()


def test_a_task_that_ends_on_a_full_disk_is_not_lost(disk, package, hub, worker, handlers, caplog):
    def filling(hub, package):
        handlers["batches"] = batches
        disk.fill()
        return batches(hub, package)

    batches = handlers["batches"]
    handlers["batches"] = filling
    run = night(hub)
    until(lambda: any(it.name == "dbos" and "queue thread" not in it.message for it in caplog.records))
    disk.free()
    assert ended(hub, run).status == "done"
