"""A patch is verified when its changed lines reached the compiler."""

import pytest

from patchhub.builder import judge
from patchhub.builder.coverage.lines import changed_lines
from patchhub.builder.coverage.marks import add_marks
from patchhub.builder.languages import is_code
from patchhub.builder.strategies.reach import switches


def under(condition, body="int fan = 1;"):
    return f"int heat;\n#{condition}\n{body}\n#endif\n"


def test_lines_for_another_system_are_unchecked(bench):
    builds = bench.pair({"a.c": under("ifdef _WIN32")}, {"a.c": under("ifdef _WIN32", "int fan = (;")})
    assert (builds[0].state, builds[0].unreached, builds[0].checked) == ("unchecked", {"a.c": ((3, 3),)}, ())
    assert "a.c:3" in builds[0].reason
    assert judge(*builds, purpose="build", reproduced=True) == "no evidence"


def test_a_macro_that_is_off_is_turned_on_as_a_guess(bench):
    files = {"a.c": under("if defined(WITH_FAN) && !NO_FAN")}
    good = bench.build(files, {"a.c": files["a.c"].replace("= 1", "= 2")})
    assert (good.state, "-DWITH_FAN" in good.reason) == ("passed", True)
    bad = bench.build(files, {"a.c": files["a.c"].replace("= 1", "= (")})
    assert (bad.result, bad.is_guess) == ("failed", True)
    known = bench.build(files, {"a.c": files["a.c"].replace("= 1", "= (")}, defines=["WITH_FAN"])
    assert (known.result, known.is_guess) == ("failed", False)


def test_a_guess_that_fails_unpatched_too_leaves_the_lines_unchecked(bench):
    build = bench.build({"a.c": under("ifdef FAN", "gone a;")}, {"a.c": under("ifdef FAN", "gone b;")})
    assert (build.state, "fails unpatched too" in build.reason) == ("unchecked", True)


def test_an_option_that_sets_a_macro_in_a_header_is_turned_on(bench):
    files = {
        "CMakeLists.txt": 'cmake_minimum_required(VERSION 3.16)\nproject(p C)\noption(ENABLE_FAN "" OFF)\n'
        "configure_file(config.in ${CMAKE_SOURCE_DIR}/config.h)\nadd_library(p a.c)\n",
        "config.in": "#cmakedefine01 ENABLE_FAN\n",
        "a.c": '#include "config.h"\n' + under("if ENABLE_FAN"),
    }
    build = bench.build(files, {"a.c": files["a.c"].replace("= 1", "= 2")})
    assert (build.state, "-DENABLE_FAN=ON" in build.reason) == ("passed", True)


def test_each_way_in_which_the_build_compiles_a_file_is_asked(bench):
    files = {
        "Makefile": "all:\n\tcc -w -c a.c\n\tcc -w -D_WIDE -c a.c -o wide.o\n",
        "a.c": under("ifdef _WIDE"),
    }
    assert bench.need(files, {"a.c": under("ifdef _WIDE", "int fan = gone;")}) == "breaks the build"


@pytest.mark.parametrize(
    ("condition", "state"),
    [
        ("ifdef __CUDA_ARCH__", "passed"),
        ("ifndef __CUDA_ARCH__", "passed"),
        ("if CUDART_VERSION < 9000", "unchecked"),
    ],
)
def test_both_passes_of_nvcc_count(bench, condition, state):
    changed = {"k.cu": under(condition, "typedef int fan;")}
    assert bench.build({"k.cu": under(condition, "")}, changed, axes={"cuda": "12.8"}).state == state


@pytest.mark.parametrize(("flag", "state"), [("", "unchecked"), ("-DFAN", "passed")])
def test_a_recipes_command_is_held_to_the_same(bench, flag, state):
    changed = {"a.c": under("ifdef FAN", "int fan = 2;")}
    assert (
        bench.build({"a.c": under("ifdef FAN")}, changed, command=f"cc {flag} -c a.c -o /tmp/a.o").state
        == state
    )


def test_a_language_that_cannot_be_compiled_is_unchecked_and_prose_is_not_in_the_way(bench):
    files = {"a.c": "", "lib.rs": "", "NOTES": ""}
    assert bench.build(files, {"a.c": "int a;\n", "NOTES": "More.\n"}).state == "passed"
    assert bench.build(files, {"a.c": "int a;\n", "lib.rs": "fn (\n"}).unreached == {"lib.rs": ((1, 1),)}


@pytest.mark.parametrize(
    ("old", "new", "doubtful"),
    [
        ("a\n", "a\nb\n", set()),
        ("#if A\na\nb\n#endif\n", "#if A\na\n#endif\n", {-3}),
        ("#if A\n#endif\na\nb\n", "#if A\n#endif\nb\n", set()),
        ("/*\n#if A\n*/\n", "/*\n#if A\n*/\nb\n", set()),
        ('s = R"(\n#if A\n)";\n', 's = R"(\n#if A\n)";\nb\n', set()),
        ("# if A \\\r\n && B\r\n#else\r\n#endif\r\n", "# if A \\\r\n && B\r\n#else\r\nb\r\n#endif\r\n", {4}),
        ("// a\n#ifndef G\n#define G\n#endif\n", "// a\n#ifndef G\n#define G\nb\n#endif\n", set()),
        ("#ifndef G\n#define G\n#endif\na\n", "#ifndef G\n#define G\nb\n#endif\na\n", {3}),
        ("#if A\n#endif\n", "#if B\n#endif\n", set()),
        ("int n = 1'000;\n#if A\n#endif // it's\n", "int n = 1'000;\n#if A\nb\n#endif // it's\n", {3}),
    ],
)
def test_only_lines_inside_a_conditional_need_a_mark(old, new, doubtful):
    assert set(add_marks("a.c", new.encode(), changed_lines(old.encode(), new.encode())).lines) == doubtful


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("#ifdef A\n#else\nx\n#endif\n", [{"A": False}]),
        ("#ifndef G\n#define G\n#if A /* B */\nx\n#endif\n#endif\n", [{"A": True}]),
        ("#if A\n#elif !defined B\nx\n#endif\n", [{"A": False, "B": False}]),
        ("#if defined(__APPLE__) || LIB_VERSION > 3\nx\n#endif\n", []),
    ],
)
def test_the_switches_for_a_branch(text, wanted):
    assert switches(text.encode(), [text.splitlines().index("x") + 1]) == wanted


def test_only_known_prose_and_data_are_not_code():
    assert all(
        map(
            is_code,
            ["x/CMakeLists.txt", "x/Makefile", "a.f90", "a.c.in", "BUILD", "pyproject.toml", "news.c"],
        )
    )
    assert not any(map(is_code, ["README", "docs/a.rst", "a.pc.in", ".gitignore", "LICENSE.BSD", "a.1"]))
