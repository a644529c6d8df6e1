import gzip
import hashlib
import json
import random
import shutil
import subprocess
import threading
import tracemalloc
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import delete, func, inspect, select, text

from patchhub.service.admin import backups
from patchhub.service.core.hub import Hub
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.records import runs, tokens
from patchhub.service.records.workers import Heartbeat
from patchhub.store import database as store
from patchhub.store import queries, schema
from patchhub.store.columns import Table, now
from patchhub.store.tables import Line, Mark, Revision
from tests.kit import oven
from tests.limits.kit import PATCHHUB
from tests.support import patchhub


@contextmanager
def opened(**options):
    with closing((hub := Hub.open(**options)).db):
        yield hub


def everything():
    with opened() as hub, hub.db.read() as session:
        return {
            table.name: repr(session.execute(select(table).order_by(*table.primary_key)).all())
            for table in Table.metadata.sorted_tables
        }


@pytest.fixture
def move(request, monkeypatch, tmp_path):
    """Turns to a new data folder, with an empty database of the given kind."""

    def to(kind):
        monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / f"home-{len(list(tmp_path.iterdir()))}"))
        monkeypatch.delenv("PATCHHUB_DATABASE_URL", raising=False)
        if kind == "postgres":
            made = request.getfixturevalue("postgres").database()
            monkeypatch.setenv("PATCHHUB_DATABASE_URL", made.__enter__())
            request.addfinalizer(lambda: made.__exit__(None, None, None))

    return to


@pytest.fixture
def file(tmp_path):
    return tmp_path / "patchhub.backup"


def rewritten(file, change, *, sealed=True):
    """The backup's bytes after `change` has edited its list of entries."""
    *entries, last = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    change(entries)
    body = b"".join(json.dumps(it, separators=(",", ":")).encode() + b"\n" for it in entries)
    last = {"sha256": hashlib.sha256(body).hexdigest()} if sealed else last
    return gzip.compress(body + json.dumps(last).encode() + b"\n")


@pytest.mark.parametrize(
    "stops", [["sqlite"], pytest.param(["postgres", "postgres", "sqlite"], marks=pytest.mark.postgres)]
)
def test_a_backup_restores_to_the_same_rows_hashes_and_answers(stops, cli, stocked, move, file, monkeypatch):
    def answers():
        found = [cli.json("resolve", "oven", it, "--cuda", "13.0") for it in ("1.0", "1.1")]
        with opened() as hub, hub.db.read() as session:
            for patch in (it for answer in found for it in answer["patches"]):
                assert hashlib.sha256(queries.blob(session, patch["sha256"])).hexdigest() == patch["sha256"]
        return found

    monkeypatch.setenv("PGTZ", "Asia/Kolkata")
    with opened() as hub:
        token = tokens.ensure_first(hub).read_text().strip()
        with hub.db.write() as session:
            assert session.scalar(select(func.max(Revision.parent_id)))
            last_line = session.scalar(select(func.max(Line.id)))
            session.execute(delete(Line).filter_by(id=last_line))
    expected, rows = answers(), everything()
    shutil.move(stocked.path, away := file.with_name("away"))
    for kind in stops:
        written = cli.json("backup", file)
        move(kind)
        assert cli.json("restore", file) == written
        assert everything() == rows
        assert answers() == expected
    assert file.stat().st_mode & 0o777 == 0o600

    shutil.move(away, stocked.path)
    stocked.commit(oven(s3=34), tag="v1.2")
    cli.night()
    assert cli.names("1.2", "--cuda", "13.0") == ["hot", "door"]
    with opened() as hub, hub.db.read() as session:
        assert tokens.authenticate(hub, token).role == "admin"
        assert session.get(Line, last_line) is None
        assert session.get(Line, last_line + 1)
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"


def test_a_run_that_was_active_is_finished_after_a_restore(database, cli, stocked, move, file, monkeypatch):
    stocked.commit(oven(s3=34), tag="v1.2")
    with opened() as hub:
        presence = Heartbeat(hub, ())
        run = start.start(hub, None, NightlyRequest(), presence.name)
        cli("backup", file)
        presence.leave()
    move(database)
    cli("migrate")
    cli("restore", file)
    with opened() as hub:
        assert runs.get(hub, run.id).status == "queued"
        cli.night()
        assert runs.get(hub, run.id).result["packages"][0]["new_releases"] == ["1.2"]
        with hub.db.read() as session:
            keys = inspect(session.connection()).get_foreign_keys("revisions")
    assert len(keys) == len(Revision.__table__.foreign_keys)


def test_a_backup_is_one_moment_and_holds_up_no_writer(database, hub, file, move):
    def add():
        with hub.db.write() as session:
            queries.put_blob(session, b"late")
            session.add(Mark(name="late", at=now()))

    class Slow:
        """Lets another thread write, once the backup has begun."""

        def __init__(self, out):
            self.out, self.writer = out, threading.Thread(target=add)

        def write(self, data):
            if not self.writer.ident:
                self.writer.start()
                self.writer.join()
            return self.out.write(data)

    with file.open("wb") as out:
        assert not any(backups.write(hub, Slow(out)).rows.values())
    assert sum(backups.save(hub, file).rows.values()) == 2


def test_memory_does_not_grow_with_the_database(database, hub, file, move):
    chance = random.Random(1)
    with hub.db.write() as session:
        for _ in range(400):
            queries.put_blob(session, chance.randbytes(100) * 1000)
    move(database)
    tracemalloc.start()
    try:
        backups.save(hub, file)
        with opened(migrate=False) as other, file.open("rb") as source:
            assert backups.restore(other, source).rows["blobs"] == 400
        assert tracemalloc.get_traced_memory()[1] < 20e6  # of 40 MB
    finally:
        tracemalloc.stop()


def test_a_bad_file_is_refused_and_changes_nothing(database, cli, stocked, file, move):
    def row(entries, table):
        return entries[1 + next(n for n, it in enumerate(entries) if "table" in it and it["table"] == table)]

    cli("backup", file)
    whole = file.read_bytes()
    middle = len(whole) // 2
    bad = [
        (b"", "not a backup"),
        (gzip.compress(b"notes"), "not a backup"),
        (whole[:middle], "cut short"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
        (rewritten(file, lambda it: row(it, "patches").__setitem__(2, "cold"), sealed=False), "its hash"),
        (rewritten(file, lambda it: it[0].update(patchhub_backup=2)), "newer patchhub"),
        (rewritten(file, lambda it: it[0].update(schema="9999")), "newer patchhub"),
        (rewritten(file, lambda it: it.remove(row(it, "packages"))), "damaged"),
        (rewritten(file, lambda it: row(it, "patches").pop()), "damaged"),
        (rewritten(file, lambda it: it[1].update(table="ovens")), "ovens"),
    ]
    move(database)
    for data, cause in bad:
        file.write_bytes(data)
        assert cause in cli("restore", file, code=2).err
        with opened(migrate=False) as hub:
            assert hub.db.version() is None
    file.write_bytes(whole)
    cli("restore", file)


def test_a_database_in_use_is_not_restored_into(database, cli, stocked, file):
    cli("backup", file)
    cli("patch", "set", "oven", "hot", "--when", "cuda")
    rows = everything()
    assert cli.json("restore", file, code=2)["error"] == "exists"
    assert everything() == rows


def test_an_earlier_database_s_jobs_do_not_reach_the_restored_runs(database, cli, hub, file, move):
    cli("backup", file)
    if database == "sqlite":
        (jobs := hub.home / "patchhub.db.jobs").touch()
        cli("restore", file)
        assert not jobs.exists()
    else:
        with hub.db.write() as session:
            session.execute(text("CREATE SCHEMA dbos; CREATE TABLE dbos.workflow_status AS SELECT 1"))
        assert "dbos.workflow_status" in cli("restore", file, code=2).err


def test_a_later_release_backs_up_without_migrating_and_restores_by_migrating(
    database, cli, stocked, file, move, monkeypatch, tmp_path
):
    later, old = shutil.copytree(schema.migrations(), tmp_path / "migrations"), store.SCHEMA
    (later / "versions/9000_later.py").write_text(
        f'from alembic import op\nrevision, down_revision = "9000", "{old}"\n'
        'def upgrade():\n    op.execute("ALTER TABLE patches RENAME COLUMN name TO title")\n'
    )
    monkeypatch.setattr(schema, "migrations", lambda: later)
    monkeypatch.setattr(store, "SCHEMA", "9000")
    assert cli.json("backup", file)["schema_version"] == old
    assert cli.json("migrate") == {"before": old, "after": "9000"}
    move(database)
    cli("migrate")
    cli("restore", file)
    with opened(migrate=False) as hub, hub.db.read() as session:
        assert session.scalars(text("SELECT title FROM patches ORDER BY id")).all() == ["hot", "door"]


def test_a_newer_database_is_refused_untouched(database, cli, hub, file):
    with hub.db.write() as session:
        session.add(Mark(name="old", at=now() - timedelta(days=1)))
    cli("backup", file)
    before = file.read_bytes()
    with hub.db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    for command in (["migrate"], ["clean"], ["backup", file], ["restore", file], ["serve"], ["worker"]):
        assert "newer patchhub" in cli(*command, code=3).err
    assert (hub.db.version(), file.read_bytes()) == ("9999", before)
    assert not list(file.parent.glob(".*.part"))


def test_other_tables_in_the_database_are_left_alone(database, cli, hub, file):
    with hub.db.write() as session:
        session.execute(text("CREATE TABLE guests AS SELECT 7 AS age"))
    assert cli.json("backup", file)["rows"].keys() == Table.metadata.tables.keys()
    cli("restore", file)
    with hub.db.read() as session:
        assert session.scalar(text("SELECT age FROM guests")) == 7


def test_a_damaged_blob_is_named_and_all_else_is_kept(cli, stocked, hub, file):
    sha256 = cli.json("resolve", "oven", "1.0", "--cuda", "none")["patches"][0]["sha256"]
    with hub.db.write() as session:
        session.execute(text("UPDATE blobs SET data = x'00' WHERE sha256 = :it"), {"it": sha256})
    assert sha256 in cli("backup", file, code=1).out
    found = cli.json("restore", file, "--check", code=1)
    assert (found["damaged_blobs"], found["rows"]["patches"]) == ([sha256], 2)


def test_a_backup_replaces_only_a_backup_and_needs_a_database(cli, file, tmp_path):
    assert "no database" in cli("backup", file, code=2).err
    assert not (tmp_path / "home/patchhub.db").exists()
    cli("migrate")
    for other in (tmp_path / "home/patchhub.db", tmp_path):
        assert "not a backup" in cli("backup", other, code=2).err
    assert "Cannot write" in cli("backup", tmp_path / "no/folder", code=3).err
    assert not file.exists()


def test_a_backup_goes_through_pipes(cli, stocked, move):
    rows = everything()
    data = subprocess.run([PATCHHUB, "backup", "-"], capture_output=True, check=True).stdout
    move("sqlite")
    assert "patches 2" in patchhub("restore", "-", stdin=data).out
    assert everything() == rows
