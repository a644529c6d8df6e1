import pytest

from tests.kit import oven
from tests.nix.expressions import contents, expression, write


@pytest.mark.parametrize(
    ("tags", "latest"),
    [
        (["v1.9", "v1.10", "v2.0rc1", "v2.0-beta.2", "nightly"], "1.10"),
        (["v1.1", "tools-v7.0"], "1.1"),
        (["v0.9"], "1.0"),
    ],
)
def test_latest_is_the_newest_final_release(cli, upstream, tmp_path, tags, latest):
    for number, tag in enumerate(["v1.0", *tags]):
        upstream.commit(oven(s1=number), tag=tag)
    file = write(
        tmp_path / "oven", expression("patches = [ ./fix.patch ];"), fix=upstream.diff(oven(s1=number, s20=2))
    )
    report = cli.json("nix", "refresh", file, "--repo", upstream.path, "--onto", "latest")
    assert report["onto"] == latest


def test_a_commit_with_no_version_carries_the_patches(refresh, series, upstream):
    upstream.git("checkout", "-q", "v2.0")
    report = refresh(upstream.commit({"news": "More.\n"}))
    assert [it["status"] for it in report["patches"]] == ["rebased", "upstreamed", "clean"]
    assert (report["is_finished"], contents(series)["series"]) == (False, b"moved.patch\ndoor.patch\n")


def test_the_version_that_it_is_at_changes_no_byte(refresh, series):
    before = contents(series)
    assert {it["status"] for it in refresh("1.0")["patches"]} == {"clean"}
    assert contents(series) == before
