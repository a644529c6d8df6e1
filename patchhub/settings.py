"""The settings that come from the environment."""

import os
import re
from pathlib import Path

from patchhub.errors import InputError


def home() -> Path:
    """The data folder: the database, the first token and the cache."""
    if named := os.environ.get("PATCHHUB_HOME"):
        return Path(named).expanduser().resolve()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "patchhub"


def cache() -> Path:
    """Mirrors, source trees and toolchains. All of it can be downloaded or built again."""
    if named := os.environ.get("PATCHHUB_CACHE"):
        return Path(named).expanduser().resolve()
    return home() / "cache"


def number(name: str, default: int) -> int:
    value = os.environ.get(name, "").strip() or str(default)
    if not (value.isascii() and value.isdecimal()):
        raise InputError(f"{name} is {value!r}.", hint="Set it to a whole number, or unset it.")
    return int(value)


def flag(name: str) -> bool:
    """A misspelt value is refused: it must not quietly mean "no"."""
    value = os.environ.get(name, "").strip().lower()
    if value not in {"", "0", "false", "no", "off", "1", "true", "yes", "on"}:
        raise InputError(f"{name} is {value!r}.", hint="Set it to 1 or 0.")
    return value in {"1", "true", "yes", "on"}


def is_private() -> bool:
    """Whether reading needs a token too."""
    return flag("PATCHHUB_PRIVATE")


def public_url() -> str:
    """Where people reach the server, for links. Empty if it is not set."""
    url = os.environ.get("PATCHHUB_PUBLIC_URL", "").strip().rstrip("/")
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?", url, re.ASCII):
        raise InputError(
            f"PATCHHUB_PUBLIC_URL is {url!r}.",
            hint="Write it as in https://patches.example.org, with no path.",
        )
    return url


def host_names() -> frozenset[str]:
    """The accepted Host headers, besides localhost and IP addresses."""
    names = [public_url().partition("://")[2], *os.environ.get("PATCHHUB_HOSTS", "").split(",")]
    return frozenset(re.sub(r"\.?(:[0-9]+)?$", "", name.strip().lower()) for name in names) - {""}


def proxies() -> str:
    """The addresses and networks whose X-Forwarded-For and X-Forwarded-Proto headers are trusted."""
    return os.environ.get("PATCHHUB_PROXIES", "").strip() or "127.0.0.1,::1"


def rate_limit() -> int:
    """Requests a minute for each token, and for each address that sends none. 0 is no limit."""
    return number("PATCHHUB_RATE_LIMIT", 60_000)


def schedule() -> str | None:
    """When the nightly pass runs: a cron line in UTC."""
    line = os.environ.get("PATCHHUB_SCHEDULE", "").strip() or "0 3 * * *"
    return None if line.lower() == "off" else line


def commit_author() -> str:
    """Whose name is on the bot's commits. Empty if it is not set."""
    author = os.environ.get("PATCHHUB_COMMIT_AUTHOR", "").strip()
    if author and not (author.isprintable() and re.fullmatch(r"[^<>]+ <[^<>\s]+>", author)):
        raise InputError(f"PATCHHUB_COMMIT_AUTHOR is {author!r}.", hint="Write it as in NAME <EMAIL>.")
    return author


def worker_timeout() -> int:
    """Seconds without a heartbeat after which a worker's tasks are given to other workers."""
    return max(3, number("PATCHHUB_WORKER_TIMEOUT", 30))


def resolver() -> str:
    """The command that the service's runs give each file in conflict. Empty if there is none."""
    return os.environ.get("PATCHHUB_RESOLVER", "").strip()


def resolver_timeout() -> int:
    """Seconds that a resolver may take for one file."""
    return max(1, number("PATCHHUB_RESOLVER_TIMEOUT", 120))
