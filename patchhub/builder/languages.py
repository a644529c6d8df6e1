"""What a file is, by its name."""

import posixpath
import re

_UNITS = {
    ".c": "c",
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), "c++"),
    ".cu": "cuda",
    ".pyx": "cython",
    ".py": "python",
}
_HEADERS = frozenset(".h .hh .hpp .hxx .h++ .H .cuh .inl .inc .ipp .tpp .tcc .txx .icc .def".split())
_CYTHON = frozenset({".pyx", ".pxd", ".pxi"})
_TEMPLATES = frozenset(
    ".in .src .tp .tmpl .template .cmakein .meson .y .yy .l .ll .proto .fbs .i .gperf".split()
)
_NOT_CODE = re.compile(
    r"""(?x) (.*/)?
    ( (?!CMakeLists\.txt|meson_options\.txt|pyproject\.toml|setup\.cfg)
      .* \. (?i:md|rst|txt|adoc|org|tex|texi|pod|html|css|[1-9]|man|pdf|png|jpe?g|gif|svg|ico|po|pot
               |desktop|service|json|ya?ml|toml|cfg|ini|conf|xml|csv|tsv|lock|pc|pyi|typed|spec|cff
               |expected|out|ok) (\.in)?
    | (?!BUILD|WORKSPACE)[A-Z][A-Z_-]+(\.in)? | Change[Ll]og | \.[\w.-]+
    | (README|LICEN[CS]E|COPYING|NEWS|CHANGE)[^/]*
    )"""
)


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1]


def language(path: str) -> str:
    """The language of a unit, or "" for any other file."""
    return _UNITS.get(_suffix(path), "")


def is_c_family(path: str) -> bool:
    return language(path) in {"c", "c++", "cuda"} or _suffix(path) in _HEADERS


def is_cython(path: str) -> bool:
    return _suffix(path) in _CYTHON


def is_compiled(path: str) -> bool:
    """Whether a compiler of ours reads such a file."""
    return is_c_family(path) or is_cython(path)


def is_template(path: str) -> bool:
    """Whether a build makes sources from such a file."""
    return _suffix(path) in _TEMPLATES and is_code(path)


def is_code(path: str) -> bool:
    """False only for what is known to be prose or data. A change to any other file must be checked."""
    return bool(language(path)) or is_compiled(path) or not _NOT_CODE.fullmatch(path)
