"""Processes are killed at seeded moments, and the results must equal those of an undisturbed installation."""

import random
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

import httpx
import pytest
from sqlalchemy import func, select

from patchhub.errors import RefusedError, StoreError
from patchhub.jobs import inline
from patchhub.service.catalog import reading, sync
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.records import runs, tokens, workers
from patchhub.service.serving import resolve
from patchhub.store import tables
from patchhub.store.database import Database
from tests.jobs.kit import Process, until
from tests.kit import free_port, oven
from tests.support import GitRepo

SIZES = {"postgres": (50, 20), "sqlite": (12, 5)}
"""Packages and kills."""
COUNTED = (
    tables.Release,
    tables.Revision,
    tables.Verdict,
    tables.Build,
    tables.Verification,
    tables.Notice,
    tables.Run,
)
UP = ("Taking tasks", "Serving on")


class World:
    """Upstreams with two patches each. A release leaves a patch alone, moves it, takes it or breaks it."""

    def __init__(self, folder, size, chance):
        self.chance, self.catalog, self.releases = chance, folder / "catalog", 0
        self.upstreams = {f"p{n:02}": GitRepo(folder / f"upstream-{n}") for n in range(size)}
        self.shelves = {name: {} for name in self.upstreams}
        for n, (name, upstream) in enumerate(self.upstreams.items()):
            upstream.commit(oven(s30=n), tag="v1.0")
            (own := self.catalog / name).mkdir(parents=True)
            text = f'upstream.git = "{upstream.path}"\n'
            text += "" if n % 10 else '[build]\ncommand = "sleep 0.2; grep -q 500 oven.c"\n'
            for patch, change in {"hot": {"s5": 500}, "cold": {"s20": -20}}.items():
                (own / f"{patch}.patch").write_bytes(upstream.diff(oven(s30=n, **change)))
                text += f'[[patch]]\nname = "{patch}"\nfile = "{patch}.patch"\nbase = "1.0"\n'
            (own / "package.toml").write_text(text)
            self.shelves[name]["s30"] = n

    def release(self):
        self.releases += 1
        for name, upstream in self.upstreams.items():
            changes = [{"s12": self.releases}, {"s3": 30 + self.releases}, {"s20": -20}, {"s5": '"gone"'}]
            self.shelves[name] |= self.chance.choices(changes, [3, 4, 1, 1])[0]
            upstream.commit(oven(**self.shelves[name]), f"Release {self.releases}", f"v1.{self.releases}")


def results(hub, world, run):
    def answer(name, version):
        try:
            return [(it.name, it.sha256, it.status) for it in resolve.resolve(hub, name, version, {}).patches]
        except RefusedError as refusal:
            return refusal.message

    with hub.db.read() as session:
        counts = {it.__tablename__: session.scalar(select(func.count()).select_from(it)) for it in COUNTED}
    told = {
        package["name"]: [
            package["status"],
            package["new_releases"],
            *((it["kind"], it["patch"], it["versions"], it["new"]) for it in package["findings"]),
        ]
        for package in run.result["packages"]
    }
    versions = [f"1.{n}" for n in range(world.releases + 1)]
    answers = {(name, version): answer(name, version) for name in world.upstreams for version in versions}
    return told, counts, answers


def is_over(hub, number):
    with suppress(StoreError):
        return not runs.get(hub, number).is_active


@pytest.mark.usefixtures("toolchains")
@pytest.mark.long
def test_kills_lose_nothing_double_nothing_and_leave_nothing_stuck(database, hub, tmp_path, request):
    chance, (size, kills) = random.Random(7), SIZES[database]
    world = World(tmp_path, size, random.Random(8))
    calm = replace(hub, db=Database(f"sqlite:///{tmp_path}/calm.db"), home=tmp_path)
    for each in (hub, calm):
        sync.sync(each, reading.from_folder(world.catalog))
    token = tokens.ensure_first(hub).read_text().strip()
    port = free_port()

    def machine(name, *args):
        """With PostgreSQL they share nothing else, so that only a missing heartbeat tells of a death."""
        home = tmp_path / name if database == "postgres" else hub.home
        settings = {"PATCHHUB_HOME": home, "PATCHHUB_CACHE": home / "cache", "PATCHHUB_WORKER_TIMEOUT": 4}
        return stack.enter_context(Process(tmp_path / f"{name}.log", *args, **settings))

    def start_night():
        with suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{port}/api/v1/runs"
            return httpx.post(url, headers={"Authorization": f"Bearer {token}"}, timeout=60).json()["id"]

    with ExitStack() as stack:
        server = machine("server", "serve", "--port", port, "--no-worker")
        first, second = machine("first", "worker"), machine("second", "worker")
        victims = [*chance.choices([server, first, second], [1, 2, 2], k=kills - 2), server, second]
        outage = chance.randrange(2, kills - 2) if database == "postgres" else None
        while victims:
            world.release()
            number = until(start_night)
            while victims:
                until(lambda: victims[0].has_said(*UP))
                time.sleep(chance.uniform(0.1, 1.5))
                if is_over(hub, number):
                    break
                (victim := victims.pop(0)).kill()
                if victims:  # the last one never comes back
                    victim.start()
                if len(victims) == outage:
                    until(lambda: all(it.has_said(*UP) for it in (server, first, second)))
                    request.getfixturevalue("postgres").stop()
                    time.sleep(1)
                    request.getfixturevalue("postgres").start()
            until(lambda: is_over(hub, number))  # noqa: B023
            expected = results(calm, world, inline.run(calm, None, NightlyRequest()))
            assert runs.get(hub, number).status == "done"
            assert results(hub, world, runs.get(hub, number)) == expected
            assert {it[0] for told in expected[0].values() for it in told[2:]} >= {"rebased", "review"}
            assert expected[1]["builds"]
        until(lambda: [it.doing for it in workers.alive(hub)] == [[]])
