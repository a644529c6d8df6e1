"""`refresh --verify`, with a real compiler."""

import pytest

from tests.kit import oven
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


def test_cuda_must_decide_the_conditions(bump):
    assert bump("int shelf_3 = 33;", "--cuda", "12", code=2)[0]["error"] == "bad-input"
