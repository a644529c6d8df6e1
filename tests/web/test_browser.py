"""A maintainer's morning, in Chromium against the real server and its worker."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.kit import oven, patched
from tests.web.chromium import audit
from tests.web.kit import REWRITTEN
from tools.screenshot import chromium, served

pytestmark = pytest.mark.browser


@pytest.fixture
def page():
    expect.set_options(timeout=60_000)
    with served() as address, chromium() as browser:
        page, faults = browser.new_page(base_url=address), []
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.set_default_timeout(60_000)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.url.startswith(address) or faults.append(asked.url))
        yield page
        assert faults == []


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    page.wait_for_load_state()


@pytest.mark.long
def test_a_night_is_cleared(cli, package, tmp_path, page):  # noqa: PLR0915
    cli("package", "set", "oven", "--manual-accept")
    damaged = package.diff(oven(s5=50)).decode().replace("\n ", "\n")

    page.goto("/")
    home = page.url

    def resolved(version):
        answer = httpx.get(f"{home}api/v1/packages/oven/resolve", params={"version": version})
        patches = [httpx.get(home + it["path"][1:]).content for it in answer.json().get("patches", ())]
        return patched(package, f"v{version}", patches) if answer.is_success else answer.status_code

    press(page, "Sign in", "link")
    audit(page)
    page.get_by_label("Token").fill((tmp_path / "home/admin-token").read_text())
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()

    page.keyboard.press("/")
    page.keyboard.type("oven\n")
    press(page, "oven", "link")
    press(page, "Add a patch", "link")
    page.get_by_label("Paste it").fill(damaged)
    page.get_by_label("Name", exact=True).fill("hot")
    press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("restored the space before context lines")
    audit(page)
    with page.expect_navigation():
        page.get_by_label("Name", exact=True).press("Enter")  # this previews again, and adds nothing
    press(page, "Add it")
    expect(page.locator("#timeline")).to_contain_text("clean")
    expect(page.locator("[data-busy]")).to_have_count(0)
    audit(page)

    package.commit(oven(s3=33), tag="v1.1")
    package.commit({"oven.c": REWRITTEN}, tag="v2.0")
    press(page, "Inbox", "link")
    press(page, "Run the nightly pass")
    expect(page.get_by_role("heading", level=1)).to_contain_text("done")
    expect(page.locator("#log")).to_contain_text("rebasing onto 1.1, 2.0")
    audit(page)
    assert (resolved("1.1"), resolved("2.0")) == (409, 409)

    press(page, "Inbox", "link")
    audit(page)
    press(page, "Review", "link")
    audit(page)
    page.keyboard.press("k")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Accepted the proposal for 1.1")
    assert resolved("1.1") == oven(s3=33, s5=50)["oven.c"]

    expect(page.get_by_role("link", name="Back to the inbox")).to_be_focused()
    press(page, "Back to the inbox", "link")
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    expect(page.locator("[data-busy]")).to_have_count(0)
    press(page, "Resolve", "link")
    press(page, "Resolve", "link")
    audit(page)
    press(page, "Start from upstream's")
    page.keyboard.press("Control+End")
    page.keyboard.type("#define HEAT 50")
    press(page, "Check and save")
    expect(page.get_by_role("status")).to_contain_text("Resolved it for 2.0")
    assert resolved("2.0") == REWRITTEN + "#define HEAT 50\n"

    press(page, "Back to the inbox", "link")
    expect(page.get_by_text("Nothing needs you.")).to_be_visible()
    page.goto("/packages/oven?version=2.0")
    press(page, "Copy")
    assert "series.tar.gz?version=2.0" in page.evaluate("navigator.clipboard.readText()")
    audit(page)
    for address in (
        "packages",
        "packages/oven/patches/hot/compare?from=1&to=3",
        "search?q=heat",
        "admin",
        "docs",
    ):
        page.goto(address)
        audit(page)
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
