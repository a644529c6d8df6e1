"""Someone who uses the dashboard in Chromium."""

from playwright.sync_api import expect

from tests.web.axe import axe_source

VIOLATIONS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((it) => ["serious", "critical"].includes(it.impact))
    .map((it) => [it.id, it.nodes.slice(0, 3).map((node) => node.html + node.failureSummary)])"""


def audit(page):
    """The page is accessible and fits: light on a desk, and dark on a phone."""
    page.wait_for_load_state()
    page.evaluate(axe_source())
    for scheme, width in (("dark", 375), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(VIOLATIONS) == [], (page.url, scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url


class Visitor:
    def __init__(self, context, token):
        expect.set_options(timeout=60_000)
        context.set_default_timeout(60_000)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.request.post("/sign-in", form={"token": token, "back": "/healthz"})
        self.page = context.new_page()
        self.page.on("dialog", lambda dialog: dialog.accept())

    def open(self, address):
        self.page.goto(address)
        return self

    def fill(self, **fields):
        for name, text in fields.items():
            self.page.locator(f"main [name={name}]:visible").first.fill(text)
        return self

    def press(self, name):
        """Click the button or link that leads to another page."""
        control = self.page.locator("button, a").and_(self.page.get_by_text(name, exact=True)).first
        with self.page.expect_navigation():
            control.click()
        return self

    def sees(self, text, within="main"):
        expect(self.page.locator(within).first).to_contain_text(text)
        return self

    def audit(self):
        audit(self.page)
        return self

    @property
    def findings(self):
        return sorted(self.page.locator(".finding .state").all_inner_texts())

    @property
    def text(self):
        return self.page.locator("main").inner_text()
