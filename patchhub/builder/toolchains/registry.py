"""The HTTP client for package registries, and its errors."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx

from patchhub.errors import UnreachableError
from patchhub.upstream.http.requests import ssl_context


def conda_forge() -> str:
    return (os.environ.get("PATCHHUB_CONDA_URL") or "https://conda.anaconda.org/conda-forge").rstrip("/")


def without_addresses(said: object) -> str:
    """Remove URLs from a message, since a mirror's URL may have a secret in any part."""
    return re.sub(r"\w+://\S+", "its address", str(said))


def unreachable(url: str, cause: object) -> UnreachableError:
    said = without_addresses(cause).rstrip(".")
    return UnreachableError(
        f"{urlsplit(url).hostname} did not deliver a toolchain package: {said}.",
        hint="Check the network, name a mirror in PATCHHUB_CONDA_URL or PATCHHUB_PYPI_URL, "
        "or let the recipe use an `installed` toolchain.",
    )


@contextmanager
def client(url: str) -> Iterator[httpx.Client]:
    try:
        with httpx.Client(
            follow_redirects=True, timeout=httpx.Timeout(120, connect=5), verify=ssl_context()
        ) as session:
            yield session
    except httpx.HTTPStatusError as error:
        raise unreachable(url, f"HTTP {error.response.status_code}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise unreachable(url, str(error) or type(error).__name__) from None
