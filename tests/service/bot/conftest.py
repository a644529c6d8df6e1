import pytest

from tests.service.repositories.kit import Tree


@pytest.fixture
def tree(tmp_path, upstream):
    return Tree(tmp_path / "tree", upstream)


@pytest.fixture
def night(cli):
    """Runs a pass with no builds, and returns the state of each bump by package and version."""

    def run(*options, code=0):
        bumps = cli.json("nightly", "--no-build", *options, code=code)["bumps"]
        return {f"{it['package']} {it['version']}": it["status"] for it in bumps}

    return run
