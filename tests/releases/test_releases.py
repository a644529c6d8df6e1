"""What was written against a release, or stored by one, works with this version."""

import copy
import hashlib
import json
import os
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from patchhub.server import create_app
from patchhub.service.core.hub import Hub
from tests.nix.real_nix import TOP, Nix
from tests.releases import record, surface
from tests.support import GitRepo

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    upstream = GitRepo(tmp_path / "oven")
    upstream.raw("fast-import", data=(request.param / "upstream.git-export").read_bytes())
    for name, value in record.redirect(tmp_path, upstream.path).items():
        monkeypatch.setenv(name, value)
    return request.param


def read(release, name):
    return json.loads((release / name).read_text())


def kept(new, old):
    """`new`, without the fields that were added since `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: kept(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(kept, new, old))
    return new


@contextmanager
def served(token=""):
    hub, headers = Hub.open(), {"Authorization": f"Bearer {token}"} if token else {}
    with closing(hub.db), TestClient(create_app(hub), "http://127.0.0.1", headers=headers) as api:
        yield api


def assert_whole(release, cli):
    answers = read(release, "answers.json")
    with served(answers["token"]) as api:
        for path, old in answers["reads"].items():
            assert kept(api.get(path).json(), old) == old, path
        assert record.series(api) == answers["series"]
        for sha256 in {sha256 for patches in answers["series"].values() for _, sha256 in patches} - {
            "refused"
        }:
            assert hashlib.sha256(api.get(f"/blobs/{sha256}.patch").content).hexdigest() == sha256
        assert "hot" in api.get("/").text
    cli("webhook", "remove", "chat")  # its receiver is gone
    assert [it["kind"] for it in cli.night("--no-build", code=1) if it["new"]] == []


def test_no_interface_has_shrunk(release):
    old, new = surface.operations(read(release, "openapi.json")), surface.operations(surface.openapi())
    assert surface.breaks(old, new) == []
    assert surface.breaks(read(release, "commands.json"), surface.commands()) == []
    assert surface.breaks(read(release, "python.json"), surface.python()) == []


def test_a_break_is_noticed():
    old = read(RELEASES[0], "openapi.json")
    new = copy.deepcopy(old)
    del new["paths"]["/healthz"], new["components"]["schemas"]["Served"]["properties"]["sri"]
    new["components"]["schemas"]["NewToken"]["required"].append("role")
    resolve = "GET /api/v1/packages/{name}/resolve"
    assert surface.breaks(surface.operations(old), surface.operations(new)) == [
        f"{resolve}: `200 application/json.patches[].sri: string` is gone",
        f"{resolve}: `200 application/json.patches[].sri` is gone",
        "GET /healthz is gone",
        "POST /api/v1/tokens: `body application/json.role` is required now",
    ]
    assert surface.breaks({"add": ["--base=!"]}, {"add": ["--base=", "--quiet", "--name=!"]}) == [
        "add: `--name=` is required now"
    ]


def test_its_database_opens_whole(release, cli):
    (home := Path(os.environ["PATCHHUB_HOME"])).mkdir()
    with closing(sqlite3.connect(home / "patchhub.db")) as database:
        database.executescript((release / "database.sql").read_text())
    assert_whole(release, cli)


def test_its_backup_restores_whole(database, release, cli):
    cli("restore", release / "patchhub.backup")
    assert_whole(release, cli)


def test_its_catalog_gives_the_same_series(release, cli):
    cli("sync", release / "catalog")
    cli("nightly", "--no-build", code=1)
    with served() as api:
        assert record.series(api) == read(release, "answers.json")["series"]


@pytest.mark.nix
def test_its_lock_file_gives_the_same_series(release, tmp_path):
    nix = Nix(tmp_path / "nix")
    for query, patches in read(release, "answers.json")["series"].items():
        version, cuda = (part.partition("=")[2] for part in query.split("&"))
        code = f"""map (builtins.hashFile "sha256") ((import {TOP}/nix/lib.nix).patchesFor {{
          lock = {release}/patchhub.lock;
          package = "oven"; version = "{version}"; axes.cuda = "{cuda}"; }})"""
        if patches[0][1] == "refused":
            assert patches[0][0] in nix.error(code)
        else:
            assert nix.eval(code) == [sha256 for _, sha256 in patches]
