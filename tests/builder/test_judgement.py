"""Recipes, diagnostics and verdicts: the parts that need no container."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w
from pydantic import ValidationError

from patchhub.builder import Build, BuildConfig, Diagnostic, cured_errors, diagnostics, judge

PASSED = Build(result="passed", depth="syntax", checked=("a.c",))
FAILED = Build(result="failed", depth="syntax", checked=("a.c",))
ERROR = Build(result="error")
NOTHING = Build(result="passed", unchecked=("README",))
CRASHED = Build(result="failed", depth="run", check="failed")
UNTESTED = Build(result="passed", depth="build", check="untested")


@pytest.mark.parametrize(
    ("with_patch", "without", "purpose", "reproduced", "need"),
    [
        (PASSED, FAILED, "unknown", False, "needed"),
        (FAILED, PASSED, "build", True, "breaks the build"),
        (FAILED, FAILED, "build", True, "fails either way"),
        (PASSED, ERROR, "build", True, "error"),
        (ERROR, FAILED, "build", True, "error"),
        (PASSED, PASSED, "build", True, "not needed here"),
        (PASSED, PASSED, "build", False, "no evidence"),
        (PASSED, PASSED, "runtime", True, "no evidence"),
        (NOTHING, NOTHING, "build", True, "no evidence"),
        (NOTHING, FAILED, "build", True, "no evidence"),
        (UNTESTED, CRASHED, "runtime", True, "no evidence"),
        (CRASHED, UNTESTED, "runtime", True, "no evidence"),
    ],
)
def test_judge(with_patch, without, purpose, reproduced, need):
    assert judge(with_patch, without, purpose=purpose, reproduced=reproduced) == need


@pytest.mark.parametrize(
    ("files", "need"),
    [
        (["a.c", "README"], "not needed here"),
        (["a.c", "win.c"], "no evidence"),
        (["README"], "no evidence"),
        (None, "no evidence"),
    ],
)
def test_not_needed_takes_a_look_at_the_patchs_own_sources(files, need):
    build = PASSED.model_copy(update={"unchecked": ("README", "win.c")})
    assert judge(build, build, purpose="build", reproduced=True, files=files) == need


def test_cured_errors_are_distinct_and_really_gone():
    def failing(*messages):
        errors = [Diagnostic(line=line, message=message) for line, message in enumerate(messages)]
        return FAILED.model_copy(update={"diagnostics": tuple(errors)})

    without = failing("'a' is gone", "'b' is gone", "'a' is gone")
    assert cured_errors(PASSED, without) == ["'a' is gone", "'b' is gone"]
    assert cured_errors(failing("'b' is gone"), without) == ["'a' is gone"]
    assert cured_errors(ERROR, without) == cured_errors(NOTHING, without) == []


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("\x1b[01m./a b.c:3:1:\x1b[m \x1b[31merror:\x1b[m no", [("a b.c", 3, "no")]),
        ("/opt/x.h:9: fatal error: y.h: No such file", [("/opt/x.h", 9, "y.h: No such file")]),
        ("/src/k.cu(7): error #20-D: undefined", [("k.cu", 7, "undefined")]),
        (
            "nvcc fatal   : Unsupported gpu architecture 'sm_70'",
            [("", 0, "Unsupported gpu architecture 'sm_70'")],
        ),
        ("ptxas /tmp/k.ptx, line 4; error   : needs sm_90", [("", 0, "needs sm_90")]),
        ("meson.build:2:0: ERROR: Dependency x not found", [("meson.build", 2, "Dependency x not found")]),
        ("RuntimeError: CUDA mismatch", [("", 0, "RuntimeError: CUDA mismatch")]),
        ('a.c:1:1: warning: unused\n    1 | puts("b.c:2: error: quoted");', []),
        ("a.c:1:1: note: see b.c:2: error: nothing\ncollect2: error: ld returned 1 exit status", []),
    ],
)
def test_diagnostics(log, expected):
    errors, _ = scanned(f"{log}\nend.c:1: error: end")
    assert [(error.file, error.line, error.message) for error in errors] == [*expected, ("end.c", 1, "end")]


def scanned(log, step=1 << 16):
    scan, data = diagnostics.Scan(), log.encode()
    for start in range(0, len(data), step):
        scan.add(data[start : start + step])
    return scan.end()


@pytest.mark.parametrize(
    ("line", "is_the_machine"),
    [
        ("a.c:9:1: fatal error: error writing to /tmp/a.s: No space left on device", True),
        ("OSError: [Errno 28] No space left on device", True),
        ("g++: fatal error: Killed signal terminated program cc1plus", True),
        ("clang: error: unable to execute command: Killed", True),
        ("./go.sh: line 3:    17 Killed                  nvcc a.cu", True),
        ("nvcc error   : 'cicc' died due to signal 9 (Kill signal)", True),
        ("make[2]: *** [Makefile:4: a.o] Error 137", True),
        ("cc1plus: out of memory allocating 65536 bytes", True),
        ("Command 'ninja' died with <Signals.SIGKILL: 9>.", True),
        ("make[2]: *** [Makefile:4: a.o] Error 1", False),
        ("a.c:1:1: error: 'SIGKILL' undeclared", False),
        ("checking for SIGKILL... yes", False),
        ("a.cpp:1:1: error: 'Killed' is not a member of 'State'", False),
        ("a.cpp:1:1: error: static assertion failed: out of memory", False),
        ('a.c:1:1: note: in "Cannot allocate memory"', False),
        ("Building NullTerminatedString.o", False),
    ],
)
def test_the_machines_trouble_is_told_from_words_in_the_source(line, is_the_machine):
    assert scanned(f"before\n{line}\nafter\n")[1] == (line if is_the_machine else "")


@pytest.mark.parametrize("filler", ["noise\n", "n" * 2999 + "\n"], ids=["short", "long"])
def test_no_error_is_lost_where_a_log_is_cut_into_blocks(filler):
    told = "".join(
        f"CMake Error at a.cmake:{line} (message):\n  no\n{filler * (6000 // len(filler))}"
        for line in range(400)
    )
    errors, _ = scanned(told, step=4099)
    assert [(error.line, error.message) for error in errors] == [(line, "no") for line in range(400)]


def test_a_recipe_survives_toml_and_json():
    catalog = Path(__file__).parents[2] / "patches/pycuda/package.toml"
    for recipe in (BuildConfig(), BuildConfig(**tomllib.loads(catalog.read_text())["build"])):
        assert BuildConfig(**tomllib.loads(tomli_w.dumps(recipe.model_dump()))) == recipe
        assert BuildConfig.model_validate_json(recipe.model_dump_json()).key == recipe.key


def test_the_key_follows_what_affects_a_result():
    assert (
        BuildConfig().key
        == BuildConfig(limits={"seconds": 5}, depth="syntax").key
        != BuildConfig(defines=["X"]).key
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"unit": ["a.c"]},
        {"units": "a.c"},
        {"units": ["../a.c"]},
        {"image": "debian"},
        {"container": "podman"},
        {"container": "docker", "image": "--privileged"},
        {"gpu": True},
        {"conda": ["other-channel::cuda"]},
        {"installed": ["relative"]},
        {"limits": {"seconds": 0}},
    ],
    ids=str,
)
def test_a_bad_recipe_is_refused(fields):
    with pytest.raises(ValidationError):
        BuildConfig(**fields)


def test_importing_the_builder_loads_no_registry_client():
    script = "import sys, patchhub.builder; print({'rattler', 'httpx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
