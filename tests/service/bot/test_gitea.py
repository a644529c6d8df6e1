"""The bot, and what else talks to a forge, against a real Gitea."""

import itertools
import os
import re
import signal
import ssl
import subprocess
import sys
from pathlib import Path

import certifi
import pytest

from patchhub.server import create_app
from patchhub.upstream.http.requests import ssl_context
from tests.builder.kit import CACHE
from tests.forges.kit import gitea_server, until
from tests.kit import oven
from tests.test_install import README
from tests.web.kit import REWRITTEN, User

pytestmark = pytest.mark.downloads

BRANCH = "patchhub/oven"
SYSTEM_CERTIFICATES = Path(ssl.get_default_verify_paths().cafile or certifi.where())
KILLED = """
import os, signal, sys
from patchhub.cli.main import main
from patchhub.forges.base import Forge

real = Forge.open
def open_and_die(self, branch, text):
    if sys.argv[0] == "after":
        real(self, branch, text)
    os.kill(os.getpid(), signal.SIGKILL)
Forge.open, sys.argv = open_and_die, [sys.argv[1], "nightly", "--no-build"]
main()
"""
_numbers = itertools.count()


@pytest.fixture(scope="module")
def gitea():
    with gitea_server() as server:
        yield server


class Site:
    """An upstream and a packaging repository on the forge, and their clones."""

    def __init__(self, gitea, tree):
        self.gitea, self.tree, number = gitea, tree, next(_numbers)
        self.source, self.project = f"team/oven{number}", f"team/pkgs{number}"
        for project in (self.source, self.project):
            gitea("POST", "/user/repos", name=project.partition("/")[2], default_branch="main")
        self.release()

    def release(self, files=None, tag=None, message="Change"):
        if files:
            self.tree.upstream.commit(files, message, tag=tag)
        self.tree.upstream.git("push", "-q", "--tags", self.gitea.address(self.source, "team"), "main")

    def git(self, command, *more):
        return self.tree.git(command, "-q", self.gitea.address(self.project, "team"), *more)

    def define(self, *names):
        for name in names:
            self.tree.commit(self.tree.nix(name, url=self.gitea.address(self.source)))
        self.git("push", "main")
        until(lambda: not self.gitea("GET", f"/repos/{self.project}")["empty"])

    def follow(self, cli, *options, may_write=True):
        if may_write:
            self.gitea("PUT", f"/repos/{self.project}/collaborators/bot", permission="write")
        address = self.gitea.address(self.project)
        cli("packaging", "add", "main", "--git", address, "--forge", "gitea", "--push", *options)

    @property
    def pulls(self):
        return self.gitea.pulls(self.project)

    @property
    def requests(self):
        return [(it["title"], it["state"]) for it in self.pulls]

    @property
    def tip(self):
        return self.git("ls-remote", BRANCH)


@pytest.fixture
def site(gitea, tree, monkeypatch):
    monkeypatch.setenv("PATCHHUB_ALLOW", "127.0.0.1")
    monkeypatch.setenv("PATCHHUB_FORGE_TOKEN", gitea.tokens["bot"])
    for name in ("SSL_CERT_FILE", "GIT_SSL_CAINFO"):
        monkeypatch.setenv(name, str(gitea.certificate))
    ssl_context.cache_clear()
    yield Site(gitea, tree)
    ssl_context.cache_clear()


def test_from_a_release_to_a_merge_and_through_a_conflict(cli, hub, site, night, tmp_path):
    site.define("oven")
    site.follow(cli)
    assert (night(), site.pulls) == ({}, [])

    site.release(oven(s3=33), "v1.1")
    assert night() == {"oven 1.1": "open"}
    (pull,) = site.pulls
    assert (pull["title"], pull["user"]["login"], pull["head"]["ref"]) == ("oven: 1.0 -> 1.1", "bot", BRANCH)
    assert "`hot`: **rebased**" in pull["body"]
    admin = User(create_app(hub)).sign_in("root", "admin")
    assert ("Pull request 1", pull["html_url"]) in admin.get("/repositories/main").links

    tip = site.tip
    assert night() == {"oven 1.1": "open"}
    assert (site.tip, site.pulls[0]["updated_at"]) == (tip, pull["updated_at"])
    site.gitea.merge(site.project, 1)
    assert night() == {"oven 1.1": "merged"}
    assert (night(), site.tip, len(site.pulls)) == ({}, tip, 1)

    site.release({"oven.c": REWRITTEN}, "v2.0")
    assert (night(code=1), len(site.pulls)) == ({"oven 2.0": "waiting"}, 1)
    editor = admin.get("/").follow("Resolve").follow("Resolve")
    form = editor.form("Check and save")
    (field,) = (name for name, text in form.values.items() if "<<<<<<<" in text)
    editor.press("Check and save", {field: REWRITTEN + "int shelf_5 = 57;\n"})
    assert night() == {"oven 2.0": "open"}
    assert site.requests[1:] == [("oven: 1.1 -> 2.0", "open")]
    assert "**settled**" in site.pulls[1]["body"]

    site.git("fetch", f"{BRANCH}:{BRANCH}")
    site.tree.git("checkout", "-q", BRANCH)
    assert "+int shelf_5 = 57;" in (site.tree.path / "pkgs/oven/hot.patch").read_text()
    site.tree.commit({"NOTES": "Mine.\n"})
    site.git("push", BRANCH)
    theirs = site.tip
    site.release({"door.c": "int door;\n"}, "v2.1")
    assert night(code=1)["oven 2.1"] == "held"
    assert (site.tip, site.requests[1:]) == (theirs, [("oven: 1.1 -> 2.0", "open")])

    token = site.gitea.tokens["bot"]
    assert not any(token in page.html for page in admin.crawl().values())
    stored = (it for it in (tmp_path / "home").rglob("*") if it.is_file())
    assert [it for it in stored if token.encode() in it.read_bytes()] == []


def test_the_readmes_commands_open_a_first_request(site, tmp_path):
    site.define("oven")
    site.gitea("PUT", f"/repos/{site.project}/collaborators/bot", permission="write")
    site.release(oven(s3=33), "v1.1")
    (script,) = re.findall(r"```sh\n(export PATCHHUB_FORGE_TOKEN.*?)```", README, re.DOTALL)
    script = script.replace("...", site.gitea.tokens["bot"])
    script = re.sub(r"https://\S+", f"{site.gitea.address(site.project)} --forge gitea", script)
    # The compiler is in the shared cache, and the forge's certificate is trusted beside the system's.
    trusted = tmp_path / "trusted.pem"
    trusted.write_bytes(SYSTEM_CERTIFICATES.read_bytes() + site.gitea.certificate.read_bytes())
    env = os.environ | {"PATCHHUB_CACHE": str(CACHE), "SSL_CERT_FILE": str(trusted)}
    subprocess.run(["sh", "-ec", script], env=env, check=True)
    assert site.requests == [("oven: 1.0 -> 1.1", "open")]
    assert "Changed lines compiled" in site.pulls[0]["body"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_around_the_request_gives_no_second_one(cli, site, night, when):
    site.define("oven")
    site.follow(cli)
    site.release(oven(s3=33), "v1.1")
    killed = subprocess.run([sys.executable, "-c", KILLED, when], check=False, env=os.environ)
    assert (killed.returncode, len(site.pulls)) == (-signal.SIGKILL, int(when == "after"))
    tip = site.tip
    assert night() == {"oven 1.1": "open"}
    assert (site.requests, site.tip) == ([("oven: 1.0 -> 1.1", "open")], tip)


def test_a_commit_that_was_pushed_after_the_merge_is_kept(cli, site, night):
    site.define("oven")
    site.follow(cli)
    site.release(oven(s3=33), "v1.1")
    night()
    site.gitea.merge(site.project, 1)
    site.git("fetch", f"{BRANCH}:{BRANCH}")
    site.tree.git("checkout", "-q", BRANCH)
    site.tree.commit({"NOTES": "Mine.\n"})
    site.git("push", BRANCH)
    theirs = site.tip
    site.release({"door.c": "int door;\n"}, "v1.2")
    assert (night(code=1), site.tip) == ({"oven 1.1": "merged", "oven 1.2": "held"}, theirs)


def test_a_request_whose_reply_was_lost_is_closed_with_its_bump(cli, site, night):
    site.define("oven")
    site.follow(cli)
    site.release(oven(s3=33), "v1.1")
    subprocess.run([sys.executable, "-c", KILLED, "after"], check=False, env=os.environ)
    site.tree.commit({"pkgs/oven/package.nix": None, "pkgs/oven/hot.patch": None})
    site.git("push", "main")
    night()
    assert site.requests == [("oven: 1.0 -> 1.1", "closed")]


def test_requests_from_a_fork_are_capped_and_a_closed_one_stays_closed(cli, site, night):
    site.define("grill", "hob", "oven", "stove")
    fork = site.gitea("POST", f"/repos/{site.project}/forks", user="bot", name=f"fork{next(_numbers)}")
    site.follow(cli, "--fork", fork["clone_url"], "--max-open", "3", may_write=False)
    site.release(oven(s3=33), "v1.1")
    assert sorted(night().values()) == ["open", "open", "open", "ready"]
    assert ({it["head"]["repo"]["id"] for it in site.pulls}, site.tip) == ({fork["id"]}, "")

    site.gitea("PATCH", f"/repos/{site.project}/pulls/1", state="closed")
    assert sorted(night().values()) == ["closed", "open", "open", "open"]
    night()
    assert [state for _, state in site.requests] == ["closed", "open", "open", "open"]

    site.release({"door.c": "int door;\n"}, "v1.2")
    night()
    assert [title[-3:] for title, _ in site.requests] == ["1.1", "1.2", "1.2", "1.2"]


def test_steps_left_make_a_draft_and_upstreams_text_closes_no_issue(cli, site, night):
    files = site.tree.nix(url=site.gitea.address(site.source), hot=site.tree.hot, cold=site.tree.cold)
    path = "pkgs/oven/package.nix"
    site.tree.commit(files | {path: files[path].replace("  patches", '  cargoHash = "sha256-A";\n  patches')})
    site.define()
    site.follow(cli)
    site.gitea("POST", f"/repos/{site.project}/issues", title="Too hot")
    site.release(oven(s25=250), "v1.1", "Fixes #1, thanks @team")
    night()
    (pull,) = site.pulls
    assert pull["draft"]
    assert "cargoHash" in pull["body"].partition("### Patches")[0]
    assert not any(it in pull["body"] for it in ("#1", "@team"))


def test_a_patch_is_added_by_the_url_of_its_pull_request_or_commit(cli, site):
    upstream, web = site.tree.upstream, f"{site.gitea.url}/{site.source}"
    for branch, files in (("hot", oven(s5=50)), ("cold", oven(s25=250))):
        upstream.git("checkout", "-q", "-b", branch, "main")
        upstream.commit(files, f"Make it {branch}")
        upstream.git("push", "-q", site.gitea.address(site.source, "team"), branch)
    until(
        lambda: (
            site.gitea.send(
                "POST", f"/repos/{site.source}/pulls", title="Hot", head="hot", base="main"
            ).is_success
        )
    )
    cli("package", "add", "oven", "--git", site.gitea.address(site.source))
    cli("add", "oven", f"{web}/pulls/1", "--name", "hot", "--base", "1.0")
    cli("add", "oven", f"{web}/commit/{upstream.git('rev-parse', 'cold')}", "--name", "cold", "--base", "1.0")
    hot, cold = cli.served("1.0")
    assert (b"+int shelf_5 = 50;" in hot, b"+int shelf_25 = 250;" in cold) == (True, True)

    site.gitea.merge(site.source, 1)
    site.gitea("POST", f"/repos/{site.source}/tags", tag_name="v1.1", target="main")
    assert "upstreamed" in {it["kind"] for it in cli.night("--no-build")}
    assert cli.names("1.1") == ["cold"]


def test_a_private_upstream_is_read_with_its_login_which_is_never_shown(cli, site):
    site.gitea("PATCH", f"/repos/{site.source}", private=True)
    cli("package", "add", "stove", "--git", site.gitea.address(site.source))
    cli.add("hot", site.tree.hot, package="stove", code=3)
    cli("package", "add", "oven", "--git", site.gitea.address(site.source, "team"))
    cli.add("hot", site.tree.hot)
    site.release(oven(s3=33), "v1.1")
    cli("nightly", "oven", "--no-build")
    assert cli.names("1.1") == ["hot"]
    shown = cli("package", "show", "oven", "--json").out + cli("history", "--json").out
    assert site.gitea.tokens["team"] not in shown
