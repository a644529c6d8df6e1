import hashlib
import json
import shutil
import socket

import pytest

from tests.kit import oven, patched, tarball


def fingerprint(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    }


def releases(cli, name="oven"):
    return {it["version"]: it for it in cli.json("release", "list", name, "--refresh")["releases"]}


def test_final_releases_from_the_oldest_base_are_watched(cli, package):
    package.commit({"README": "Hot.\n"}, tag="v1.9")
    cli.add("hot", package.diff(oven(s5=50)), base="1.9")
    for tag in ("v1.10-rc1", "oven-1.10", "nightly", "v2_0"):
        package.git("tag", "-a", "-m", tag, tag)
    package.git("branch", "v1.9", "v1.0")
    found = releases(cli)
    assert {version: it["watched"] for version, it in found.items()} == {
        "2.0": True, "1.10": True, "1.10-rc1": False, "1.9": True, "1.0": False,
    }  # fmt: skip
    assert found["1.9"]["commit"] == package.git("rev-parse", "main")
    assert cli.names("1.0") == cli.names("1.10-rc1") == ["hot"]
    cli("package", "set", "oven", "--watch", "version >= 2")
    assert list(cli.cells()) == ["2.0"]


def test_a_tag_pattern_a_tracked_branch_and_a_named_commit(cli, upstream):
    upstream.commit(oven(), tag="rel/1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--tags", "rel/{version}", "--branch", "main")
    cli.add("hot", upstream.diff(oven(s5=50)))
    between = upstream.commit(oven(s3=33), tag="v9")
    cli("release", "pin", "oven", "1.0-unstable-2031-01-02", "--commit", between[:8])
    upstream.commit(oven(s3=33, s5=50))
    cli("nightly")
    assert cli.cells() == {"main": ["upstreamed"], "1.0-unstable-2031-01-02": ["rebased"], "1.0": ["clean"]}


def test_a_moved_tag_is_reported_and_followed_only_when_asked(cli, package):
    cli("package", "set", "oven", "--git", f"file://{package.path}")
    cli.add("hot", package.diff(oven(s5=50)))
    pinned = package.git("rev-parse", "v1.0")
    package.write(oven(s5=50))
    package.git("commit", "-q", "--amend", "-m", "Rewritten")
    package.git("tag", "-f", "v1.0")
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    assert ("moved", ["1.0"]) in [(it["kind"], it["versions"]) for it in cli.night(code=1)]
    assert f"{pinned[:12]} is on record" in cli("resolve", "oven", "1.0", code=1).err
    cli("release", "pin", "oven", "1.0")
    assert cli.names("1.0") == []
    assert "moved" not in [it["kind"] for it in cli.night()]


def test_a_deleted_tag_is_reported_until_it_is_pinned(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    package.git("tag", "-d", "v1.0")
    (finding,) = cli.night(code=1)
    cli(*finding["next_step"].split()[1:])
    assert cli.night() == []


def test_a_local_repository_is_only_read_and_may_lack_blobs(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit({"model.bin": b"\0" * 99}, tag="v1.1")
    package.commit(oven(s3=33), tag="v1.2")
    for path in ("v1.1:model.bin", "v1.2:oven.c"):
        blob = package.git("rev-parse", path)
        (package.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    before = fingerprint(package.path)
    cli("nightly", code=1)
    assert cli.cells() == {"1.2": ["error"], "1.1": ["clean"], "1.0": ["clean"]}
    assert "lacks the content of oven.c" in cli("resolve", "oven", "1.2", code=1).err
    assert fingerprint(package.path) == before


def test_an_upstream_that_never_answers_holds_up_nothing(cli, package, monkeypatch):
    monkeypatch.setenv("PATCHHUB_UPSTREAM_TIMEOUT", "1")
    cli.add("hot", package.diff(oven(s5=50)))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cli("package", "add", "mute", "--git", f"http://user:secret@127.0.0.1:{silent.getsockname()[1]}/r")
        answer = cli("nightly", "--json", code=1)
    assert {it["name"]: it["status"] for it in answer.json["packages"]} == {
        "mute": "unreachable",
        "oven": "done",
    }
    assert "no answer" in answer.out
    assert "secret" not in answer.out + answer.err + cli("package", "list", "--json").out


def test_stored_answers_outlive_the_upstream_and_the_cache(cli, package, tmp_path):
    cli("package", "set", "oven", "--git", f"file://{package.path}")
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s3=33), tag="v1.1")
    served = cli.served("1.1")
    shutil.rmtree(tmp_path / "home/cache")
    package.commit(oven(s3=34), tag="v1.2")
    assert cli.names("1.2") == ["hot"]
    shutil.rmtree(package.path)
    assert cli.served("1.1") == served
    cli("nightly", code=3)


def test_a_location_cannot_be_an_option_or_no_repository(cli, tmp_path):
    cli("package", "add", "oven", "--git=--upload-pack=true", code=2)
    assert "not a git repository" in cli("package", "add", "oven", "--git", tmp_path, code=2).err
    assert "exactly one" in cli("package", "add", "oven", code=2).err


def publish(web, sdists, yanked=()):
    files = [{"filename": "oven-9.0-py3-none-any.whl", "url": "wheel", "hashes": {}}]
    for version, data in sdists.items():
        (web.folder / f"Oven-{version}.tar.gz").write_bytes(data)
        files.append({
            "filename": f"Oven-{version}.tar.gz",
            "url": f"../Oven-{version}.tar.gz",
            "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
            "yanked": version in yanked,
        })  # fmt: skip
    (web.folder / "oven").mkdir(exist_ok=True)
    (web.folder / "oven/index.html").write_text(json.dumps({"files": files}))


def test_sdists_are_hash_checked_and_carried(cli, upstream, web, monkeypatch):
    monkeypatch.setenv("PATCHHUB_PYPI_URL", web.url)
    versions = {"1.0": oven(), "1.1": oven(s3=33), "1.2": oven(), "1.3": oven(s9=0), "2.0": oven(s5=50)}
    publish(web, {version: tarball(files) for version, files in versions.items()}, yanked=["1.2"])
    (web.folder / "Oven-1.3.tar.gz").write_bytes(tarball(oven(s1=666)))
    upstream.commit(oven(), tag="v1.0")
    assert cli.json("package", "add", "oven", "--pypi", "oven")["scheme"] == "pep440"
    cli.add("hot", upstream.diff(oven(s5=50)))
    cli("nightly", code=1)
    assert cli.cells() == {"2.0": ["upstreamed"], "1.3": ["error"], "1.1": ["rebased"], "1.0": ["clean"]}
    assert "on record" in cli("resolve", "oven", "1.3", code=1).err
    upstream.commit(oven(s3=33), tag="v1.1")
    assert patched(upstream, "v1.1", cli.served("1.1")) == oven(s3=33, s5=50)["oven.c"]
    assert "no project" in cli("package", "add", "typo", "--pypi", "typo").out


def test_tarballs_are_found_in_an_index_or_by_name(cli, upstream, web):
    upstream.commit(oven())
    (web.folder / "oven-1.0.tar.gz").write_bytes(tarball(oven()))
    cli("package", "add", "oven", "--tarball", web.url + "/oven-{version}.tar.gz")
    assert list(releases(cli)) == ["1.0"]
    cli.add("hot", upstream.diff(oven(s5=50)))
    (web.folder / "index.html").write_text("No list here.")
    (web.folder / "oven-1.1.tar.gz").write_bytes(tarball(oven(s3=33), top=""))
    assert cli.names("1.1") == ["hot"]
    assert "no release 1.2" in cli("resolve", "oven", "1.2", code=1).err
    web.asked.clear()
    cli("nightly")
    assert web.asked == ["/"]


def test_a_tracked_branch_that_is_gone_hides_no_tag(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    cli("package", "set", "oven", "--branch", "dev")
    package.git("tag", "v1.1")
    assert [it["message"] for it in cli.night(code=1)] == ["Upstream has no branch dev."]
    assert list(cli.cells()) == ["1.1", "1.0"]


@pytest.mark.parametrize("place", ["oven-{version}", "{version}/oven-{version}"])
def test_a_release_is_found_though_upstream_packs_it_another_way(cli, upstream, tmp_path, place):
    def publish_as(version, suffix, files):
        (path := tmp_path / "files" / (place.format(version=version) + suffix)).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(tarball(files))

    upstream.commit(oven())
    publish_as("1.0", ".tar.gz", oven())
    publish_as("1.0", ".tar.xz", oven(s5=0))
    cli("package", "add", "oven", "--tarball", f"{tmp_path}/files/{place}.tar.gz")
    cli.add("hot", upstream.diff(oven(s5=50)))
    publish_as("1.1", ".tar.xz", oven())
    (tmp_path / "files/oven-1.2-win64.zip").touch()
    assert cli.night() == []
    assert cli.cells() == {"1.1": ["clean"], "1.0": ["clean"]}
    publish_as("1.1", ".tar.gz", oven(s5=0))
    assert cli.night() == []
    cli("release", "pin", "oven", "1.0")
    assert list(releases(cli)) == ["1.1", "1.0"]
