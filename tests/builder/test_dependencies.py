"""Dependencies are found, locked and shown; one that is not found is our shortfall, and never the patch's."""

import tomllib
from dataclasses import replace
from datetime import date

import pytest

from patchhub.builder import SourceInfo, judge
from patchhub.builder.dependencies import missing, providers
from patchhub.builder.dependencies.declared import Pyproject
from patchhub.builder.dependencies.recipe import as_recipe
from patchhub.builder.workspace import Workspace

USES_ZLIB = "#include <zlib.h>\nint a = Z_OK;\n"
PROJECT = "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\n"
TORCH = {
    "setup.py": "import torch\nfrom setuptools import setup\n"
    "from torch.utils.cpp_extension import BuildExtension, CUDAExtension\n"
    'assert torch.cuda.is_available() and torch.version.cuda == "12.8"\n'
    'setup(name="p", ext_modules=[CUDAExtension("p", ["k.cu"])], cmdclass={"build_ext": BuildExtension})\n',
    "k.cu": "#include <c10/macros/Macros.h>\nnamespace TORCH_EXTENSION_NAME { void k(gone); }\n",
}


def names(build):
    return {(it.key, it.spec) for it in build.dependencies}


def test_a_header_brings_its_library_and_the_printed_recipe_does_the_same(bench):
    build = bench.build({"a.c": USES_ZLIB}, {"a.c": f"{USES_ZLIB}int b;\n"})
    assert (build.state, names(build)) == ("passed", {("conda", "zlib")})
    assert build.dependencies[0].version
    recipe = tomllib.loads(as_recipe(build.dependencies))
    named = bench.build({"a.c": ""}, {"a.c": USES_ZLIB}, **recipe)
    assert (named.state, named.dependencies) == ("passed", ())


@pytest.mark.parametrize(
    "header", ["zlib.h", "sqlite3.h", "openssl/ssl.h", "Python.h", "sys/sdt.h", "nowhere/near.h"]
)
def test_a_library_that_only_the_patch_needs_must_be_named(bench, header):
    builds = bench.pair({"a.c": ""}, {"a.c": f"#include <{header}>\n"})
    assert (builds[0].result, builds[0].phase, builds[0].dependencies) == ("error", "dependencies", ())
    assert header in builds[0].reason
    assert judge(*builds, purpose="build", reproduced=True) == "error"


def test_a_new_file_may_use_what_the_release_needs_elsewhere(bench):
    assert bench.build({"a.c": USES_ZLIB}, {"b.c": USES_ZLIB}).state == "passed"


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"a.c": "#include <nowhere/near.h>\n"}, {"a.c": "\n"}),
        ({"Makefile": "all:\n\tno-such-generator\n"}, {"Makefile": "all:\n"}),
        (
            {"CMakeLists.txt": f"{PROJECT}find_package(Nowhere REQUIRED)\n"},
            {"CMakeLists.txt": f"{PROJECT}set(A 1)\n"},
        ),
    ],
    ids=["header", "program", "package"],
)
def test_what_we_cannot_find_never_makes_a_patch_needed(bench, files, changed):
    builds = bench.pair(files, changed)
    assert (builds[1].result, builds[1].phase, "recipe" in builds[1].reason) == (
        "error",
        "dependencies",
        True,
    )
    assert judge(*builds, purpose="build", reproduced=True) == "error"


@pytest.mark.parametrize(
    ("before", "after", "need"),
    [("#include <openssl/gone.h>\n", "\n", "needed"), ("\n", '#include "forgotten.h"\n', "breaks the build")],
)
def test_a_header_that_no_package_would_bring_is_a_real_failure(bench, before, after, need):
    assert bench.need({"a.c": before}, {"a.c": after}, conda=["openssl"]) == need


def test_a_set_ups_programs_and_pkg_config_names_are_found(bench):
    files = {
        "meson.build": "project('p', 'c')\nfind_program('nasm')\n"
        "library('p', 'a.c', dependencies: dependency('yaml-0.1'))\n"
    }
    build = bench.build(files | {"a.c": "#include <yaml.h>\n"}, touched=["a.c"])
    assert (build.state, build.guessed) == ("passed", ()), build.reason
    assert names(build) >= {("tools", "nasm"), ("conda", "yaml")}


def test_conda_forges_package_of_the_same_name_gives_its_libraries(bench):
    files = {"Makefile": "a.o: a.c\n", "a.c": "#if !__has_include(<gmp.h>)\n#error\n#endif\n"}
    build = bench.build(files, touched=["a.c"], release=SourceInfo("mpfr"))
    assert (build.state, [it.why for it in build.dependencies]) == (
        "passed",
        ["conda-forge's mpfr depends on it"],
    )


@pytest.mark.long
def test_pytorch_suits_the_cuda_and_the_day_unless_its_axis_is_given(bench):
    changed, release = {"k.cu": TORCH["k.cu"].replace("gone", "int")}, SourceInfo(day=date(2025, 9, 1))
    fixed, broken = bench.pair(TORCH, changed, axes={"cuda": "12.8"}, release=release)
    assert (fixed.state, fixed.guessed, fixed.axes["torch"]) == ("passed", (), "2.8.0"), fixed.log
    assert judge(fixed, broken, purpose="build", reproduced=False) == "needed"
    old = bench.build(TORCH, changed, axes={"cuda": "12.8"}, release=SourceInfo(day=date(2023, 1, 1)))
    given = bench.build(TORCH, changed, axes={"cuda": "12.8", "torch": "2.7.0"}, release=release)
    assert [(it.state, it.guessed, it.axes["torch"]) for it in (old, given)] == [("passed", (), "2.7.0")] * 2
    assert bench.build(TORCH, changed, axes={"cuda": "12.8", "torch": "none"}).phase == "dependencies"


def test_a_large_download_waits_until_somebody_asks(bench):
    job = bench.job({"a.c": "#include <mkl.h>\n"}, touched=["a.c"])
    [build] = bench.all([replace(job, budget_mb=20)])
    assert (build.state, build.phase) == ("waiting", "dependencies")


def test_upstream_chooses_names_and_never_an_address(tmp_path):
    requires = [
        "a @ http://127.0.0.1:9/a.whl",
        "--index-url=http://127.0.0.1:9",
        "./b",
        "C_d>=1; os_name == 'posix'",
        "e; os_name == 'nt'",
    ]
    (tmp_path / "pyproject.toml").write_text(
        f"\ufeff[build-system]\r\nrequires = {requires!r}\r\n".replace("\\'", "'")
    )
    assert [it.spec for it in Pyproject.read(Workspace.of(tmp_path), ".").requirements("3.11")] == [
        "a",
        "c-d>=1",
    ]
    for name in ("other::x", "http://127.0.0.1/x", "-x", "x y"):
        assert not list(providers.guess_providers(missing.Missing("library", name)))


@pytest.mark.parametrize(
    ("log", "kind", "name"),
    [
        ("a.c:1:10: fatal error: png.h: No such file or directory", "header", "png.h"),
        ("checking for iconv.h... no\nchecking for pcre.h... no\nconfigure: error: stop", "header", "pcre.h"),
        ("checking for BZ2_bzRead in -lbz2... no\nconfigure: error: stop", "library", "bz2"),
        ("No package 'libffi' found", "library", "libffi"),
        (
            "-- Could NOT find Doxygen\nCMake Error at a:1 (message):\n  Could NOT find ZLIB (missing: X)",
            "library",
            "ZLIB",
        ),
        ("make: bison: No such file or directory", "program", "bison"),
        ("./configure: line 9: xxd: command not found", "program", "xxd"),
        ("ModuleNotFoundError: No module named 'numpy.core'", "module", "numpy"),
        ("configure.ac:9: error: possibly undefined macro: AX_PTHREAD", "macro", "AX_PTHREAD"),
    ],
)
def test_a_failed_try_names_what_it_lacks(log, kind, name):
    assert missing.from_setup_log(f"{log}\n")[0] == (kind, name)
