"""A forge's token: read from the environment when it is needed, and sent only to the host that it is for."""

import os
import re
from urllib.parse import quote

from patchhub.errors import InputError
from patchhub.files import digest
from patchhub.forges.places import Place, locate, origin
from patchhub.store.tables import Repository

HOST_SUFFIX = "_HOST"


def forge_of(repository: Repository) -> Place | None:
    return locate(repository.git, repository.fork, repository.forge, repository.forge_api)


def grant(repository: Repository, place: Place) -> str:
    """What `vouched` holds once a local caller has asked to push there with this token."""
    return digest("token", repository.token_variable, place.site)


def token(repository: Repository, place: Place) -> str:
    """Only someone with a shell on the server can say where a token goes.

    That is either by its `_HOST` variable, or by asking on the command line to push to that forge.
    """
    name = repository.token_variable
    value, host = (os.environ.get(it, "").strip() for it in (name, name + HOST_SUFFIX))
    if name.endswith(HOST_SUFFIX) or not re.fullmatch(r"[!-~]+", value):
        raise InputError(
            f"{name} holds no token for {place.site}.",
            hint="Set it where the nightly pass runs. With `--forge none`, only branches are pushed.",
        )
    is_vouched = grant(repository, place) in repository.vouched
    if not (origin(host if "://" in host else f"https://{host}") == place.site if host else is_vouched):
        raise InputError(
            f"Nothing says that {name} is for {place.site}, so it is not sent there.",
            hint=f"If it is, set {name}{HOST_SUFFIX}={place.site} where the nightly pass runs.",
        )
    return value


def with_token(repository: Repository, location: str) -> str:
    """One of the repository's git addresses, with the token as its login if it is on the forge's host."""
    try:
        place = forge_of(repository)
        if not (place and re.match(r"https?://[^/@]+/", location) and origin(location) == place.site):
            return location
        return location.replace("://", f"://oauth2:{quote(token(repository, place), safe='')}@", 1)
    except InputError:  # a public repository is read without one
        return location
