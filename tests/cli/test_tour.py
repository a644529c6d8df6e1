"""Every command on the store, locally and through a server, with the same answers."""

import re
import time
from pathlib import Path

import httpx
import pytest

from patchhub.cli.main import create_app
from patchhub.cli.server_option import LOCAL, NO_STORE, walk_commands, with_server_option
from patchhub.jobs import inline
from patchhub.service.nightly import start
from patchhub.service.records import runs, tokens
from tests.cli.kit import Served, scripted
from tests.kit import oven
from tests.nix.expressions import expression, write
from tests.service.builds.test_verify import CLOCK, FIXED
from tests.service.patches.test_intake import request
from tests.support import GitRepo

VARYING = {
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:[\d.]+(Z|\+00:00))?": "TIME",
    r"user:\w+|token:admin": "ACTOR",
    r"\b(ph|whsec)_[\w+/=-]+": "SECRET",
    r'"(seconds|\w+_seconds)": [\d.]+': "SECONDS",
    r"build \d+": "BUILD",  # two that run at once race for their numbers
    r"/(here|there)\b": "/FOLDER",
    r" +": " ",
}


def plain(text):
    for pattern, word in VARYING.items():
        text = re.sub(pattern, word, text)
    return text


class Tour:
    """Runs each command in the folder `here` on the local store, and in `there` on the server's."""

    def __init__(self, cli, hub, server, monkeypatch, top):
        self.hub = hub
        self.cli, self.server, self.monkeypatch, self.top = cli, server, monkeypatch, top
        self.folders, self.visited = (top / "here", top / "there"), set()
        for folder in self.folders:
            folder.mkdir()

    def __call__(self, line, *more, code=0, stdin=b"", same=True):
        args = [*line.split(), *more]
        self.visited |= {args[0], " ".join(args[:2])}
        self.monkeypatch.chdir(self.folders[0])
        local = self.cli(*args, code=code, stdin=stdin)
        with self.monkeypatch.context() as patch:
            patch.chdir(self.folders[1])
            patch.setenv("PATCHHUB_HOME", str(self.top / "never"))
            patch.setenv("PATCHHUB_URL", self.server.url)
            patch.setenv("PATCHHUB_TOKEN", self.server.token)
            self.remote = self.cli(*args, code=code, stdin=stdin)
        self.finish_follow_ups()
        if same:
            assert plain(self.remote.out) == plain(local.out), args
            assert plain(self.remote.err.partition("patchhub: ")[2]) == plain(
                local.err.partition("patchhub: ")[2]
            )
        return local

    def finish_follow_ups(self):
        """A decision queues a pass. The server's worker runs it, and here a command must."""
        for run in runs.list_runs(self.hub, 10, active=True).items:
            inline.run(self.hub, run.package, start.request_of(run))
            while httpx.get(f"{self.server.url}/api/v1/runs?active=true").json()["items"]:
                time.sleep(0.05)

    def both(self, line, *more, **options):
        """For a command that changes nothing: as JSON, and as text."""
        self(line, *more, "--json", **options)
        return self(line, *more, **options).out

    def write(self, path, text):
        for folder in self.folders:
            (folder / path).write_text(text)

    def files(self):
        local, remote = (
            {
                it.relative_to(top): it.read_bytes()
                for it in top.rglob("*")
                if it.is_file() and ".git" not in it.parts
            }
            for top in self.folders
        )
        assert remote == local
        return local


def packages_and_patches(run, upstream):
    upstream.commit(oven() | {"door.c": "int door = 1;\n"}, tag="v1.0")
    hot, door = (
        upstream.diff(oven(s5=50)),
        b"Subject: T\xfcr\n\n" + upstream.diff({"door.c": "int door = 0;\n"}),
    )
    run("package add oven --git ../upstream --maintainer ann --manual-accept")
    run("package add oven --git ../upstream --json", code=2)
    run("package set oven --description", "Bäckt & backt 100%?", "--json")
    run("package set oven --watch cuda", code=2)
    run("add oven - --name hot --base 1.0 --symptom", "error: the shelf is far too cold", stdin=door)
    run("add oven - --name hot --base 1.0 --replace --json", stdin=hot)
    run("add oven - --name hot --base 1.0", stdin=hot, code=2)
    run("add oven - --name odd --base 1.0 --json", stdin=hot.replace(b"shelf", b"rack"), code=1)
    run("add oven - --name c++ --base 1.0 --when", "cuda >= 13", stdin=door)
    run("add oven --name top --base 1.0 --in oven.c --old", " = 30;", "--new", " = 31; ")
    run("patch revise oven top --base 1.0 --in oven.c --old", " = 30;", "--new", " = 32; ")
    run("patch set oven c++ --before hot --why Shut.")
    run("release pin oven 0.8+a --commit v1.0")
    run("resolve oven 0.8+a --cuda none --json")
    for line in ("package list", "package show oven", "patch list oven", "patch show oven c++", "lint"):
        run.both(line)
    run.both("patch revisions oven hot")
    assert "hot" in run.both("search shelf_5")
    assert "hot" in run.both("diagnose -", stdin=b"oven.c:5: error: the shelf is far too cold\n")
    for line in ("package show pan", "patch show oven a?b#c%2F", "patch cat 00", "build 9", "run show 9"):
        run.both(line, code=2)


def series(run):
    run.both("resolve oven 1.0", code=2)
    run.both("resolve oven 7&cuda=1", code=1)
    run.both("resolve oven 1.0 --cuda 13.0 --require-verified", code=1)
    found = run(
        "resolve oven 1.0 --cuda 13.0 --with gpus=8.0,9.0+PTX --with with --output series --json"
    ).json
    assert [it["name"] for it in found["patches"]] == ["c++", "hot", "top"]
    assert "shelf_5" in run("patch cat", found["patches"][1]["sha256"]).out
    run("nix lock --url https://patches.example.org/ --output by-url.lock")
    run("nix lock oven --vendor vendored --check --json", code=1)
    run("nix lock oven --version 1.0 --vendor vendored")
    run("nix show oven 1.0 --vendor shown")
    assert b'"url": "https://patches.example.org"' in run.files()[Path("by-url.lock")]


def decisions(run, upstream):
    upstream.commit(oven(s3=33), tag="v1.1")
    assert "1.1" in run("release list oven --refresh").out
    assert "review: oven hot on 1.1" in run("nightly --no-build", code=1).out
    assert "oven" in run.remote.err  # the progress
    assert "+int shelf_5 = 50;" in run.both("patch show oven hot --on 1.1")
    run("accept oven hot 1.1 --verdict 999", code=1)
    run("reject oven hot 1.1 --why No.")
    assert "can be undone" in run.both("history oven hot")
    run("undo oven hot")
    run("accept oven hot 1.1 --json")
    run("retire oven top --from all --why Done.")
    upstream.commit({"oven.c": "long heat[30];\n"}, tag="v2.0")
    run("release list oven --refresh --json")
    assert "oven.c" in run("edit oven hot 2.0 --dir work").out
    run.files()
    run("save work", code=2)
    run.write("work/oven.c", "long heat[50];\n")
    run.write("work/né w.h", "\n")
    run("save work")
    run.both("history --limit 5")


def origins(run, upstream):
    run("package add pan --git", f"file://{upstream.path}", "--watch", "version < 1.1")
    head = request(upstream, oven(s9=90))
    run("add pan 7 --name nine --base 1.0")
    for shelf, verb in ((91, "--dismiss"), (92, "--take")):
        head = request(upstream, oven(s9=shelf), start=head)
        run("nightly pan --no-build --json", code=1)
        assert f"patchhub patch origin pan nine {verb} {head[:12]}" in run.both("patch origin pan nine")
        run("patch origin pan nine", verb, "0" * 12, code=1)
        run("patch origin pan nine", verb, head[:12])
    assert "shelf_9 = 92" in run("patch cat", run("resolve pan 1.0 --json").json["patches"][0]["sha256"]).out


def catalogs(run, upstream):
    run("export catalog")
    run("patch set oven hot --why Later.")
    assert "oven: no change" in run("sync catalog").out  # what was exported is no edit
    manifest = run.files()[Path("catalog/oven/package.toml")].decode()
    run.write(
        "catalog/oven/package.toml",
        manifest.replace(str(upstream.path), "../../../upstream").replace("Shut.", "Closed."),
    )
    run("export catalog oven", code=2)
    assert "why" in run("sync catalog/oven").out
    assert run("export catalog --json").json == {
        "written": ["oven"],
        "unchanged": ["pan"],
        "unpinned": [],
        "removed": [],
    }
    assert b'"../../../upstream"' in run.files()[Path("catalog/oven/package.toml")]
    run.write("catalog/pan/package.toml", "nonsense")
    run("sync catalog --json", code=2)
    upstream.git("checkout", "-q", "v1.0")
    for folder in run.folders:
        write(folder / "pkgs/oven", expression("patches = [ ../shared/a.patch ./missing.patch ];"))
        write(
            folder / "pkgs/shared", expression("patches = [ ./a.patch ];", "3"), a=upstream.diff(oven(s7=70))
        )
    upstream.git("checkout", "-q", "main")
    run.write("pkgs/shared/series", "a.patch\n")
    assert (
        "missing.patch"
        in run("nix import pkgs/oven/default.nix --name grill --git ../upstream --partial", code=1).out
    )
    run("import pkgs/shared/series --name stove --base 1.0 --git ../upstream --json")
    run("resolve grill 1.0")


def corrections(run, upstream):
    run("package add knil --git ../upstream --watch", "version < 1.1")
    run("package rename knil kiln")
    hot, door = upstream.diff({"oven.c": "long heat[5];\n"}), upstream.diff({"door.c": "int door = 0;\n"})
    run("add kiln - --name hto --base 2.0", stdin=hot)
    run("add kiln - --name door --base 1.0", stdin=door)
    run("patch rename kiln hto hot --json")
    run("patch reorder kiln door hot")
    replace = "patch replace kiln door - --base 1.0"
    assert "other bytes" in run(f"{replace} --dry-run", stdin=door.replace(b"= 0", b"= 2")).out
    run(replace, stdin=door.replace(b"= 0", b"= 2"))
    run("release pin kiln 0.9 --commit v1.0")
    run("package dismiss kiln --with fan=fast", code=2)
    for removal, undo in (
        ("release drop kiln 0.9", "undo kiln --release 0.9"),
        ("patch remove kiln hot", "undo kiln hot"),
        ("package remove kiln", "undo kiln"),
    ):
        run(removal, code=2)
        run(removal, "--yes")
        run(undo)


def builds(run, top):
    clock = GitRepo(top / "clock")
    clock.commit({"clock.cpp": CLOCK}, tag="v1.0")
    run("package add clock --git ../clock")
    run("add clock - --name rate --base 1.0 --when cuda>=13", stdin=clock.diff({"clock.cpp": FIXED}))
    run("verify clock 1.0 --cuda twelve", code=2)
    run("verify clock 5.0 --cuda 13.0 --json", code=2)
    assert "unpatched: failed" in run("verify clock 1.0 --cuda 13.0").out
    run("resolve clock 1.0 --cuda 13.0 --require-verified")
    logs = [(run("build", number, "--log", same=False).out, run.remote.out) for number in "12"]
    local, remote = map(sorted, zip(*logs, strict=True))
    assert local == remote
    run("bisect clock rate --values 12.8,13.0")
    number = str(run("runs clock --limit 2 --json", same=False).json["runs"][1]["id"])
    run("runs")
    for verb in ("show", "report", "follow", "retry"):
        assert "passed" in run("run", verb, number).out
    run("run cancel", number, code=1)
    run.write("recipe.toml", 'command = "echo Tick; cat clock.cpp"')
    run("verify clock 1.0 --cuda 13.0 --recipe recipe.toml")
    assert "Tick" not in run.remote.err
    run("run follow", str(run("runs --json", same=False).json["runs"][0]["id"]), "--log")
    assert "Tick" in run.remote.err


def repositories(run, upstream, folder):
    tree = GitRepo(folder / "tree")
    tree.commit({"README": "Bakes.\n"})
    run("packaging add main --path *.nix --git", upstream.path)
    run("packaging add main --git", tree.path, code=2)
    run("packaging set main --max-open 3 --json --git", tree.path)
    assert "main" in run.both("packaging list")
    assert "*.nix" in run.both("packaging show main")
    assert "no bumps" in run.both("bump list")
    run("bump show oven", code=2)
    run("bump retry oven --no-build", code=2)
    run("packaging remove main --yes --keep-packages")


def administration(run):
    run("token create ann --role maintainer --package OVEN --days 30")
    run("token create bob --role maintainer", code=2)
    run("token revoke ann --json")
    assert "revoked" in run.both("token list")
    with scripted(lambda _: (204, {}, b"")) as receiver:
        run("webhook add chat", receiver.url, "--package", "oven")
        run("webhook ping chat")
    assert len(receiver.asked) == 2
    assert "chat" in run.both("webhook list")
    run("webhook remove chat")
    assert "No worker" in run("workers", same=False).out
    assert "rebase" in run.remote.out


@pytest.mark.usefixtures("toolchains")
@pytest.mark.long
def test_every_command_answers_the_same_through_a_server(cli, hub, upstream, monkeypatch, tmp_path):
    tokens.ensure_first(hub)
    with Served(tmp_path) as server:
        run = Tour(cli, hub, server, monkeypatch, tmp_path)
        packages_and_patches(run, upstream)
        series(run)
        decisions(run, upstream)
        origins(run, upstream)
        catalogs(run, upstream)
        corrections(run, upstream)
        builds(run, tmp_path)
        repositories(run, upstream, tmp_path)
        administration(run)
    run.files()
    assert not (tmp_path / "never").exists()
    commands = {
        path for path, it in walk_commands(with_server_option(create_app())) if not hasattr(it, "commands")
    }
    assert commands - run.visited == LOCAL | NO_STORE
