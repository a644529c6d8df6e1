"""Where the numbers mislead, a package's releases stand as upstream's history has them."""

import shutil

import pytest

from patchhub.service.status import summaries
from tests.kit import oven


@pytest.fixture(params=["", "file://"])
def begin(request, cli, upstream):
    def add(*tags, options=()):
        for tag in tags:
            upstream.commit(oven(), tag=tag)
        cli("package", "add", "oven", "--git", f"{request.param}{upstream.path}", *options)
        return upstream.diff(oven(s5=50))

    return add


def listed(cli):
    return [it["version"] for it in cli.json("release", "list", "oven")["releases"]][::-1]


def getting(cli, condition):
    cli("patch", "set", "oven", "hot", "--when", condition)
    return [version for version in listed(cli) if cli.names(version)]


@pytest.mark.parametrize("scheme", ["dotted", "pep440"])
def test_after_a_reset_the_old_numbers_are_old(cli, upstream, begin, scheme):
    cli.add("hot", begin("20200101", "20200601", "1.0", "1.1", options=("--scheme", scheme)))
    assert listed(cli) == ["20200101", "20200601", "1.0", "1.1"]
    assert list(cli.cells()) == ["1.1", "1.0"]
    assert getting(cli, "version >= 1.1") == ["1.1"]
    assert getting(cli, "version < 2 and version > 20200301") == ["20200601", "1.0", "1.1"]
    assert getting(cli, "version > 20190101 and version < 20210101") == ["20200101", "20200601"]
    assert cli.json("lint")["faults"] == []
    cli("patch", "set", "oven", "hot", "--when", "version > 0")
    upstream.commit(oven(), tag="2.0")
    cli("nightly")
    cli("retire", "oven", "hot", "--from", "2.0")
    assert [cli.names(it) for it in ("20200601", "1.1", "2.0")] == [["hot"], ["hot"], []]


def test_a_snapshot_stands_where_its_commit_does(cli, upstream, begin):
    patch, commits = begin("v1.1", "v1.2"), {}
    story = [
        "2024-04-01",
        "1.2+gf00",
        "1.2+g123",
        "0-unstable-2024-05-01",
        "1.2p1",
        "1.3+git",
        "1.3",
        "1.4~git1",
    ]
    for name in story:
        commits[name] = upstream.commit(oven(), tag=f"v{name}" if name in {"1.2p1", "1.3"} else None)
    cli("release", "list", "oven", "--refresh")
    for name in sorted(set(story) - {"1.2p1", "1.3"}):
        cli("release", "pin", "oven", name, "--commit", commits[name])
    cli.add("hot", patch, base="0-unstable-2024-05-01")
    assert listed(cli) == ["1.1", "1.2", *story]
    assert list(cli.cells())[::-1] == story[3:]
    assert getting(cli, "version > 1.2 and version < 1.2p1") == story[:4]
    assert getting(cli, "version == 1.2.* and version < 1.3") == ["1.2", *story[:5]]


def test_conditions_of_the_nix_scheme_stay_as_nix_reads_them(cli, upstream, begin):
    patch = begin("v1.1", "v1.2", options=("--scheme", "nix"))
    cli("release", "pin", "oven", "0-unstable-2024-05-01", "--commit", upstream.commit(oven()))
    cli.add("hot", patch, base="0-unstable-2024-05-01")
    assert list(cli.cells()) == ["0-unstable-2024-05-01"]
    assert getting(cli, "version < 1.2") == ["1.1", "0-unstable-2024-05-01"]
    assert getting(cli, "version >= 0-unstable-2024-05-01") == ["0-unstable-2024-05-01"]


def test_a_synced_snapshot_gets_no_answer_before_it_has_its_place(cli, hub, upstream, tmp_path):
    upstream.commit(oven(), tag="v1.0")
    (folder := tmp_path / "catalog/oven").mkdir(parents=True)
    (folder / "hot.patch").write_bytes(upstream.diff(oven(s5=50)))
    (folder / "package.toml").write_text(
        f'[upstream]\ngit = "file://{upstream.path}"\n'
        f'[[release]]\nversion = "1.0"\ncommit = "{upstream.git("rev-parse", "HEAD")}"\n'
        f'[[release]]\nversion = "0-unstable"\ncommit = "{upstream.commit(oven())}"\n'
        '[[patch]]\nname = "hot"\nfile = "hot.patch"\nbase = "1.0"\nwhen = "version >= 1"\n'
    )
    away = shutil.move(upstream.path, tmp_path / "away")
    cli("sync", tmp_path / "catalog")
    summaries.summarize(hub, "oven")
    cli("resolve", "oven", "0-unstable", code=1)
    shutil.move(away, upstream.path)
    assert cli.names("0-unstable") == ["hot"]


def test_dashes_in_a_tag_are_dots_and_a_stored_name_stays(cli, upstream, begin):
    cli.add("hot", begin("release-74-1", "release-74-2", options=("--scheme", "nix")), base="74-1")
    cli("package", "set", "oven", "--scheme", "dotted")
    for tag in ("release-75-1", "release-2024-05-01"):
        upstream.commit(oven(), tag=tag)
    assert cli.night() == []
    assert listed(cli) == ["74-1", "74-2", "75.1", "2024-05-01"]
    assert getting(cli, "version < 74.2 or version == 75.*") == ["74-1", "75.1"]
    assert cli.json("resolve", "oven", "75-1")["version"] == "75.1"
