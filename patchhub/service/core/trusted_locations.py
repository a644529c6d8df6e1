"""URLs and paths given on the local command line are trusted; all others pass the address guard."""

from collections.abc import Iterable

from patchhub.errors import InputError
from patchhub.files import digest
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import PackageSettings, Upstream
from patchhub.store.tables import Package
from patchhub.upstream.http import guard

_PYPI = "pypi:"


def place(upstream: Upstream) -> str:
    """The key under which an upstream is trusted. For PyPI it covers the links that the index gives."""
    return _PYPI + upstream.pypi if upstream.pypi else upstream.location


def locations(settings: PackageSettings) -> set[str]:
    return {place(settings.upstream), *(it.git for it in settings.sources.values())}


def is_guarded(package: Package, location: str) -> bool:
    return digest(location) not in (package.vouched or ())


def admit(hub: Hub, package: Package, new: Iterable[str]) -> None:
    """Mark a local caller's locations as trusted. Check an API caller's against the address guard now."""
    for location in new:
        if not is_guarded(package, location):
            continue
        if hub.caller.local:
            package.vouched = [*(package.vouched or ()), digest(location)]
        elif not location.startswith(_PYPI):
            guard.check(location)


def require_usable(hub: Hub, location: str) -> None:
    """Call this before reading a location that belongs to no package yet."""
    if not hub.caller.local:
        guard.check(location)


def may_use(hub: Hub, location: str) -> bool:
    try:
        require_usable(hub, location)
    except InputError:
        return False
    return True
