"""From a pasted log to a patch."""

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
