"""Real compilers in real containers, through the commands."""

import pytest

from patchhub.service.builds.bisect import search
from tests.builder.conftest import IMAGE, podman, root_file_system  # noqa: F401
from tests.builder.kit import EXAMPLES

pytestmark = pytest.mark.usefixtures("toolchains")

CLOCK = """\
#include <cuda_runtime.h>

int khz(int device) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, device);
  return properties.clockRate;
}
"""
FIXED = CLOCK.replace("return properties.clockRate;", "return properties.major;")


@pytest.fixture
def clock(cli, upstream):
    """CUDA 13 has no `clockRate`."""
    upstream.commit({"clock.cpp": CLOCK, "NOTES": "Tick.\n"}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--matrix", "cuda=12.8,13.0")
    cli.add("clock", upstream.diff({"clock.cpp": FIXED}), "--when", "cuda >= 13", "--purpose", "build")
    return upstream


def summary(answer):
    return [
        (it["patched"], it["unpatched"], {need["name"]: need["need"] for need in it["patches"]})
        for it in answer["builds"]
    ]


def test_the_matrix_shows_where_a_patch_is_needed_and_is_built_once(cli, clock):
    cli.add("notes", clock.diff({"NOTES": "Tock.\n"}))
    answer = cli.json("verify", "oven", "1.0")
    assert summary(answer) == [
        ("passed", "passed", {"clock": "not needed here", "notes": "no evidence"}),
        ("passed", "failed", {"clock": "needed", "notes": "no evidence"}),
    ]
    failed = answer["builds"][1]["unpatched_build"]
    assert [(it["file"], it["line"]) for it in failed["build"]["diagnostics"]] == [("clock.cpp", 6)]
    assert failed["build"]["unchecked"] == ["NOTES"]
    assert "clockRate" in cli("build", failed["id"], "--log").out
    assert "bwrap" in cli("build", failed["id"]).out
    again = cli("verify", "oven", "1.0", "--json")
    assert (again.json["builds"][1]["unpatched_build"], again.err) == (failed, "")


def test_a_pass_is_no_evidence_until_the_failure_has_been_seen(cli, clock):
    cli("patch", "set", "oven", "clock", "--when", "cuda")
    assert summary(cli.json("verify", "oven", "1.0", "--cuda", "12.8")) == [
        ("passed", "passed", {"clock": "no evidence"})
    ]
    assert [(it["kind"], it["needs_person"]) for it in cli.night()] == [("too wide", False)]


def test_a_condition_that_is_too_narrow_is_flagged(cli, clock):
    cli("patch", "set", "oven", "clock", "--when", "cuda >= 14")
    assert [(it["kind"], it["patch"]) for it in cli.night(code=1)] == [("too narrow", "clock")]
    cli("patch", "set", "oven", "clock", "--when", "cuda >= 13")
    assert cli.json("package", "show", "oven")["findings"] == []


def test_a_patch_that_breaks_the_build_is_named(cli, clock):
    cli.add("typo", clock.diff({"more.cpp": "int more = oops;\n"}))
    answer = cli.json("verify", "oven", "1.0", "--cuda", "12.8", code=1)
    assert summary(answer)[0][:2] == ("failed", "passed")
    assert summary(answer)[0][2]["typo"] == "breaks the build"
    assert summary(cli.json("verify", "oven", "1.0", "--cuda", "12.8", "--flag=-Doops=1"))[0][0] == "passed"


def test_retirement_is_offered_where_upstream_fixed_it_its_own_way(cli, clock):
    clock.commit({"clock.cpp": "#include <cuda_runtime.h>\nlong khz() { return 1000; }\n"}, tag="v1.1")
    findings = {it["kind"]: it for it in cli.night(code=1)}
    assert findings["no longer needed"]["versions"] == ["1.1"]
    (refused,) = cli.json("verify", "oven", "1.1", "--cuda", "13.0", code=1)["builds"]
    assert (refused["refused"], refused["patched"], refused["unpatched"]) == (True, "error", "passed")
    cli(*findings["no longer needed"]["next_step"].split()[1:])
    assert cli.names("1.1") == []
    assert cli.night() == []


def test_bisect_narrows_a_wide_condition_and_its_errors_find_the_patch(cli, clock):
    cli("patch", "set", "oven", "clock", "--when", "version < 2 and cuda >= 12")
    found = cli.json("bisect", "oven", "clock", "--axis", "cuda", "--values", "12.8,13.0,99")
    assert found["suggested"] == "version < 2 and cuda >= 13"
    assert "clockRate" in cli.json("patch", "show", "oven", "clock")["cured"][0]
    log = b"/build/src/x.cpp:77:3: error: 'struct cudaDeviceProp' has no member named 'clockRate'\n"
    assert "oven clock" in cli("diagnose", "-", stdin=log).out
    assert cli("diagnose", "-", "--json", stdin=b"error: 'foo' was not declared\n").json["matches"] == []


def test_a_toolchain_that_does_not_exist_is_no_failure(cli, clock):
    (report,) = cli.json("verify", "oven", "1.0", "--cuda", "99", code=2)["builds"]
    assert report["unavailable"]


@pytest.mark.parametrize("container", ["bubblewrap", pytest.param("podman", marks=pytest.mark.oci)])
def test_the_cudnn_example_is_bisected_and_found_dispensable(cli, upstream, request, monkeypatch, container):
    example, recipe = EXAMPLES / "cudnn-rnn", cli.folder / "recipe.toml"
    recipe.write_text((example / "recipe.toml").read_text())
    if container == "podman":
        for name, value in request.getfixturevalue("podman").items():
            monkeypatch.setenv(name, value)
        recipe.write_text(f'{recipe.read_text()}container = "podman"\nimage = "{IMAGE}"\n')
    upstream.commit({path.name: path.read_text() for path in (example / "source").iterdir()}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--recipe", recipe, "--matrix", "cuda=12.8")
    cli.add("rnn", (example / "fix.patch").read_bytes(), "--when", "cudnn >= 8", "--purpose", "build")
    found = cli.json("bisect", "oven", "rnn", "--axis", "cudnn", "--values", "8,9")
    assert found["suggested"] == "cudnn >= 9"
    assert [probe["need"] for probe in found["probes"]] == ["not needed here", "needed"]
    cli("package", "set", "oven", "--matrix", "cudnn=8,9")
    own_fix = "#include <cudnn.h>\n\nsize_t library() { return cudnnGetVersion(); }\n"
    upstream.commit({"lstm.cpp": own_fix}, tag="v1.1")
    findings = {it["kind"]: it["versions"] for it in cli.night(code=1)}
    assert (findings["too wide"], findings["no longer needed"]) == (["1.0"], ["1.1"])


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ("....YYY", ("4", None)),
        ("YY.....", (None, "2")),
        ("..YY...", ("2", "4")),
        ("YYYYYYY", (None, None)),
        ("?..??Y?", ("5", None)),
        (".......", None),
        ("???????", None),
    ],
)
def test_the_search_finds_both_edges(answers, expected):
    assert (
        search("0123456", lambda value: {"Y": True, ".": False, "?": None}[answers[int(value)]]) == expected
    )


def test_a_series_of_which_nothing_can_be_checked_does_not_pass(cli, package):
    cli.add("notes", package.diff({"notes.yaml": "a: [\n"}))
    assert summary(cli.json("verify", "oven", "1.0", code=1)) == [
        ("error", "error", {"notes": "no evidence"})
    ]


@pytest.mark.long
def test_the_shipped_pycuda_entry_holds_for_the_real_sdists(cli):
    cli("sync", EXAMPLES.with_name("patches") / "pycuda")
    answer = cli.json("verify", "pycuda", "2025.1.1", "--cuda", "13.0")
    assert summary(answer) == [("passed", "failed", {"cuda-13": "needed"})]
    assert cli.names("2025.1.1", "--cuda", "12.8", package="pycuda") == []
    cli("verify", "pycuda", "2025.1.2", "--cuda", "13.0", code=1)
    (standing,) = cli.json("patch", "show", "pycuda", "cuda-13", "--on", "2025.1.2")["verdicts"]
    best = standing["candidates"][0]
    assert (best["name"], best["result"]) == ("drop", "passed")
    assert best["builds"][0]["compared_with"] == answer["builds"][0]["unpatched_build"]["id"]
    assert "cuCtxCreate" in " ".join(best["builds"][0]["cures"]) or "CUctxCreateParams" in str(best)
    assert cli.json("accept", "pycuda", "cuda-13", "2025.1.2")["sha256"] is None  # upstream's own fix


def test_what_a_build_found_is_printed_as_a_recipe_that_works(cli, upstream):
    upstream.commit({"zip.c": "#include <zlib.h>\n"}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path)
    cli.add("level", upstream.diff({"zip.c": "#include <zlib.h>\nint level = Z_OK;\n"}))
    assert [it["builds_wait"] for it in cli.json("nightly")["packages"]] == [True]
    (report,) = cli.json("verify", "oven", "1.0")["builds"]
    (cli.folder / "found.toml").write_text(cli("build", report["patched_build"]["id"], "--recipe").out)
    (again,) = cli.json("verify", "oven", "1.0", "--recipe", cli.folder / "found.toml")["builds"]
    assert [len(it["patched_build"]["build"]["dependencies"]) for it in (report, again)] == [1, 0]
    assert [it["builds_wait"] for it in cli.json("nightly")["packages"]] == [False]


def test_a_night_starts_no_large_download_and_says_what_waits(cli, upstream, monkeypatch):
    monkeypatch.setattr("patchhub.service.builds.verify.UNASKED_MB", 20)
    upstream.commit({"a.c": "#include <mkl.h>\n"}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--matrix", "fan=on")
    cli.add("more", upstream.diff({"a.c": "#include <mkl.h>\nint more;\n"}))
    cli("verify", "oven", "1.0", "--command", "true", code=1)  # the compiler itself
    (night,) = cli.json("nightly")["packages"]
    assert (night["builds_wait"], night["findings"]) == (True, [])
    assert cli.json("package", "show", "oven")["releases"][0]["builds"][0]["waiting"]


def test_a_login_in_a_recipes_command_is_in_no_build(cli, package):
    cli.add("door", package.diff({"door.c": "int door = 2;\n"}))
    answer = cli(
        "verify", "oven", "1.0", "--command", "cat door.c; echo https://me:0pen5esame@127.0.0.1/x", "--json"
    )
    log = cli("build", answer.json["builds"][0]["patched_build"]["id"], "--log").out
    assert ("127.0.0.1/x" in log, "0pen5esame" in log + answer.out) == (True, False)
