"""The proposers of the commands that have no store."""

from patchhub import settings
from patchhub.rebase.candidates.propose import Proposer
from patchhub.rebase.candidates.resolver import Resolver


def local_proposers(resolver: str | None, *, is_accepting: bool) -> list[Proposer]:
    if resolver is None:
        return []
    return [Resolver(resolver, results=settings.cache() / "resolver", replays=is_accepting)]
