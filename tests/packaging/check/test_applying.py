"""Patches on the source of their own version."""

import pytest

from tests.kit import oven, tarball
from tests.packaging.check.kit import changelog, files, makefile, nix, recipe

FILE = "oven/default.nix"


@pytest.fixture
def judge(check, tree, upstream, patches):
    def run(body, *options, code=1, **changed):
        named = {**patches, **changed}
        tree.write({FILE: nix(body), **files("oven", named, *(it for it in named if f"/{it}.patch" in body))})
        _, report = check("--repo", upstream.path, *options, code=code)
        rows = [(it["kind"], it["patch"], it["when"]) for it in (*report["findings"], *report["unchecked"])]
        return rows, report

    return run


def test_each_format_in_one_tree_is_checked_on_its_own_source(check, tree, upstream, patches):
    names = ("hot", "stale", "taken")
    tree.write(
        {
            "pkgs/a/default.nix": nix(
                "  patches = [\n./hot.patch\n./stale.patch\n./taken.patch ];", name="a"
            ),
            "recipes/b/meta.yaml": recipe(*(f"{it}.patch" for it in names), name="b"),
            "package/c/c.mk": makefile("c"),
            "package/c/series": "hot.patch\nstale.patch\ntaken.patch\n",
            "dd/debian/changelog": changelog("dd"),
            "dd/debian/patches/series": "hot.patch\nstale.patch\ntaken.patch\n",
        }
    )
    for folder in ("pkgs/a", "recipes/b", "package/c", "dd/debian/patches"):
        tree.write(files(folder, patches, *names))
    found, report = check(*(f"--repo={it}={upstream.path}" for it in ("a", "b", "c", "dd")))
    places = {
        "dd/debian/patches/series": 2,
        "package/c/series": 2,
        "pkgs/a/default.nix": 16,
        "recipes/b/meta.yaml": 8,
    }
    assert found == [
        it
        for file, line in places.items()
        for it in (("does-not-apply", file, line), ("upstreamed", file, line + 1))
    ]
    assert [(it["format"], it["status"], it["tried"]) for it in report["packages"]] == [
        (it, "failed", 3) for it in ("nix", "conda", "debian", "buildroot")
    ]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("[ ./hot.patch ./hotter.patch ]", []),
        ("lib.optional cudaSupport ./stale.patch", [("does-not-apply", "stale", "cuda")]),
        ("lib.optional cudaSupport ./hot.patch ++ [ ./cold.patch ]", [("does-not-apply", "cold", "cuda")]),
        (
            "lib.optional cudaSupport ./hot.patch ++ [ ./hotter.patch ]",
            [("does-not-apply", "hotter", "not cuda")],
        ),
        (
            "lib.optional cudaSupport ./hot.patch ++ lib.optional stdenv.isDarwin ./cold.patch",
            [("does-not-apply", "cold", "is-darwin and cuda")],
        ),
        ("lib.optional stdenv.isLinux ./hot.patch ++ lib.optional stdenv.isDarwin ./cold.patch", []),
        ("lib.optional stdenv.isx86_64 ./hot.patch ++ lib.optional stdenv.isAarch64 ./cold.patch", []),
        ("[ (if cudaSupport then ./hot.patch else ./cold.patch) ]", []),
        ("[ ./hot.patch ./hot.patch ]", [("does-not-apply", "hot-2", "")]),
    ],
)
def test_a_failure_names_the_builds_that_have_it(judge, entries, expected):
    assert judge(f"  patches = {entries};", code=int(bool(expected)))[0] == expected


def test_a_patch_that_may_need_a_missing_one_is_not_failed(judge):
    found, _ = judge("  patches = [ ./gone.patch ./hotter.patch ];")
    assert found == [("missing", "gone", ""), ("undecided", "hotter", "")]


def test_a_patch_after_an_unknown_command_is_not_failed_nor_passed(judge):
    found, report = judge('  prePatch = "sed -i s/52/25/ oven.c";\n  patches = [ ./stale.patch ];')
    assert (found, report["packages"][0]["status"]) == ([("undecided", "stale", "")], "unchecked")


def test_what_gnu_patch_gets_wrong_today_is_an_error(judge, patches):
    longer = patches["hot"] + b" int shelf_7 = 7;\n-int shelf_8 = 8;\n+int shelf_8 = 0;\n int shelf_9 = 9;\n"
    found, _ = judge("  patches = [ ./hot.patch ];", hot=longer)
    assert ("wrong-today", "hot", "") in found


def test_a_patch_that_only_patchhub_could_repair_does_not_apply(judge, patches):
    escaped = patches["hot"].replace(b"int shelf", b"int\xc2\xa0shelf")
    assert judge("  patches = [ ./hot.patch ];", hot=escaped)[0] == [("does-not-apply", "hot", "")]


@pytest.mark.parametrize(("form", "code"), [("3.0 (quilt)", 1), ("1.0", 0)])
def test_fuzz_fails_only_where_the_build_refuses_it(check, tree, upstream, patches, form, code):
    fuzzy = patches["hot"].replace(b" int shelf_6 = 6;", b" int shelf_6 = 7;")
    debian = {
        "changelog": changelog(),
        "source/format": form,
        "patches/series": "a.patch",
        "patches/a.patch": fuzzy,
    }
    tree.write({f"debian/{name}": text for name, text in debian.items()})
    found, _ = check("--repo", upstream.path, code=code)
    assert (("does-not-apply", "debian/patches/series", 1) in found) == bool(code)


def test_latest_tells_what_the_newest_release_has(judge):
    found, report = judge("  patches = [ ./hot.patch ];", "--latest", "--strict", code=0)
    assert found == [("upstreamed-later", "hot", "")]
    assert "3.0" in report["findings"][0]["message"]


def test_a_clone_that_lacks_a_file_of_the_archive_fails_nothing(check, tree, upstream, patches):
    generated = patches["hot"].replace(b"oven.c", b"configure")
    tree.write(
        {"meta.yaml": recipe("a.patch", "hot.patch"), "a.patch": generated, "hot.patch": patches["hot"]}
    )
    assert check("--repo", upstream.path, code=0)[0] == [("undecided", "meta.yaml", 7)]
    check("--repo", upstream.path, "--strict", code=1)


@pytest.fixture
def served(tree, web, patches):
    (web.folder / "oven-2.0.tar.gz").write_bytes(tarball(oven()))
    (web.folder / "hot.patch").write_bytes(patches["hot"])
    body = f'  patches = [ (fetchpatch {{ url = "{web.url}/hot.patch"; }}) ./hotter.patch ];'
    tree.write({FILE: nix(body, url=f"{web.url}/oven-2.0.tar.gz"), **files("oven", patches, "hotter")})
    return web


def test_addresses_are_guarded_unless_the_tree_is_trusted(check, served, monkeypatch):
    assert (check()[0], served.asked) == ([("undecided", FILE, 10)], [])
    assert check("--trust", code=0)[0] == []
    monkeypatch.setenv("PATCHHUB_ALLOW", "127.0.0.1")
    assert check(code=0)[1]["packages"][0]["status"] == "passed"


def test_a_clone_opens_no_way_to_a_private_patch(check, served, upstream):
    found, _ = check("--repo", upstream.path)
    assert ({it[0] for it in found}, served.asked) == ({"undecided"}, [])


def test_downloads_are_kept_until_a_hash_changes(check, served, tree):
    for _ in range(2):
        check("--trust", code=0)
    assert sorted(served.asked) == ["/hot.patch", "/oven-2.0.tar.gz"]
    (served.folder / "oven-2.0.tar.gz").write_bytes(tarball(oven(s3=7)))
    tree.write({FILE: (tree.path / FILE).read_text().replace('.gz";', f'.gz"; sha256 = "{"a" * 64}";')})
    assert [it[0] for it in check("--trust")[0]] == ["does-not-apply", "undecided"]


def test_offline_asks_nobody_and_passes_nothing(check, served):
    found, report = check("--offline", "--trust", code=0)
    assert (found, report["packages"][0]["status"], served.asked) == ([], "skipped", [])


def test_what_cannot_be_checked_stops_no_other_package(check, served, tree, patches):
    lost = recipe("hot.patch", name="lost", url=f"{served.url}/lost-2.0.tar.gz")
    tree.write(
        {"lost/meta.yaml": lost, "broken/default.nix": "{\n patches = [ ;", **files("lost", patches, "hot")}
    )
    found, report = check("--trust", code=0)
    assert found == [("unreadable", "broken/default.nix", 1), ("unreachable", "lost/meta.yaml", 5)]
    assert [it["status"] for it in report["packages"]] == ["passed", "unchecked"]
    check("--trust", path="lost", code=3)
    check("--trust", path="broken", code=1)
