import pytest

from patchhub.conditions.versions import SCHEMES
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import adapter_for
from patchhub.packaging.model import Source

META = """
{% set version = "1.2.3" %}
package:
  name: oven
  version: {{ version }}
source:
  url: https://example.org/oven-{{ version }}.tar.gz
  patches:
"""
RECIPE = """
context:
  version: 1.10
  major: ${{ (cuda_compiler_version | split("."))[0] | int }}
  has_cuda: ${{ cuda_compiler_version != "None" }}
package:
  name: oven
  version: ${{ version }}
source:
  url: https://example.org/oven-${{ version }}.tar.gz
  patches:
"""


@pytest.mark.parametrize(
    ("selector", "condition"),
    [
        ("linux and not aarch64", "os == linux and not arch == aarch64"),
        ("unix", "not os == win"),
        ("win64", "os == win and arch == x86_64"),
        ("arm", "os == linux and (arch == arm64 or arch == armv6l or arch == armv7l)"),
        ('target_platform == "osx-arm64"', "os == osx and arch == arm64"),
        ("build_platform != target_platform", "cross"),
        ("py<311 or py313", "python < 3.11 or python == 3.13"),
        ('cuda_compiler_version != "None"', "cuda"),
        ('cuda_compiler_version in (undefined, "None")', "not cuda"),
        ('(cuda_compiler_version or "").startswith("12")', "cuda == 12"),
        ('cuda_compiler_version != "11.8"', "not cuda == 11.8"),
        ('cuda_compiler_version >= "12.0"', "not cuda or cuda >= 12.0"),
        ('blas_impl == "mkl"', "blas-impl == mkl"),
    ],
)
def test_selectors(feedstock, selector, condition):
    feedstock.write("meta.yaml", f"{META}    - a.patch  # [{selector}]\n")
    assert feedstock.conditions() == {"a.patch": condition}


@pytest.mark.parametrize(
    ("test", "condition"),
    [
        ("has_cuda", "cuda"),
        ('cuda_compiler_version is startingwith("12")', "cuda == 12"),
        ('match(cuda_compiler_version, ">=12.4,<13")', "cuda >= 12.4 and cuda < 13"),
        ('match(python, "3.12.*")', "python == 3.12"),
        ("major >= 13", "cuda >= 13"),
        ("major < 13", "not cuda or cuda < 13"),
        ('match(version, ">=1.9") and osx', "os == osx"),
    ],
)
def test_if_then(feedstock, test, condition):
    feedstock.write("recipe.yaml", f"{RECIPE}    - if: {test}\n      then: a.patch\n")
    assert feedstock.conditions() == {"a.patch": condition}


def test_nested_branches_and_a_version_that_looks_like_a_number(feedstock):
    patches = (
        "    - if: win\n      then: [a.patch]\n      else:\n        - if: osx\n          then: b.patch\n"
    )
    assert feedstock.write("recipe.yaml", RECIPE + patches).read()[0].version == "1.10"
    assert feedstock.conditions() == {"a.patch": "os == win", "b.patch": "not os == win and os == osx"}


def test_jinja_blocks_loops_and_variables_with_selectors(feedstock):
    text = """
    {% set kind = "dll" %}  # [win]
    {% set kind = "so" %}  # [not win]
    {% if cuda_compiler_version == "None" %}
    - cpu.patch
    {% elif version.split(".")[0] | int > 1 %}
    - later.patch
    {% else %}
    # Why: https://example.org/7
    - gpu.patch  # [linux]
    {% endif %}
    # - off.patch
    - {{ kind }}.patch
    {% for n in range(2) %}
    - {{ "%02d" % n }}.patch
    {% endfor %}
    - x{% if osx %}-mac{% endif %}.patch
    """
    feedstock.write("meta.yaml", META + text, *(f"{it}.patch" for it in "dll so 00 01 x x-mac".split()))
    assert feedstock.conditions() == {
        "cpu.patch": "not cuda",
        "gpu.patch": "cuda and os == linux",
        "dll.patch": "os == win",
        "so.patch": "not os == win",
        "00.patch": "",
        "01.patch": "",
        "x.patch": "not os == osx",
        "x-mac.patch": "os == osx",
    }
    gpu = feedstock.read()[0].patches[1]
    assert (gpu.line, gpu.link, gpu.strip) == (17, "https://example.org/7", None)


def test_sources_outputs_and_dependencies(feedstock):
    text = """
    {% set version = "1.2" %}
    package:
      name: Oven
      version: {{ version }}
    source:
      - git_url: https://example.org/lamp.git
        git_rev: v3.1
        folder: third_party/lamp
      - url: https://github.com/o/oven/archive/refs/tags/v{{ version | replace(".", "_") }}.tar.gz
        patches:
          - a.patch
    requirements:
      build:
        - {{ compiler("cxx") }}
        - m2-make  # [win]
        - sysroot  # [build_platform != target_platform]
    outputs:
      - name: liboven
      - name: pyoven
        source:
          url: https://pypi.org/packages/source/p/pyoven/pyoven-{{ version }}.tar.gz
          patches:
            - b.patch
        requirements:
          host:
            - liboven
            - {{ pin_subpackage("liboven", exact=True) }}
            - numpy >=2
    """
    main, lamp, python = feedstock.write("meta.yaml", text).read()
    assert (main.name, main.source) == ("oven", Source("git", "https://github.com/o/oven", "v{version}"))
    assert [it.path for it in main.mounts] == ["third_party/lamp"]
    assert main.dependencies == ["compiler(cxx)", "numpy >=2"]
    assert (lamp.name, lamp.version, lamp.follows) == ("oven-lamp", "3.1", False)
    assert (python.source, python.follows, python.patches[0].name) == (Source("pypi", "pyoven"), True, "b")


def test_patches_belong_to_each_url_that_a_selector_chooses(feedstock):
    text = """
    package: {name: oven, version: "1"}
    source:
      - url: https://example.org/1.zip  # [win]
      - url: https://example.org/1.tar  # [not win]
        patches:
          - a.patch
    """
    found = [
        (it.source.url[-3:], str(it.patches[0].when)) for it in feedstock.write("meta.yaml", text).read()
    ]
    assert found == [("tar", "not os == win"), ("zip", "os == win")]


def test_names_from_variant_files(feedstock):
    (feedstock.folder / "conda_build_config.yaml").write_text("mpi:\n  - mpich\n  - msmpi  # [win]\n")
    (feedstock.root / ".ci_support").mkdir()
    (feedstock.root / ".ci_support/linux_64_.yaml").write_text("flavour:\n- plain\n")
    patches = "    - {{ mpi }}.patch\n    - {{ flavour }}.patch\n"
    feedstock.write("meta.yaml", META + patches, "mpich.patch", "msmpi.patch", "plain.patch")
    assert feedstock.conditions() == {
        "mpich.patch": "mpi == mpich",
        "msmpi.patch": "os == win and mpi == msmpi",
        "plain.patch": "",
    }


@pytest.mark.parametrize(
    "name",
    [
        "{{ environ['PATCH'] }}",
        "{{ nobody_sets_this }}",
        "{{ ''.__class__.__mro__ }}",
        "{{ '{0.__class__}'.format(1) }}",
        "{{ 'a' * 10**12 }}",
        "{{ '%999999999s' % 'a' }}",
        "{{ range(999999999) | list }}",
    ],
)
def test_what_cannot_be_known_is_a_remark(feedstock, name):
    [definition] = feedstock.write("meta.yaml", f"{META}    - {name}\n    - b.patch\n").read()
    assert [(it.kind, it.line) for it in definition.remarks] == [("unread", 8)]
    assert [it.name for it in definition.patches] == ["b"]


def test_a_selector_is_never_run(feedstock, tmp_path):
    selector = f"win and open('{tmp_path}/ran', 'w')"
    [definition] = feedstock.write("meta.yaml", f"{META}    - a.patch  # [{selector}]\n").read()
    assert str(definition.patches[0].when).startswith("os == win and conda-test-")
    assert [(it.kind, it.line) for it in definition.remarks] == [("condition", 8)]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("meta.yaml", "{% for a in range(9999) %}" * 3 + "{% endfor %}" * 3),
        ("meta.yaml", META + "{% if win %}"),
        ("meta.yaml", META + "{{ oops"),
        ("meta.yaml", META + " - a\n     b: c: d"),
        ("recipe.yaml", "a: " + "[" * 100_000),
        ("recipe.yaml", "a: &a [*a]"),
        ("recipe.yaml", "#" * 2_000_000),
        ("recipe.yaml", "- no recipe"),
    ],
    ids=lambda it: it[-12:],
)
def test_a_bad_recipe_is_refused_by_name(feedstock, name, text):
    with pytest.raises(InputError, match=name):
        feedstock.write(name, text).read()


def test_one_bad_recipe_stops_no_other(feedstock, tmp_path):
    feedstock.write("meta.yaml", f"{META}    - a.patch\n")
    (tmp_path / "bad/recipe").mkdir(parents=True)
    (tmp_path / "bad/recipe/recipe.yaml").write_text("patches: [")
    reading = adapter_for(tmp_path, PackageFiles()).read(tmp_path)
    assert [it.name for it in reading.definitions] == ["oven"]
    assert [it.file.endswith("bad/recipe/recipe.yaml") for it in reading.remarks] == [True]


def test_the_order_of_versions():
    conda = SCHEMES["conda"]
    ordered = "1.0dev1 1.0a1 1.0rc1 1.0 1.0.post1 1.1.1a 1.1.1 1.9 1.10 1!0.1".split()
    assert sorted(ordered[5:] + ordered[:5], key=conda.key) == ordered
    assert conda.holds("12.8", "==", "12.8.0")
    assert not conda.valid("2.28.7-1")


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_other_line_endings(feedstock, ending):
    feedstock.write("meta.yaml", f"{META}    - a.patch  # [win]\n".replace("\n", ending))
    assert feedstock.conditions() == {"a.patch": "os == win"}


def test_a_section_that_is_not_read_is_reported(feedstock):
    [definition] = feedstock.write("meta.yaml", f"{META}requirements:\n  host: a: b\n").read()
    assert [(it.kind, it.line) for it in definition.remarks] == [("left", 9)]


@pytest.mark.parametrize(
    ("rendered", "expected"),
    [
        ("threads:\n- 'no'\n", {"a.patch": "threads"}),
        ("other:\n- 1\n", {"a.patch": ""}),
        (None, {"a.patch": "has-threads and threads or not has-threads"}),
    ],
)
def test_a_default_does_not_hide_a_variant(feedstock, rendered, expected):
    if rendered:
        (feedstock.root / ".ci_support").mkdir()
        (feedstock.root / ".ci_support/linux_64_.yaml").write_text(rendered)
    default = '{% if threads is not defined %}{% set threads = "yes" %}{% endif %}\n'
    feedstock.write("meta.yaml", default + META + '{% if threads == "yes" %}\n    - a.patch\n{% endif %}\n')
    assert feedstock.conditions() == expected
