"""No update is lost, and no answer is stale."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from patchhub.service.core.inputs import NewPatch, Origin
from patchhub.service.patches import patches
from patchhub.service.serving import resolve
from tests.api.kit import assert_problem
from tests.kit import oven

HOT = "/packages/oven/patches/hot"
RESOLVE = "/packages/oven/resolve?version=1.0"


def race(request, count=4):
    start = threading.Barrier(count)

    def send(number):
        start.wait()
        return request(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(send, range(count)))


def winner(answers):
    (won,) = [number for number, it in enumerate(answers) if it.is_success]
    assert {it.status_code for it in answers if not it.is_success} <= {409, 412}
    return won


def last_hash(client, path):
    return client.get(path).json()["anchors"][-1]["revision"]["sha256"]


@pytest.mark.parametrize(("path", "key"), [("/packages/oven", "maintainers"), (HOT, "symptoms")])
def test_racing_editors_each_get_their_change_in(admin, hot, path, key):
    def append(number):
        while True:
            read = admin.get(path)
            body, seen = {key: [*read.json()[key], str(number)]}, {"If-Match": read.headers["ETag"]}
            if (answer := admin.patch(path, json=body, headers=seen)).is_success:
                return
            assert assert_problem(answer, 412)["error"] == "stale"

    race(append)
    assert sorted(admin.get(path).json()[key]) == list("0123")


def test_one_of_racing_uploads_wins(admin, hot, upstream):
    texts = [upstream.diff(oven(s20=90 + number)) for number in range(4)]
    hashes = [hashlib.sha256(text).hexdigest() for text in texts]
    path = "/packages/oven/patches/new"
    won = winner(race(lambda it: admin.put(f"{path}?base=1.0", content=texts[it])))
    assert last_hash(admin, path) == hashes[won]
    seen = {"If-Match": admin.get(path).headers["ETag"]}
    won = winner(race(lambda it: admin.put(f"{path}?base=1.0", content=texts[it], headers=seen)))
    assert last_hash(admin, path) == hashes[won]
    upstream.commit({"door.c": "int door;\n"}, tag="v1.1")
    admin.post("/packages/oven/refresh")
    won = winner(
        race(lambda it: admin.post(f"{path}/revisions", json={"base": "v1.1", "text": texts[it].decode()}))
    )
    assert last_hash(admin, path) == hashes[won]


def test_racing_moves_both_hold(hub, admin, hot, upstream, monkeypatch):
    for name in "abc":
        patches.add(hub, "oven", NewPatch(name=name), Origin(base="1.0"), upstream.diff({name: "x\n"}))
    both_have_read, load = threading.Barrier(2), patches.LoadedPackage.to_change

    def loaded_together(*args):
        project = load(*args)
        both_have_read.wait()
        return project

    monkeypatch.setattr(patches.LoadedPackage, "to_change", loaded_together)
    moves = [("a", "hot"), ("c", "b")]
    race(lambda it: admin.patch(f"/packages/oven/patches/{moves[it][0]}", json={"before": moves[it][1]}), 2)
    assert [it.name for it in patches.list_patches(hub, "oven")] == ["a", "hot", "c", "b"]


def test_a_patch_is_not_replaced_blindly(admin, hot, upstream):
    text, old = upstream.diff(oven(s5=51)), admin.get(HOT)
    body = {"base": "1.0", "text": text.decode()}
    for blind in (
        admin.put(f"{HOT}?base=1.0", content=text),
        admin.post("/packages/oven/patches", json=body | {"name": "HOT", "replace": True}),
        admin.post(f"{HOT}/revisions", json=body | {"base": "v1.0"}),
    ):
        assert "If-Match" in assert_problem(blind, 409)["hint"]
    assert admin.get(HOT).json() == old.json()

    def put(etag, path=HOT):
        return admin.put(f"{path}?base=1.0", content=text, headers={"If-Match": etag}).status_code

    etag = old.headers["ETag"]
    assert [put(f"W/{etag}"), put(etag), put("*"), put('"a", "b"')] == [200, 412, 200, 400]
    text = upstream.diff(oven(s20=0))
    assert put(etag, "/packages/oven/patches/other") == 412
    assert_problem(admin.post(f"{HOT}/undo", headers={"If-Match": etag}), 412)


def test_a_stored_answer_is_the_same_until_something_changes(anyone, admin, hot, monkeypatch):
    first = anyone.get(RESOLVE)
    seen = {"If-None-Match": first.headers["ETag"]}
    assert anyone.get(RESOLVE).content == first.content  # the first made the verdict, this keeps the answer
    with monkeypatch.context() as patched:
        patched.delattr(resolve, "resolve")
        assert anyone.get(RESOLVE).content == first.content
        unchanged = anyone.get(RESOLVE, headers=seen)
        assert (unchanged.status_code, unchanged.content) == (304, b"")
    admin.patch(HOT, json={"when": "cuda >= 13"})
    for _ in range(2):
        assert anyone.get(f"{RESOLVE}&cuda=12.8", headers=seen).json()["patches"] == []
        assert assert_problem(anyone.get(RESOLVE, headers=seen), 400)["axes"] == ["cuda"]
        assert_problem(anyone.get(f"{RESOLVE}&cuda=twelve"), 400)


def test_no_reader_brings_an_old_answer_back(anyone, admin, hot):
    done = threading.Event()

    def edit_or_read(number):
        while number and not done.is_set():
            assert anyone.get(f"{RESOLVE}&cuda=13.0").status_code == 200
        try:
            for minor in range(0 if number else 6):
                admin.patch(HOT, json={"when": f"cuda >= 12.{minor}"})
                assert (
                    anyone.get(f"{RESOLVE}&cuda=13.0").json()["patches"][0]["when"] == f"cuda >= 12.{minor}"
                )
        finally:
            done.set()

    race(edit_or_read, 3)


@pytest.mark.parametrize("route", ["resolve", "series.tar.gz"])
def test_an_unbuilt_series_is_refused_if_a_verified_one_is_required(anyone, hot, route):
    url = f"/packages/oven/{route}?version=1.0"
    etag = anyone.get(url).headers["ETag"]
    assert "not verified" in assert_problem(anyone.get(f"{url}&require_verified=true"), 409)["detail"]
    assert anyone.get(f"{url}&require_verified=false").headers["ETag"] == etag
    assert_problem(anyone.get(f"{url}&require-verified=true"), 400)


def test_a_change_passes_over_no_query_parameter(admin, hot, upstream):
    cold = upstream.diff(oven(s25=0))
    refused = admin.put("/packages/oven/patches/cold?base=1.0&wen=cuda", content=cold)
    assert "when" in assert_problem(refused, 400)["hint"]
    assert "'package'" in assert_problem(admin.post("/runs?package=oven"), 400)["detail"]
    assert (admin.get("/runs").json()["total"], admin.get("/packages/oven/patches").json()["total"]) == (0, 1)


def test_a_twin_is_not_offered_a_replacement(admin, hot, upstream):
    same = upstream.diff(oven(s5=50))
    assert "If-Match" in admin.put(f"{HOT}?base=1.0", content=same).json()["hint"]
    assert "Widen" in admin.put(f"{HOT}-too?base=1.0", content=same).json()["hint"]
