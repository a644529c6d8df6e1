from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from patchhub.service.core.hub import Hub
from patchhub.service.serving import resolve
from patchhub.store import queries
from patchhub.store.database import SCHEMA
from patchhub.store.schema import migrations
from patchhub.store.tables import Revision
from tests.kit import oven, patched


def test_the_migrations_give_the_tables(database, hub):
    with hub.db.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Revision.metadata) == []
        assert context.get_current_revision() == SCHEMA
    assert max(path.name for path in (migrations() / "versions").glob("*.py")).startswith(SCHEMA)


def test_the_main_job_with_readers_racing_for_one_verdict(database, hub, cli, package):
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


def test_a_revision_cannot_be_changed(database, cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    with pytest.raises(TypeError, match="never changes"), Hub.open().db.write() as session:
        queries.one(session, Revision).base = "2.0"


def test_a_newer_database_is_left_alone(database, hub, cli, package):
    with hub.db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "newer patchhub" in cli("package", "list", code=3).err
    with hub.db.read() as session:
        assert session.scalar(text("SELECT version_num FROM alembic_version")) == "9999"


@pytest.mark.parametrize(("url", "code"), [("nonsense", 2), ("sqlite:////no/such/folder/db", 3)])
def test_a_bad_database_address_is_explained(cli, monkeypatch, url, code):
    monkeypatch.setenv("PATCHHUB_DATABASE_URL", url)
    assert "database" in cli("package", "list", code=code).err
