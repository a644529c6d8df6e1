import pytest

from patchhub.builder import SourceInfo
from patchhub.packaging.compiling import CompileOptions, compile_patched
from patchhub.upstream.git.repo import Repo, Snapshot

OPTIONAL = "#if __has_include(<zlib.h>)\nint level = {};\n#endif\n"


@pytest.mark.usefixtures("toolchains")
def test_a_definitions_libraries_reach_the_build(upstream):
    upstream.commit(
        {"oven.c": OPTIONAL.format(1), "Makefile": "oven.o: oven.c\n\t$(CC) $(CFLAGS) -c oven.c\n"}
    )
    patch = upstream.diff({"oven.c": OPTIONAL.format(2)})
    release = SourceInfo("patchhub-oven", "1.0", dependencies=("zlib >=1.2", "cmake", "{{ compiler('c') }}"))
    with Repo(upstream.path) as repo:
        found = compile_patched(Snapshot(repo, repo.commit("main")), [patch], CompileOptions(release=release))
    assert (found.result, found.compiled) == ("passed", {"oven.c": ((2, 2),)})
    assert any(it.startswith("zlib ") for it in found.dependencies)


@pytest.mark.usefixtures("toolchains")
@pytest.mark.parametrize(
    ("head", "has_submodules", "result"),
    [('#include "door/door.h"\n', True, "untested"), ("", True, "untested"), ("", False, "passed")],
)
def test_a_build_without_its_submodules_is_untested(upstream, head, has_submodules, result):
    upstream.commit({"oven.c": f"{head}int level = 1;\n", "Makefile": "all: oven.o\n"})
    patch = upstream.diff({"oven.c": f"{head}int level = 2;\n"})
    upstream.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},door")
    upstream.git("commit", "-qm", "Add the door")
    with Repo(upstream.path) as repo:
        tree = Snapshot(repo, repo.commit("main"))
        assert compile_patched(tree, [patch], CompileOptions(has_submodules=has_submodules)).result == result
