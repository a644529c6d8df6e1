"""A browser without scripts: it reads pages, and sends their forms as they stand."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from fastapi.testclient import TestClient

from patchhub.service.records import tokens

REWRITTEN = "struct oven {\n  long heat[30];\n};\n"


@dataclass
class Form:
    attributes: dict
    values: dict = field(default_factory=dict)
    buttons: dict = field(default_factory=dict)


class Page(HTMLParser):
    def __init__(self, user, answer):
        super().__init__()
        self.user, self.status, self.html, self.url = user, answer.status_code, answer.text, answer.url
        self.headers, self.tags, self.links, self.forms = answer.headers, [], [], []
        self._words, self._open, self._select = [], [], None
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        own = dict(attrs)
        self.tags.append((tag, own))
        if tag in {"a", "button", "textarea"}:
            self._open.append((own, len(self._words)))
        elif tag == "form":
            self.forms.append(Form(own))
        elif tag == "select":
            self._select = own["name"]
        elif tag == "option" and self._select:
            if "selected" in own or self._select not in self.forms[-1].values:
                self.forms[-1].values[self._select] = own["value"]
        elif tag == "input" and ("checked" in own or own.get("type") not in {"checkbox", "file"}):
            self.forms[-1].values[own["name"]] = own.get("value") or ""

    def handle_endtag(self, tag):
        if tag == "select":
            self._select = None
        if tag not in {"a", "button", "textarea"}:
            return
        own, start = self._open.pop()
        text = "".join(self._words[start:])
        if tag == "a":
            self.links.append((" ".join(text.split()), own["href"]))
        elif tag == "button" and "type" not in own:
            self.forms[-1].buttons[text] = {own["name"]: own["value"]} if "name" in own else {}
        elif tag == "textarea" and "readonly" not in own:
            self.forms[-1].values[own["name"]] = text.removeprefix("\n")

    def handle_data(self, data):
        self._words.append(data)

    def form(self, button):
        return next(form for form in self.forms if button in form.buttons)

    def has(self, button):
        return any(button in form.buttons for form in self.forms)

    def follow(self, text, status=200):
        return self.user.get(next(address for name, address in self.links if name.startswith(text)), status)

    def press(self, button, typed=None, *, status=200, **more):
        form = self.form(button)
        values = form.values | form.buttons[button] | (typed or {})
        address = form.attributes.get("action", self.url.path)
        if form.attributes.get("method") != "post":
            return self.user.get(address, status, params=values)
        sent = {name: text.replace("\n", "\r\n") for name, text in values.items()}
        if "enctype" in form.attributes:
            more.setdefault("files", {"upload": ("", b"")})
        return self.user.read(self.user.client.post(address, data=sent, **more), status)


class User:
    def __init__(self, app):
        self.client = TestClient(app, base_url="http://127.0.0.1", headers={"Accept": "text/html"})

    def read(self, answer, status):
        page = Page(self, answer)
        assert page.status == status, page.text
        return page

    def get(self, address, status=200, **more):
        return self.read(self.client.get(address, **more), status)

    def sign_in(self, name, role, *packages):
        new = tokens.NewToken(name=name, role=role, packages=packages)
        self.get("/sign-in").press("Sign in", {"token": tokens.create(self.client.app.state.hub, new).token})
        return self

    def crawl(self):
        """Every page that links lead to."""
        seen, left = {}, ["/", "/search"]
        while left:
            address = left.pop().partition("#")[0]
            if address not in seen and re.match(r"/(?!api/|blobs/|feeds/|openapi|sign-in)", address):
                seen[address] = self.get(address)
                left += [link for _, link in seen[address].links]
        return seen
