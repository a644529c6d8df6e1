import hashlib

import pytest

from tests.kit import oven, patched
from tests.support import GitRepo


def test_nothing_is_stored_of_a_patch_that_cannot_be_used(cli, package):
    good = package.diff(oven(s5=50))
    assert "oven.c" in cli.add("p", good.replace(b"shelf_", b"rack_"), code=1).err
    assert "column 6" in cli.add("p", good, "--when", "cuda => 12", code=2).err
    assert "no release 3" in cli.add("p", good, base="3", code=2).err
    assert "name" in cli.add("../p", good, code=2).err
    cli.add("p", b"", code=2)
    assert cli.json("package", "show", "oven")["patches"] == []


def test_a_damaged_patch_is_repaired_and_kept_as_received(cli, package):
    damaged = package.diff(oven(s5=50)).replace(b"\n", b"\r\n")
    cli.add("hot", damaged)
    (revision,) = cli.json("patch", "revisions", "oven", "hot")["revisions"]
    assert revision["received"] == hashlib.sha256(damaged).hexdigest() != revision["sha256"]
    assert revision["notes"]
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50)["oven.c"]


def test_the_header_gives_author_reason_link_and_cves(cli, package):
    header = b"Description: Keep shelf five hot (CVE-2031-12345)\nAuthor: Test <test@example.org>\n"
    cli.add("hot", header + b"Forwarded: https://example.org/oven/pull/3\n---\n" + package.diff(oven(s5=50)))
    shown = cli.json("patch", "show", "oven", "hot")
    assert (shown["author"], shown["cves"]) == ("Test <test@example.org>", ["CVE-2031-12345"])
    assert shown["link"] == "https://example.org/oven/pull/3"
    assert "Keep shelf five hot" in shown["why"]


def test_the_same_change_twice_is_noticed(cli, package):
    patch = package.diff(oven(s5=50))
    cli.add("hot", patch, "--when", "cuda >= 13")
    assert cli.add("HOT", patch, "--json", code=2).json["error"] == "exists"
    assert "as hot" in cli.add("again", b"Other words.\n\n" + patch, "--when", "cuda", code=2).err
    assert "same change" in cli.add("apart", patch, "--when", "cuda < 11").out


def test_replacing_keeps_the_old_bytes_and_the_settings(cli, package):
    old, new = package.diff(oven(s5=50)), package.diff(oven(s5=51))
    cli.add("hot", old, "--when", "cuda")
    cli.add("hot", new, "--replace")
    assert cli.served("1.0", "--cuda", "12") == [new]
    assert cli.served("1.0", "--cuda", "none") == []
    assert cli("patch", "cat", hashlib.sha256(old).hexdigest()).out.encode() == old
    first, second = cli.json("patch", "revisions", "oven", "hot")["revisions"]
    assert second["parent_id"] == first["id"]


def test_a_url_is_downloaded_and_its_hash_checked(cli, package, web):
    patch = package.diff(oven(s5=50))
    (web.folder / "fix.patch").write_bytes(patch)
    add = ["add", "oven", f"{web.url}/fix.patch", "--name", "hot", "--base", "1.0"]
    assert "on record" in cli(*add, "--sha256", "0" * 64, code=1).err
    assert "404" in cli("add", "oven", f"{web.url}/gone.patch", *add[3:], code=2).err
    cli(*add)
    assert cli.served("1.0") == [patch]


def request(repo, *commits, start="v1.0", ref="refs/pull/7/head"):
    repo.git("checkout", "-q", "--detach", start)
    for number, files in enumerate(commits, 1):
        head = repo.commit(files, f"Step {number}")
    repo.git("update-ref", ref, head)
    repo.git("checkout", "-q", "main")
    return head


def merge_main_in(repo):
    repo.git("checkout", "-q", "--detach", "refs/pull/7/head")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("update-ref", "refs/pull/7/head", "HEAD")
    repo.git("checkout", "-q", "main")


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("history", ["open", "main merged in", "merged", "both", "squashed"])
def test_a_pull_request_gives_its_own_commits_and_no_others(cli, package, history, remote):
    request(package, oven(s5=50), oven(s5=50, s6=60))
    package.commit(oven(s28=0), "Unrelated")
    if history in {"main merged in", "both"}:
        merge_main_in(package)
    if history in {"merged", "both"}:
        package.git("merge", "-q", "--no-ff", "--no-edit", "refs/pull/7/head")
    if history == "squashed":
        package.commit(oven(s5=50, s6=60, s28=0), "Steps (#7)")
    package.commit({"door.c": "int door = 2;\n"}, "Later")
    if remote:
        cli("package", "set", "oven", "--git", f"file://{package.path}")
    added = cli.json("add", "oven", "7", "--name", "hot", "--base", "1.0")
    assert added["anchors"][0]["commit"] == package.git("rev-parse", "refs/pull/7/head")
    assert added["author"] == "Test <test@example.org>"
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50, s6=60)["oven.c"]


def test_a_request_stays_at_the_head_that_was_read(cli, package):
    head = request(package, oven(s5=50), ref="refs/merge-requests/7/head")
    url = "https://gitlab.example.org/group/oven/-/merge_requests/7"
    assert cli.json("add", "oven", url, "--name", "hot", "--base", "1.0")["link"] == url
    request(package, oven(s5=666), start=head, ref="refs/merge-requests/7/head")
    assert [it["kind"] for it in cli.night(code=1)] == ["origin changed"]
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50)["oven.c"]


def test_a_request_for_a_maintenance_branch_leaves_that_branch_out(cli, package):
    package.git("checkout", "-q", "-b", "1.x")
    package.commit({"door.c": "int door = 2;\n"}, tag="v1.0.1")
    package.git("checkout", "-q", "main")
    request(package, oven(s5=50), start="v1.0.1")
    cli("add", "oven", "#7", "--name", "hot", "--base", "1.0.1")
    assert b"door.c" not in cli.served("1.0.1")[0]


def test_a_fast_forwarded_request_is_not_guessed_at(cli, package):
    head = request(package, oven(s5=50), oven(s5=50, s6=60))
    package.git("merge", "-q", "--ff-only", head)
    add = ["--name", "hot", "--base", "1.0"]
    assert "as a range" in cli("add", "oven", "7", *add, code=2).err
    assert "no pull request 8" in cli("add", "oven", "8", *add, code=2).err
    cli("add", "oven", f"{head[:12]}~2..{head[:12]}", *add)
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50, s6=60)["oven.c"]


def test_a_commit_whose_message_quotes_a_diff(cli, package):
    quoted = package.diff({"door.c": "int door = 9;\n"}).decode()
    commit = package.commit(oven(s5=50), f"Heat it\n\nThis was tried first:\n\n{quoted}")
    cli("add", "oven", commit[:10], "--name", "hot", "--base", "1.0")
    assert patched(package, "v1.0", cli.served("1.0"), "door.c") == "int door = 1;\n"


def test_a_monorepo_package_has_paths_from_its_own_folder(cli, upstream):
    inner = "crates/oven/oven.c"
    upstream.commit({inner: oven()["oven.c"], "other.c": "int x;\n"}, tag="oven-v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--subdir", "crates/oven")
    cli.add("hot", upstream.diff({inner: oven(s5=50)["oven.c"]}))
    upstream.commit({inner: oven(s3=33)["oven.c"]}, tag="oven-v1.1")
    for version in ("1.0", "1.1"):
        assert b"+++ b/oven.c\n" in cli.served(version)[0]
    commit = upstream.commit({"other.c": "int y;\n"})
    assert "outside" in cli("add", "oven", commit, "--name", "other", "--base", "1.1", code=2).err


@pytest.mark.parametrize("rule", ["", 'tags = "{version}"'])
def test_a_patch_for_a_submodule_or_second_source_follows_that_source(cli, upstream, tmp_path, rule):
    extra = GitRepo(tmp_path / "extra")
    for version, files in (("1.0", oven()), ("1.1", oven(s3=33))):
        commit = extra.commit(files, tag=version)
        upstream.write({"main.c": f"// {version}\n"})
        if not rule:
            upstream.git("update-index", "--add", "--cacheinfo", f"160000,{commit},third/oven")
        upstream.git("commit", "-q", "-m", version)
        upstream.git("tag", f"v{version}")
    (tmp_path / "kitchen").mkdir()
    (tmp_path / "kitchen/package.toml").write_text(
        f'[upstream]\ngit = "../upstream"\n[sources.oven]\ngit = "../extra"\npath = "third/oven"\n{rule}\n'
    )
    cli("sync", tmp_path / "kitchen")
    extra.git("checkout", "-q", "1.0")
    cli.add("hot", extra.diff(oven(s5=50)), "--source", "oven", package="kitchen")
    (served,) = cli.served("1.1", package="kitchen")
    assert b"+++ b/third/oven/oven.c\n" in served
    assert b" int shelf_3 = 33;\n" in served


@pytest.mark.parametrize(
    "options",
    [
        ["--relative", "lib/oven"],
        ["--strip", "3", "--include", "oven.*"],
        ["--relative", "lib", "--strip", "2", "--exclude", "*.md"],
    ],
)
def test_a_patch_can_be_narrowed_as_fetchpatch_does(cli, package, tmp_path, options):
    other = GitRepo(tmp_path / "other")
    other.commit({"lib/oven/oven.c": oven()["oven.c"]})
    patch = other.diff({"lib/oven/oven.c": oven(s5=50)["oven.c"], "lib/docs/news.md": "Hot.\n"})
    assert "No file" in cli.add("hot", patch, "--relative", "elsewhere", code=2).err
    cli.add("hot", patch, *options)
    assert b"news" not in cli.served("1.0")[0]
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50)["oven.c"]


def test_the_revert_of_a_commit_is_not_taken_for_upstreamed(cli, package):
    commit = package.commit(oven(s5=50), "Heat shelf five", tag="v1.1")
    cli("add", "oven", commit, "--name", "cool", "--base", "1.1", "--reverse")
    package.commit(oven(s3=33, s5=50), tag="v1.2")
    assert patched(package, "v1.2", cli.served("1.2")) == oven(s3=33)["oven.c"]


def test_equal_lines_at_another_place_are_another_change(cli, package):
    body = "int {0}(void) {{\n  {0}_lock();\n  return {1};\n}}\n"

    def source(f, g):
        return {"fg.c": body.format("f", f) + oven()["oven.c"] + body.format("g", g)}

    package.commit(source(0, 0), tag="v1.1")
    cli.add("f", package.diff(source(1, 0)), base="1.1")
    cli.add("g", package.diff(source(0, 1)), base="1.1")
    assert patched(package, "v1.1", cli.served("1.1"), "fg.c") == source(1, 1)["fg.c"]


def test_binary_data_is_warned_of_wherever_it_is_served(cli, package, tmp_path):
    assert "Nix" in cli.add("logo", package.diff({"logo": b"\0\1"})).out
    assert "binary" in cli.json("resolve", "oven", "1.0")["warnings"][0]
    assert "binary" in cli("nix", "lock", "--vendor", tmp_path / "v", "--output", tmp_path / "lock").out


def test_only_a_folder_of_a_second_source_can_be_mounted(cli, package, tmp_path):
    extra = GitRepo(tmp_path / "extra")
    extra.commit({"modules/oven.c": oven()["oven.c"]}, tag="1.0")
    fix = extra.commit({"modules/oven.c": oven(s5=50)["oven.c"]})
    (tmp_path / "kitchen").mkdir()
    (tmp_path / "kitchen/package.toml").write_text(
        '[upstream]\ngit = "../upstream"\n'
        '[sources.extra]\ngit = "../extra"\npath = "contrib"\nsubdir = "modules"\ntags = "{version}"\n'
    )
    cli("sync", tmp_path / "kitchen")
    cli("add", "kitchen", fix, "--name", "hot", "--base", "1.0", "--source", "extra")
    assert b"+++ b/contrib/oven.c\n" in cli.served("1.0", package="kitchen")[0]
