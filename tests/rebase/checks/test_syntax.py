import pytest

from patchhub.rebase.code.syntax import new_syntax_error


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.c", "void f() { int x = 1; }", "void f() { int x = ; return }"),
        ("a.h", "API(1) int 2 f() { }", "API(1) int 2 f() { } }"),
        ("a.go", "package p\nvar x = 1\n", "package p\nvar x = = 1\n"),
        ("a.sh", "if a; then b; fi\n", "if a; then b\n"),
        ("CMakeLists.txt", "if(A)\nendif()\n", "if(A)\nendforeach()\n"),
    ],
)
def test_only_an_error_that_no_side_has_counts(path, good, bad):
    assert new_syntax_error(path, bad.encode(), good.encode(), good.encode())
    assert not new_syntax_error(path, bad.encode(), good.encode(), bad.encode())
    assert not new_syntax_error(path, good.encode(), good.encode(), good.encode())
