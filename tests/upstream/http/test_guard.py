"""The guard's rules, as pure functions. Nothing here opens a socket or looks up a name."""

from ipaddress import ip_address

import pytest

from patchhub.errors import InputError, UnreachableError
from patchhub.upstream.http import guard
from patchhub.upstream.locations import redact

PRIVATE = """
0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.0.0.8 192.168.1.1 198.18.0.1 224.0.0.1
255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fc00::1 fe80::1 ff02::1
"""
REFUSED = r"""
/etc file:///etc file://example.org/etc ../x --upload-pack=true ext::true fd::3 example.org:path
ftp://example.org/r foo://example.org/r HTTP://example.org/r http:///r http://example.org:0/ http://example.org:99999/
http://localhost/r http://a.localhost./r http://127.0.0.1/r http://[::1]/r http://[::ffff:7f00:1]/r git://10.0.0.1/r
http://2130706433/ http://0x7f.1/ http://0177.0.0.1/ http://127.1/ http://127.0.0.1./ http://%31%30.0.0.1/
http://example.org\@127.0.0.1/ http://a@example.org@127.0.0.1/ http://example.org@127.0.0.1/ http://exämple.org/
git://example.org/@[127.0.0.1]/r git://-x/r ssh://example.org/r git@example.org:r ssh://-oProxyCommand=true/r
"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_private_addresses(address):
    assert not guard.is_public(ip_address(address))


@pytest.mark.parametrize("address", ["11.0.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"])
def test_public_addresses(address):
    assert guard.is_public(ip_address(address))


@pytest.mark.parametrize("location", [*REFUSED.split(), "http://example.org/a\rHost: b", "/a\0b"])
def test_what_a_caller_may_not_name(location):
    with pytest.raises(InputError, match="may not use"):
        guard.check(location)


@pytest.mark.parametrize(
    ("allowance", "allowed", "refused"),
    [
        ("10.0.0.0/8", "http://10.1.1.1/r", "http://192.168.0.1/r"),
        ("localhost:81", "http://localhost:81/r", "http://localhost/r"),
        ("[::1]:81, ::2", "http://[::1]:81/r", "http://[::1]/r"),
        ("Git.Example.org", "git@git.example.org:a/b", "git@example.org:a/b"),
        ("*.example.org", "ssh://git.example.org/r", "ssh://notexample.org/r"),
        ("git.example.org", "ssh://git.example.org/r", "git@git.example.org:-u"),
        ("/srv/git", "file:///srv/git/r", "/srv/git-private/r"),
        ("/srv/git", "/srv/git/r", "file:///srv/git/%2e%2e/r"),
    ],
)
def test_an_allowance_allows_no_more_than_it_names(monkeypatch, allowance, allowed, refused):
    monkeypatch.setenv("PATCHHUB_ALLOW", allowance)
    guard.check(allowed)
    with pytest.raises(InputError):
        guard.check(refused)


def test_a_link_does_not_lead_out_of_an_allowed_folder(monkeypatch, tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open/link").symlink_to(tmp_path)
    monkeypatch.setenv("PATCHHUB_ALLOW", str(tmp_path / "open"))
    with pytest.raises(InputError, match="outside the allowed"):
        guard.check(str(tmp_path / "open/link/closed"))


def test_every_address_of_a_name_must_be_public(monkeypatch):
    answers = [["11.0.0.1", "2a00::1"], ["11.0.0.1", "10.0.0.1"], [], ["10.0.0.1"]]
    monkeypatch.setattr(guard, "look_up", lambda *_: answers.pop(0))
    url = "https://example.org/r"
    assert guard.addresses(url) == ["11.0.0.1", "2a00::1"]
    with pytest.raises(InputError, match="has a private address"):
        guard.addresses(url)
    with pytest.raises(UnreachableError, match="no address is known"):
        guard.addresses(url)
    monkeypatch.setenv("PATCHHUB_ALLOW", "10.0.0.0/24")
    assert guard.addresses(url) == ["10.0.0.1"]
    monkeypatch.setenv("https_proxy", "http://proxy.invalid")
    with pytest.raises(InputError, match="proxy"):
        guard.addresses(url)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("At https://token@host/r.", "At https://host/r."),
        ("HTTPS://ann:p@ss@host/r", "HTTPS://host/r"),
        ("https://ann:pa/ss@host/r", "https://host/r"),
        ("ssh://ann:pass@host/r", "ssh://host/r"),
        ("https://host/a?id=1&private_token=x.y: no", "https://host/a?id=1&private_token=***: no"),
        ("https://host/a?X-Amz-Signature=abc&b=1", "https://host/a?X-Amz-Signature=***&b=1"),
        ("ssh://git@host/r https://host:81/@scope/a http://[::1]/@a", None),
    ],
)
def test_redaction(text, shown):
    assert redact(text) == (shown or text)
