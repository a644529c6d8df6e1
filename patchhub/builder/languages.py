"""Classifies files by name."""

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
_PROSE = re.compile(
    r"""(?x) .* \. (?i:md|rst|adoc|org|tex|texi|pod|html|css|[1-9]|man
                   |pdf|png|jpe?g|gif|svg|ico|po|pot) (\.in)?
    | (README|LICEN[CS]E|COPYING|NEWS|CHANGE|Change[Ll]og|AUTHORS|NOTES|TODO).* | \.[\w.-]+"""
)
_DATA = re.compile(
    r"""(?x) (?!CMakeLists\.txt|meson_options\.txt|pyproject\.toml|setup\.cfg|MANIFEST\.in|BUILD|WORKSPACE)
    ( .* \. (?i:txt|json|ya?ml|toml|cfg|ini|conf|xml|csv|tsv|lock|pc
                |pyi|typed|spec|cff|desktop|service|expected)
    | [A-Z][A-Z_-]+ ) (\.in)?"""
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
    """Whether such a file is C, C++, CUDA or Cython."""
    return is_c_family(path) or is_cython(path)


def is_template(path: str) -> bool:
    """Whether a build makes sources from such a file."""
    return _suffix(path) in _TEMPLATES and is_code(path)


def is_prose(path: str) -> bool:
    return not (language(path) or is_compiled(path)) and bool(_PROSE.fullmatch(posixpath.basename(path)))


def is_code(path: str) -> bool:
    """False only for what is known to be prose or data. A change to any other file must be checked."""
    return not (is_prose(path) or _DATA.fullmatch(posixpath.basename(path)))
