import pytest

from tests.service.repositories.kit import Tree


@pytest.fixture
def tree(tmp_path, upstream):
    return Tree(tmp_path / "tree", upstream)


@pytest.fixture
def night(cli):
    """Runs a pass, and returns what it did with the first repository."""

    def run(code=0):
        done = cli.json("nightly", code=code)["repositories"][0]
        return {key: done[key] for key in ("added", "changed", "removed", "held", "problem") if done[key]}

    return run


@pytest.fixture
def followed(cli, tree, night):
    """The repository `main` has the package `oven`, with the patches `hot` and `cold`."""
    tree.commit(tree.nix(hot=tree.hot, cold=tree.cold))
    cli("packaging", "add", "main", "--git", tree.path)
    assert night() == {"added": ["oven"]}
    return tree


@pytest.fixture
def unread(cli):
    return lambda: [(it["file"], it["line"]) for it in cli.json("packaging", "show", "main")["unread"]]
