# ruff: noqa: E501 - one address a line
import threading
import time

import pytest
from markdown_it import MarkdownIt

from patchhub.errors import InputError
from patchhub.forges.api import Api, ForgeError
from patchhub.forges.places import Place, locate
from patchhub.forges.quoting import code, inert
from tests.forges.kit import json_server

TOKEN = "secret-token"


class Clock(threading.Event):
    def __init__(self):
        super().__init__()
        self.waits = []

    def wait(self, timeout=None):
        self.waits += [timeout] * bool(timeout)
        return False


def scripted(*answers):
    waiting = iter(answers)
    return json_server(lambda _: next(waiting))


def client(server, clock=None, *, guarded=False):
    return Api(server.url, TOKEN, clock or Clock(), guarded=guarded)


def spent(prefix, seconds):
    return {f"{prefix}-Remaining": "0", f"{prefix}-Reset": str(int(time.time()) + seconds)}


@pytest.mark.parametrize(
    ("first", "seconds"),
    [
        (lambda: (429, {}, {"Retry-After": "30"}), 30),
        (lambda: (403, {}, {"Retry-After": "30"}), 30),
        (lambda: (403, {}, spent("X-RateLimit", 90)), 90),
        (lambda: (429, {}, spent("RateLimit", 90)), 90),
        (lambda: (403, {"message": "You have exceeded a secondary rate limit."}, {}), 60),
        (lambda: (429, {}, {}), 60),
    ],
)
def test_a_call_that_a_rate_limit_turned_away_is_repeated_after_its_pause(first, seconds):
    with scripted(first(), (201, "made", {})) as server:
        assert client(server, clock := Clock()).call("POST", "/pulls", {}) == "made"
    assert clock.waits == [pytest.approx(seconds, abs=15)]


def test_after_the_last_allowed_call_none_is_made():
    with scripted((200, 1, spent("X-RateLimit", 3000))) as server:
        api = client(server)
        assert api.call("GET", "/one") == 1
        with pytest.raises(ForgeError, match="minutes"):
            api.call("GET", "/two")
    assert len(server.calls) == 1


@pytest.mark.parametrize("status", [401, 403, 422, 500, 502])
def test_any_other_failure_is_not_repeated_and_shows_no_token(status):
    with scripted((status, {"message": f"Bad {TOKEN}"}, {})) as server, pytest.raises(ForgeError) as caught:
        client(server).call("POST", "/pulls", {})
    assert (caught.value.status, len(server.calls)) == (status, 1)
    assert TOKEN not in str(caught.value)


def test_no_link_and_no_redirect_takes_the_token_to_another_host():
    with scripted() as other:
        link = {"Link": f'<{other.url}/x?page=2>; rel="next"'}
        answers = (200, [1], link), (301, {}, {"Location": "/renamed?page=2"}), (200, [2], {})
        with scripted(*answers, (307, {}, {"Location": other.url})) as server:
            assert list(client(server).pages("/pulls", {"state": "all"})) == [1, 2]
            with pytest.raises(ForgeError):
                client(server).call("GET", "/pulls/1")
    assert server.calls[1].query == {"page": "2"}
    assert not other.calls


def test_a_guarded_forge_passes_the_address_guard():
    with scripted() as server, pytest.raises(InputError):
        client(server, guarded=True).call("GET", "/pulls")
    assert not server.calls


@pytest.mark.parametrize(
    ("given", "place"),
    [
        (["https://github.com/a/b"], ("github", "https://api.github.com", "a/b", "a/b")),
        (["git@github.com:a/b.git", "ssh://git@github.com/c/d"], ("github", "https://api.github.com", "a/b", "c/d")),
        (["https://u:p@gitlab.com/a/b/c.git/"], ("gitlab", "https://gitlab.com/api/v4", "a/b/c", "a/b/c")),
        (["https://codeberg.org/a/b"], ("gitea", "https://codeberg.org/api/v1", "a/b", "a/b")),
        (["http://x.test:3/git/a/b", "", "gitea"], ("gitea", "http://x.test:3/git/api/v1", "a/b", "a/b")),
        (["ssh://x.test:22/a/b", "", "", "https://y.test/api/v3/"], ("github", "https://y.test/api/v3", "a/b", "a/b")),
        (["https://x.test/a/b"], None),
        (["https://github.com.x.test/a/b"], None),
        (["https://github.com/a/b", "", "none"], None),
        (["/srv/a/b"], None),
    ],
)  # fmt: skip
def test_the_forge_is_told_from_the_address(given, place):
    assert locate(*given) == (place and Place(*place))


@pytest.mark.parametrize("git", ["https://github.com/a", "https://github.com/a/..", "/srv/a/b"])
def test_an_address_that_names_no_project_is_refused(git):
    with pytest.raises(InputError):
        locate(git, kind="github")


@pytest.mark.parametrize(
    "reference",
    ["@team", "#12", "!12", "a/b#12", "GH-12", "https://x.test/a/b/-/issues/12", "Closes JIRA-12"],
)
def test_a_reference_is_broken_but_reads_the_same(reference):
    text = f"See {reference}."
    assert reference not in inert(text)
    assert inert(text).replace("\u2060", "") == text


def test_other_text_is_left_as_it_is():
    assert inert(text := "Drop CVE-2024-1, by a@b.test: #include <a.h>") == text


@pytest.mark.parametrize("text", ["`", "a` <b>x</b> `b", "``` [x](y)\n\n/close\r# h", "\\", "\u202e*a*"])
def test_no_text_leaves_its_code_span(text):
    (line,) = MarkdownIt().parseInline(code(text))
    assert [it.type for it in line.children] == ["code_inline"]
