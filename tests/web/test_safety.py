import pytest

from patchhub.server import create_app
from patchhub.service.records import tokens
from patchhub.web.requests import same_site
from tests.kit import oven
from tests.web.kit import User

EVIL = "\"'></textarea></title></pre><evil onevil=1>`<evil>`{{7*7}}"
HOT = "/packages/oven/patches/hot"


def assert_inert(page):
    for tag, attributes in page.tags:
        assert tag != "evil", page.url
        assert not [name for name in attributes if name.startswith("on") or name == "style"], page.url
        for name in {"href", "src", "action"} & attributes.keys():
            assert attributes[name].startswith(("/", "#")), page.url
            assert not attributes[name].startswith("//")
    assert "default-src 'none'; script-src 'self';" in page.headers["Content-Security-Policy"]


def test_markup_in_any_field_shows_as_text(cli, upstream, admin):
    name = "<evil onevil=\"'>.c"
    upstream.commit({name: oven()["oven.c"]}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--description", EVIL, "--maintainer", EVIL)
    header = f"From: {EVIL}\nSubject: {EVIL}\n\n{EVIL}\n---\n".encode()
    cli.add(
        "hot",
        header + upstream.diff({name: oven(s5="50; // </textarea><evil>")["oven.c"]}),
        "--when",
        'blas != "<evil>"',
    )
    upstream.commit({name: oven(s3=33, s7="77; // <evil>")["oven.c"]}, "Add <evil>", tag="v1.1")
    upstream.commit({name: "struct <evil> a;\n"}, "</code><evil>", tag="v2.0")
    cli("release", "pin", "oven", "2.0", "--commit", "v2.0")
    typed = dict.fromkeys(("why", "symptoms"), EVIL) | {"link": f"javascript:{EVIL}"}
    pages = [admin.get(HOT).press("Save", typed)]
    upstream.commit({}, tag="v3.0")
    cli("release", "pin", "oven", "3.0", "--commit", "v3.0")
    cli("retire", "oven", "hot", "--from", "3.0", "--why", EVIL)
    cli("nightly", code=1)
    assert cli.cells() == {"1.0": ["clean"], "1.1": ["rebased"], "2.0": ["conflict"], "3.0": ["retired"]}
    crawled = admin.crawl()
    assert all(EVIL in crawled[address].text for address in ("/packages/oven", HOT, f"{HOT}/on/2.0"))
    assert any("compare" in address for address in crawled)
    assert any("resolve" in address for address in crawled)
    everything = dict.fromkeys(("name", "text", "base", "when", "why", "location", "packages"), EVIL)
    pages += [
        *crawled.values(),
        admin.get("/search", params={"q": EVIL}),
        admin.get("/search").press("Diagnose", {"log": EVIL}),
        admin.get("/packages/oven", params={"version": EVIL, "blas": EVIL}),
        admin.get("/packages/oven", params={"version": "1.0", "blas": EVIL, "done": EVIL}),
        admin.get("/packages/<evil>", 404),
        admin.get("/<evil>", 404),
        admin.get("/", 400, params={"kind": EVIL}),
        admin.get("/sign-in", params={"next": f"/{EVIL}"}),
        admin.get("/packages/oven/add").press("Add", everything, status=400),
        admin.get("/add").press("Add the package", everything, status=400),
        admin.get("/admin").press("Make a token", everything, status=400),
        admin.get(HOT).press("Save", {EVIL: EVIL, "csrf": ""}, status=403),
    ]
    for page in pages:
        assert_inert(page)


def forms_of(user):
    found = {}
    for page in user.crawl().values():
        for form in page.forms:
            if "csrf" in form.values:
                found[form.attributes["action"], *form.buttons] = form
    return list(found.values())


def test_no_form_works_from_elsewhere_or_without_the_role(night, admin, anyone, app, hub, cli):
    admin.get(HOT).press("Save", {"why": "Cold."})
    cli("package", "add", "stove", "--git", night.path)
    others = [User(app).sign_in("reader", "reader"), User(app).sign_in("cook", "maintainer", "stove")]
    tickets = [user.get("/").form("Sign out").values["csrf"] for user in others]
    before = cli.json("history"), cli.json("runs")
    forms = [it for it in forms_of(admin) if "stove" not in str(it)]
    assert len(forms) >= 12
    for form in forms:
        action, values = form.attributes["action"], form.values | {"name": form.values.get("name") or "new"}
        refused = [
            anyone.client.post(action, data=values),
            admin.client.post(action, data=values | {"csrf": tickets[0]}),
            admin.client.post(action, data=values, headers={"Sec-Fetch-Site": "same-site"}),
            admin.client.post(action, data=values, headers={"Origin": "http://127.0.0.1:81"}),
        ]
        if action != "/sign-out":
            refused += [
                it.client.post(action, data=values | {"csrf": own})
                for it, own in zip(others, tickets, strict=True)
            ]
        assert [it.status_code for it in refused] == [403] * len(refused), action
    assert (cli.json("history"), cli.json("runs")) == before
    assert [list(form.buttons) for form in forms_of(others[0])] == [["Sign out"]]
    for address in ("/admin", "/add", "/packages/oven/add", f"{HOT}/resolve/2.0"):
        others[1].get(address, 403)
    assert anyone.client.get("/", headers={"Host": "evil.example"}).status_code == 421


def test_a_session_ends_with_signing_out_and_with_its_token(admin, app):
    made = admin.get("/admin").press("Make a token", {"name": "second", "role": "admin", "days": "3"})
    token, second = next(word for word in made.text.split() if word.startswith("ph_")), User(app)
    form = second.get("/admin", 403).follow("Sign in")
    form.press("Sign in", {"token": "ph_wrong"}, status=403)
    form.press("Sign in", {"token": token}, headers={"Sec-Fetch-Site": "cross-site"}, status=403)
    assert form.press("Sign in", {"token": token}).url.path == "/admin"
    (cookie,) = second.client.cookies.jar
    assert cookie.has_nonstandard_attr("HttpOnly")
    assert token not in cookie.value + admin.get("/admin").html
    admin.get("/admin").press("Revoke second for good")
    second.get("/admin", 403)
    kept = dict(admin.client.cookies)
    admin.get("/").press("Sign out")
    admin.client.cookies.update(kept)
    admin.get("/admin", 403)


@pytest.mark.parametrize(
    "address", ["//evil.example", "/\\evil.example", "https://evil.example", "/\t/evil", ""]
)
def test_a_form_leads_back_only_within_the_site(address):
    assert same_site(address) == "/"


def test_private_mode_shows_only_the_sign_in(night, hub, monkeypatch, cli):
    monkeypatch.setenv("PATCHHUB_PRIVATE", "1")
    monkeypatch.setenv("PATCHHUB_PUBLIC_URL", "https://127.0.0.1")
    user = User(create_app(hub))
    user.client.base_url = "https://127.0.0.1"
    for address in ("/", "/search?q=oven", "/docs", "/sign-in?done=oven/hot/2", f"{HOT}/on/1.1"):
        page = user.get(address)
        assert (page.url.path, "oven" in page.text) == ("/sign-in", False)
    assert "oven" not in user.client.post("/search", data={"log": "oven"}).text
    review = page.press("Sign in", {"token": tokens.ensure_first(hub).read_text()})
    assert all(cookie.secure for cookie in user.client.cookies.jar)
    review.press("Accept")
    assert cli.names("1.1") == ["hot"]
