"""Each case is a recipe as a diff: `<` marks a line that goes, and `>` one that comes."""

from textwrap import dedent

import pytest

from patchhub.packaging.formats.adapter import ByHandError, NewRelease

HEAD = "package:\n  name: oven\n  version: 1.0\nsource:\n  url: https://example.org/1.0.tgz\n"
OLD, NEW = "a1" * 20, "b2" * 20


def sides(diff):
    lines = dedent(diff).lstrip("\n").splitlines(keepends=True)
    return ["".join(it[1:] if it[0] in "<> " else it for it in lines if it[0] != other) for other in "><"]


REMOVALS = {
    "meta.yaml: comments": """
       patches:
         # - off.patch
    <    # Why it is needed
    <    - gone.patch  # [win]
         - kept.patch
    """,
    "meta.yaml: a comment over several": """
       patches:
         # These patches are backports
    <    - gone.patch
         - kept.patch
    """,
    "meta.yaml: emptied blocks": """
    <{% if unix %}
    <  patches:  # [unix]
    <    {% if cuda_compiler_version != "None" %}
    <    - gone.patch
    <    {% endif %}
    <{% endif %}
     build:
       number: 1
    """,
    "meta.yaml: an emptied else": """
       patches:
         {% if win %}
         - kept.patch
    <    {% else %}
    <    - gone.patch
         {% endif %}
    """,
    "recipe.yaml: emptied branches": """
    <  patches:
    <    # Why
    <    - if: unix
    <      then:
    <        - if: osx
    <          then: gone.patch
     build: {}
    """,
    "recipe.yaml: an emptied else": """
       patches:
       - if: win
         then: kept.patch
    <    else:
    <    - gone.patch
    """,
    "recipe.yaml: an emptied then": """
       patches:
    <    - if: win or osx
    <      then:
    <        - gone.patch
    <      else:
    >    - if: not (win or osx)
    >      then:
             - kept.patch
    """,
    "recipe.yaml: a flow list": """
    <  patches: [kept.patch, "gone.patch"]
    >  patches: [kept.patch]
    """,
}


@pytest.mark.parametrize("form", [str, lambda it: "\ufeff" + it.replace("\n", "\r\n"), str.rstrip])
@pytest.mark.parametrize("case", REMOVALS)
def test_remove(feedstock, case, form):
    before, after = (form(HEAD + it).encode() for it in sides(REMOVALS[case]))
    feedstock.write(case.partition(":")[0], before.decode()).file.write_bytes(before)
    [definition] = feedstock.read()
    [entry] = [it for it in definition.patches if it.name == "gone"]
    assert feedstock.adapter.remove(definition, entry) == {feedstock.file: after}


BUMPS = {
    "meta.yaml 2.0.1 parts": """
    <{% set major = 1 %}
    <{% set minor = "4" %}
    <{% set patch = 7 %}
    >{% set major = 2 %}
    >{% set minor = "0" %}
    >{% set patch = 1 %}
     package:
       name: oven
       version: {{ major }}.{{ minor }}.{{ patch }}
     source:
       url: https://example.org/{{ major }}.{{ minor }}/oven-{{ major }}{{ minor }}{{ patch }}.tgz
    """,
    "meta.yaml 1.10 offsets": """
    <{% set version = 1.9 %}
    <{% set build = 3 %}
    >{% set version = "1.10" %}
    >{% set build = 0 %}
     {% set boost = 200 %}
     {% set build = build + boost %}  # [cuda_compiler_version != "None"]
     package:
       name: oven
       version: {{ version }}
     source:
       url: https://example.org/{{ version }}.tgz
     build:
       number: {{ build }}
    """,
    "meta.yaml 2.20.3.1 spelled out": """
     package:
       name: oven
    <  version: 2.19.4.1
    >  version: 2.20.3.1
     source:
    <  - url: https://example.org/2.19/oven-2_19_4-1.tgz
    >  - url: https://example.org/2.20/oven-2_20_3-1.tgz
       - url: https://example.org/lamp-2.19.4.1.tgz
         folder: lamp
     build:
    <  number: 2  # [win]
    <  number: 102  # [unix]
    >  number: 0  # [win]
    >  number: 100  # [unix]
    """,
    "meta.yaml 1.1 a commit": f"""
     package:
       name: oven
    <  version: "1.0"
    >  version: "1.1"
     source:
       git_url: https://example.org/oven.git
    <  git_rev: {OLD}
    >  git_rev: {NEW}
    """,
    "recipe.yaml 1.1 a guarded tag, and an output with a version of its own": f"""
     context:
    <  version: '1.0'
    >  version: '1.1'
     source:
       git: https://example.org/oven.git
       tag: v${{{{ version }}}}
    <  expected_commit: {OLD}
    >  expected_commit: {NEW}
     outputs:
       - package: {{name: oven, version: "${{{{ version }}}}"}}
    <    build: {{number: 4}}
    >    build: {{number: 0}}
       - package: {{name: mutex, version: "2"}}
         build: {{number: 9}}
    """,
}


@pytest.mark.parametrize("case", BUMPS)
def test_set_version(feedstock, case):
    (before, after), (name, version, *_) = sides(BUMPS[case]), case.split()
    definition = feedstock.write(name, before).read()[0]
    assert not feedstock.adapter.set_version(definition, NewRelease(definition.version, commit=OLD))
    edits = feedstock.adapter.set_version(definition, NewRelease(version, commit=NEW))
    assert edits[feedstock.file].decode() == after


def test_a_version_in_the_variant_file(feedstock):
    variants = feedstock.folder / "conda_build_config.yaml"
    variants.write_text("version:\n  - 1.0.0\n")
    [definition] = feedstock.write("meta.yaml", HEAD.replace("1.0", "{{ version }}")).read()
    assert feedstock.adapter.set_version(definition, NewRelease("1.1.0")) == {
        variants: b"version:\n  - 1.1.0\n"
    }


def test_a_source_that_would_stay_behind_is_left_to_a_person(feedstock):
    [definition] = feedstock.write("meta.yaml", HEAD.replace("1.0.tgz", "oven.tgz")).read()
    with pytest.raises(ByHandError):
        feedstock.adapter.set_version(definition, NewRelease("1.1"))
