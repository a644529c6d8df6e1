"""What a patch does beyond the files that it edits, and what the stand-ins must not be taken for."""

import pytest

TWO = {"Makefile": "all: a.o b.o\n", "a.c": '#include "old.h"\n', "b.c": '#include "old.h"\n', "old.h": ""}
MADE = {"a.c": '#include "made.h"\nint a = VALUE;\n'}
MAIN = "int main(void) { return 0; }\n"


def generated_by(command, **files):
    return MADE | {"Makefile": f"a.o: a.c made.h\nmade.h:\n\t{command} > $@\n"} | files


@pytest.mark.parametrize("deleted", ["old.h", "b.c"])
def test_deleting_a_file_that_is_still_used_breaks_the_build(bench, deleted):
    assert bench.need(TWO, {"a.c": "int a;\n", deleted: None}) == "breaks the build"


@pytest.mark.parametrize(
    ("command", "path", "old", "new"),
    [
        ("python3 gen.py", "gen.py", 'print("#define VALUE 1")\n', "print(no_such_name)\n"),
        ("cat table.txt", "table.txt", "#define VALUE 1\n", "#define OTHER 1\n"),
    ],
    ids=["script", "data"],
)
def test_a_generator_and_its_data_are_run(bench, command, path, old, new):
    assert bench.need(generated_by(command, **{path: old}), {path: new}) == "breaks the build"


def test_what_is_generated_from_a_changed_header_does_not_go_stale(bench):
    files = generated_by("sed -n 's/extern int \\(.*\\);/#define VALUE sizeof \\1/p' api.h")
    files |= {"api.h": "extern int heat;\n", "a.c": f'#include "api.h"\n{MADE["a.c"]}'}
    assert bench.build(files, {"api.h": "extern int warmth;\n"}).state == "passed"


def test_a_changed_set_up_gets_the_helpers_that_change_with_it(bench):
    files = generated_by("echo '#define VALUE 1'", **{"gen.py": "raise SystemExit(1)\n"})
    changed = {"Makefile": generated_by("python3 gen.py")["Makefile"], "gen.py": 'print("#define VALUE 2")\n'}
    assert bench.build(files, changed).state == "passed"


def test_each_variant_of_a_file_is_compiled(bench):
    files = {"Makefile": "all:\n\tcc -DT=int -c a.c\n\tcc -DT=double -c a.c\n", "a.c": "T x;\n"}
    assert bench.need(files, {"a.c": "T f(T x) { return x % 2; }\n"}) == "breaks the build"
    assert (
        bench.need(files, {"Makefile": files["Makefile"].replace("double", "double -fno-such")})
        == "breaks the build"
    )


def test_a_broken_rule_is_not_excused_by_the_releases_own_trouble(bench):
    files = {"Makefile": "all: a.o docs\ndocs:\n\techo undefined symbol; false\n", "a.c": ""}
    assert bench.build(files, {"Makefile": files["Makefile"].replace("a.o", "a.o typo.o")}).result == "failed"


@pytest.mark.parametrize(
    ("words", "need"),
    [
        ("-lm", "no evidence"),
        ("-Wl,--no-such", "breaks the build"),
        ("-lnowhere", "error"),
        ("&& readelf -d p", "no evidence"),
    ],
)
def test_a_changed_link_line_reaches_the_real_linker(bench, words, need):
    files = {"Makefile": "p: a.o\n\tcc a.o -o p\n", "a.c": MAIN}
    assert bench.need(files, {"Makefile": files["Makefile"].replace("-o p", f"-o p {words}")}) == need


def test_a_feature_test_that_the_release_ships_gets_a_true_answer(bench):
    files = {
        "Makefile": "CFLAGS = $(shell cc -c test.c 2>/dev/null && echo -DHAVE_IT)\na.o: a.c\n",
        "test.c": "#error no\n",
        "a.c": "#ifdef HAVE_IT\n#error wrong\n#endif\n",
    }
    assert bench.build(files, touched=["a.c"]).state == "passed"


def test_a_file_that_only_the_patch_builds_proves_no_need(bench):
    files = {"Makefile": "all: a.o\n", "a.c": "", "x.c": "int x = LEVEL;\n"}
    changed = {"Makefile": "CFLAGS = -DLEVEL=1\nall: a.o x.o\n", "x.c": "int x = LEVEL + 1;\n"}
    assert bench.need(files, changed) == "no evidence"


def test_a_misspelt_source_is_the_patchs_fault(bench):
    start = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\n"
    files = {"CMakeLists.txt": f"{start}add_library(p a.c)\n", "a.c": ""}
    assert bench.need(files, {"CMakeLists.txt": f"{start}add_library(p a.c typo.c)\n"}) == "breaks the build"


@pytest.mark.parametrize(
    "build",
    [
        {"build/Makefile": "all:\n\tcc -DV=1 -c ../src/a.c\n"},
        {
            "Makefile": "all:\n\tcc -DV=1 -c src/a.c\n",
            "setup.py": "import setuptools\nsetuptools.setup(packages=[])\n",
        },
    ],
    ids=["beside", "behind setup.py"],
)
def test_a_build_is_found_where_projects_keep_it(bench, build):
    done = bench.build(build | {"src/a.c": ""}, {"src/a.c": "int a = V;\n"})
    assert (done.state, done.guessed) == ("passed", ())


def test_flags_are_a_guess_under_a_build_system_that_we_cannot_ask(bench):
    assert bench.build({"SConstruct": "", "a.c": ""}, {"a.c": "int a = V;\n"}).is_guess


def test_python_is_parsed_in_a_version_that_the_release_allows(bench):
    files = {"pyproject.toml": '[project]\nrequires-python = ">=3.12"\n', "a.py": ""}
    assert bench.build(files, {"a.py": "type X = int\n"}).state == "passed"


def test_a_set_up_cannot_burden_the_host_with_what_it_leaves(bench):
    sparse = bench.build({"Makefile": "all: a.o\n\ttruncate -s 20G big.h\n", "a.c": ""}, touched=["a.c"])
    assert (sparse.result, "limits.disk_mb" in sparse.reason) == ("error", True)
    source = bench.source(
        {"Makefile": "all: a.o\n\ttouch *.h; mkfifo pipe.h\n", "a.c": "", "caf\udce9.h": ""}
    )
    assert bench.build(source, touched=["a.c"]).state == "passed"


@pytest.mark.parametrize(
    ("line", "need"),
    [
        ('requires = ["setuptools>=40"]', "no evidence"),
        ('requires = ["setuptools", "cython"]', "error"),
        ('requires = ["setuptools"]\nbuild-backend = "setuptools.build_meta:typo"', "breaks the build"),
        ('requires = ["setuptools"', "breaks the build"),
    ],
)
def test_a_changed_pyproject_is_read_as_a_front_end_would(bench, line, need):
    files = {"setup.py": "import setuptools\nsetuptools.setup()\n"}
    files["pyproject.toml"] = '[build-system]\nrequires = ["setuptools", "wheel"]\n'
    assert bench.need(files, {"pyproject.toml": f"[build-system]\n{line}\n"}) == need
