import pytest

from tests.rebase.checks.kit import doubts, rebase

FLOATS = {
    "pkg/a.py": "x = «np.float¦np.float64¦np.float»(1)\n",
    "pkg/b.py": "y = zeros(2, «np.float¦np.float64¦np.float»)\n",
    "pkg/new.py": "«¦¦z = float(np.float(3))\n»",
}
CALLER = '«¦¦#include "pool.h"\nvoid f(void) { flush(2); }\n»'


def test_a_name_that_the_patch_replaces_everywhere_is_replaced_in_a_new_file(upstream):
    outcome = rebase(upstream, FLOATS)
    assert doubts(outcome) == {"new-place"}
    assert outcome.after["pkg/new.py"].data == b"z = float(np.float64(3))\n"


def test_not_if_the_patch_left_a_use_alone(upstream):
    assert doubts(rebase(upstream, FLOATS | {"pkg/c.py": "w = np.float(4)\n"})) == set()


def test_a_function_that_the_patch_renames_is_renamed_in_a_new_caller(upstream):
    outcome = rebase(upstream, {"include/pool.h": "void «flush¦drain¦flush»(int id);\n", "src/new.c": CALLER})
    assert doubts(outcome) == {"new-place"}
    assert b"drain(2)" in outcome.after["src/new.c"].data


def test_a_new_caller_of_a_method_whose_parameters_the_patch_changes(upstream):
    files = {
        "pool.py": "class Pool:\n    def flush(self, number«¦, force¦»):\n        pass\n",
        "new.py": "«¦¦from pool import Pool\nPool().flush(1)\n»",
    }
    assert doubts(rebase(upstream, files)) == {"new-place"}


@pytest.mark.parametrize(
    ("header", "caller", "expected"),
    [
        ("void flush(int id«¦, int force¦»);\n", CALLER, {"new-place"}),
        ("int a;\n«void flush(int id);\n¦¦void flush(int id);\n»", CALLER, {"new-place"}),
        ("void flush(int id«¦, int force = 0¦»);\n", CALLER, set()),
        ("void flush(int id«¦, int force¦»);\n", CALLER.replace("pool.h", "stdio.h"), set()),
    ],
)
def test_a_new_caller_that_the_patch_breaks_needs_a_review(upstream, header, caller, expected):
    assert doubts(rebase(upstream, {"pool.h": header, "new.cc": caller})) == expected
