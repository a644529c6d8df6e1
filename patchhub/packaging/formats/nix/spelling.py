"""Nix's ways to write a hash: SRI, its own base 32, hexadecimal and base 64."""

import base64
import hashlib
import re
from contextlib import suppress

_NIX32 = "0123456789abcdfghijklmnpqrsvwxyz"
_PREFIX = re.compile(r"(sha256|sha512|sha1|md5)[-:]")


def algorithm_of(text: str, attribute: str) -> str:
    """That of a hash's prefix, or else of the attribute that holds it."""
    found = _PREFIX.match(text) or _PREFIX.match(f"{attribute}:")
    return found[1] if found else "sha256"


def _base32_length(size: int) -> int:
    return (size * 8 + 4) // 5


def decode(text: str, algorithm: str) -> bytes | None:
    """A placeholder of zeros is no hash."""
    text, size, digest = re.sub(rf"^{algorithm}[-:]", "", text), hashlib.new(algorithm).digest_size, b""
    with suppress(ValueError, OverflowError):
        if len(text) == _base32_length(size):
            digest = sum(_NIX32.index(it) << 5 * n for n, it in enumerate(text[::-1])).to_bytes(
                size, "little"
            )
        else:
            digest = bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text + "==")
    return digest if len(digest) == size and any(digest) else None


def sha256_of(text: str) -> str | None:
    """In hexadecimal digits."""
    digest = decode(text, "sha256")
    return digest.hex() if digest else None


def encode(digest: bytes, algorithm: str, like: str) -> str:
    """In the spelling of `like`; SRI if that has none."""
    prefix = f"{algorithm}:" if like.startswith(f"{algorithm}:") else ""
    length, number = len(like) - len(prefix), int.from_bytes(digest, "little")
    in_base64 = base64.b64encode(digest).decode()
    if not like.startswith(f"{algorithm}-"):
        if length == 2 * len(digest):
            return prefix + digest.hex()
        if length == _base32_length(len(digest)):
            return prefix + "".join(_NIX32[number >> 5 * n & 31] for n in reversed(range(length)))
        if length == len(in_base64):
            return prefix + in_base64
    return f"{algorithm}-{in_base64}"
