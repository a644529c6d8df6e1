"""Which tags are a package's releases, and in what order."""

import pytest

from patchhub.upstream.git.repo import Repo
from patchhub.upstream.git.tags import Tags, split_tag
from patchhub.upstream.listing import tag_offers
from tests.support import patchhub


def grow(upstream, monkeypatch, story):
    """A day's commit for each word. `TAG@START` is tagged on a branch of its own, and `-` has no tag."""
    for day, word in enumerate(story.split()):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{1600000000 + day * 86400} +0000")
        tag, _, start = word.partition("@")
        if start:
            upstream.git("checkout", "-q", "--detach", start)
        upstream.commit({"NEWS": f"{day}\n"}, tag=tag.strip("-"))
        upstream.git("checkout", "-q", "main")


def ordered(upstream, *args):
    with Repo(upstream.path) as repo:
        return " ".join(name for name, _ in Tags(repo, *args).releases)


@pytest.mark.parametrize(
    ("story", "order"),
    [
        ("1.0 1.1 1.0.1@1.0 2.0 1.2@1.1", "1.0 1.0.1 1.1 1.2 2.0"),
        ("1.0 2.0 1.1 2.1 1.0.1", "1.0 1.0.1 1.1 2.0 2.1"),
        ("0.14 15.0 0.14.1@0.14", "0.14 0.14.1 15.0"),
        ("0.9 2.0@0.9 - 1.0 2.1@2.0", "0.9 1.0 2.0 2.1"),
        ("- 1.1@main 2.0@1.1 - 1.0", "1.1 2.0 1.0"),
        ("20200101 20200601 1.0rc1 1.0 1.1 20200701@20200601", "20200101 20200601 20200701 1.0rc1 1.0 1.1"),
        ("3.0 3.1 0.1 0.2 3.1.1@3.1 0.1.1@0.1 1.0rc1", "3.0 3.1 3.1.1 0.1 0.1.1 0.2 1.0rc1"),
        ("- 23.04@main - 23.10@main - 1.0@main - 1.1@main", "23.04 23.10 1.0 1.1"),
        ("0.9 1.0 2019.1 2019.2 1.1 2.0", "0.9 1.0 2019.1 2019.2 1.1 2.0"),
        ("2019.1 5.0 5.1 1.0", "2019.1 5.0 5.1 1.0"),
        ("1.0 1.1 1.15 1.2 1.21 1.3", "1.0 1.1 1.15 1.2 1.21 1.3"),
        ("1.9 1.10 1.11 1.2", "1.9 1.10 1.11 1.2"),
        ("1.1 1.9 1.10 1.2", "1.1 1.2 1.9 1.10"),
        ("0.9 1.0a 1.0b 1.0 1.1 1.1a", "0.9 1.0a 1.0b 1.0 1.1 1.1a"),
        ("lib2-1.9 release-1.10 v2.0.0-rc1 2_0_0", "lib2-1.9 release-1.10 v2.0.0-rc1 2_0_0"),
        ("R_1-9 R_1-10 R_1-10-1", "R_1-9 R_1-10 R_1-10-1"),
    ],
)
def test_history_overrules_only_numbers_that_mislead(upstream, monkeypatch, story, order):
    grow(upstream, monkeypatch, story)
    assert ordered(upstream) == order


def test_a_floating_tag_and_a_checked_out_old_line_reset_nothing(upstream, monkeypatch):
    grow(upstream, monkeypatch, "- v1.1 v1.2 v9.0 v1.2.1@v1.2")
    upstream.git("tag", "v1", "v1.2.1")
    upstream.git("checkout", "-q", "v1.2.1")
    assert ordered(upstream) == "v1 v1.1 v1.2 v1.2.1 v9.0"


@pytest.mark.parametrize(
    ("hints", "order"),
    [
        ((["cli-v2.1"],), "cli-v2.0 cli-v2.1"),
        ((["main", "core/v0.4"], ["cli/a.c"]), "core/v0.4 core/v0.5"),
        (([], ["tools/cli/a.c"]), "cli-v2.0 cli-v2.1"),
        (([], ["a.c"]), "v1.0 v3.0"),
        (([], [], "c*"), "core/v0.4 core/v0.5 cli-v2.0 cli-v2.1"),
    ],
)
def test_a_monorepos_packages_are_kept_apart(upstream, monkeypatch, hints, order):
    grow(upstream, monkeypatch, "v1.0 core/v0.4 cli-v2.0 core/v0.5 cli-v2.1 v3.0 nightly")
    assert ordered(upstream, *hints) == order


def test_the_first_release_with_a_fix_is_the_packages_own(upstream, tmp_path):
    upstream.commit({"cli/a.c": "one\ntwo\nthree\n"}, tag="cli-v2.0")
    upstream.git("tag", "core-v0.4")
    (tmp_path / "fix").write_bytes(upstream.diff(fixed := {"cli/a.c": "one\nsecond\nthree\n"}))
    for tag in ("core-v0.5", "cli-v2.1.M1", "cli-v2.1", "cli-v2.2"):
        upstream.commit(fixed, tag=tag)
    asked = (tmp_path / "fix", "--repo", upstream.path, "--json")
    for onto in ("cli-v2.2", "main"):
        answer = patchhub("rebase", *asked, "--onto", onto).json
        assert (answer["base"], answer["first_release"]) == ("cli-v2.0", "cli-v2.1")
    assert patchhub("range", *asked).json["upstream_from"] == "cli-v2.1.M1"


@pytest.mark.parametrize(
    ("tag", "parts"),
    [
        ("REL_16_2", ("", "16_2")),
        ("release/v1.2-rc1", ("", "1.2-rc1")),
        ("@scope/ui-kit@1.2.3", ("@scope/ui-kit", "1.2.3")),
        ("base-64-v1.2", ("base-64", "1.2")),
        ("go1.21rc2", ("go", "1.21rc2")),
        ("nightly", None),
    ],
)
def test_a_tag_is_a_package_and_a_version(tag, parts):
    assert split_tag(tag) == parts


def test_the_usual_tags_need_no_pattern():
    own = "Big_Oven_1_1w REL_2_0 n3.0 V_4_0_P1 big-oven@5.0 big-oven/v6.0 release/7.0 version-8.0 big-oven9.0"
    others = "r1234 big-oven2-1.0 big-oven-cli-1.0 core-v1.0 nightly-2024"
    offers = tag_offers({f"refs/tags/{it}": "" for it in f"{own} {others}".split()}, None, "big-oven")
    assert sorted(it.version for it in offers) == [
        "1.1w",
        "2.0",
        "3.0",
        "4.0_P1",
        *(f"{n}.0" for n in range(5, 10)),
    ]
