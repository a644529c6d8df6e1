"""From a pasted log to a patch."""

import textwrap

import pytest

from patchhub.builder.symptoms import rank

KNOWN = {
    "segfault": ["Segmentation fault (core dumped)"],
    "link": ["error: ld returned 1"],
    "launch": ["CUDA error: unspecified launch failure"],
    "grid": ["CUDALaunch Error: CUDA_ERROR_INVALID_VALUE"],
    "frontend": ["/build/apex/norm.cpp:71:19: error: 'throw_if' is not a member of 'cudnn_frontend'"],
    "context": [
        "too few arguments to function 'CUresult cuCtxCreate_v4(CUctx_st**, CUctxCreateParams*, CUdevice)'",
        "invalid conversion from 'unsigned int' to 'CUctxCreateParams*' [-fpermissive]",
    ],
    "header": ["crt/host_config.h: No such file or directory"],
    "address": ["illegal access at 0x7f00aa in /opt/a/libfast.so"],
    "arch": ["Unsupported gpu architecture 'sm_70'"],
}


@pytest.mark.parametrize(
    ("log", "key"),
    [
        ("  what():  CUDA error: unspecified launch failure\nSegmentation fault (core dumped)", "launch"),
        ("Check failed: (-1 vs. 0) : TVMError: CUDALaunch Error: CUDA_ERROR_INVALID_VALUE\r\n", "grid"),
        (
            "C:\\x\\b.cpp(9): \x1b[31merror:\x1b[0m \u2018throw_if\u2019 is not a member of `cudnn_frontend'",
            "frontend",
        ),
        ("b.cpp:3:1: error: no member named 'throw_if' in namespace 'cudnn_frontend'", "frontend"),
        (
            "pycuda> c.hpp:1:2: error: invalid conversion from 'unsigned int' to 'CUctxCreateParams*'",
            "context",
        ),
        ("a.h:1:10: fatal error: crt/host_config.h: No such file or directory", "header"),
        ("illegal access at 0x1234 in /home/me/lib/libfast.so", "address"),
    ],
)
def test_the_right_patch_comes_first(log, key):
    best = rank(f"building...\n{log}\ndone", KNOWN)[0]
    assert best.key == key
    assert best.score > 0.3
    assert best.symptom in KNOWN[key]
    assert best.line


@pytest.mark.parametrize(
    "log",
    [
        "",
        "a.cpp:1:1: error: 'optional' is not a member of 'std'",
        "a.cpp:1:1: error: 'Graph' is not a member of 'cudnn_frontend'",
        "RuntimeError: CUDA error: out of memory",
        "CUDA error: too many resources requested for launch",
        "CUDALaunch Error: CUDA_ERROR_LAUNCH_FAILED",
        "a.h:1:10: fatal error: zlib.h: No such file or directory",
        "nvcc fatal   : Unsupported gpu architecture 'sm_120'",
        "a.c:1:1: error: too few arguments to function 'int open(const char*, int)'",
        "cudnn_frontend::throw_if(bad, status);",
    ],
)
def test_an_unrelated_log_matches_nothing(log):
    assert rank(log, KNOWN) == []


def test_generic_lines_weigh_little():
    log = "collect2: error: ld returned 1 exit status\nSegmentation fault (core dumped)"
    assert [(match.key, match.score) for match in rank(log, KNOWN)] == [("segfault", 0.1), ("link", 0.1)]


def test_more_symptoms_rank_higher():
    symptoms = {"one": KNOWN["context"][:1], "both": KNOWN["context"], "none": [], "blank": ["", "?"]}
    assert [match.key for match in rank("\n".join(KNOWN["context"]), symptoms)] == ["both", "one"]


def test_a_symptom_is_found_in_a_large_log_and_in_an_endless_line():
    noise = "".join(f"[{step}/50000] nvcc -c /src/launch/k{step}.cu\n" for step in range(50000))
    log = f"{noise}{'a/' * 500000} CUDA error: unspecified launch failure"
    assert [match.key for match in rank(log, KNOWN)] == ["launch"]


GRAIN = "mill.cpp:12:5: error: 'grain_size' was not declared in this scope"
GLAZE = 'The imported target "Glaze::core" references the file "/a/libglaze.a" but this file does not exist.'
PREFIXES = [
    "mill> ",
    "       > ",
    "2024-05-01T10:22:31.4810022Z ",
    "build\tRun make\t2024-05-01T10:22:31.4810022Z ",
    "[10:22:31] mill-1.0> ",
    "#12 41.07 ",
    "[  123s] ",
    "builder-1  | ",
    "DEBUG util.py:446:  ",
    "May  1 10:22:31 forge make[77]: ",
    "  cargo:warning=",
]


def finds(symptom, log):
    return [match.score > 0.3 for match in rank(log, {"fix": [symptom]})] == [True]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_is_no_part_of_a_symptom_or_of_a_wrapped_message(prefix):
    assert finds(prefix + GLAZE, GLAZE)
    assert finds(GLAZE, "".join(f"{prefix}  {line}\n" for line in textwrap.wrap(GLAZE, 40)))
    assert not finds(prefix + GLAZE, prefix + GLAZE.replace("Glaze::core", "Clay::core"))


@pytest.mark.parametrize(
    "escape", ["\x1b", "^[", r"\e", r"\033", r"\x1b", r"\u001b", "␛", "ESC", "#033", "\ufffd", ""]
)
def test_colour_codes_are_ignored_however_they_are_spelt(escape):
    line = GRAIN.replace("error: ", "@[01;31m@[Kerror: @[m@[K").replace(
        "grain_size", "@[01m@[Kgrain_size@[m@[K"
    )
    assert finds(line.replace("@", escape), GRAIN)
    assert rank(line.replace("@", escape), {"fix": [GRAIN]})[0].line == GRAIN


@pytest.mark.parametrize(
    "quoted", ["&#39;grain_size&#39;", "\u2018grain_size\u2019".encode().decode("cp1252")]
)
def test_quotes_may_be_mangled(quoted):
    assert finds(GRAIN, GRAIN.replace("'grain_size'", quoted))


@pytest.mark.parametrize("message", [GRAIN, GLAZE])
def test_a_terminal_may_wrap_anywhere(message):
    for width in range(20, len(message)):
        log = "\n".join(["make", *(message[at : at + width] for at in range(0, len(message), width)), "stop"])
        assert rank(log, {"fix": [message]}), width
        assert not rank(log, {"fix": [message.replace("grain_", "").replace("libglaze", "clay")]}), width


def test_cmake_parts_a_message_by_blank_lines_and_a_symptom_may_be_pasted_wrapped():
    log = GLAZE.replace(' "/a/libglaze.a" ', '\n\n     "/usr/lib/libglaze.a"\n\n  ')
    assert finds(GLAZE, f"CMake Error at a.cmake:8 (message):\n  {log}")
    pasted = textwrap.indent(textwrap.fill(GLAZE, 55), "  ")
    assert finds(pasted, GLAZE)
    assert not finds(pasted, GLAZE.replace("Glaze::core", "Clay::core"))
    assert not finds(GLAZE, "-- Using the imported target Glaze::core\n-- libglaze.a\n-- It references it")


WORDINGS = [
    [
        "error: 'anvil' undeclared (first use in this function)",
        "error: \u2018anvil\u2019 was not declared in this scope; did you mean \u2018devil\u2019?",
        "error: use of undeclared identifier 'anvil'",
        'error: identifier "anvil" is undefined',
        "error C2065: 'anvil': undeclared identifier",
        "error: unknown type name 'anvil'",
    ],
    [
        "error: 'const struct forge::Shop<int>' has no member named 'anvil'",
        "error: no member named 'anvil' in 'forge::Shop<int>'",
        'error: class "forge::Shop<int>" has no member "anvil"',
        "error C2039: 'anvil': is not a member of 'Shop'",
    ],
    [
        "fatal error: forge/anvil.h: No such file or directory",
        "fatal error: 'forge/anvil.h' file not found",
        'catastrophic error: cannot open source file "forge/anvil.h"',
    ],
    ["a.c:(.text+0x5): undefined reference to `anvil(int)'", "ld.lld: error: undefined symbol: anvil(int)"],
    ["ld: cannot find -lanvil: No such file or directory", "ld.lld: error: unable to find library -lanvil"],
    ["error: redefinition of 'int anvil()'", 'error: function "anvil" has already been defined'],
    [
        "error: no matching function for call to 'anvil(int&)'",
        'error: no instance of overloaded function "anvil" matches the argument list',
    ],
]


def test_a_complaint_is_found_in_any_compilers_words_and_no_other_is():
    known = {(kind, text): [text] for kind, texts in enumerate(WORDINGS) for text in texts}
    for kind, text in known:
        assert {match.key for match in rank(f"a.cu(3): {text}", known)} == {
            (kind, it) for it in WORDINGS[kind]
        }
        assert rank(f"warning: unused variable 'anvil'\n{text.replace('anvil', 'hammer')}", known) == []
