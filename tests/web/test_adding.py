import re

from tests.kit import oven, patched, tarball

ADD = "/packages/oven/add"


def test_the_first_package_is_added_from_the_empty_inbox(upstream, admin, cli):
    upstream.commit(oven(), tag="v1.0")
    typed = {"name": "an oven", "location": str(upstream.path), "cuda": "12.8, 13.0"}
    refused = admin.get("/").follow("Add a package").press("Add the package", typed, status=400)
    assert refused.form("Add the package").values.items() >= typed.items()
    assert "No patch yet" in refused.press("Add the package", {"name": "oven"}).text
    assert cli.json("package", "show", "oven")["package"]["matrix"] == {"cuda": ["12.8", "13.0"]}


def test_a_preview_tells_the_repairs_and_the_fit_and_stores_nothing(package, admin, cli):
    damaged = package.diff(oven(s5=50)).decode().replace("\n ", "\n")
    package.commit(oven(s3=33), tag="v1.1")
    package.commit(oven(s3=33, s5=50), tag="v1.2")
    cli("nightly")
    seen = admin.get(ADD).press("Preview", {"text": damaged, "name": "hot", "base": "1.0"})
    assert "restored the space before context lines" in seen.text
    assert re.findall(r"(\d\.\d) (clean|rebased|upstreamed|conflict)", seen.text) == [
        ("1.0", "clean"),
        ("1.1", "rebased"),
        ("1.2", "upstreamed"),
    ]
    assert cli.json("package", "show", "oven")["patches"] == []
    found = seen.press("Preview", {"base": ""})
    assert found.form("Add").values["base"] in {"1.0", "1.1"}
    seen.press("Add")
    assert patched(package, "v1.1", cli.served("1.1")) == oven(s3=33, s5=50)["oven.c"]


def test_an_upload_outlives_an_error(package, admin, cli):
    upload = {"upload": ("a:b.patch", package.diff(oven(s5=50)))}
    refused = admin.get(ADD).press("Add", {"name": "hot", "when": "cuda >"}, files=upload, status=400)
    assert "exactly one source" in refused.press("Add", {"text": "too"}, status=400).text
    refused.press("Add", {"when": ""})
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50)["oven.c"]


def test_what_is_added_from_a_url_is_what_the_preview_showed(package, admin, web, cli):
    (web.folder / "fix.patch").write_bytes(package.diff(oven(s5=50)))
    seen = admin.get(ADD).press("Preview", {"name": "hot", "base": "1.0", "url": f"{web.url}/fix.patch"})
    (web.folder / "fix.patch").write_bytes(package.diff(oven(s5=666)))
    refused = seen.press("Add", status=409)
    refused.press("Preview").press("Add")
    assert b"666" in cli.served("1.0")[0]


def test_an_archive_of_definitions_is_imported(admin, cli, package):
    archive = tarball({"series": "<b>hot.patch\n", "<b>hot.patch": package.diff(oven(s5=50)).decode()})
    form, upload = admin.get("/import"), {"upload": ("oven.tar.gz", archive)}
    assert "does not name its package" in form.press("Import", files=upload, status=400).text
    assert "loaded" in form.press("Import", {"name": "oven", "base": "1.0"}, files=upload).text
    assert cli.names("1.0") == ["b-hot"]
