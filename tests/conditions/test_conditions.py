from itertools import product

import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from patchhub.conditions.lint import Linter
from patchhub.conditions.logic import at_version, given, selections
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER, with_bound
from patchhub.conditions.values import read_axes
from patchhub.conditions.versions import SCHEMES
from patchhub.errors import InputError


def holds(text, **axes):
    left = given(parse(text), read_axes(axes.items()))
    return {ALWAYS: True, NEVER: False}.get(left)


@pytest.mark.parametrize(
    ("text", "axes", "expected"),
    [
        ("cuda > 12.9", {"cuda": "12.10"}, True),
        ("cuda == 12.8", {"cuda": "12.8.1"}, True),
        ("cuda > 12.8", {"cuda": "12.8.1"}, False),
        ("cudnn <= 9.10.2", {"cudnn": "9.10.2.21"}, True),
        ("cudnn >= 9.21", {"cudnn": "9.21.0.82-13"}, True),
        ("cuda >= 13.0", {"cuda": "13"}, True),
        ("cuda >= 12.8", {"cuda": "12"}, None),
        ("cuda == 12.8.1", {"cuda": "12.8"}, None),
        ("cuda >= 12.8.1", {"cuda": "12.9"}, True),
        ("cuda < 12.8", {"cuda": "none"}, False),
        ("cuda != 12.8", {"cuda": "None"}, False),
        ("not cuda >= 12", {"cuda": "none"}, True),
        ("cuda", {"cuda": "11"}, True),
        ("rocm", {"rocm": "false"}, False),
        ("rocm", {"rocm": "0"}, False),
        ("8.9 in capabilities", {"capabilities": "8.0;8.9"}, True),
        ("CUDA>=12 AND Blas == MKL", {"cuda": "12.1", "blas": "mkl"}, True),
        ("platform != 'x86_64-linux'", {"platform": "x86_64-linux"}, False),
        ("8.9 in capabilities", {"capabilities": "8.0, 8.9"}, True),
        ("8.9 in capabilities", {"capabilities": "8.0"}, False),
        ("cuda >= 13 or cudnn >= 9", {"cuda": "13.0"}, True),
        ("cuda >= 13 and cudnn >= 9", {"cuda": "13.0"}, None),
        ("a or b and c", {"a": "true", "b": "false", "c": "false"}, True),
        ("cudnn-frontend >= 1.1", {"cudnn-frontend": "1.16.0"}, True),
    ],
)
def test_evaluation(text, axes, expected):
    assert holds(text, **axes) is expected


@pytest.mark.parametrize(
    ("text", "place", "advice"),
    [
        ("cuda => 12", "=>", "`>=`"),
        ("cuda = 12", "=", "`==`"),
        ("cuda >= 12 && cudnn", "&&", "`and`"),
        ("cuda >= 12, cuda < 13", ",", "`and`"),
        ("cuda >= twelve", "twelve", "numbers"),
        ("cuda == 12.x", "12.x", "numbers"),
        ("cuda >= 12..8", "12..8", "numbers"),
        ("cuda 12", "12", "looks like"),
        ("12 <= cuda", "12", "starts with its axis"),
        ("cuda == none", "none", "`not cuda`"),
        ("lto == off", "off", "`not lto`"),
        ("version >= v1.2", "v1.2", "no `v`"),
        ("cuda >= 12.*", "12.*", "== 12.*"),
        ("cuda >= 12 and and cudnn", "and", "looks like"),
        ("cuda >= 12)", ")", "looks like"),
    ],
)
def test_a_mistake_is_pointed_at(text, place, advice):
    with pytest.raises(InputError) as caught:
        parse(text)
    *_, shown, marker = caught.value.message.splitlines()
    assert shown[marker.index("^") : marker.rindex("^") + 1] == place
    assert advice in caught.value.hint


@pytest.mark.parametrize(
    "text", ["(cuda", "cuda >=", "not", "version", "(" * 500 + "cuda", "a or " * 500 + "a"]
)
def test_unfinished_and_endless_conditions_are_refused(text):
    with pytest.raises(InputError):
        parse(text)


@pytest.mark.parametrize(
    "pairs", [[("cuda", "12.x")], [("version", "1")], [("a", "")], [("a", "1"), ("A", "2")]]
)
def test_bad_values_are_refused(pairs):
    with pytest.raises(InputError):
        read_axes(pairs)


def test_a_word_cannot_be_ordered():
    with pytest.raises(InputError, match="needs a version"):
        holds("gcc >= 13", gcc="latest")


TESTS = st.one_of(
    st.builds(
        "cuda {} {}".format,
        st.sampled_from(["<", "<=", "==", "!=", ">", ">="]),
        st.sampled_from(["1", "1.1", "2", "2.0"]),
    ),
    st.sampled_from(["cuda", "rocm", "blas == mkl", "blas != blis", "a in caps", "b in caps"]),
)
CONDITIONS = st.recursive(
    TESTS,
    lambda inner: (
        st.builds("not ({})".format, inner)
        | st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=4,
)
WORLD = {
    "cuda": ["none", "0.5", "1.0", "1.1", "1.2", "2.0", "2.1", "3.0"],
    "rocm": ["none", "true"],
    "blas": ["none", "mkl", "blis", "openblas"],
    "caps": ["none", "a", "b", "a,b", "c"],
}


@for_all(st.lists(CONDITIONS, min_size=1, max_size=3))
def test_selections_are_exactly_those_that_some_toolchain_gives(texts):
    conditions = [parse(text) for text in texts]
    expected = {
        tuple(given(it, dict(zip(WORLD, values, strict=True))) == ALWAYS for it in conditions)
        for values in product(*WORLD.values())
    }
    assert {case.chosen for case in selections(conditions)} == expected


@for_all(CONDITIONS)
def test_a_printed_condition_means_the_same(text):
    both = selections([parse(text), parse(str(parse(text)))])
    assert all(first == second for first, second in (case.chosen for case in both))


def test_a_coarse_value_leaves_only_its_own_cases():
    conditions = [parse("cuda >= 12.8"), parse("cuda < 12")]
    assert {case.chosen for case in selections(conditions, {"cuda": "12"})} == {(True, False), (False, False)}


def test_many_members_of_a_set_are_few_cases():
    assert len(selections([parse(" or ".join(f"{n}.0 in caps" for n in range(40)))])) == 2


def test_the_version_is_settled_first():
    condition = parse("version < 26 and cuda >= 12.8")
    assert str(at_version(condition, "25.09", SCHEMES["dotted"])) == "cuda >= 12.8"
    assert at_version(condition, "26.1", SCHEMES["dotted"]) == NEVER


def test_a_bound_replaces_only_its_axis():
    found = with_bound(parse("version < 2 and cuda >= 11 and cuda < 14"), "cuda", parse("cuda >= 13"))
    assert str(found) == "version < 2 and cuda >= 13"


LINTER = Linter(SCHEMES["dotted"], ["1.0", "1.1", "2.0"])


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("cuda >= 13 and cuda < 12", ["dead"]),
        ("version > 2 and version < 1", ["dead"]),
        ("version < 0.9", ["dead"]),
        ("not cuda and cuda >= 12", ["dead"]),
        ("version > 3 and version < 4", []),
        ("version > 3 and version < 3p1", []),
        ("cudaa >= 12", ["spelling"]),
        ("cuda >= 12 and cudnn-frontend >= 1.1 and nccl", []),
    ],
)
def test_lint_of_one_condition(text, kinds):
    assert [fault.kind for fault in LINTER.single("p", parse(text))] == kinds


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("cuda < 12.8", "cuda >= 12.8", None),
        ("cuda <= 12.8", "cuda >= 12.8", "hold for cuda 12.8"),
        ("cuda < 12.8", "cuda > 12.8", "holds for cuda 12.8"),
        ("version <= 1.0", "version >= 2", "holds for version 1.1"),
        ("version <= 1.1", "version >= 2", None),
        ("version < 2 and cuda", "version >= 1.1", "hold for version 1.1"),
    ],
)
def test_lint_of_variants(one, other, expected):
    messages = [fault.message for fault in LINTER.group("fix", {"a": parse(one), "b": parse(other)})]
    assert [expected in message for message in messages] == [True] * bool(expected)
