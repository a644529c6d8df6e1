"""The guard and logins, with real git and httpx, against servers that the tests start on loopback."""

import gzip
import io
import logging
import random
import shutil
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from patchhub.errors import InputError, PatchhubError, UnreachableError
from patchhub.service.catalog import reading, sync
from patchhub.service.core.callers import Caller
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import NewPackage, NewPatch, Origin, PinnedRelease
from patchhub.service.importing import load
from patchhub.service.importing.model import ArchiveOptions
from patchhub.service.packages import packages, releases
from patchhub.service.patches import patches
from patchhub.upstream.git import remote
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.http import download, guard
from tests.kit import oven, patched, tarball
from tests.upstream.kit import LOGIN, PASSWORD, USER, forge, git_daemon


@pytest.fixture
def commit(upstream, tmp_path):
    (tmp_path / "file").write_text("content")
    return upstream.commit(oven(), tag="v1.0")


@pytest.fixture(params=["git", "httpx"])
def fetch(request, commit, tmp_path):
    """Fetch from a server, and check what came."""

    def get(url, *, guarded=True):
        if request.param == "git":
            assert (
                GitUpstream(f"{url}/upstream", tmp_path / "cache", guarded=guarded).commit("v1.0") == commit
            )
        else:
            assert download.read(f"{url}/file", guarded=guarded) == b"content"

    return get


def test_a_redirect_is_followed_only_to_what_is_allowed(fetch, outside, inside, monkeypatch):
    outside.moved_to = inside.url
    with pytest.raises(InputError, match="private address"):
        fetch(outside.url)
    outside.moved_to = f"file://{inside.folder}"
    with pytest.raises(InputError, match="not https"):
        fetch(outside.url)
    assert inside.asked == []
    outside.moved_to = inside.url
    monkeypatch.setenv("PATCHHUB_ALLOW", inside.place)
    fetch(outside.url)


def test_only_the_checked_address_is_used(fetch, inside, tmp_path, monkeypatch):
    """The name has another address by the time of connecting, as after DNS rebinding."""
    monkeypatch.setenv("PATCHHUB_ALLOW", "localhost")
    monkeypatch.setattr(guard, "addresses", lambda _: ["127.0.0.2"])
    with forge(tmp_path, "127.0.0.2", inside.server_port):
        fetch(f"http://localhost:{inside.server_port}")
    assert inside.asked == []


def test_the_git_protocol_uses_the_checked_address_too(commit, tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHHUB_ALLOW", "localhost")
    monkeypatch.setattr(guard, "addresses", lambda _: ["127.0.0.2"])
    with git_daemon(tmp_path, "127.0.0.2") as port:
        refs = GitUpstream(f"git://localhost:{port}/upstream", tmp_path, guarded=True).refs()
    assert refs["refs/tags/v1.0"] == commit


@pytest.mark.parametrize("guarded", [False, True])
def test_a_login_stays_with_its_host(fetch, outside, inside, monkeypatch, guarded):
    monkeypatch.setenv("PATCHHUB_ALLOW", inside.place)
    outside.login, outside.moved_to = f"{USER}:{PASSWORD}", inside.url
    with suppress(UnreachableError):  # git asks for no login where it has been sent
        fetch(f"http://{LOGIN}{outside.place}", guarded=guarded)
    assert {login for _, login in inside.asked} == {None}
    inside.login = outside.login
    with pytest.raises(UnreachableError, match=r"login|401"):
        fetch(f"http://{LOGIN}{outside.place}", guarded=guarded)
    assert {login for _, login in inside.asked} == {None}


def test_the_servers_own_logins_go_only_to_allowed_hosts(fetch, outside, tmp_path, monkeypatch):
    outside.login = "ann:word"
    (tmp_path / ".netrc").write_text("machine 127.0.0.2 login ann password word\n")
    (tmp_path / ".netrc").chmod(0o600)
    (tmp_path / "config").write_text('[credential]\nhelper = "!echo username=ann; echo password=word; :"\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    with pytest.raises(UnreachableError, match="needs credentials"):
        fetch(outside.url)
    fetch(outside.url, guarded=False)
    monkeypatch.setenv("PATCHHUB_ALLOW", outside.place)
    fetch(outside.url)


def test_a_private_mirror_is_not_read_through_a_guarded_address(commit, outside, tmp_path):
    GitUpstream(f"{outside.url}/upstream", tmp_path / "cache").commit(commit)
    outside.login = "ann:word"
    with pytest.raises(UnreachableError):
        GitUpstream(f"{outside.url}/upstream", tmp_path / "cache", guarded=True).commit(commit)


def test_a_token_may_stand_alone_and_a_name_may_ask_a_helper(commit, inside, tmp_path, monkeypatch):
    inside.login = "token:"
    assert GitUpstream(f"http://token@{inside.place}/upstream", tmp_path).refs()
    inside.login = "ann:word"
    (tmp_path / "config").write_text('[credential]\nhelper = "!echo password=word; :"\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert GitUpstream(f"http://ann@{inside.place}/upstream", tmp_path).refs()


def test_a_busy_server_is_asked_again(fetch, inside, monkeypatch):
    monkeypatch.setattr(remote, "BUSY_PAUSES", (0, 0, 0))
    inside.answers = [(503, {"Retry-After": "0"})]
    fetch(inside.url, guarded=False)
    inside.answers = [(429, {"Retry-After": "0"})] * 4
    with pytest.raises(UnreachableError, match="429"):
        fetch(inside.url, guarded=False)


def test_git_outwaits_a_rate_limit_and_needs_no_shell_on_the_path(commit, inside, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "BUSY_PAUSES", (0, 0, 0))
    inside.answers = [(429, {})] * 3
    (tmp_path / "bin").mkdir()
    for name in ("git", "env"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert GitUpstream(f"{inside.url}/upstream", tmp_path / "cache").commit("v1.0") == commit


def test_a_fetch_past_the_limit_is_ended_and_leaves_nothing(upstream, inside, tmp_path, monkeypatch):
    def stall(out, content):
        if len(content) > 2 << 20:
            out.write(content[: 2 << 20])
            refused.wait(120)
            return content[2 << 20 :]
        return content

    upstream.commit({"noise": random.Random(0).randbytes(3 << 20)}, tag="v1.0")
    inside.on_content, refused = stall, threading.Event()
    monkeypatch.setenv("PATCHHUB_FETCH_LIMIT_MB", "1")
    git = GitUpstream(f"{inside.url}/upstream", tmp_path / "cache")
    for _ in range(2):
        with pytest.raises(InputError, match="limit of 1 MB"):
            git.update()
        refused.set()
    assert git.repo.size() == 0
    monkeypatch.delenv("PATCHHUB_FETCH_LIMIT_MB")
    assert GitUpstream(f"{inside.url}/upstream", tmp_path / "cache").commit("v1.0")


@pytest.mark.parametrize("named", ["7", "{}/upstream/-/merge_requests/7"])
def test_a_merge_request_whose_ref_is_gone_is_downloaded(cli, commit, upstream, inside, named):
    cli("package", "add", "oven", "--git", f"{inside.url}/upstream")
    line = ["add", "oven", named.format(inside.url), "--name", "hot", "--base", "1.0"]
    assert "no pull request 7" in cli(*line, code=2).err
    for files in (oven(s5=50), oven(s5=51, s25=0)):
        upstream.commit(files)
    mails = upstream.raw("format-patch", "--stdout", "v1.0")
    upstream.git("reset", "-q", "--hard", "v1.0")
    upstream.write({"./-/merge_requests/7.patch": mails})
    cli(*line)
    cli("nightly")
    assert patched(upstream, "v1.0", cli.served("1.0")) == oven(s5=51, s25=0)["oven.c"]


def test_a_document_is_bounded_however_it_is_packed(inside, monkeypatch):
    monkeypatch.setattr(download, "MAX_DOCUMENT", 1 << 20)
    packed = gzip.compress(bytes(2 << 20))
    inside.answers = [
        (200, {"Content-Encoding": "gzip"}, packed),
        (200, {"Content-Encoding": "gzip, gzip"}, gzip.compress(packed)),
    ]
    inside.answers.append(inside.answers[0])
    for cause in ("limit of 1 MB", "encoding"):
        with pytest.raises(PatchhubError, match=cause):
            download.read(inside.url)
    download.download(inside.url, out := io.BytesIO(), threading.Event(), limit=1 << 20, guarded=False)
    assert out.getvalue() == packed


def test_a_webhook_is_guarded_and_follows_no_redirect(outside, inside):
    outside.moved_to = inside.url
    assert download.post(outside.url, b"{}", {}) == (301, 0)
    for url in (inside.url, "file:///dev/null"):
        with pytest.raises(InputError):
            download.post(url, b"{}", {})
    assert inside.asked == []


def _arguments(pid="self"):
    """Of every process below this one."""
    found = b""
    for children in Path("/proc", pid, "task").glob("*/children"):
        with suppress(OSError):
            for child in children.read_text().split():
                found += Path("/proc", child, "cmdline").read_bytes() + _arguments(child)
    return found


def test_a_password_shows_nowhere(cli, commit, upstream, inside, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "config").write_text(f"[credential]\nhelper = store --file {tmp_path}/stored\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    (tmp_path / "fix").write_bytes(upstream.diff(oven(s5=50)))
    (tmp_path / "pan-1.tar.gz").write_bytes(tarball(oven()))
    upstream.commit(oven(s3=33), tag="v1.1")
    running, url = [], f"http://{LOGIN}{inside.place}"
    inside.login, inside.on_request = f"{USER}:{PASSWORD}", lambda: running.append(_arguments())
    answers = [
        cli("package", "add", "oven", "--git", f"{url}/old"),
        cli("package", "set", "oven", "--git", f"{url}/upstream"),
        cli("package", "add", "pan", "--tarball", url + "/pan-{version}.tar.gz?token=s3cret"),
        cli("add", "oven", f"{url}/fix?private_token=s3cret", "--name", "hot", "--base", "1.0"),
        cli(
            "add",
            "pan",
            f"{url}/upstream/commit/{upstream.git('rev-parse', 'HEAD')}",
            "--name",
            "hot",
            "--base",
            "1",
        ),
        cli("nightly", "--json"),
        cli("patch", "cat", cli.json("resolve", "pan", "1")["patches"][0]["sha256"]),
    ]
    inside.login = "another:one"
    answers.append(cli("nightly", "--json", code=1))
    shows = (
        "package list",
        "package show oven",
        "patch show oven hot",
        "release list pan",
        "history",
        "runs",
    )
    answers += [cli(*words.split(), "--json") for words in shows]
    assert "s3cret" not in repr(answers) + caplog.text + repr(running)
    assert b"remote-http" in b"".join(running)
    assert not any(
        b"s3cret" in it.read_bytes() or "s3cret" in it.name
        for it in (tmp_path / "home/cache").rglob("*")
        if it.is_file()
    )
    assert not (tmp_path / "stored").exists()


@pytest.fixture
def api():
    """The service as the API calls it for an admin."""
    return replace(Hub.open(), caller=Caller("root", "admin"))


def test_a_callers_upstreams_and_sources_are_refused_at_once(api, commit, upstream, inside, outside):
    public = {"git": f"{outside.url}/upstream"}
    packages.add(api, NewPackage(name="oven", upstream=public))
    for place in (str(upstream.path), f"file://{upstream.path}", f"{inside.url}/upstream"):
        for settings in (
            {"upstream": {"git": place}},
            {"upstream": {"git": None, "tarball": place + "/{version}"}},
            {"upstream": public, "sources": {"more": {"git": place, "path": "more"}}},
        ):
            with pytest.raises(InputError, match="may not use"):
                packages.add(api, NewPackage(name="pan", **settings))
            with pytest.raises(InputError, match="may not use"):
                packages.update(api, "oven", settings)
        with pytest.raises(InputError, match="may not use"):
            sync.sync(
                api,
                reading.from_files(
                    reading.Files(Path(), {"pan/package.toml": f'upstream.git = "{place}"'.encode()})
                ),
            )
    for path in ("/file", "/upstream/pull/1", f"/upstream/commit/{commit}"):
        with pytest.raises(InputError, match="may not use"):
            patches.add(api, "oven", NewPatch(name="p"), Origin(base="1.0", url=inside.url + path), None)
    assert inside.asked == []


def test_an_import_reads_no_local_repository_for_a_caller(api, commit, upstream):
    source = f'fetchgit {{ url = "{upstream.path}"; rev = "main"; }}'
    fields = f'pname = "oven"; version = "1.0"; src = {source}; patches = [ ./a.patch ];'
    text = f"{{ stdenv, fetchgit }}: stdenv.mkDerivation {{ {fields} }}"
    data = tarball({"default.nix": text, "a.patch": upstream.diff(oven(s5=50)).decode()})
    (held,) = load.import_archive(api, data, ArchiveOptions(dry_run=True)).packages
    assert (held.status, "may not use" in held.problems[0]) == ("held", True)
    with pytest.raises(InputError, match="may not use"):
        load.import_archive(api, data, ArchiveOptions(dry_run=True, git=str(upstream.path)))


def test_what_a_caller_named_stays_guarded_for_a_shell(
    api, cli, commit, upstream, outside, inside, monkeypatch
):
    monkeypatch.setenv("PATCHHUB_ALLOW", str(upstream.path))
    packages.add(api, NewPackage(name="pan", upstream={"git": f"file://{upstream.path}"}))
    assert releases.pin(api, "pan", PinnedRelease(version="2", commit="main")).commit == commit
    packages.add(api, NewPackage(name="oven", upstream={"git": f"{outside.url}/upstream"}))
    monkeypatch.delenv("PATCHHUB_ALLOW")
    outside.moved_to = inside.url
    cli("package", "set", "oven", "--branch", "main")
    assert ["may not use" in it["message"] for it in cli.night(code=3)] == [True, True]
    assert inside.asked == []


def test_an_index_cannot_link_a_caller_to_a_private_place(api, inside, tmp_path, monkeypatch):
    (tmp_path / "oven-1.tar.gz").write_bytes(tarball(oven()))
    with forge(tmp_path) as index:
        monkeypatch.setenv("PATCHHUB_PYPI_URL", index.url)
        links = ("/oven-1.tar.gz", f"{inside.url}/oven-2.tar.gz", f"file://{tmp_path}/oven-3.tar.gz")
        index.answers = [(200, {}, "".join(f'<a href="{link}">' for link in links).encode())]
        packages.add(api, NewPackage(name="oven", upstream={"pypi": "oven"}))
        assert [it.version for it in releases.list_releases(api, "oven")] == ["2", "1"]
        rule = {"files": "oven.c", "old": "shelf_1 ", "new": "rack "}
        patches.add(api, "oven", NewPatch(name="a"), Origin(base="1", substitutions=[rule]), None)
        with pytest.raises(InputError, match="private address"):
            patches.add(api, "oven", NewPatch(name="b"), Origin(base="2", substitutions=[rule]), None)
    assert inside.asked == []
