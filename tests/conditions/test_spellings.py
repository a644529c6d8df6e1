"""Values as build scripts write them: read if they have one meaning, and else refused by name."""

import pytest

from patchhub.conditions.logic import given, selections
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER
from patchhub.conditions.values import read_axes
from patchhub.errors import InputError
from patchhub.nix import lock
from tests.kit import oven
from tests.nix.real_nix import TOP, Nix
from tests.nix.test_agreement import URL, selected, series

# A text in place of an answer is the cause for which the value is refused.
CASES = [
    ("9.0 in capabilities", "capabilities=8.0;9.0+PTX", True),
    ("9.0 in capabilities", "capabilities=8.0 8.6+PTX", False),
    ("9.0 in capabilities", "capabilities=80-real;90a-virtual", True),
    ("9.0 in capabilities", "capabilities=['8.0', '9.0a']", True),
    ("10.0 in archs", "archs=90;100", True),
    ("sm_90 in capabilities", "capabilities=9.0", True),
    ("9.0 in list", "list=SM_90", True),
    ("9.0 in list", "list=90", False),
    ("9.0a in capabilities", "capabilities=9.0", False),
    ("9.0+PTX in capabilities", "capabilities=9.0", False),
    ("9.0 in capabilities", "capabilities=8.0;Hopper", "`hopper`"),
    ("9.0 in capabilities", "capabilities=all-major", "`all-major`"),
    ("8.0 in capabilities", "capabilities=8.0;native", True),
    ("gfx90a in targets", "targets=gfx900;GFX90A", True),
    ("codec == 1:2.0", "codec=1:2.0.3", True),
    ('codec == "1:2.0"', "codec=1:2.1", False),
    ("codec > 1!9.0", "codec=2!1.0", True),
    ("codec >= 1.0", "codec=1:2.0", True),
    ("codec == 2.0", "codec=1:2.0.3", "epoch"),
    ("codec >= 1:2.0", "codec=2.1", "epoch"),
    ("codec == 2.0", "codec=v2.0.3", True),
    ("codec == 2.0", "codec=2.0 (stable)", "needs a version"),
    ("python >= 3.12", "python=311", "dots"),
    ("python >= 311", "python=3.12", "dots"),
    ("cudnn-frontend < 1.16", "cudnn-frontend=11200", "dots"),
    ("sm >= 8.0", "sm=75", "dots"),
    ("sm >= 80", "sm=86", True),
    ("gcc >= 4.9", "gcc=13", True),
    ("mkl >= 11.3", "mkl=2024", True),
    ("gpu-driver >= 550", "gpu-driver=560.35", True),
    ("cudnn >= 9", "cudnn=896", "more than one"),
    ("cuda >= 13", "cuda=1210", "more than one"),
    ("cuda >= 12080", "cuda=12.9", True),
    ("cudnn < 8900", "cudnn=9.1", False),
]


def axes_of(text):
    return dict([text.split("=")])


@pytest.mark.parametrize(("condition", "axis", "answer"), CASES)
def test_a_value_is_read_or_refused(condition, axis, answer):
    if isinstance(answer, str):
        with pytest.raises(InputError, match=answer):
            given(parse(condition), read_axes(axes_of(axis).items()))
    else:
        assert given(parse(condition), read_axes(axes_of(axis).items())) == (ALWAYS if answer else NEVER)


@pytest.mark.nix
def test_nix_reads_and_refuses_the_same(tmp_path):
    releases = {str(n): series([case[0]]) for n, case in enumerate(CASES)}
    (tmp_path / "lock").write_bytes(lock.render({"oven": releases}, {}, url=URL, vendor=None))
    calls = " ".join(selected(tmp_path / "lock", n, axes_of(case[1])) for n, case in enumerate(CASES))
    found = Nix(tmp_path).eval(f"let lib = import {TOP}/nix/lib.nix; in [ {calls} ]")
    assert [it if it is None else bool(it) for it in found] == [
        answer if isinstance(answer, bool) else None for *_, answer in CASES
    ]


@pytest.mark.parametrize(
    ("axis", "spellings", "version"),
    [
        ("cuda", "128 12080 cu128 12-8 12_8 v12.8 cuda-12.8", "12.8"),
        ("cuda", "130 13000", "13.0"),
        ("cuda", "92 9020", "9.2"),
        ("cuda", "13 cu13", "13"),
        ("cudnn", "8905", "8.9.5"),
        ("cudnn", "91002", "9.10.2"),
    ],
)
def test_a_toolchain_without_dots(axis, spellings, version):
    assert {read_axes([(axis, it)])[axis] for it in spellings.split()} == {version}


def test_every_selection_is_found_whatever_the_spellings():
    conditions = [parse(it) for it in ("codec == 2.0", "codec == 1:2.0", "codec >= 200")]
    assert len(selections(conditions)) == 4


def test_a_condition_with_two_meanings_is_not_stored(cli, package):
    refusal = cli.add("hot", package.diff(oven(s5=50)), "--when", "cudnn >= 910", code=2)
    assert "'910' could mean more than one" in refusal.err
    assert "'910' could mean" in cli("package", "set", "oven", "--matrix", "cudnn=910", code=2).err
