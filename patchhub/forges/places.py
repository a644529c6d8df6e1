"""Which forge has a repository, and where its API is."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from patchhub.errors import InputError
from patchhub.upstream.locations import local_path, redact

_API = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
_HOSTS = {
    "github": r"github\.com",
    "gitlab": r"gitlab\..+|salsa\.debian\.org",
    "gitea": r"codeberg\.org|(?:gitea|forgejo)\..+",
}
_GITHUB, _GITHUB_API = "https://github.com", "https://api.github.com"


@dataclass(frozen=True)
class Place:
    kind: str
    api: str
    project: str
    """As in OWNER/NAME."""
    fork: str
    """The project that has our branches. It may be `project`."""

    @property
    def site(self) -> str:
        """The origin at which people and git reach the forge."""
        return _GITHUB if origin(self.api) == _GITHUB_API else origin(self.api)


def origin(url: str) -> str:
    """The scheme, host and port, with no login."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix({'https': ':443', 'http': ':80'}.get(parts.scheme, ''))}"


def _split(git: str) -> tuple[str, str]:
    """The web origin and the path of a git address. For ssh, the origin is a guess."""
    parts = urlsplit(git if "://" in git else f"ssh://{git.replace(':', '/', 1)}")
    site = origin(git) if parts.scheme in {"http", "https"} else f"https://{parts.hostname}"
    return site, unquote(parts.path).strip("/").removesuffix(".git")


def _project(git: str, kind: str, api: str) -> str:
    folder = urlsplit(api).path.removesuffix(_API[kind]).strip("/")  # a forge may be served under a path
    path = _split(git)[1].removeprefix(f"{folder}/")
    name = r"(?!\.+(?:/|$))[\w.+-]+"
    if local_path(git) or not re.fullmatch(rf"{name}(?:/{name}){'+' * (kind == 'gitlab')}", path):
        raise InputError(
            f"{redact(git)} is not the address of a repository on a forge.",
            hint="Write it as in https://HOST/OWNER/NAME, or use --forge none.",
        )
    return path


def locate(git: str, fork: str = "", kind: str = "", api: str = "") -> Place | None:
    """None if there is no forge. An empty `kind` or `api` is told from the other, or from the host."""
    if kind == "none" or (local_path(git) and not (kind or api)):
        return None
    (site, path), api = _split(git), api.rstrip("/")
    kind = kind or next((name for name, end in _API.items() if api.endswith(end)), "")
    kind = kind or next((name for name, it in _HOSTS.items() if re.fullmatch(f"https?://(?:{it})", site)), "")
    if not kind:
        if api:
            raise InputError(f"{api} does not tell which forge it is.", hint="Name it with --forge.")
        return None
    folder = "".join(f"/{it}" for it in path.split("/")[:-2]) if kind == "gitea" else ""
    api = api or (_GITHUB_API if site == _GITHUB else site + folder + _API[kind])
    return Place(kind, api, _project(git, kind, api), _project(fork or git, kind, api))
