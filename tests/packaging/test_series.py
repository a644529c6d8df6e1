"""Which earlier patches can affect a patch."""

from types import SimpleNamespace

import pytest

from patchhub.packaging.series import Earlier

CHANGES = ["b", "a b", "c", "b", "lib", "src/x.c", "src/deep/y.c"]


@pytest.mark.parametrize(
    ("path", "places"),
    [
        ("a", [0, 1]),
        ("b", [0, 1, 3]),
        ("lib/new.c", [4]),
        ("src", [5, 6]),
        ("src/**/*.c", [5, 6]),
        ("src/z.c", []),
    ],
)
def test_related_patches(path, places):
    earlier = Earlier()
    for place, paths in enumerate(CHANGES):
        earlier.append(SimpleNamespace(place=place, paths=paths.split()))
    assert [it.place for it in earlier.related([path])] == places
    earlier.cut(3)
    assert [it.place for it in earlier.related([path])] == [it for it in places if it < 3]
