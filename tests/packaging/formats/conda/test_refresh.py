import hashlib
import os
import subprocess

import pytest

from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.conda import Conda
from tests.builder import kit
from tests.kit import oven, tarball

ONE = oven() | {"door.c": "int door = 1;\n"}
TWO = ONE | oven(s14=41, s5=55)


def digest(files, algorithm="sha256"):
    return hashlib.new(algorithm, files.read_bytes()).hexdigest()


def contents(folder):
    return {it.name: it.read_bytes() for it in folder.iterdir()}


@pytest.fixture
def releases(feedstock, upstream, web):
    """In 2.0 `moved` needs new context, and `taken` is upstream."""
    upstream.commit(ONE, tag="v1.0")
    patches = {
        "moved": oven(s3=33),
        "taken": oven(s14=41),
        "half": oven(s14=41) | {"new.c": "int new;\n"},
        "door": {"door.c": "int door = 0;\n"},
    }
    for name, files in patches.items():
        (feedstock.folder / f"{name}.patch").write_bytes(b"Subject: A fix\n\n" + upstream.diff(files))
    upstream.commit(TWO, tag="v2.0")
    for version, files in {"1.0": ONE, "2.0": TWO}.items():
        (web.folder / f"oven-{version}.tar.gz").write_bytes(tarball(files))
        (web.folder / f"door-{version}.tar.gz").write_bytes(tarball(files | {"VERSION": version}))
    return web


@pytest.mark.downloads
def test_rattler_build_takes_a_refreshed_recipe(cli, feedstock, releases, tmp_path):
    text = f"""
    context:
      version: "1.0"
    package:
      name: oven
      version: ${{{{ version }}}}
    source:
      - url:
          - {releases.url}/gone/oven-${{{{ version }}}}.tar.gz
          - {releases.url}/oven-${{{{ version }}}}.tar.gz
        sha256: {digest(releases.folder / "oven-1.0.tar.gz")}
        patches:
          - if: unix
            then: taken.patch
          - moved.patch
      - url: {releases.url}/door-${{{{ version }}}}.tar.gz
        md5: {digest(releases.folder / "door-1.0.tar.gz", "md5")}
        target_directory: second
        patches:
          - half.patch
    build:
      number: 3
      noarch: generic
      script: cat oven.c second/new.c second/VERSION > {tmp_path}/built
    """
    feedstock.write("recipe.yaml", text)
    before = contents(feedstock.folder)
    cli("refresh", feedstock.root, "--onto", "1.0")
    assert contents(feedstock.folder) == before

    report = cli.json("refresh", feedstock.root, "--onto", "2.0", "--accept", "half")
    assert [it["action"] for it in report["patches"]] == ["remove", "rewrite", "rewrite"]
    assert not (feedstock.folder / "taken.patch").exists()

    conda = Conda(Cache(kit.CACHE), print)
    program = conda.layer(conda.lock(["rattler-build"], beside=[]), "/opt/rattler") / "bin/rattler-build"
    (channel := tmp_path / "channel/noarch").mkdir(parents=True)
    (channel / "repodata.json").write_text("{}")
    options = ["--recipe", feedstock.file, "--output-dir", tmp_path / "out", "--channel", channel.parent]
    done = subprocess.run(
        [program, "build", *options],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "built").read_text() == oven(s3=33, s14=41, s5=55)["oven.c"] + "int new;\n2.0"
    assert list(tmp_path.glob("out/noarch/oven-2.0-*_0.conda"))


def meta(feedstock, source, *patches):
    lines = ['{% set version = "1.0" %}', "package:", "  name: oven", "  version: {{ version }}", "source:"]
    lines += [*(f"  {it}" for it in source), "  patches:", *(f"    - {it}" for it in patches)]
    return feedstock.write("meta.yaml", "\n".join(lines) + "\n")


def test_a_patch_of_new_files_alone_is_written_for_the_level_that_conda_build_guesses(
    cli, feedstock, releases
):
    meta(feedstock, [f"url: {releases.url}/oven-{{{{ version }}}}.tar.gz"], "half.patch")
    cli("refresh", feedstock.file, "--onto", "latest", "--accept", "half")
    assert b"\n+++ new.c\n" in (feedstock.folder / "half.patch").read_bytes()


def test_a_patch_file_stays_while_a_script_names_it(cli, feedstock, releases, upstream):
    meta(feedstock, [f"git_url: {upstream.path}", "git_rev: v{{ version }}"], "taken.patch")
    (feedstock.folder / "build.sh").write_text("patch -d copy -p1 < $RECIPE_DIR/taken.patch\n")
    assert not cli.json("refresh", feedstock.folder, "--onto", "latest")["deleted"]
    assert [(it.version, it.patches) for it in feedstock.read()] == [("2.0", [])]


def test_a_patch_that_another_recipe_uses_is_not_rewritten(cli, feedstock, releases, upstream):
    meta(feedstock, [f"git_url: {upstream.path}", "git_rev: v{{ version }}"], "moved.patch")
    (feedstock.folder / "old").mkdir()
    (feedstock.folder / "old/meta.yaml").write_text(feedstock.file.read_text().replace("- m", "- ../m"))
    assert cli.json("refresh", feedstock.file, "--onto", "2.0", code=1)["patches"][0]["action"] == "by-hand"


def test_a_version_that_is_pinned_to_another_commit_than_its_tag_stays(cli, feedstock, releases, upstream):
    meta(
        feedstock,
        [f"git_url: {upstream.path}", f"git_rev: {upstream.git('rev-parse', 'v2.0')}"],
        "door.patch",
    )
    assert not cli.json("refresh", feedstock.root, "--onto", "1.0")["planned"]


def test_tags_with_a_dash(cli, feedstock, releases, upstream):
    upstream.git("tag", "v1.0.0-1", "v1.0")
    upstream.git("tag", "v2.1.0-2", "v2.0")
    text = f"""
    {{% set version = "1.0.0-1" %}}
    package:
      name: oven
      version: {{{{ version | replace("-", ".") }}}}
    source:
      git_url: {upstream.path}
      git_rev: v{{{{ version }}}}
    """
    cli("refresh", feedstock.write("meta.yaml", text).root, "--onto", "latest")
    assert feedstock.file.read_text().startswith('{% set version = "2.1.0-2" %}')


@pytest.mark.parametrize("folder", ["source/m/my-oven", "ab/cd/0123"])
def test_an_sdist_that_pypi_has_renamed(cli, feedstock, releases, monkeypatch, folder):
    project = releases.folder / "simple/my-oven"
    project.mkdir(parents=True)
    (project / "my-oven-1.0.tar.gz").write_bytes(tarball(ONE))
    (project / "my_oven-2.0.tar.gz").write_bytes(tarball(TWO))
    monkeypatch.setenv("PATCHHUB_PYPI_URL", f"{releases.url}/simple")
    url = f"url: https://pypi.org/packages/{folder}/my-oven-{{{{ version }}}}.tar.gz"
    meta(feedstock, [url, f"sha256: {digest(project / 'my-oven-1.0.tar.gz')}"], "door.patch")
    cli("refresh", feedstock.root, "--onto", "latest")
    expected = "/packages/source/m/my-oven/my_oven-{{ version }}.tar.gz\n  sha256: "
    assert expected + digest(project / "my_oven-2.0.tar.gz") in feedstock.file.read_text()


@pytest.mark.parametrize(("name", "code"), [("recipe.yaml", 0), ("meta.yaml", 1)])
def test_only_rattler_build_takes_a_miscounted_hunk(cli, feedstock, releases, name, code):
    patch = feedstock.folder / "door.patch"
    patch.write_bytes(patch.read_bytes().replace(b"@@ -1 +1 @@", b"@@ -1,1 +1,4 @@"))
    source = f"source:\n  url: {releases.url}/oven-1.0.tar.gz\n  patches:\n    - door.patch\n"
    feedstock.write(name, f"package: {{name: oven, version: '1.0'}}\n{source}")
    report = cli.json("refresh", feedstock.root, "--onto", "2.0", code=code)
    assert [it["kind"] for it in report["remarks"]] == ["left"] * (not code)


def test_an_archive_that_has_changed_under_its_version_is_reported(cli, feedstock, releases):
    meta(
        feedstock, [f"url: {releases.url}/oven-{{{{ version }}}}.tar.gz", f"sha256: {'a' * 64}"], "door.patch"
    )
    report = cli.json("refresh", feedstock.root, "--onto", "1.0")
    assert not report["planned"]
    assert digest(releases.folder / "oven-1.0.tar.gz") in "".join(report["todo"])
