"""Each format reaches the store through the same import."""

import pytest

from patchhub.packaging.files import PackageFiles
from patchhub.service.core.callers import Caller
from patchhub.service.core.hub import Hub
from patchhub.service.importing.discover import read_definitions
from patchhub.service.importing.load import import_archive, import_definitions
from patchhub.service.importing.model import ArchiveOptions, ImportOptions
from patchhub.service.importing.upload import pack_upload
from tests.kit import oven, patched

RECIPE = """package:
  name: {name}
  version: "{version}"
source:
  git_url: {url}
  git_rev: v{version}
  patches:
    - first.patch
    - second.patch  # [cuda_compiler_version != "None"]
requirements:
  host:
    - zlib >=1.2
"""
MAKEFILE = """OVEN_VERSION = 1.0
OVEN_SITE = $(call github,bakery,oven,v$(OVEN_VERSION))
OVEN_DEPENDENCIES = host-pkgconf zlib
$(eval $(generic-package))
"""


@pytest.fixture
def put(upstream, tmp_path):
    upstream.commit(oven(), tag="v1.0")

    def write(files):
        for name, text in files.items():
            (path := tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "tree"

    return write


@pytest.fixture
def feedstock(put, upstream):
    def write(folder, name="oven", url="https://code.test/oven.git"):
        bare = upstream.diff(oven(s3=99)).replace(b" a/", b" ").replace(b" b/", b" ").partition(b"\n")[2]
        files = {
            "meta.yaml": RECIPE.format(name=name, version="1.0", url=url),
            "first.patch": bare,
            "second.patch": upstream.diff(oven(s20=99)),
        }
        return put({f"{folder}/{file}": data for file, data in files.items()})

    return write


def test_a_conda_recipe_with_a_selector_and_a_guessed_strip(cli, feedstock, upstream):
    tree = feedstock("recipe")
    cli("import", tree, "--git", upstream.path)
    package = cli.json("package", "show", "oven")["package"]
    assert (package["scheme"], package["dependencies"]) == ("conda", ["zlib >=1.2"])
    assert cli.json("import", tree)["packages"][0]["changes"] == []
    assert patched(upstream, "v1.0", cli.served("1.0", "--cuda", "none")) == oven(s3=99)["oven.c"]
    assert cli.names("1.0", "--cuda", "12.8") == ["first", "second"]


def test_a_buildroot_package_that_loses_its_last_patch(cli, put, upstream):
    tree = put({"package/oven/oven.mk": MAKEFILE, "package/oven/0001-heat.patch": upstream.diff(oven(s3=9))})
    cli("import", tree, "--git", upstream.path)
    assert cli.names("1.0") == ["heat"]
    assert cli.json("package", "show", "oven")["package"]["dependencies"] == ["host-pkgconf", "zlib"]
    upstream.commit(oven(s3=9), tag="v1.1")
    (tree / "package/oven/0001-heat.patch").unlink()
    cli("import", put({"package/oven/oven.mk": MAKEFILE.replace("1.0", "1.1")}) / "package/oven")
    assert cli.json("package", "show", "oven")["patches"][0]["retired_from"] == "1.1"


def test_a_debian_package_in_a_folder_of_them(cli, put, upstream):
    entry = "oven (1:1.0-3) unstable; urgency=low\n\n  * Bake.\n\n"
    entry += " -- A <a@b.test>  Mon, 01 Jan 2024 00:00:00 +0000\n"
    files = {
        "changelog": entry,
        "control": "Source: oven\nBuild-Depends: zlib1g-dev\n",
        "patches/series": "heat.patch\n",
        "patches/heat.patch": upstream.diff(oven(s3=9)),
    }
    tree = put({f"salsa/oven/debian/{name}": text for name, text in files.items()})
    cli("import", tree, "--git", upstream.path)
    assert patched(upstream, "v1.0", cli.served("1.0")) == oven(s3=9)["oven.c"]


def test_formats_are_found_below_a_folder_of_another(cli, feedstock, put, upstream):
    feedstock("conda/kiln", "kiln")
    fix = upstream.diff(oven(s3=9))
    tree = put({"shell.nix": "{ }", "br/package/oven/oven.mk": MAKEFILE, "br/package/oven/0001-a.patch": fix})
    assert {it["name"] for it in cli.json("import", tree)["packages"]} == {"kiln", "oven"}


def test_an_upload_holds_all_that_the_formats_read(cli, feedstock, put, upstream):
    feedstock("conda/kiln", "kiln")
    fix = upstream.diff(oven(s3=9))
    tree = put({"br/package/oven/oven.mk": MAKEFILE, "br/package/oven/0001-a.patch": fix})
    for path, name in ((tree / "conda", "kiln"), (tree / "br/package/oven", "oven")):
        options = ArchiveOptions(path=str(path).lstrip("/"), dry_run=True)
        (found,) = import_archive(Hub.open(), pack_upload(path), options).packages
        assert (found.name, found.status, bool(found.patches)) == (name, "ready", True)


def test_a_bad_definition_stops_no_other(cli, feedstock, upstream):
    feedstock("a", "local", upstream.path)
    feedstock("b", "odd")
    feedstock("c", "broken")
    tree = feedstock("d")
    cli("package", "add", "oven", "--git", upstream.path)
    files = PackageFiles(tree)
    definitions = read_definitions(tree, files).definitions
    definitions[1].name, definitions[2].patches = "../odd", None
    hub = Hub.open().acting(Caller("nightly", "admin"))
    reports = import_definitions(hub, files, definitions, ImportOptions())
    assert [it.status for it in reports] == ["held", "held", "held", "loaded"]
    assert "may not use" in reports[0].problems[0]
