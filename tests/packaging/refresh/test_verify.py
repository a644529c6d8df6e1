"""`refresh --verify`, with a real compiler."""

import re

import pytest

from tests.kit import oven, tarball
from tests.nix.expressions import contents, expression, write

pytestmark = pytest.mark.usefixtures("toolchains")
MAKEFILE = "oven.o: oven.c\n\t$(CC) -c oven.c\n"
BODY = '  patches = [ ./hot.patch ] ++ lib.optionals (cudaAtLeast "12.4") [ ./gpu.patch ];'


@pytest.fixture
def bump(cli, upstream, tmp_path):
    """Refresh onto a commit, with `hot.patch` replacing the third line of oven.c."""
    upstream.commit(oven() | {"Makefile": MAKEFILE}, tag="v1.0")
    gpu = upstream.diff({"oven.c": oven()["oven.c"] + "#error only for CUDA\n"})

    def run(line, *options, code):
        hot = upstream.diff({"oven.c": oven()["oven.c"].replace("int shelf_3 = 3;", line)})
        upstream.commit(oven(s5=55))
        write(folder := tmp_path / "oven", expression(BODY, "1.0"), hot=hot, gpu=gpu)
        before = contents(folder)
        place = (folder, "--repo", upstream.path, "--onto", "main")
        report = cli.json("refresh", *place, "--verify", *options, code=code)
        return report, contents(folder) != before

    return run


def test_a_bump_that_compiles_is_written_with_its_evidence(bump):
    report, is_written = bump("int shelf_3 = 33;", code=0)
    build = report["build"]
    assert (build["result"], is_written) == ("passed", True)
    assert (build["compiled"], build["not_compiled"]) == ({"oven.c": [[3, 3]]}, {})
    assert (build["patches"], build["left_out"]) == (["hot"], ["gpu"])
    assert f"gcc {build['toolchain']['gcc']}" in report["summary"]
    assert "`oven.c:3`" in report["summary"]


def test_a_failed_build_changes_no_file(bump):
    report, is_written = bump("int shelf_3 = no_such_name;", "--partial", code=1)
    build = report["build"]
    assert (build["result"], build["unpatched"], is_written) == ("failed", "passed", False)
    assert [(it["file"], it["line"]) for it in build["errors"]] == [("oven.c", 3)]
    assert "no_such_name" in report["summary"]


def test_lines_that_no_compiler_read_are_untested(bump):
    report, is_written = bump("#ifdef _WIN32\nint shelf_3 = no_such_name;\n#endif", code=0)
    assert (report["build"]["result"], is_written) == ("untested", True)
    assert any(first <= 4 <= last for first, last in report["build"]["not_compiled"]["oven.c"])


def test_our_own_error_is_no_failure(bump, monkeypatch, tmp_path):
    monkeypatch.setenv("PATCHHUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("PATCHHUB_CONDA_URL", (tmp_path / "no-channel").as_uri())
    report, is_written = bump("int shelf_3 = 33;", code=3)
    assert (report["build"]["result"], is_written) == ("error", False)


def test_cuda_selects_the_patches_and_the_toolchain(bump):
    report, _ = bump("int shelf_3 = 33;", "--cuda", "12.8", code=1)
    build = report["build"]
    assert (build["patches"], build["toolchain"]["cuda"]) == (["hot", "gpu"], "12.8")
    assert "only for CUDA" in build["errors"][0]["message"]


RECIPE = """\
package: {name: oven, version: "1.0"}
source:
  - url: URL/oven-1.0.tar.gz
    patches:
      - linux.patch  # [linux]
      - unix.patch  # [unix and (x86_64 or aarch64)]
      - win.patch  # [win]
      - power.patch  # [ppc64le]
      - cross.patch  # [build_platform != target_platform]
      - cpu.patch  # [cuda_compiler_version == "None"]
      - cuda.patch  # [cuda_compiler_version != "None"]
      - twelve.patch  # [(cuda_compiler_version or "").startswith("12")]
      - thirteen.patch  # [(cuda_compiler_version or "").startswith("13")]
"""
DOOR = "  - url: URL/door-7.tar.gz\n    folder: door\n"


@pytest.fixture
def recipe(cli, upstream, web, tmp_path):
    """Each patch adds a line at the top of a file of its own."""

    def run(text, line, *options, code=0):
        names = re.findall(r"(\w+)\.patch", text)
        files = {f"{it}.c": f"int {it}_a;\nint {it}_b;\n" for it in names}
        files["Makefile"] = f"all: {' '.join(f'{it}.o' for it in names)}\n"
        upstream.commit(files)
        for version in ("1.0", "2.0"):
            (web.folder / f"oven-{version}.tar.gz").write_bytes(tarball(files))
        (folder := tmp_path / "recipe").mkdir()
        (folder / "meta.yaml").write_text(text.replace("URL", web.url))
        for it in names:
            (folder / f"{it}.patch").write_bytes(upstream.diff({f"{it}.c": f"{line}\n{files[f'{it}.c']}"}))
        return cli.json("refresh", folder, "--onto", "2.0", "--verify", *options, code=code)["build"]

    return run


@pytest.mark.parametrize(("options", "more"), [((), ["cpu"]), (("--cuda", "12.8"), ["cuda", "twelve"])])
def test_a_recipes_selectors_choose_the_patches(recipe, options, more):
    build = recipe(RECIPE, "static int fix;", *options)
    assert (build["result"], build["patches"]) == ("passed", ["linux", "unix", *more])
    assert set(build["compiled"]) == {f"{it}.c" for it in build["patches"]}


@pytest.mark.parametrize(
    ("line", "result"),
    [("static int fix;", "untested"), ('#include "door/door.h"', "untested"), ("int x = y;", "failed")],
)
def test_a_build_that_lacks_a_further_source_fails_only_for_another_cause(recipe, line, result):
    text = RECIPE.partition("      - unix")[0] + DOOR
    assert recipe(text, line, code=int(result == "failed"))["result"] == result


def test_cuda_must_decide_the_conditions(bump):
    assert bump("int shelf_3 = 33;", "--cuda", "12", code=2)[0]["error"] == "bad-input"
