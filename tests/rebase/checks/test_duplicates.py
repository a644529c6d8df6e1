import pytest

from tests.rebase.checks.kit import doubts, rebase

TWICE = {
    "include.c": '«¦#include <limits.h>\n¦»#include <a.h>\n~#include <b.h>\n«¦¦#include "limits.h"\n»int x;\n',
    "character.c": "int f(int c) {\n  switch (c) {\n«¦  case '+': return 1;\n¦»  case 'a': return 2;\n~"
    "  case 'b': return 3;\n«¦¦  case '+': return 4;\n»  }\n}\n",
    "parameter.c": "int f(int size«¦¦, int limit»)\n{\n  start();\n~  step();\n«¦  int limit = 4;\n¦»  stop();\n}\n",
    "field.h": "struct pool {\n«¦  int users;\n¦»  int size;\n~  int used;\n«¦¦  long users;\n»};\n",
    "designator.c": "struct ops ops = {\n«¦  .close = ours,\n¦»  .open = a,\n~  .read = b,\n«¦¦  .close = theirs,\n»};\n",
    "method.cc": "«¦void Pool::trim(int a) {}\n¦»int first;\n~int last;\n«¦¦void Pool::trim(int size) { go(); }\n»",
    "lock.cc": "void f() {\n«¦  Guard<Mutex> lock(mu);\n¦»  start();\n~  stop();\n«¦¦  Guard<Mutex> lock(other);\n»}\n",
    "kernel.cu": "«¦__global__ void fill(int *a) {}\n¦»int first;\n~int last;\n«¦¦__global__ void fill(int *b) { go(); }\n»",
    "import.py": "«¦from os import sep\n¦»import re\n~import sys\n«¦¦from os import path, sep\n»",
    "key.py": "table = {\n«¦    'arm': 1,\n¦»    'x86': 2,\n~    'ppc': 3,\n«¦¦    \"arm\": 4,\n»}\n",
    "load.bzl": '«¦load(":a.bzl", "copts")\n¦»first = 1\n~last = 2\n«¦¦load(":b.bzl", "links", "copts")\n»',
    "BUILD": 'cc_library(\n«¦    copts = ["-O"],\n¦»    name = "a",\n~    srcs = [],\n«¦¦    copts = ["-g"],\n»)\n',
    "arm.rs": "fn f(c: Chip) -> u8 {\n  match c {\n«¦    Chip::E => 9,\n¦»    Chip::A => 1,\n~    Chip::B => 2,\n"
    "«¦¦    Chip::E => 3,\n»  }\n}\n",
    "field.rs": "fn f() -> Pool {\n  Pool {\n«¦    users: 9,\n¦»    size: 1,\n~    used: 2,\n«¦¦    users: 3,\n»  }\n}\n",
    "local.go": "package p\nfunc f() {\n«¦\tlimit := 1\n¦»\tstart()\n~\tstop()\n«¦¦\tvar limit int\n»}\n",
    "case.go": "package p\nfunc f(c int) {\n\tswitch c {\n«¦\tcase 7:\n¦»\tcase 1:\n~\tcase 2:\n«¦¦\tcase 6, 7:\n»\t}\n}\n",
    "import.go": 'package p\nimport (\n«¦\t"os"\n¦»\t"fmt"\n~\t"io"\n«¦¦\t"os"\n»)\n',
    "Import.java": "«¦import java.util.List;\n¦»import a.B;\n~import a.C;\n«¦¦import java.awt.List;\n»class A {}\n",
    "Case.java": "class A {\n  void f(int c) {\n    switch (c) {\n«¦    case 7: ours();\n¦»    case 1: one();\n~"
    "    case 2: two();\n«¦¦    case 7: theirs();\n»    }\n  }\n}\n",
    "const.js": '«¦const os = require("os");\n¦»start();\n~stop();\n«¦¦const { fs, os } = require("all");\n»',
    "import.js": '«¦import { join } from "path";\n¦»start();\n~stop();\n«¦¦import { sep, join } from "path";\n»',
    "CMakeLists.txt": "«¦add_library(pool a.c)\n¦»project(p)\n~message(end)\n«¦¦add_library(pool STATIC b.c)\n»",
    "Makefile": "«¦install:\n\tcp a b\n¦»A = 1\n~B = 2\n«¦¦install: all\n\tmv c d\n»",
    "case.sh": "case $1 in\n«¦  riscv) ours ;;\n¦»  arm) one ;;\n~  x86) two ;;\n«¦¦  mips | riscv) theirs ;;\n»esac\n",
}
ALLOWED = {
    "branches.c": "#ifdef A\n«¦int limit = 1;\n¦»int first;\n~#else\nint last;\n«¦¦long limit = 2;\n»#endif\n",
    "inner.c": "void f(void) {\n«¦  int limit = 1;\n¦»  start();\n~  if (stop()) {\n«¦¦    long limit = 2;\n»  }\n}\n",
    "prototype.c": "«¦int trim(int a);\n¦»int first;\n~int last;\n«¦¦int trim(int size) { return 0; }\n»",
    "comment.c": "«¦int limit;\n¦»int first;\n~int last;\n«¦¦/*\nlong limit;\n*/\n»",
    "overload.cc": "«¦void trim(int a) {}\n¦»int first;\n~int last;\n«¦¦void trim(char *a) { go(); }\n»",
    "classes.cc": "«¦void Pool::trim() {}\n¦»int first;\n~int last;\n«¦¦void Heap::trim() { go(); }\n»",
    "assigned.py": "def f():\n«¦    limit = 1\n¦»    start()\n~    stop()\n«¦¦    limit = 2\n»",
    "fallback.py": "try:\n«¦    from a import sep\n¦»    start()\n~except E:\n    stop()\n«¦¦    from b import sep\n»",
    "shadow.rs": "fn f() {\n«¦  let limit = 1;\n¦»  start();\n~  stop();\n«¦¦  let limit = 2;\n»}\n",
    "cfg.rs": "«¦#[cfg(unix)]\nfn trim() {}\n¦»fn first() {}\n~fn last() {}\n«¦¦#[cfg(windows)]\nfn trim() { go() }\n»",
    "methods.go": "package p\n«¦func (p *Pool) Trim() {}\n¦»var first int\n~var last int\n«¦¦func (h *Heap) Trim() {}\n»",
    "init.go": "package p\n«¦func init() { a() }\n¦»var first int\n~var last int\n«¦¦func init() { b() }\n»",
    "setter.js": "class A {\n«¦  set size(v) { a(v); }\n¦»  first() {}\n~  last() {}\n«¦¦  get size() { return 1; }\n»}\n",
    "twice.mk": "«¦clean::\n\trm a\n¦»A = 1\n~B = 2\n«¦¦clean::\n\tmv c d\n»",
    "several.go": "package p\nfunc f() {\n«¦\terr, a := g()\n¦»\tstart()\n~\tstop()\n«¦¦\terr, b := h()\n»}\n",
    "Makefile": "«¦install: docs\n¦»A = 1\n~B = 2\n«¦¦install: all\n\tmv c d\n»",
}


@pytest.mark.parametrize("path", TWICE)
def test_what_both_sides_add_to_one_scope_needs_a_review(upstream, path):
    assert doubts(rebase(upstream, {path: TWICE[path]})) == {"duplicate"}


@pytest.mark.parametrize("path", ALLOWED)
def test_what_the_language_allows_twice_is_served(upstream, path):
    assert doubts(rebase(upstream, {path: ALLOWED[path]})) == set()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"p/a.go": "package p\n«¦func trim() {}\n¦»", "p/b.go": "«¦¦package p\nfunc trim() { go1() }\n»"}, {"duplicate"}),
        ({"p/a.go": "package p\n«¦func trim() {}\n¦»", "q/b.go": "«¦¦package q\nfunc trim() { go1() }\n»"}, set()),
        ({"a.c": '#include "a.h"\n«¦#define LIMIT 1\n¦»', "a.h": "int a;\n«¦¦#include <b.h>\n»",
          "include/b.h": "«¦¦#define LIMIT 2\n»"}, {"duplicate"}),
        ({"a.c": "int a;\n«¦#define LIMIT 1\n¦»", "b.h": "«¦¦#define LIMIT 2\n»"}, set()),
        ({"a.py": "import b\n«¦def trim(): pass\n¦»", "b.py": "x = 1\n«¦¦def trim(): go()\n»"}, set()),
    ],
)  # fmt: skip
def test_a_definition_clashes_only_with_files_that_share_its_names(upstream, files, expected):
    assert doubts(rebase(upstream, files)) == expected
