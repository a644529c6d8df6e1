"""python -m tests.releases.record NAME: keep this version's interfaces and stored files in a folder."""

import json
import os
import platform
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from fastapi.testclient import TestClient

from patchhub.cli.main import main
from patchhub.server import create_app
from patchhub.service.core.hub import Hub
from patchhub.service.records import tokens
from tests.kit import file_server, oven
from tests.releases import surface
from tests.service.repositories.kit import NIX
from tests.support import GitRepo

URL = "https://upstream.invalid/oven.git"
PATCHES = ("hot", "cold", "door", "menu", "floor")
VERSIONS = ("1.0", "1.1", "1.2", "2.0")
PACKAGE = "/api/v1/packages/oven"
READS = [
    *(
        f"/api/v1/{it}"
        for it in ("history", "tokens", "webhooks", "runs/1", "runs/1/lines", "builds/1", "verdicts/1")
    ),
    PACKAGE,
    f"{PACKAGE}/releases",
    *(f"{PACKAGE}/patches/{name}{more}" for name in PATCHES for more in ("", "/revisions")),
    f"{PACKAGE}/patches/door/origin",
]


def redirect(folder, upstream):
    """Git's settings with which URL leads to a local repository, so that no stored file names a path."""
    (folder / "gitconfig").write_text(f'[url "{upstream}"]\ninsteadOf = {URL}\n')
    return {"GIT_CONFIG_GLOBAL": str(folder / "gitconfig")}


def series(api):
    """What is served for each release and toolchain: names and hashes, or the patches that refuse it."""
    found = {}
    for query in (f"version={version}&cuda={cuda}" for version in VERSIONS for cuda in ("none", "13.0")):
        answer = api.get(f"{PACKAGE}/resolve?{query}").json()
        found[query] = [
            [it["name"], it.get("sha256", "refused")] for it in answer.get("patches") or answer["problems"]
        ]
    return found


def _cli(*args, codes=(0,)):
    sys.argv = ["patchhub", *map(str, args)]
    try:
        main()
    except SystemExit as ended:
        assert ended.code in codes, args  # noqa: PT017


def _populate(upstream, scratch, hook):
    """Rows in every table that holds more than a moment's state."""

    def add(name, files, *options):
        (scratch / "patch").write_bytes(upstream.diff(files))
        _cli("add", "oven", scratch / "patch", "--name", name, "--base", "1.0", *options)

    upstream.commit(oven() | {"door.c": "int door = 1;\n"}, tag="v1.0")
    upstream.git(
        "update-ref", "refs/pull/7/head", upstream.commit({"door.c": "int door = 2;\n"}, "Shut the door")
    )
    upstream.git("reset", "-q", "--hard", "v1.0")
    (scratch / "recipe").write_text(
        'command = "grep -q 500 oven.c || { echo oven.c:5: error: too cold; exit 1; }"'
    )
    _cli("package", "add", "oven", "--git", URL, "--maintainer", "bakers", "--recipe", scratch / "recipe")
    _cli("webhook", "add", "chat", hook)
    add("hot", oven(s5=500), "--purpose", "build", "--why", "Bread needs heat.")
    add("cold", oven(s20=-20))
    _cli("add", "oven", "7", "--name", "door", "--base", "1.0")
    add("menu", {"menu": b"caf\xe9\n"})
    _cli(
        "add",
        "oven",
        "--name",
        "floor",
        "--base",
        "1.0",
        "--in",
        "oven.c",
        "--old",
        "shelf_30",
        "--new",
        "floor",
    )
    upstream.commit(oven(s3=33), tag="v1.1")
    upstream.commit(oven(s3=33, s20=-20), tag="v1.2")
    upstream.commit(oven(s3=33, s20=-20, s5='"gone"'), tag="v2.0")
    _cli("nightly", codes=(1,))
    _cli("patch", "set", "oven", "menu", "--when", "cuda >= 13")
    _cli("retire", "oven", "cold", "--from", "1.2")
    (scratch / "patch").write_bytes(upstream.raw("diff", "v1.1", "v1.2").replace(b"-20;", b"-21;"))
    _cli("patch", "revise", "oven", "cold", scratch / "patch", "--base", "1.1")
    _cli("reject", "oven", "hot", "2.0")
    _cli("token", "create", "bakers", "--role", "maintainer", "--package", "oven")
    _cli("nightly", "--no-build", codes=(1,))


def _follow(upstream, scratch):
    """A repository with a bump and a resolution. It is removed again, since its path does not last."""
    tree = GitRepo(scratch / "tree")
    definition = NIX.format(name="stove", version="1.0", url=upstream.path, patches="./hot.patch")
    upstream.git("checkout", "-q", "v1.0")
    tree.commit({"stove/package.nix": definition, "stove/hot.patch": upstream.diff(oven(s5=50))})
    upstream.git("checkout", "-q", "main")
    _cli("packaging", "add", "tree", "--git", tree.path, "--push")
    _cli("nightly", "--no-build", codes=(1,))
    _cli("edit", "stove", "hot", "2.0", "--dir", scratch / "work")
    (scratch / "work/oven.c").write_text(oven(s3=33, s20=-20, s5=55)["oven.c"])
    _cli("save", scratch / "work")
    _cli("nightly", "stove")
    _cli("packaging", "remove", "tree", "--yes")


def record(folder, scratch):
    def write(name, data):
        (folder / name).write_text(json.dumps(data, indent=1) + "\n")

    os.environ |= redirect(scratch, scratch / "oven") | {"PATCHHUB_HOME": str(scratch), "LOGNAME": "packager"}
    platform.node = lambda: "machine"
    folder.mkdir()
    upstream = GitRepo(scratch / "oven")
    with file_server(scratch / "web") as web:
        _populate(upstream, scratch, web.url)
        _follow(upstream, scratch)
    hub = Hub.open()
    token = tokens.ensure_first(hub).read_text().strip()
    with TestClient(create_app(hub), "http://127.0.0.1", headers={"Authorization": f"Bearer {token}"}) as api:
        reads = {path: api.get(path).raise_for_status().json() for path in READS}
        write("answers.json", {"token": token, "series": series(api), "reads": reads})
    write("openapi.json", surface.openapi())
    write("commands.json", surface.commands())
    write("python.json", surface.python())
    with closing(sqlite3.connect(scratch / "patchhub.db")) as database:
        (folder / "database.sql").write_text("\n".join(database.iterdump()) + "\n")
    (folder / "upstream.git-export").write_bytes(upstream.raw("fast-export", "--all"))
    _cli("backup", folder / "patchhub.backup")
    _cli("export", folder / "catalog")
    _cli("nix", "lock", "--vendor", folder / "vendored", "--output", folder / "patchhub.lock", codes=(1,))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record(Path(__file__).with_name(sys.argv[1]), Path(temporary))
