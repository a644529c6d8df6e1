import json

import pytest

from patchhub.errors import InputError, UnreachableError
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.listing import Offer, pypi_offers, tarball_offer, tarball_offers

HASH = "ab" * 32
HTML = f"""<meta name="pypi:repository-version" content="1.3">
<a data-requires-python=">=3" href="f/My.Oven-1.0.tar.gz?a=1&amp;b=2#sha256={HASH.upper()}">x</a>
<A HREF=f/my_oven-1!2.0.zip#md5=00 data-yanked>x</A>
<!-- <a href="f/my-oven-3.0.tar.gz"> -->
<a href="f/my_oven-4.0-py3-none-any.whl">x</a> <a href="f/my-oven-extra-5.0.tar.gz">x</a> <a name="end">
"""
FILES = [
    {"filename": "My.Oven-1.0.tar.gz", "url": "f/My.Oven-1.0.tar.gz?a=1&b=2", "hashes": {"sha256": HASH}},
    {"filename": "my_oven-1!2.0.zip", "url": "f/my_oven-1!2.0.zip", "hashes": {}, "yanked": "Too hot"},
    {"filename": "my_oven-4.0-py3-none-any.whl", "url": "wheel", "hashes": {}, "yanked": False},
]


@pytest.mark.parametrize(
    "page", [HTML, json.dumps({"meta": {"api-version": "1.3"}, "files": FILES})], ids=["html", "json"]
)
def test_both_forms_of_a_projects_page_give_the_same_sdists(inside, monkeypatch, page):
    monkeypatch.setenv("PATCHHUB_PYPI_URL", inside.url)
    inside.answers = [(302, {"Location": "/moved/"}), (200, {}, page.encode())]
    assert pypi_offers("My_.Oven") == [
        Offer("1.0", url=f"{inside.url}/moved/f/My.Oven-1.0.tar.gz?a=1&b=2", sha256=HASH),
        Offer("1!2.0", url=f"{inside.url}/moved/f/my_oven-1!2.0.zip", yanked=True),
    ]
    assert inside.asked[0][0] == "/my-oven/"


@pytest.mark.parametrize(
    "page",
    [
        '<a href="/login">Sign in</a>',
        '{"files": [{}]}',
        '{"files": [',
        '{"meta": {"api-version": "2.0"}, "files": []}',
    ],
)
def test_another_page_does_not_pass_for_a_project_without_releases(inside, monkeypatch, page):
    monkeypatch.setenv("PATCHHUB_PYPI_URL", inside.url)
    inside.answers = [(200, {}, page.encode())]
    with pytest.raises(UnreachableError, match="no list of files"):
        pypi_offers("oven")


def test_a_folder_without_an_index_differs_from_a_busy_one(inside):
    inside.answers = [(403, {}), *[(429, {"Retry-After": "0"})] * 2]
    assert tarball_offers(inside.url + "/{version}.zip") is None
    with pytest.raises(UnreachableError):
        tarball_offers(inside.url + "/{version}.zip")


@pytest.mark.parametrize("version", ["1/../../x", "..", "1@host", "1%2f"])
def test_a_version_cannot_change_where_a_pattern_leads(version):
    with pytest.raises(InputError):
        tarball_offer("/srv/{version}/oven.zip", version)


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_odd_repositories_are_mirrored(upstream, tmp_path, hashing):
    """With tags of tags and of trees, a HEAD that names no branch, and either kind of hash."""
    upstream.git("init", "-q", f"--object-format={hashing}", "-b", "main", "inner")
    upstream.path /= "inner"
    commit = upstream.commit({"a": "a"})
    upstream.git("tag", "-am", "One", "v1")
    upstream.git("tag", "-am", "Two", "v2", "v1")
    upstream.git("tag", "tree", "HEAD^{tree}")
    upstream.git("symbolic-ref", "HEAD", "refs/heads/none")
    for location in (str(upstream.path), f"file://{upstream.path}"):
        git = GitUpstream(location, tmp_path / "cache")
        assert git.refs()["refs/tags/v2"] == git.commit("v2") == commit
        assert git.repo.refs("refs/tags") == {"refs/tags/v1": commit, "refs/tags/v2": commit}
        assert git.fetch_ref("refs/pull/1/head") is None
        for name in ("f" * len(commit), "tree", "main@{9}", "main@{u}", "main:../x", "@{-1}"):
            with pytest.raises(InputError, match="no tag, branch or commit"):
                git.commit(name)
