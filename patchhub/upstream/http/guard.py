"""The SSRF guard: an API caller may name only public hosts, and what PATCHHUB_ALLOW lists."""

import os
import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from typing import NamedTuple

from patchhub.errors import InputError, UnreachableError
from patchhub.upstream.locations import local_path, redact

Address = IPv4Address | IPv6Address

_PORTS = {"http": 80, "https": 443, "git": 9418, "ssh": 22}
# Stricter than any standard, so that git, curl, ssh and httpx all find the same host in a URL.
_HOST = r"(?P<host>[A-Za-z0-9_][A-Za-z0-9_.-]{0,253}|\[[0-9A-Fa-f:.]+\])"
_PORT = r"(?::(?P<port>[0-9]{1,5}))?"
_SSH_USER = r"[A-Za-z0-9_][A-Za-z0-9_.-]*@"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<scheme>https?)://(?:[A-Za-z0-9_.~%!$&'()*+,;=:-]*@)?{_HOST}{_PORT}(?:[/?#].*)?",
        rf"(?P<scheme>git)://{_HOST}{_PORT}/(?!.*(?:[][]|%5[BbDd])).*",
        rf"(?P<scheme>ssh)://(?:{_SSH_USER})?{_HOST}{_PORT}/(?!.*(?:[][]|%5[BbDd])).*",
        rf"{_SSH_USER}{_HOST}:(?![:-]|//)[^][]+",
    )
]
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not every Python knows these as private. One is a cloud's host agent, which has a public number.
_SPECIAL = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",
        "192.0.0.0/24",
        "192.88.99.0/24",
        "2001::/23",
        "2002::/16",
        "3fff::/20",
    )
]


class Endpoint(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def address(self) -> Address | None:
        """The host, if it is written as an address."""
        with suppress(ValueError):
            return ip_address(self.host)
        return None


def _allowances() -> list[str]:
    return [entry for part in os.environ.get("PATCHHUB_ALLOW", "").split(",") if (entry := part.strip())]


def _refusal(location: str, cause: str, entry: object) -> InputError:
    return InputError(
        f"The server may not use {redact(location)}: {cause}.",
        hint=f"An admin can allow it by adding {entry} to PATCHHUB_ALLOW, for the server and its workers.",
    )


def _inner(address: Address) -> Address:
    """The IPv4 address that an IPv6 address stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address


def is_public(address: Address) -> bool:
    address = _inner(address)
    routed = not address.is_multicast if address.version == 4 else address in _GLOBAL_UNICAST
    return routed and address.is_global and not any(address in network for network in _SPECIAL)


def is_allowed(target: Endpoint) -> bool:
    """Whether an admin has listed this host, as it is written."""
    name, address = target.host.removesuffix("."), target.address
    for entry in map(str.lower, _allowances()):
        with_port = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]+)", entry)
        if with_port and int(with_port[2]) != target.port:
            continue
        host = (with_port[1] if with_port else entry).strip("[]").removesuffix(".")
        if address:
            with suppress(ValueError):
                if _inner(address) in ip_network(host, strict=False):
                    return True
        elif name == host or (host.startswith("*.") and name.endswith(host[1:])):
            return True
    return False


def allowed_path(path: Path) -> Path:
    """The path with symbolic links resolved. It must be inside a folder that an admin has listed."""
    if path.is_absolute() and "\0" not in str(path):
        real = Path(os.path.realpath(path))
        if any(real.is_relative_to(os.path.realpath(e)) for e in _allowances() if e.startswith("/")):
            return real
    # The message omits the path: resolved, it would reveal the server's links and folders.
    raise _refusal("that path", "it is not a URL, and is outside the allowed folders", "its absolute folder")


def target(url: str) -> Endpoint:
    """A URL's scheme, host and port. Raises if the URL can be refused without a DNS lookup."""
    found = next(filter(None, (form.fullmatch(url) for form in _FORMS)), None)
    parts = found.groupdict() if found and url.isprintable() else {}
    scheme = parts.get("scheme", "ssh")
    place = Endpoint(
        scheme, parts.get("host", "").strip("[]").lower(), int(parts.get("port") or _PORTS[scheme])
    )
    # Resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, and not all as the same one.
    numeric = re.search(r":|(?:^|\.)(?:[0-9]+|0x[0-9a-f]*)\.*$", place.host)
    if not place.host or not 0 < place.port < 65536 or (numeric and not place.address):
        raise InputError(
            f"The server may not use {redact(url)!r}: it is not a plain http, https, git or ssh address.",
            hint="Write it as in https://HOST/PATH, with an ASCII host name or an address in its usual form.",
        )
    if not is_allowed(place):
        if scheme == "ssh":
            raise _refusal(url, "ssh would sign in with the server's own key", place.host)
        is_local = f".{place.host}".removesuffix(".").endswith(".localhost")
        if is_local or (place.address and not is_public(place.address)):
            raise _refusal(url, f"{place.host} is a private address", place.host)
    return place


def check(location: str) -> None:
    """Refuse a location that an API caller may not supply. Names are looked up only when they are used."""
    if (path := local_path(location)) is None:
        target(location)
    else:
        allowed_path(path)


def look_up(host: str, port: int) -> list[str]:
    return [str(row[4][0]) for row in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def addresses(url: str) -> list[str]:
    """The checked addresses to connect to, from one look-up. Empty if the URL can be used as it is."""
    from urllib.request import getproxies, proxy_bypass  # noqa: PLC0415 - slow to import

    place = target(url)
    if place.address or is_allowed(place):
        return []
    proxied = place.scheme != "git" and {place.scheme, "all"} & getproxies().keys()
    if proxied and not proxy_bypass(f"{place.host}:{place.port}"):
        raise _refusal(url, "the proxy would look up its address, which the server cannot check", place.host)
    try:
        found = list(dict.fromkeys(look_up(place.host, place.port)))
    except (OSError, UnicodeError):
        found = []
    if not found:
        raise UnreachableError(
            f"Cannot reach {redact(url)}: no address is known for {place.host}.",
            hint="Check the address and the network.",
        )
    if not all(is_public(ip_address(each)) or is_allowed(place._replace(host=each)) for each in found):
        raise _refusal(url, f"{place.host} has a private address", place.host)
    return found
