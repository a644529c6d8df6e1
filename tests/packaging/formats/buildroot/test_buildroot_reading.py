import subprocess

import pytest

from patchhub.conditions.logic import given
from patchhub.conditions.syntax import ALWAYS
from patchhub.conditions.values import read_axes
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import ByHandError, NewRelease, adapter_for

PATCH = "Subject: Shut the door\n\nUpstream: https://example.org/pull/7\n\n"
PATCH += "--- a/door.c\n+++ b/door.c\n@@ -1 +1 @@\n-1\n+0\n"
PLAIN = "OVEN_VERSION = 1.2.3\nOVEN_SITE = https://example.org\n"


@pytest.fixture
def package(tmp_path):
    def write(text, *patches, name="oven"):
        folder = tmp_path / "tree/package" / name
        for file, data in {f"{folder.name}.mk": text, **dict.fromkeys(patches, PATCH)}.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(data.encode())
        return folder

    return write


def read(folder):
    adapter = adapter_for(folder, PackageFiles())
    return adapter.read_main(adapter.main_file(folder)).definitions[0]


@pytest.mark.parametrize(
    ("lines", "source"),
    [
        (
            "OVEN_SITE = $(call github,bakers,oven,v$(OVEN_VERSION))",
            ("git", "https://github.com/bakers/oven", "v{version}"),
        ),
        (
            "OVEN_SITE = $(call gitlab,bakers,oven,$(OVEN_VERSION))",
            ("git", "https://gitlab.com/bakers/oven", "{version}"),
        ),
        (
            "OVEN_SITE = $(BR2_GNU_MIRROR)/oven # GNU\nOVEN_SOURCE = \\\n\toven2.${OVEN_VERSION}.tar.xz",
            ("tarball", "https://ftpmirror.gnu.org/oven/oven2.{version}.tar.xz", ""),
        ),
        (
            "OVEN_VERSION = v1.2.3\nOVEN_SITE = https://example.org/oven.git\nOVEN_SITE_METHOD = git",
            ("git", "https://example.org/oven.git", "v{version}"),
        ),
        ("OVEN_SITE = https://files.pythonhosted.org/packages/ab/cd/ef", ("pypi", "oven", "")),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda it: "\ufeff" + it.replace("\n", "\r\n")])
def test_the_source(package, lines, source, saved):
    found = read(package(saved(f"OVEN_VERSION = 1.2.3\n{lines}")))
    assert (found.version, found.source.kind, found.source.location, found.source.rev) == ("1.2.3", *source)


BRANCHES = """\
A = early
B := $(A)
A = late
ifeq ($(BR2_X)$(BR2_Y),yy)
C = both
else ifneq ($(BR2_X),)
C = $(subst .,_,1.2)
D = $(word 2,a b c)
else
C = $(A:late=soon)
endif
ifdef BR2_Y
C += $(filter-out %.b,x.a y.b) $(if $(BR2_X),on,off)
endif
D ?= $(patsubst v%,%,v7)
define BODY
C = not an assignment
endef
ALL = $(B) $(C) $(D) $(basename 1.2.3)
"""


@pytest.mark.parametrize("x", ["y", ""])
@pytest.mark.parametrize("y", ["y", ""])
def test_variables_are_what_make_says(package, x, y):
    choices = read(package(PLAIN + BRANCHES)).variables.choices("ALL")
    axes = read_axes([("br2_x", x or "false"), ("br2_y", y or "false")])
    script = BRANCHES + "all:\n\t@echo $(ALL)\n"
    real = subprocess.check_output(["make", "-sf-", f"BR2_X={x}", f"BR2_Y={y}"], input=script, text=True)
    assert [value for when, value in choices if given(when, axes) == ALWAYS] == [real.strip()]


@pytest.mark.parametrize("value", ["$(shell touch ran)", "$(OVEN_VERSION)", "$(A", "$(ELSEWHERE)"])
def test_what_only_make_knows_gives_no_version_and_runs_nothing(package, value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = read(package(f"{PLAIN}OVEN_VERSION = {value}\n", "0001-a.patch"))
    assert (found.versions, found.source, len(found.patches)) == ([], None, 1)
    assert not (tmp_path / "ran").exists()


def test_downloads_come_first_and_files_in_byte_order(package):
    text = (
        PLAIN
        + "OVEN_PATCH = one.diff\nifeq ($(BR2_arm),y)\nOVEN_PATCH += https://example.com/two.patch\nendif\n"
    )
    found = read(package(text, "b.patch", "C.patch", "old.patch.disabled", "0.9/gone.patch"))
    assert [(it.name, it.url, str(it.when)) for it in found.patches] == [
        ("one", "https://example.org/one.diff", ""),
        ("two", "https://example.com/two.patch", "br2_arm"),
        ("C", "", ""),
        ("b", "", ""),
    ]
    assert found.patches[-1].link == "https://example.org/pull/7"


def test_a_series_file_and_a_versions_folder_decide_alone(package):
    folder = package(PLAIN, "top.patch", "1.2.3/a.patch", "1.2.3/b.diff", "1.2.3/unlisted.patch")
    (folder / "1.2.3/series").write_text("# first\nb.diff -p1\na.patch\n")
    assert [it.name for it in read(folder).patches] == ["b", "a"]


def test_each_version_of_a_choice_has_its_patches(package):
    text = "ifeq ($(BR2_NEW),y)\nOVEN_VERSION = 2.0\nelse\nOVEN_VERSION = 1.0\nendif\n"
    found = read(package(text, "top.patch", "2.0/new.patch"))
    assert [(str(when), it) for when, it in found.versions] == [("br2_new", "2.0"), ("not br2_new", "1.0")]
    assert [str(it.when) for it in found.patches] == ["version == 2.0", "not version == 2.0"]


def test_hooks_and_dependencies(package):
    hooks = """\
OVEN_DEPENDENCIES = host-pkgconf $(if $(BR2_X),extra) zlib
define OVEN_FIX
\tdos2unix $(@D)/door.c
\t$(SED) 's/a/b/' $(@D)/src/lamp.c
endef
OVEN_PRE_PATCH_HOOKS += OVEN_FIX
"""
    found = read(package(PLAIN + hooks))
    assert found.dependencies == ["host-pkgconf", "zlib"]
    assert [(it.kind, it.files) for it in found.preparations] == [
        ("dos2unix", ("door.c",)),
        ("unknown", ("src/lamp.c",)),
    ]


def test_one_bad_package_stops_no_other(package, tmp_path):
    package(PLAIN, "a.patch")
    package("ifeq (a,b)\n", "a.patch", name="broken")
    package("LAMP_VERSION = 1\n", name="lamp")
    package("KIT_VERSION = 4.5\n", name="kit")
    package("DOOR_VERSION = $(KIT_VERSION)\n", "4.5/a.patch", name="kit/door")
    top = tmp_path / "tree"
    reading = adapter_for(top, PackageFiles(confine=top)).read(top)
    assert [(it.name, it.version) for it in reading.definitions] == [("door", "4.5"), ("oven", "1.2.3")]
    assert [it.file for it in reading.remarks] == ["package/broken/broken.mk"]


@pytest.mark.parametrize(
    ("lines", "version", "wanted"),
    [
        ("M = 1.2\nOVEN_VERSION = $(M).3 # note", "1.10.1", "M = 1.10\nOVEN_VERSION = $(M).1 # note"),
        ("M = 1.2\nOVEN_VERSION = $(M).3", "2.0", "M = 2.0\nOVEN_VERSION = $(M)"),
        ("MAJOR = 1.2\nOVEN_VERSION = $(MAJOR)", "1.2.1", "MAJOR = 1.2\nOVEN_VERSION = $(MAJOR).1"),
        ("A = 1\nB = 2\nOVEN_VERSION = v$(A).$(B)", "3.4", "A = 3\nB = 4\nOVEN_VERSION = v$(A).$(B)"),
        ("U = 1.2\nOVEN_VERSION = R_$(subst .,_,$(U))", "1.3", "U = 1.3\nOVEN_VERSION = R_$(subst .,_,$(U))"),
        ("A = 1.2\nB = 3\nOVEN_VERSION = $(A).$(B)", "2.0", None),
        ("OVEN_VERSION = 1.0", "$(shell)", None),
    ],
)
def test_a_version_in_parts(package, lines, version, wanted):
    folder = package(lines)
    adapter = adapter_for(folder, PackageFiles())
    if wanted:
        assert adapter.set_version(read(folder), NewRelease(version)) == {folder / "oven.mk": wanted.encode()}
    else:
        with pytest.raises(ByHandError):
            adapter.set_version(read(folder), NewRelease(version))
