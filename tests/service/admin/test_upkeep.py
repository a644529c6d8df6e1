"""`doctor`, `clean` and `migrate`."""

import gc
import os
import re
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import text, update

from patchhub.service.admin import cleaning
from patchhub.service.admin.doctor import SETTINGS
from patchhub.service.records import runs
from patchhub.service.records.workers import Heartbeat
from patchhub.store.columns import now
from patchhub.store.database import SCHEMA
from patchhub.store.tables import Line, Mark, Run, Worker
from tests.jobs.kit import night
from tests.kit import oven, tarball

TOP = Path(__file__).parents[3]


@pytest.fixture
def doctor(cli, monkeypatch, tmp_path):
    """What is not well, as {check: what it says}. This machine's Podman and Docker are out of its sight."""
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))

    def examine(code):
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(programs))
            found = cli.json("doctor", code=code)
        unwell = [it for it in found["checks"] if it["status"] != "ok"]
        assert all(it["next_step"] for it in unwell)
        said = {it["name"]: "" for it in unwell}
        for it in unwell:
            said[it["name"]] += f"{it['status']}: {it['message']} {it['next_step']}\n"
        assert "not installed" in said.pop("containers")
        return {name: it for name, it in said.items() if "MB free" not in it}

    return examine


def test_doctor_makes_no_database_and_migrate_does(database, cli, doctor):
    for _ in range(2):
        assert "has not been set up" in doctor(0)["database"]
    assert cli.json("migrate") == {"before": None, "after": SCHEMA}
    assert "already" in cli("migrate").out
    assert list(doctor(0)) == ["workers"]


def test_doctor_names_each_fault_of_the_store(database, hub, stocked, doctor, monkeypatch):
    monkeypatch.setenv("PATCHHUB_SCHEDULE", "0 3 * * *")
    present = Heartbeat(hub, ["rebase", "build"])
    assert doctor(0) == {}
    with hub.db.write() as session:
        session.execute(update(Worker).values(queues=["rebase"], version="0.0.1"))
        session.add(Mark(name="schedule", at=now() - timedelta(days=2)))
        session.execute(update(Run).values(finished_at=now() - timedelta(days=2)))
        session.execute(text("UPDATE blobs SET data = :data"), {"data": b"rot"})
    found = doctor(1)
    present.leave()
    assert "--queue build" in found["workers"]
    assert "0.0.1" in found["workers"]
    assert "never started" in found["schedule"]
    assert "do not have their hash" in found["blobs"]
    with hub.db.write() as session:
        session.execute(update(Mark).values(at=now()))
        session.execute(update(Run).values(status="running", created_at=now() - timedelta(days=1)))
    assert "has not ended" in doctor(1)["schedule"]
    runs.finish(hub, 1, "failed", {}, "No flour.")
    assert "No flour" in doctor(1)["schedule"]
    with hub.db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert list(doctor(1)) == ["schema"]


def test_doctor_names_every_bad_setting_at_once(doctor, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    bad = {"PRIVAT": "1", "SCHEDULE": "at dusk", "RATE_LIMIT": "many", "CACHE": tmp_path / "file/cache"}
    bad["DATABASE_URL"] = f"postgresql://me:hunter2@/patchhub?host={tmp_path}"
    for name, value in bad.items():
        monkeypatch.setenv(f"PATCHHUB_{name}", str(value))
    (tmp_path / "home").mkdir()
    (tmp_path / "home").chmod(0o755)
    found = doctor(1)
    for said in ("Did you mean PATCHHUB_PRIVATE?", "at dusk", "many"):
        assert said in found["settings"]
    assert found["database"].startswith("failed")
    assert "PATCHHUB_CACHE" in found["cache"]
    assert "chmod 700" in found["data folder"]
    assert "hunter2" not in str(found)


def test_doctor_finds_a_damaged_file(cli, doctor, tmp_path):
    cli("migrate")
    with (tmp_path / "home/patchhub.db").open("r+b") as file:
        file.seek(-4096, os.SEEK_END)
        file.write(b"rot " * 1024)
    assert "Restore a backup" in doctor(1)["database"]


def test_clean_takes_only_what_is_old_and_can_be_made_again(database, hub, cli, stocked, web, monkeypatch):
    (web.folder / "kiln-1.0.tar.gz").write_bytes(tarball(oven()))
    cli("package", "add", "kiln", "--tarball", f"{web.url}/kiln-{{version}}.tar.gz")
    cli.add("hot", stocked.diff(oven(s3=33, s20=0)), package="kiln")
    monkeypatch.setattr(cleaning, "_AT_ONCE", 2)
    with hub.db.write() as session:
        session.add_all(Line(run_id=1, text="Baking.") for _ in range(4))
    active, answer, count = (
        night(hub),
        cli.json("resolve", "oven", "1.1", "--cuda", "13"),
        len(runs.lines(hub, 1)),
    )
    runs.append_log(hub, active.id, "Going on.", is_activity=True)
    assert cli.json("clean") == {"removed": [], "bytes": 0, "lines": 0}
    gc.collect()  # the earlier commands of this process let go of their archives
    done = cli.json("clean", "--days", 0)
    assert (len(done["removed"]), done["bytes"] > 0, done["lines"]) == (1, True, count)
    assert (len(runs.lines(hub, active.id)), runs.get(hub, 1).summary) == (1, "New: 1 rebased.")
    assert cli.json("resolve", "oven", "1.1", "--cuda", "13") == answer
    assert cli.names("1.0", package="kiln") == ["hot"]


def test_doctor_and_the_manual_know_every_setting():
    source = "".join(path.read_text() for path in (TOP / "patchhub").rglob("*.py"))
    named = set(re.findall(r"PATCHHUB_[A-Z_]*[A-Z]\b", source)) - {"PATCHHUB_GIT_PASSWORD"}  # set for git
    manual = (TOP / "docs/operating.md").read_text().partition("## Settings")[2]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", manual, re.MULTILINE))
    assert named <= SETTINGS.keys()
    assert set(re.findall(r"PATCHHUB_\w+", first_cells)) == SETTINGS.keys()
