"""What is compiled, and what the result admits that it left out."""

import pytest

from patchhub.builder import Diagnostic, judge
from patchhub.diff.tree import SYMLINK, File

LIBRARY = {
    "include/lib/api.h": "int api(int);\n",
    "include/lib/all.h": '#include "api.h"\n',
    "src/near.cpp": "#include <lib/api.h>\nint near() { return api(1); }\n",
    "src/far.c": '#include "lib/all.h"\nint far(void) { return api(2); }\n',
    "src/apart.cpp": "this does not compile\n",
}


def test_a_touched_header_is_checked_through_the_units_that_include_it(bench):
    broken, fine = bench.pair(LIBRARY, {"include/lib/api.h": "int api(int, int);\n", "README": "new"})
    assert judge(broken, fine, purpose="build", reproduced=False) == "breaks the build"
    assert {error.file for error in broken.diagnostics} == {"src/near.cpp", "src/far.c"}
    assert fine.checked == ("include/lib/api.h", "src/far.c", "src/near.cpp")
    assert broken.unchecked == ("README",)


@pytest.mark.parametrize("recipe", [{"max_units": 1}, {"skip": ["*.c"]}])
def test_units_left_out_are_listed(bench, recipe):
    build = bench.build(LIBRARY, touched=["include/lib/api.h"], **recipe)
    assert (build.checked, build.unchecked) == (("include/lib/api.h", "src/near.cpp"), ("src/far.c",))


def test_named_units_replace_the_search_but_not_a_touched_unit(bench):
    touched = ["include/lib/api.h", "src/apart.cpp"]
    build = bench.build(LIBRARY, touched=touched, units=["src/n*.cpp", "typo.c"], includes=["include"])
    assert bench.compiled == ["src/apart.cpp", "src/near.cpp"]
    assert build.result == "failed"
    assert "No file matches the unit typo.c" in build.reason


def test_a_header_that_the_compiler_never_read_is_unchecked(bench):
    files = {"a.cpp": '#ifdef _WIN32\n#include "win.h"\n#endif\n', "win.h": "broken\n"}
    builds = bench.pair(files, {"win.h": "\n"})
    assert [(build.result, build.unchecked) for build in builds] == [("passed", ("win.h",))] * 2
    assert judge(*builds, purpose="build", reproduced=True) == "no evidence"
    assert bench.build(files, touched=["win.h"], defines=["_WIN32"]).result == "failed"


def test_nothing_to_compile_is_not_a_real_pass(bench):
    builds = bench.pair({"k.cu": "", "notes.txt": ""}, {"k.cu": "x", "notes.txt": "x"}, axes={"cuda": "none"})
    assert [(build.depth, build.unchecked) for build in builds] == [("nothing", ("k.cu", "notes.txt"))] * 2
    assert judge(*builds, purpose="build", reproduced=True) == "no evidence"


def test_python_is_parsed_and_not_run(bench):
    fixed, broken = bench.pair({"tool.py": "x = 1\nif x\n"}, {"tool.py": "raise SystemExit(1)\n"})
    assert (fixed.result, fixed.depth, fixed.checked) == ("passed", "syntax", ("tool.py",))
    assert [(error.file, error.line) for error in broken.diagnostics] == [("tool.py", 2)]


def test_added_deleted_and_linked_files_reach_the_build_and_not_the_source(bench):
    source = bench.source({"a.c": '#include "old.h"\n', "old.h": "", "becomes/folder": ""})
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    changed = {
        "a.c": '#include "link.h"\n#include "old.h"\n',
        "old.h": None,
        "link.h": File(b"becomes/folder/new.h", SYMLINK),
        "becomes/folder": None,
        "becomes/folder/new.h": "#error from the new file\n",
    }
    assert bench.build(source, changed).diagnostics == (
        Diagnostic(file="link.h", line=1, message="#error from the new file"),
        Diagnostic(file="a.c", line=2, message="old.h: No such file or directory"),
    )
    assert {path: path.read_bytes() for path in source.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("path", ["../outside/kept", "link/kept"])
@pytest.mark.parametrize("content", ["spoilt", None])
def test_a_change_cannot_leave_the_tree(bench, tmp_path, path, content):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/kept").write_text("kept")
    source = bench.source({})
    (source / "link").symlink_to(tmp_path / "outside")
    assert bench.build(source, {path: content}).result == "error"
    assert (tmp_path / "outside/kept").read_text() == "kept"


def test_a_link_to_a_folder_can_be_replaced_by_a_folder(bench):
    source = bench.source({"real/a.c": "broken"})
    (source / "alias").symlink_to("real")
    assert bench.build(source, {"alias": None, "alias/a.c": "int a;\n"}).checked == ("alias/a.c",)
    source = bench.source({"real/a.c": "int a;\n", "alias/a.c": "broken"})
    assert bench.build(source, {"alias/a.c": None, "alias": File(b"real", SYMLINK)}).result == "passed"


def test_a_command_links_and_admits_what_it_never_read(bench):
    files = {"m.c": "int gone(void);\nint main() { return gone(); }\n", "other.c": ""}
    build = bench.build(files, touched=["m.c", "other.c"], command="gcc m.c")
    assert (build.result, build.depth) == ("failed", "build")
    assert [error.message for error in build.diagnostics] == ["undefined reference to `gone'"]
    assert "other.c" in build.unchecked


def test_a_missing_program_is_our_error(bench):
    build = bench.build(command="no-such-build-tool")
    assert build.result == "error"
    assert "no-such-build-tool" in build.reason


def test_a_build_that_is_terminated_is_our_error_but_a_crash_is_a_failure(bench):
    assert bench.build(command="kill -TERM $$").result == "error"
    assert bench.build(command="kill -SEGV $$").result == "failed"


@pytest.mark.parametrize("side", ["ifdef", "ifndef"])
def test_the_cache_sees_headers_that_only_one_pass_of_nvcc_reads(bench, side):
    source = bench.source({"k.cu": f'#{side} __CUDA_ARCH__\n#include "one.h"\n#endif\n', "one.h": ""})
    fields = {"touched": ["one.h"], "axes": {"cuda": "12.8"}}
    assert bench.build(source, **fields).checked == ("k.cu", "one.h")
    assert bench.build(source, {"one.h": "#error changed\n"}, **fields).result == "failed"


def test_only_units_whose_inputs_changed_are_compiled_again(bench):
    source = bench.source({"a.c": '#define H "a.h"\n#include H\n', "a.h": "", "b.c": "int b = gone;\n"})
    touched = ["a.c", "a.h", "b.c"]
    first, twin = bench.all([bench.job(source, touched=touched) for _ in range(2)])
    assert bench.compiled == ["a.c", "b.c"]
    assert twin.model_dump(exclude={"seconds"}) == first.model_dump(exclude={"seconds"})

    changed = bench.build(source, {"a.h": "#error changed\n"}, touched=touched)
    assert bench.compiled == ["a.c", "a.c", "b.c"]
    assert [error.file for error in changed.diagnostics] == ["a.h", "b.c"]


@pytest.mark.parametrize("target", ["real", "/src/real"])
def test_the_cache_sees_a_change_behind_a_link(bench, target):
    source = bench.source({"a.c": '#include "alias/a.h"\n', "real/a.h": ""})
    (source / "alias").symlink_to(target)
    assert bench.build(source, touched=["a.c"]).result == "passed"
    assert bench.build(source, {"real/a.h": "#error changed\n"}, touched=["a.c"]).result == "failed"


def test_a_new_file_that_hides_a_header_is_not_missed_by_the_cache(bench):
    source = bench.source({"a.c": "#include <a.h>\n", "second/a.h": ""})
    fields = {"touched": ["a.c"], "includes": ["first", "second"]}
    assert bench.build(source, **fields).result == "passed"
    assert bench.build(source, {"first/a.h": "#error hides\n"}, **fields).result == "failed"
