import pytest

from patchhub.conditions.versions import SCHEMES


def order(scheme, one, other):
    a, b = SCHEMES[scheme].key(one), SCHEMES[scheme].key(other)
    return "<" if a < b else ">" if a > b else "="


@pytest.mark.parametrize(
    ("one", "other", "dotted", "pep440", "nix"),
    [
        ("12.10", "12.9", ">", ">", ">"),
        ("12.8", "12.8.0", "=", "=", "<"),
        ("1.0rc1", "1.0", "<", "<", ">"),
        ("1.0pre1", "1.0", "<", "<", "<"),
        ("1.0a1", "1.0", "<", "<", ">"),
        ("1.0.dev3", "1.0a1", "<", "<", ">"),
        ("2.28.7-1", "2.28.7.1", "<", "<", "="),
        ("2.7.0+cu128", "2.7.0", ">", ">", ">"),
        ("1.2147483648", "1.5", ">", ">", "<"),
        ("25.09", "25.10", "<", "<", "<"),
        ("1.3~git1", "1.3.dev1", "<", ">", ">"),
        ("74-2", "74.2", "=", "<", "="),
        ("4.1.Final", "4.1", "=", ">", ">"),
        ("5.0.0.M2", "5.0.0.CR1", "<", ">", ">"),
        ("5.0.0.CR1", "5.0.0.RELEASE", "<", "<", "<"),
        ("2.0-SNAPSHOT", "2.0", "<", ">", ">"),
        ("1.2-unstable-2024-05-01", "1.2p1", "<", "<", ">"),
        ("main", "999", ">", ">", ">"),
    ],
)
def test_each_scheme_has_its_own_order(one, other, dotted, pep440, nix):
    assert [order(scheme, one, other) for scheme in ("dotted", "pep440", "nix")] == [dotted, pep440, nix]


def test_a_snapshot_follows_its_release_and_a_lone_letter_too():
    versions = ["1.1.1", "1.1.1a", "1.1.1w", "1.2-rc1", "1.2", "1.2-unstable-2025-01-01", "1.2.1"]
    assert sorted(set(versions), key=SCHEMES["dotted"].key) == versions


@pytest.mark.parametrize(
    ("version", "final"),
    [
        *((it, True) for it in ("3.0.0", "1.1.1w", "0.9.8za", "0.25.0.post1", "9.6_P1", "74-2", "2.1.SP1")),
        *((it, True) for it in ("4.1.100.Final", "5.2.0.RELEASE", "3.3.GA", "2.1.12-stable", "1.4-hotfix")),
        *(
            (it, False)
            for it in ("3.0.0-rc", "1.0rc", "0.14.0-book", "4.2.0.CR1", "5.0.M1", "1.3~git1", "74-rc")
        ),
    ],
)
def test_final_releases(version, final):
    assert SCHEMES["dotted"].is_final(version) is final


@pytest.mark.parametrize(
    ("scheme", "version", "op", "bound", "holds"),
    [
        ("pep440", "12.8.1", "<=", "12.8", False),
        ("pep440", "12.8.1", "==", "12.8.*", True),
        ("pep440", "13.0rc1", "<", "13", False),
        ("pep440", "2.7.0+cu128", "==", "2.7.0", True),
        ("pep440", "main", ">=", "3", True),
        ("dotted", "1.2.1", "==", "1.2", False),
        ("dotted", "1.20", "==", "1.2.*", False),
        ("dotted", "1", "==", "1.0.*", True),
        ("nix", "1.2.1", "!=", "1.2.*", False),
    ],
)
def test_a_release_is_compared_exactly(scheme, version, op, bound, holds):
    assert SCHEMES[scheme].holds(version, op, bound) is holds
