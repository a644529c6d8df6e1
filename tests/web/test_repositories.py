"""A packaging repository on the dashboard, from adding it to its bumps."""

import pytest

from patchhub.conditions.versions import SCHEMES
from tests.kit import oven
from tests.service.repositories.kit import Tree


@pytest.mark.browser
def test_a_repository_is_followed_changed_and_removed(cli, upstream, tmp_path, visit):
    tree = Tree(tmp_path / "tree", upstream)
    tree.commit(tree.nix() | {"pkgs/odd/package.nix": "{ patches = [ ./gone.patch "})
    person = visit().open("/repositories").audit().fill(name="main", git=str(tree.path / "none"))
    person.press("Follow it").sees("none", "[role=alert]").fill(git=str(tree.path)).press("Follow it")
    cli("packaging", "remove", "main", "--yes")
    cli("packaging", "add", "main", "--git", tree.path)  # only then may its upstreams be local
    upstream.commit(oven(s3=33), tag="v1.1")
    cli("nightly", "--no-build")

    person.open("/repositories/main").sees("pkgs/odd/package.nix:1", "#unread").audit()
    person.press("oven 1.0 to 1.1").sees("oven: 1.0 -> 1.1").sees('version = "1.1"', "#diff").audit()
    person.open("/packages/oven/settings").sees("Edit pkgs/oven/package.nix there")

    person.open("/repositories/main").page.select_option("[name=push]", "yes")
    person.press("Save the settings").sees("bumps are pushed")
    cli("nightly", "--no-build")
    person.open("/packages/oven").sees("Pushed to patchhub/oven")

    person.open("/repositories/main").page.check("[name=sure]")
    person.page.get_by_role("button", name="Stop following").click()
    person.sees("None is followed")
    assert cli.names("1.1") == ["hot"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_settings_form_keeps_every_version_scheme(cli, upstream, admin, scheme):
    cli("package", "add", "oven", "--git", upstream.path, "--scheme", scheme)
    assert admin.get("/packages/oven/settings").form("Preview the change").values["scheme"] == scheme
