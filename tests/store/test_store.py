import os
import shutil
import sqlite3
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from patchhub.service import resolve
from patchhub.service.hub import Hub
from patchhub.store import queries
from patchhub.store.database import SCHEMA, migrations
from patchhub.store.tables import Revision
from tests.kit import oven, patched


@pytest.fixture
def postgres(monkeypatch):
    """A server of our own on a private socket. It refuses to run as root."""
    programs = (
        Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    )
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o777)

        def run(program, *args):
            subprocess.run(
                [programs / program, "-D", f"{folder}/data", *args], cwd=folder, check=True, **user
            )

        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--log", f"{folder}/log", "-o", f"-k {folder} -h '' -F")
        monkeypatch.setenv("PATCHHUB_DATABASE_URL", f"postgresql://test@/postgres?host={folder}")
        try:
            yield
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def hub(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
    return Hub.open()


def test_the_migrations_give_the_tables(hub):
    with hub.db.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Revision.metadata) == []
        assert context.get_current_revision() == SCHEMA
    assert max(path.name for path in (migrations() / "versions").glob("*.py")).startswith(SCHEMA)


def test_the_main_job_with_readers_racing_for_one_verdict(hub, cli, package):
    cli.add(
        "hot",
        b"Caf\xe9.\n\n"
        + package.diff(oven(s5=50) | {"caf\udce9": "\udce9".encode(errors="surrogateescape")}),
    )
    package.commit(oven(s3=33), tag="v1.1")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: resolve.resolve(hub, "oven", "1.1", {}), range(6)))
    assert all(answer == answers[0] for answer in answers)
    assert [it["kind"] for it in cli.night()] == ["rebased"]
    with hub.db.read() as session:
        data = queries.patch_bytes(session, answers[0].patches[0].sha256)
    assert patched(package, "v1.1", [data]) == oven(s3=33, s5=50)["oven.c"]


def test_a_revision_cannot_be_changed(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    with pytest.raises(TypeError, match="never changes"), Hub.open().db.write() as session:
        queries.one(session, Revision).base = "2.0"


def test_a_newer_database_is_left_alone(cli, package, tmp_path):
    with sqlite3.connect(tmp_path / "home/patchhub.db") as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "newer patchhub" in cli("package", "list", code=3).err


@pytest.mark.parametrize(("url", "code"), [("nonsense", 2), ("sqlite:////no/such/folder/db", 3)])
def test_a_bad_database_address_is_explained(cli, monkeypatch, url, code):
    monkeypatch.setenv("PATCHHUB_DATABASE_URL", url)
    assert "database" in cli("package", "list", code=code).err
