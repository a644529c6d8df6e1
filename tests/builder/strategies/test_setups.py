"""Each build system is asked for its own commands."""

import pytest

from patchhub.builder import Diagnostic, judge

CMAKE = """cmake_minimum_required(VERSION 3.16)
project(p C)
add_custom_command(OUTPUT config.h COMMAND cp ${CMAKE_SOURCE_DIR}/config.in config.h)
add_library(p a.c config.h)
target_include_directories(p PRIVATE ${CMAKE_BINARY_DIR})
target_compile_definitions(p PRIVATE FROM_BUILD=1)
"""
MESON = """project('p', 'c', version: '1')
made = custom_target(input: 'config.in', output: 'config.h', command: ['cp', '@INPUT@', '@OUTPUT@'])
static_library('p', 'a.c', made, c_args: '-DFROM_BUILD=1')
"""
SETUP = """import shutil
from setuptools import Extension, setup
shutil.copy("config.in", "config.h")
setup(name="p", py_modules=[], ext_modules=[Extension("p", ["a.c"], define_macros=[("FROM_BUILD", "1")])])
"""
MAKE = "p.so: a.c config.h\n\t$(CC) -shared -DFROM_BUILD=1 a.c -o $@\nconfig.h: config.in\n\tcp $< $@\n"
AUTOTOOLS = {
    "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
    "AC_CHECK_FUNC([no_such_function], [], [AC_DEFINE([FROM_BUILD])])\n"
    "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    "Makefile.am": "bin_PROGRAMS = p\np_SOURCES = a.c\nBUILT_SOURCES = config.h\n"
    "config.h: config.in\n\tcp config.in config.h\n",
}


def pyproject(requires, backend):
    system = f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "{backend}"\n'
    return f'{system}[project]\nname = "p"\nversion = "1"\n'


SYSTEMS = {
    "cmake": {"CMakeLists.txt": CMAKE},
    "meson": {"meson.build": MESON},
    "make": {"Makefile": MAKE},
    "autotools": AUTOTOOLS,
    "setuptools": {"setup.py": SETUP},
    "scikit-build-core": {
        "CMakeLists.txt": CMAKE.replace("FROM_BUILD=1", "FROM_BUILD=${SKBUILD}"),
        "pyproject.toml": pyproject("scikit-build-core", "scikit_build_core.build"),
    },
    "meson-python": {"meson.build": MESON, "pyproject.toml": pyproject("meson-python", "mesonpy")},
}
SOUND = '#include "config.h"\nint a = FROM_BUILD + FROM_FILE;\n'
SOURCES = {"config.in": "#define FROM_FILE 1\n", "a.c": SOUND}


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_build_gives_its_macros_and_generated_headers_and_is_recorded_once(bench, system):
    files = SYSTEMS[system] | SOURCES | {"a.c": SOUND.replace(";", " + gone;")}
    source = bench.source({f"lib/{path}": text for path, text in files.items()})
    jobs = [bench.job(source, it, touched=["lib/a.c"]) for it in ({"lib/a.c": SOUND}, {})]
    fixed, broken = bench.all(jobs)
    assert (fixed.state, fixed.checked, fixed.guessed) == ("passed", ("lib/a.c",), ()), fixed.log
    assert "failed" not in fixed.reason
    assert [(error.file, error.line) for error in broken.diagnostics] == [("lib/a.c", 2)]
    assert (broken.phase, judge(fixed, broken, purpose="build", reproduced=False)) == ("compile", "needed")
    assert bench.build(source, {"lib/a.c": f"{SOUND}int more;\n"}).state == "passed"
    assert bench.set_ups == 1


@pytest.mark.parametrize(
    ("system", "path", "harmless", "broken"),
    [
        ("cmake", "CMakeLists.txt", "set(X 1)", "no_such_thing()"),
        ("meson", "meson.build", "x = 1", "x = no_such_thing"),
        ("setuptools", "setup.py", "x = 1", "x = no_such_thing"),
        ("make", "Makefile", "X = 1", "$(error no_such_thing)"),
        ("autotools", "configure.ac", "x=1", "AC_MSG_ERROR([no_such_thing])"),
    ],
    ids=lambda it: it if it in SYSTEMS else "",
)
def test_a_changed_build_file_is_run(bench, system, path, harmless, broken):
    files = SYSTEMS[system] | SOURCES
    source = bench.source(files)
    good, bad = (bench.build(source, {path: f"{files[path]}{line}\n"}) for line in (harmless, broken))
    assert (good.state, good.checked) == ("passed", (path,)), good.log
    assert (bad.result, bad.phase, bad.is_guess) == ("failed", "set-up", False), bad.log
    assert "no_such_thing" in bad.diagnostics[0].message


def test_an_error_in_a_build_file_has_its_own_line_and_can_be_cured(bench):
    stop = 'cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\nmessage(FATAL_ERROR "Too new")\n'
    files = {"CMakeLists.txt": stop, "a.c": "int a;\n"}
    builds = bench.pair(files, {"CMakeLists.txt": stop.replace("FATAL_ERROR", "STATUS")})
    assert judge(*builds, purpose="build", reproduced=False) == "needed"
    worse = bench.build(files, {"CMakeLists.txt": stop.replace("Too new", "Too old")})
    assert worse.diagnostics == (Diagnostic(file="CMakeLists.txt", line=3, message="Too old"),)

    beside = bench.build(files, touched=["a.c"])
    assert (beside.result, beside.guessed) == ("passed", ("a.c",))
    assert "Too new" in beside.reason
    assert bench.build(files, touched=["a.c"], configure="cmake").result == "failed"


@pytest.mark.parametrize(
    ("system", "path", "lines"),
    [
        ("cmake", "CMakeLists.txt", "if(WIN32)\n  no_such_thing()\nendif()\n"),
        ("meson", "meson.build", "if false\n  x = no_such_thing\nendif\n"),
        ("setuptools", "setup.py", "if not shutil:\n    no_such_thing\n"),
        ("make", "Makefile", "install:\n\tno_such_thing\n"),
    ],
    ids=lambda it: it if it in SYSTEMS else "",
)
def test_lines_of_a_build_file_that_never_ran_are_unchecked(bench, system, path, lines):
    files = SYSTEMS[system] | SOURCES
    build, line = bench.build(files, {path: files[path] + lines}), files[path].count("\n") + 2
    assert (build.state, build.unreached) == ("unchecked", {path: ((line, line),)})


def test_a_build_file_that_is_never_read_is_unchecked(bench):
    build = bench.build({"CMakeLists.txt": CMAKE, "unused.cmake": ""} | SOURCES, {"unused.cmake": "gone()\n"})
    assert (build.state, build.unchecked) == ("unchecked", ("unused.cmake",))


def test_units_whose_flags_a_patch_changes_are_compiled(bench):
    files = {"CMakeLists.txt": CMAKE.replace("FROM_BUILD", "OTHER")} | SOURCES
    assert bench.need(files, {"CMakeLists.txt": CMAKE}) == "needed"


def test_a_changed_template_is_checked_through_what_is_made_of_it(bench):
    files = {"Makefile": MAKE} | SOURCES
    assert bench.need(files, {"config.in": "#define FROM_FILE gone\n"}) == "breaks the build"
    assert bench.build(files, {"config.in": "#define FROM_FILE 2\n"}).state == "passed"


def test_a_generator_that_the_build_compiles_is_built_for_real(bench):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_library(words words.c)\n"
        "add_executable(maker maker.c)\ntarget_link_libraries(maker words)\n"
        "add_custom_command(OUTPUT made.h COMMAND maker > made.h DEPENDS maker)\n"
        "add_library(p a.c made.h)\ntarget_include_directories(p PRIVATE ${CMAKE_BINARY_DIR})\n",
        "words.c": 'const char *words = "int made;";\n',
        "maker.c": "#include <stdio.h>\nextern const char *words;\nint main(void) { puts(words); }\n",
        "a.c": '#include "made.h"\nint *a = &made;\n',
    }
    assert bench.build(files, {"a.c": files["a.c"] + "int b;\n"}).state == "passed"
    assert bench.need(files, {"words.c": files["words.c"].replace("made", "other")}) == "breaks the build"


@pytest.mark.parametrize("build", [{"Makefile": "all.o: all.c\n"}, {}], ids=["make", "none"])
def test_a_source_that_another_includes_is_compiled_as_part_of_it(bench, build):
    files = build | {"all.c": 'typedef int own;\n#include "part.c"\n', "part.c": "own a = gone;\n"}
    assert bench.need(files, {"part.c": "own a;\n"}) == "needed"
    assert set(bench.compiled) == {"all.c"}


def test_cython_is_translated_and_compiled_with_the_builds_options(bench):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools", "cython"]\n',
        "setup.py": "from Cython.Build import cythonize\nfrom setuptools import setup\n"
        'setup(name="p", ext_modules=cythonize("p.pyx", include_path=["more"]))\n',
        "p.pyx": "from own cimport heat\ndef warm():\n    return heat\n",
        "more/own.pxd": 'cdef extern from "stdio.h":\n    int heat "EOF"\n',
    }
    source = bench.source(files)
    assert bench.build(source, {"p.pyx": files["p.pyx"] + "cdef int more\n"}).state == "passed"
    broken = bench.build(source, {"p.pyx": files["p.pyx"] + "cdef gone more\n"})
    assert [(it.file, it.line) for it in broken.diagnostics] == [("p.pyx", 4)]
    in_c = bench.build(source, {"more/own.pxd": files["more/own.pxd"].replace("EOF", "GONE")})
    assert "'GONE' undeclared" in in_c.diagnostics[0].message


OPTIONAL = (
    CMAKE
    + 'option(WITH_FAN "A fan" OFF)\nif(WITH_FAN)\n  add_library(fan fan.c)\n'
    + "  target_compile_definitions(fan PRIVATE SPEED=2)\nendif()\n"
)


def test_an_option_is_turned_on_for_a_file_that_it_keeps_out(bench):
    files = SOURCES | {"CMakeLists.txt": OPTIONAL, "fan.c": "int fan = gone;\n"}
    fixed, broken = bench.pair(files, {"fan.c": "int fan = SPEED;\n"})
    assert (fixed.state, fixed.guessed, broken.is_guess) == ("passed", ("fan.c",), True)
    assert "-DWITH_FAN=ON" in fixed.reason


def test_a_file_that_no_option_brings_gets_its_neighbours_flags_and_says_so(bench):
    files = SOURCES | {"Makefile": MAKE, "jit.c": "int jit = FROM_BUILD;\n"}
    good = bench.build(files, {"jit.c": "int jit = FROM_BUILD + 1;\n"})
    assert (good.state, "the flags of a.c" in good.reason) == ("passed", True)
    bad, unpatched = bench.pair(files, {"jit.c": "int jit = gone;\n"})
    assert (bad.result, bad.is_guess) == ("failed", True)
    assert judge(bad, unpatched, purpose="build", reproduced=True) == "no evidence"


@pytest.mark.parametrize("windows", ["#include <windows.h>\n", "HANDLE handle;\n"])
def test_a_file_for_another_system_hides_no_need_and_proves_none(bench, windows):
    files = SOURCES | {"Makefile": MAKE, "a.c": "int a = gone;\n", "win.c": windows}
    assert bench.need(files, {"a.c": SOUND, "win.c": f"{windows}int more;\n"}) == "needed"
    swapped = bench.need(files | {"win.c": "int a = gone;\n"}, {"win.c": windows})
    assert swapped == "no evidence"


BACK_ENDS = """cmake_minimum_required(VERSION 3.18)
project(p C)
%s
add_library(p a.c)
if(%s)
  enable_language(CUDA)
  add_library(k k.cu)
  target_compile_definitions(p PRIVATE ON_GPU)
endif()
"""
ON_GPU = {"k.cu": "", "a.c": "#ifdef ON_GPU\nint a = gone;\n#endif\nint b;\n"}


@pytest.mark.parametrize(
    "switch",
    [
        ('option(P_USE_CUDA "" OFF)', "P_USE_CUDA"),
        ('set(BACKEND "cpu" CACHE STRING "")', '${BACKEND} STREQUAL "cuda"'),
    ],
    ids=["option", "choice"],
)
def test_cuda_turns_the_packages_cuda_build_on(bench, switch):
    source = bench.source(ON_GPU | {"CMakeLists.txt": BACK_ENDS % switch})
    on, off = (bench.build(source, touched=["a.c"], axes={"cuda": it}) for it in ("13.0", "none"))
    assert (on.result, on.is_guess, off.result) == ("failed", False, "passed")


def test_a_cuda_build_that_stays_off_is_no_pass_for_cuda(bench):
    source = bench.source(ON_GPU | {"CMakeLists.txt": BACK_ENDS % ("", "FAST")})
    build = bench.build(source, touched=["a.c"], axes={"cuda": "13.0"})
    assert (build.result, build.phase, "configure_flags" in build.reason) == ("error", "set-up", True)
    named = bench.build(source, touched=["a.c"], axes={"cuda": "13.0"}, configure_flags=["-DFAST=1"])
    assert named.result == "failed"


def test_nvcc_still_refuses_an_architecture_that_is_not_compiled_for(bench):
    targets = " ".join(f"-gencode arch=compute_{it},code=sm_{it}" for it in (75, 77, 90))
    files = {"k.cu": "", "Makefile": f"k.o: k.cu\n\t/usr/local/cuda/bin/nvcc {targets} --threads 2 -c k.cu\n"}
    build = bench.build(files, touched=["k.cu"], axes={"cuda": "13.0"})
    assert (build.guessed, "compute_77" in build.diagnostics[0].message) == ((), True)
    known = bench.build(
        files | {"Makefile": files["Makefile"].replace("77", "80")}, touched=["k.cu"], axes={"cuda": "13.0"}
    )
    assert (known.state, known.guessed) == ("passed", ())
