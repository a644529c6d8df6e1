"""Files that only accompany a change: changelogs, generated files, tests and docs."""

import re

from patchhub.rebase.code.text import Text

_CHANGELOG = re.compile(r"(?i)(?:^|/)(?:news|change(?:s|log))(?:\.(?:md|rst|txt|adoc))?$")
_ABOUT_CODE = re.compile(
    r"(?i)(?:^|/)(?:news|change(?:s|log)|readme|docs?/|tests?/|test_|\.github/)|\.(?:md|rst)$"
)
_GENERATED = re.compile(
    rb"(?im)^\W*(?:[\w.]+ ){0,3}(?:automatically |auto-?)?generated (?:automatically )?by\b"
)
_HEADER = 500


def is_changelog(path: str) -> bool:
    return _CHANGELOG.search(path) is not None


def is_about_code(path: str) -> bool:
    """Whether a path is that of a test or a document."""
    return _ABOUT_CODE.search(path) is not None


def is_generated(text: Text) -> bool:
    """Whether a file's first lines say so, as those of Autoconf, Automake, Bison, Cython and SWIG do."""
    return _GENERATED.search(text.data[:_HEADER]) is not None
