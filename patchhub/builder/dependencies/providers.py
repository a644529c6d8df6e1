"""Maps a header, library, program or module to its package. The tables list those that cannot be guessed."""

import posixpath
import re
from collections.abc import Iterator

from patchhub.builder.dependencies.missing import Missing
from patchhub.builder.outcome import Dependency
from patchhub.builder.toolchains.axes import PYTHON

_CUDA_PARTS = r"cublas|cufft|curand|cusolver|cusparse|cufile|npp|nvjpeg|nvjitlink|nvfatbin"

# A pattern, and what supplies it: a recipe's key or `axis`, and a package. \1 is the pattern's group.
_HEADERS = {
    r"(torch|ATen|c10|THC|caffe2)/.*": "requires torch",
    r"(Python|structmember|pyconfig|frameobject|datetime|pythread)\.h": f"axis python={PYTHON}",
    r"(numpy|pybind11|nanobind|cppy)/.*": r"requires \1",
    r"cudnn_frontend.*": "axis cudnn-frontend=1",
    r"cudnn\w*\.h": "axis cudnn=9",
    r"cusparseLt\.h": "pypi nvidia-cusparselt-cu12",
    r"cutensor(\.h|/.*)": "pypi cutensor-cu12",
    rf"(?i)({_CUDA_PARTS})\w*\.h": r"conda_headers lib\1-dev",
    r"nvrtc\.h": "conda_headers cuda-nvrtc-dev",
    r"nvml\.h": "conda_headers cuda-nvml-dev",
    r"nvToolsExt\w*\.h|nvtx3/.*": "conda_headers cuda-nvtx-dev",
    r"cuda_profiler_api\.h|cudaProfiler\.h": "conda_headers cuda-profiler-api",
    r"cupti\w*\.h": "conda_headers cuda-cupti-dev",
    r"cuda\w*\.h(pp)?|(thrust|cub|cuda|crt)/.*|device_launch_parameters\.h|vector_types\.h": "axis cuda",
    r"nccl\.h": "pypi nvidia-nccl-cu12",
    r"(cutlass|cute)/.*": "conda_headers cutlass",
    r"boost/.*": "conda libboost-devel",
    r"(eigen3|Eigen|unsupported/Eigen)/.*": "conda eigen",
    r"zlib\.h|zconf\.h": "conda zlib",
    r"bzlib\.h": "conda bzip2",
    r"lzma\.h": "conda liblzma-devel",
    r"lz4\w*\.h": "conda lz4-c",
    r"sqlite3\w*\.h": "conda libsqlite",
    r"libpq(-fe\.h|/.*)|pg_config\.h": "conda libpq",
    r"mysql(/.*|\.h)": "conda mariadb-connector-c",
    r"(n?curses|term|termcap|panel)\.h|ncursesw?/.*": "conda ncurses",
    r"j(peglib|error|config)\.h|turbojpeg\.h": "conda libjpeg-turbo",
    r"tiff(io)?\.h": "conda libtiff",
    r"gif_lib\.h": "conda giflib",
    r"webp/.*": "conda libwebp-base",
    r"ft2build\.h": "conda freetype",
    r"libxml/.*": "conda libxml2-devel",
    r"geos(_c\.h|/.*)": "conda geos",
    r"gmpxx\.h": "conda gmp",
    r"fftw3\w*\.h": "conda fftw",
    r"(cblas|lapacke?)\.h": "conda openblas",
    r"(umfpack|cholmod|amd|klu|SuiteSparse_config)\.h|suitesparse/.*": "conda suitesparse",
    r"H5\w+\.h": "conda hdf5",
    r"mpi\.h": "conda openmpi",
    r"google/protobuf/.*": "conda libprotobuf",
    r"absl/.*": "conda libabseil",
    r"nlohmann/.*": "conda nlohmann_json",
    r"(oneapi/)?tbb/.*": "conda tbb-devel",
    r"unicode/.*": "conda icu",
    r"event2/.*": "conda libevent",
    r"zmq\.h": "conda zeromq",
    r"ares\.h": "conda c-ares",
    r"(gssapi/.*|gssapi\.h)": "conda krb5",
    r"l(dap|ber)\.h": "conda openldap",
    r"sasl/.*": "conda cyrus-sasl",
    r"sqlext\.h|sql\.h": "conda unixodbc",
    r"lib(av\w+|sw\w+)/.*": "conda ffmpeg",
    r"X11/.*": "conda xorg-libx11 xorg-xorgproto",
    r"GL/gl\w*\.h": "conda libgl-devel",
    r"CL/.*": "conda ocl-icd",
    r"alsa/.*": "conda alsa-lib",
    r"crypt\.h": "conda libxcrypt",
    r"ltdl\.h": "conda libtool",
    r"FlexLexer\.h": "conda flex",
    r"sys/capability\.h": "conda libcap",
}
_LIBRARIES = {
    rf"(?:cuda::|lib)?({_CUDA_PARTS})\w*": r"conda_headers lib\1-dev",
    r"(?:cuda::)?(nvrtc|nvml|cupti)": r"conda_headers cuda-\1-dev",
    r"(?:cuda::)?(nvtoolsext|nvtx3)": "conda_headers cuda-nvtx-dev",
    r"cuda|cudatoolkit|cudart": "axis cuda",
    r"nccl": "pypi nvidia-nccl-cu12",
    r"cudnn": "axis cudnn=9",
    r"python3?|pythonlibs|pythoninterp": f"axis python={PYTHON}",
    r"(torch|numpy|pybind11|nanobind)": r"requires \1",
    r"z|zlib|libzlib": "conda zlib",
    r"bz2": "conda bzip2",
    r"(lib)?lzma": "conda liblzma-devel",
    r"(lib)?lz4": "conda lz4-c",
    r"(lib)?(ssl|crypto)": "conda openssl",
    r"(lib)?expat": "conda expat",
    r"(lib)?freetype[26]?": "conda freetype",
    r"(lib)?xml-?2(\.0|-16)?": "conda libxml2-devel",
    r"(lib)?boost.*": "conda libboost-devel",
    r"(lib)?(glib|gio|gobject|gthread|gmodule)(-?2(\.0)?)?": "conda glib",
    r"(lib)?jpeg": "conda libjpeg-turbo",
    r"n?cursesw?|tinfo|termcap": "conda ncurses",
    r"(open)?blas|lapack": "conda openblas",
    r"postgresql": "conda libpq",
    r"mpi": "conda openmpi",
    r"protobuf": "conda libprotobuf",
    r"absl": "conda libabseil",
    r"tbb": "conda tbb-devel",
    r"icu-\w+": "conda icu",
    r"libpcre2-\d+": "conda pcre2",
    r"libcares": "conda c-ares",
    r"libzmq": "conda zeromq",
    r"lib(av|sw)\w+": "conda ffmpeg",
    r"(x11|xext|xrender|xau|xdmcp|xft|xt|xi|ice|sm)": r"conda xorg-lib\1 xorg-xorgproto",
    r"(x|kb|render|xext|input)proto": "conda xorg-xorgproto",
    r"opengl|gl": "conda libgl-devel",
    r"opencl": "conda ocl-icd",
    r"alsa|asound": "conda alsa-lib",
    r"(bison|flex|swig|perl|git|doxygen|gettext)": r"tools \1",
}
_PROGRAMS = {
    r"nvcc|cuda": "axis cuda",
    r"cmake": "tools cmake",
    r"(meson|cython)3?": r"requires \1",
    r"pg_config": "conda libpq",
    r"(mysql|mariadb)_config": "conda mariadb-connector-c",
    r"xml2-config": "conda libxml2-devel",
    r"llvm-config.*": "conda llvmdev",
    r"protoc": "conda libprotobuf",
    r"mpi(cc|cxx|c\+\+)": "conda openmpi",
    r"gfortran|fortran|f77|f95": "conda gfortran",
    r"xxd": "tools vim",
    r"asm_nasm": "tools nasm",
    r"yacc": "tools bison",
    r"lex": "tools flex",
    r"makeinfo": "tools texinfo",
    r"msgfmt|xgettext|autopoint": "tools gettext",
    r"libtoolize": "tools libtool",
    r"(aclocal|automake)(-[\d.]+)?": "tools automake",
    r"autoreconf|autoheader": "tools autoconf",
    r"xsltproc": "tools libxslt",
    r"pod2man": "tools perl",
    r"glib-\w+": "conda glib",
}
_MODULES = {
    r"pkg_resources": "requires setuptools<81",
    r"distutils": "requires setuptools",
    r"skbuild": "requires scikit-build",
    r"yaml": "requires pyyaml",
    r"cpuinfo": "requires py-cpuinfo",
    r"git": "requires gitpython",
    r"google": "requires protobuf",
    r"sklearn": "requires scikit-learn",
    r"pil": "requires pillow",
}
_MACROS = {r"ax_\w+": "tools autoconf-archive", r"am_(gnu_gettext|iconv)\w*|ac_lib_\w+": "tools gettext"}
_TABLES = {
    "header": _HEADERS,
    "library": _LIBRARIES,
    "program": _PROGRAMS,
    "module": _MODULES,
    "macro": _MACROS,
}

# CMake 4 refuses every project that asks for less than 3.5. One that needs it says so, and then gets it.
BUILD_TOOLS = {
    "cmake": ("cmake<4", "ninja"),
    "meson": ("ninja",),
    "autoreconf": ("autoconf", "automake", "libtool", "pkg-config"),
}

Provider = tuple[Dependency, ...]


def known_provider(missing: Missing) -> Provider:
    """The packages that the tables give, if any."""
    name = missing.name if missing.kind == "header" else missing.name.lower()
    for pattern, entry in _TABLES.get(missing.kind, {}).items():
        if found := re.fullmatch(pattern, name):
            key, *specs = found.expand(entry).lower().split()
            return tuple(_dependency(key, spec, missing) for spec in specs)
    return ()


def guess_providers(missing: Missing) -> Iterator[Provider]:
    """Likely package names. They may not exist."""
    name, key = missing.name.lower(), "conda"
    if missing.kind == "header":
        name = name.partition("/")[0] if "/" in name else posixpath.splitext(name)[0]
    elif missing.kind == "program" and (library := re.fullmatch(r"(.+)[-_]config", name)):
        name = library[1]
    elif missing.kind != "library":
        key = {"program": "tools", "module": "requires"}.get(missing.kind, "")
    if key and re.fullmatch(r"[a-z0-9][\w.-]+", name, re.ASCII):
        stems = [name.removeprefix("lib"), re.sub(r"-?[\d.]+$", "", name.removeprefix("lib"))]
        names = [f"{lib}{stem}" for stem in stems for lib in ("lib", "")] if key == "conda" else [name]
        yield from ((_dependency(key, it, missing),) for it in dict.fromkeys(names) if it)


def _dependency(key: str, spec: str, missing: Missing) -> Dependency:
    return Dependency.model_validate({"key": key, "spec": spec, "why": f"a trial build needed {missing}"})
