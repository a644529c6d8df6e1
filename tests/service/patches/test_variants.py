"""A patch is judged only after the earlier patches that can affect it, and after all of those."""

import json
from itertools import product

import pytest

from patchhub.rebase import Rebaser
from tests.kit import oven, patched
from tests.nix.expressions import expression, write


def part(number, word="old"):
    return {f"part{number}.txt": f"part {number}\n{word} {number}\nend {number}\n"}


@pytest.fixture
def judged(monkeypatch):
    """For each verdict, how many files the earlier patches had changed."""
    seen, carry = [], Rebaser.carry

    def counted(self, carried, onto):
        seen.append(len(onto.overlay))
        return carry(self, carried, onto)

    monkeypatch.setattr(Rebaser, "carry", counted)
    return seen


@pytest.fixture
def sync(cli, upstream, tmp_path):
    def run(patches):
        (folder := tmp_path / "catalog/oven").mkdir(parents=True)
        text = f'[upstream]\ngit = "{upstream.path}"\n'
        for name, (data, when) in patches.items():
            (folder / f"{name}.patch").write_bytes(data)
            text += f'[[patch]]\nname = "{name}"\nfile = "{name}.patch"\nbase = "1.0"\nwhen = "{when}"\n'
        (folder / "package.toml").write_text(text)
        cli("sync", folder.parent)

    return run


def locked(cli, tmp_path, code=0):
    cli("nix", "lock", "--url", "http://127.0.0.1:9", "--output", tmp_path / "lock", code=code)
    return json.loads((tmp_path / "lock").read_text())["packages"]["oven"]["releases"]


def test_independent_flags_cost_one_verdict_and_one_entry_each(cli, upstream, sync, judged, tmp_path):
    numbers = range(20)
    upstream.commit({path: text for n in numbers for path, text in part(n).items()}, tag="v1.0")
    everywhere = {path: f"{text}a\nb\nc\nd\n" for n in numbers for path, text in part(n).items()}
    patches = {"all": (upstream.diff(everywhere), "")}
    sync(patches | {f"p{n}": (upstream.diff(part(n, "new")), f"f{n}") for n in numbers})
    upstream.commit({"NEWS": "news\n"}, tag="v1.1")
    cli("nightly", "--no-build")
    assert [it.get("when") for it in locked(cli, tmp_path)["1.1"]] == [
        None,
        *(["flag", f"f{n}"] for n in numbers),
    ]
    assert all(set(row) <= {"clean", "rebased"} for row in cli.cells().values())
    flags = [word for n in numbers for word in ("--with", f"f{n}={n in {2, 7}}")]
    assert cli.names("1.1", *flags) == ["all", "p2", "p7"]
    assert "f3 is missing" in cli("resolve", "oven", "1.1", code=2).err
    cli("patch", "show", "oven", "p19", "--on", "1.1")
    assert len(judged) == 2 * 21


def test_a_long_series_is_judged_one_patch_at_a_time(cli, upstream, sync, judged):
    upstream.commit({path: text for n in range(12) for path, text in part(n).items()}, tag="v1.0")
    sync({f"p{n}": (upstream.diff(part(n, "new")), "") for n in range(12)})
    cli("nightly", "--no-build")
    assert judged == [0] * 12


def test_too_many_flags_on_one_file_refuse_only_what_they_affect(cli, upstream, sync, tmp_path, monkeypatch):
    monkeypatch.setattr("patchhub.conditions.logic.selections.__defaults__", (None, 4))
    upstream.commit(oven() | part(1), tag="v1.0")
    patches = {f"s{n}": (upstream.diff(oven(**{f"s{n}": 99})), f"f{n}") for n in (3, 13, 23)}
    sync(patches | {"apart": (upstream.diff(part(1, "new")), "f1")})
    assert "s23" in cli.night("--no-build", code=1)[0]["message"]
    refused = [it.get("refused") for it in locked(cli, tmp_path, code=1)["1.0"]]
    assert refused == [None, None, "too many selections", None]


def test_patches_meet_in_the_file_to_which_code_moved(cli, upstream, sync, tmp_path):
    fan = "".join(f"int blade_{n} = {n};\n" for n in range(9))
    upstream.commit(oven() | {"fan.c": fan}, tag="v1.0")
    blade = upstream.diff({"fan.c": fan.replace("blade_8 = 8", "blade_8 = 80")})
    sync({"blade": (blade, "cuda"), "hot": (upstream.diff(oven(s3=30)), "")})
    upstream.git("rm", "-q", "oven.c")
    upstream.commit({"fan.c": fan + oven()["oven.c"]}, tag="v2.0")
    for cuda, value in (("12.8", 80), ("none", 8)):
        wanted = fan.replace("blade_8 = 8", f"blade_8 = {value}") + oven(s3=30)["oven.c"]
        assert patched(upstream, "v2.0", cli.served("2.0", "--cuda", cuda), "fan.c") == wanted
    assert [it["name"] for it in locked(cli, tmp_path)["2.0"]] == ["blade", "hot", "hot"]


def test_a_renamed_and_a_created_file_link_their_patches(cli, upstream, sync, judged):
    upstream.commit(oven(), tag="v1.0")
    created, first = upstream.diff(part(1)), upstream.diff(oven(s5=50))
    upstream.commit(oven(s5=50) | part(1))
    later = {"edit": upstream.diff(part(1, "new")), "second": upstream.diff(oven(s5=50, s6=60))}
    upstream.git("reset", "-q", "--hard", "v1.0")
    sync(
        {
            "create": (created, "a"),
            "first": (first, "b"),
            "edit": (later["edit"], "a"),
            "second": (later["second"], "b"),
        }
    )
    upstream.git("mv", "oven.c", "stove.c")
    upstream.commit({}, tag="v2.0")
    cli("nightly", "--no-build")
    count = len(judged)
    for a, b in product((False, True), repeat=2):
        served = cli.served("2.0", "--with", f"a={a}", "--with", f"b={b}")
        assert patched(upstream, "v2.0", served, "stove.c") == (oven(s5=50, s6=60) if b else oven())["oven.c"]
        assert (upstream.path / "part1.txt").exists() == a
        upstream.git("clean", "-fq")
    assert len(judged) == count


def test_an_earlier_patch_may_supply_a_name_that_upstream_removed(cli, upstream, sync):
    header = "int door(void);\n" + "".join(f"int shelf_{n}(void);\n" for n in range(9))
    code = '#include "oven.h"\nint bake(void) {\n  int heat = 180;\n  return heat;\n}\n'
    upstream.commit({"oven.h": f"int preheat(void);\n{header}", "oven.c": code}, tag="v1.0")
    shim = upstream.diff(
        {"compat.h": "#define preheat() 0\n", "oven.h": f'int preheat(void);\n{header}#include "compat.h"\n'}
    )
    sync(
        {"shim": (shim, ""), "warm": (upstream.diff({"oven.c": code.replace("180", "180 + preheat()")}), "")}
    )
    upstream.commit({"oven.h": header}, tag="v2.0")
    assert cli.names("2.0") == ["shim", "warm"]
    cli("retire", "oven", "shim", "--from", "all")
    assert "preheat" in cli("resolve", "oven", "2.0", code=1).err


def test_refresh_judges_each_flagged_patch_once(cli, upstream, judged, tmp_path):
    upstream.commit({path: text for n in range(14) for path, text in part(n).items()}, tag="v1.0")
    fixes = {f"p{n}": upstream.diff(part(n, "new")) for n in range(14)}
    upstream.commit({"NEWS": "news\n"}, tag="v1.1")
    listed = " ++ ".join(f"lib.optional kernel.{name} ./{name}.patch" for name in fixes)
    file = write(tmp_path / "oven", expression(f"patches = {listed};"), **fixes)
    done = cli.json("nix", "refresh", file, "--onto", "1.1", "--repo", upstream.path)
    assert [it["status"] for it in done["patches"]] == ["clean"] * 14
    assert judged == [0] * 14


def test_a_patch_is_not_served_on_its_base_without_the_one_that_declares_its_name(cli, package):
    declared = {"oven.c": "int boost = 3;\n" + oven()["oven.c"]}
    cli.add("tuning", package.diff(declared), "--when", "cuda")
    package.commit(declared)
    cli.add("faster", package.diff({"oven.c": declared["oven.c"] + "int heat(void) { return boost; }\n"}))
    assert cli.names("1.0", "--cuda", "13.0") == ["tuning", "faster"]
    assert "tuning" in cli.json("resolve", "oven", "1.0", "--cuda", "none", code=1)["message"]
