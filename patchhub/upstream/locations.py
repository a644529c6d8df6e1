"""Parse locations: path or URL, the credentials in one, and the pull request or commit that it names."""

import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|[\w.-]+@[\w.-]+:")
_FORGE = re.compile(
    r"(?P<repo>https?://[^?#]+?)(?:/-)?/(?:"
    r"(?:pull|pulls|merge_requests)/\d+/commits/(?P<inner>[0-9a-f]{7,64})"
    r"|(?:pull|pulls|merge_requests)/(?P<pull>\d{1,9})(?:/(?:files|commits|diffs|changes))?"
    r"|commit/(?P<commit>[0-9a-f]{7,64})"
    r")(?:\.patch|\.diff)?/?(?:\?(?P<query>[^#]*))?(?:#.*)?"
)
# Over http a user name alone may be a token. A password may hold a slash that nobody has escaped.
_LOGIN = re.compile(
    r"(?:(?<=http)|(?<=https))://[^/\s]{1,2000}@|://[^/\s:@[]{0,200}:(?![0-9]*/)\S{0,2000}@", re.IGNORECASE
)
_TOKEN = re.compile(
    r"([?&](?:[\w-]{0,30}(?:token|secret|password|signature|credential|key)|sig|auth|jwt)=)[^&#\s'\"]*[^&#\s'\".,:]",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(?:https?)?://\S+", re.IGNORECASE)


class ForgeLink(NamedTuple):
    repo: str
    pull: int | None
    commit: str | None


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def local_path(location: str) -> Path | None:
    if location.startswith("file://"):
        return Path("/", unquote(location.removeprefix("file://").partition("/")[2]))
    return None if is_url(location) else Path(location)


def redact(text: str) -> str:
    """The text without the logins and tokens of its addresses."""
    return _TOKEN.sub(r"\1***", _LOGIN.sub("://", text))


def redact_json(value: Any) -> Any:  # noqa: ANN401
    """Text or JSON data with each address in it redacted. Substitutions are a patch's content, and stay."""
    if isinstance(value, dict):
        return {key: item if key == "substitutions" else redact_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(redact_json, value))
    is_address = isinstance(value, str) and "://" in value
    return _ADDRESS.sub(lambda found: redact(found[0]), value) if is_address else value


def restore_logins(given: Any, stored: Any) -> Any:  # noqa: ANN401
    """Where a client sends back a redacted URL unchanged, keep the stored one with its login."""
    if isinstance(given, dict) and isinstance(stored, dict):
        return {
            key: item if key == "substitutions" else restore_logins(item, stored.get(key))
            for key, item in given.items()
        }
    return stored if given == redact_json(stored) else given


def forge_link(url: str) -> ForgeLink | None:
    found = _FORGE.fullmatch(url)
    if not found:
        return None
    picked = re.search(r"commit_id=([0-9a-f]{7,64})", found["query"] or "")
    commit = found["commit"] or found["inner"] or (picked[1] if picked else None)
    repo = found["repo"].replace("://patch-diff.githubusercontent.com/raw/", "://github.com/")
    return ForgeLink(repo, None if commit else int(found["pull"]), commit)


def same_repo(one: str, other: str) -> bool:
    def plain(url: str) -> str:
        bare = re.sub(r"^(?:[a-z+]+://)?(?:[^/@]+@)?(?:www\.)?", "", url.lower())
        return bare.replace(":", "/").rstrip("/").removesuffix(".git")

    return plain(one) == plain(other)
