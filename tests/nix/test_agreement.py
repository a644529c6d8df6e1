"""Nix and Python must never choose differently. Cases are generated from a seed, and judged in one call."""

import random
from itertools import product

import pytest

from patchhub.conditions.logic import given
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER
from patchhub.conditions.values import read_axes
from patchhub.conditions.versions import SCHEMES
from patchhub.nix import lock, show
from tests.kit import oven
from tests.nix.real_nix import STAND_IN, TOP, Nix, value

pytestmark = pytest.mark.nix
URL = "http://127.0.0.1:9"


def version(rng, most):
    return ".".join(rng.choice(["0", "1", "2", "9", "10"]) for _ in range(rng.randint(1, most)))


def condition(rng, depth=2):
    if depth and (kind := rng.random()) < 0.6:
        if kind < 0.15:
            return f"not ({condition(rng, depth - 1)})"
        return f"({condition(rng, depth - 1)}) {rng.choice(['and', 'or'])} ({condition(rng, depth - 1)})"
    op = rng.choice(["<", "<=", "==", "!=", ">", ">="])
    others = ["cuda", "rocm", "blas == mkl", "blas != mkl", "8.9 in caps", "cuda == 1.*"]
    return rng.choice([f"cuda {op} {version(rng, 3)}"] * 5 + others)


def series(texts):
    return [lock.LockedPatch(f"p{n}", parse(text), f"{n:064x}") for n, text in enumerate(texts)]


def selected(lock_file, release, axes):
    call = (
        f'{{ lock = {lock_file}; package = "oven"; version = "{release}"; '
        f"axes = {value(axes)}; fetchurl = it: it.url; }}"
    )
    return (
        f"(let it = lib.patchesFor {call}; "
        "in if (builtins.tryEval (builtins.deepSeq it 0)).success then it else null)"
    )


def test_the_nix_scheme_orders_as_nix_does(tmp_path):
    rng = random.Random(1)
    parts = [
        "0",
        "1",
        "2",
        "10",
        "01",
        "2147483648",
        "pre",
        "rc",
        "a",
        "B",
        ".",
        ".",
        "-",
        "_",
        "+",
        "unstable",
    ]
    versions = [rng.choice("12") + "".join(rng.choices(parts, k=rng.randint(0, 4))) for _ in range(70)]
    pairs = list(product(versions, repeat=2))
    key = SCHEMES["nix"].key
    answers = Nix(tmp_path).eval(
        f"map (it: builtins.compareVersions (builtins.head it) (builtins.elemAt it 1)) {value(pairs)}"
    )
    assert answers == [(key(a) > key(b)) - (key(a) < key(b)) for a, b in pairs]


def test_the_library_selects_as_python_does_and_throws_where_python_cannot_tell(tmp_path):
    rng = random.Random(2)
    releases = {str(number): series([condition(rng) for _ in range(3)]) for number in range(40)}
    (tmp_path / "lock").write_bytes(lock.render({"oven": releases}, {}, url=URL, vendor=None))
    calls, expected = [], []
    for release, entries in list(releases.items()) * 8:
        axes = {
            "cuda": rng.choice(["none", "01.09", *(version(rng, 4) for _ in range(6))]),
            "rocm": rng.choice(["true", "False", "0"]),
        }
        axes |= {
            "Blas": rng.choice(["MKL", "blis", "none"]),
            "caps": rng.choice(["8.0, 8.9", "8.0;8.9", "9.0", "none"]),
        }
        axes.pop(rng.choice([*axes, *"........"]), None)
        left = [given(entry.when, read_axes(axes.items())) for entry in entries]
        chosen = [
            f"{URL}/blobs/{entry.sha256}.patch"
            for entry, it in zip(entries, left, strict=True)
            if it == ALWAYS
        ]
        expected.append(chosen if set(left) <= {ALWAYS, NEVER} else None)
        calls.append(selected(tmp_path / "lock", release, axes))
    assert 20 < expected.count(None) < 200
    assert Nix(tmp_path).eval(f"let lib = import {TOP}/nix/lib.nix; in [ {' '.join(calls)} ]") == expected


def test_a_shown_expression_selects_as_python_does(tmp_path):
    rng = random.Random(3)
    calls, expected = [], []
    for _ in range(150):
        entries = series([condition(rng) for _ in range(3)])
        cuda = ".".join(version(rng, 1) for _ in range(3))
        scope = {
            "cudaSupport": rng.random() < 0.8,
            "rocm": rng.random() < 0.5,
            "blas": rng.choice(["mkl", "blis", None]),
            "caps": rng.choice([["8.9"], []]),
        }
        axes = {
            "cuda": cuda if scope["cudaSupport"] else "none",
            "rocm": str(scope["rocm"]),
            "blas": str(scope["blas"]),
            "caps": "".join(scope["caps"]) or "none",
        }
        chosen = [entry for entry in entries if given(entry.when, read_axes(axes.items())) == ALWAYS]
        expected.append([f"fetch {URL}/blobs/{it.sha256}.patch {lock.sri(it.sha256)}" for it in chosen])
        calls.append(
            f'(with {STAND_IN} {{ cuda = "{cuda}"; }}; with {value(scope)}; '
            f"let {show.expression(entries, url=URL)} in patches)"
        )
    assert Nix(tmp_path).eval(f"[ {' '.join(calls)} ]") == expected


@pytest.mark.parametrize("seed", range(2))
def test_a_lock_serves_the_bytes_that_resolve_serves(cli, package, tmp_path, seed):
    """Neighbouring changes, so that each patch's bytes depend on which ones come before it."""
    rng = random.Random(seed)
    tests = ["cuda >= 12.8", "cuda < 13", "not cuda", "rocm", "version >= 1.1", "version < 1.1 or cuda == 12"]
    for shelf in (5, 7, 9, 11):
        cli.add(
            f"s{shelf}",
            package.diff(oven(**{f"s{shelf}": 0})),
            "--when",
            rng.choice([" and ", " or "]).join(rng.sample(tests, 2)),
        )
    package.commit(oven(s7=0, s13=1), tag="v1.1")
    cli("nightly")
    cli("nix", "lock", "--url", URL, "--output", tmp_path / "lock")
    calls, expected = [], []
    for release, cuda, rocm in product(["1.0", "1.1"], ["none", "12.4", "12.8", "13.0"], ["true", "false"]):
        served = cli.json("resolve", "oven", release, "--cuda", cuda, "--with", f"rocm={rocm}")["patches"]
        expected.append([URL + it["path"] for it in served])
        calls.append(selected(tmp_path / "lock", release, {"cuda": cuda, "rocm": rocm}))
    assert Nix(tmp_path).eval(f"let lib = import {TOP}/nix/lib.nix; in [ {' '.join(calls)} ]") == expected
