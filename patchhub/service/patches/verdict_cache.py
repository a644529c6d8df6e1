"""The stored verdicts of one release, computed on a miss."""

from collections.abc import Callable, Iterable

from patchhub.diff.tree import Files, Tree
from patchhub.errors import PatchhubError
from patchhub.packaging.series import apply_served
from patchhub.service.core.hub import Hub
from patchhub.service.patches.verdicts import VerdictInput, VerdictMaker
from patchhub.store import queries
from patchhub.store.tables import Patch, Release, Revision, Verdict


class VerdictCache:
    """Without a `maker` it only reads, and so never clones, rebases or writes."""

    def __init__(
        self, hub: Hub, release: Release, stored: Iterable[Verdict], maker: VerdictMaker | None
    ) -> None:
        self._hub, self._release, self.maker = hub, release, maker
        self._verdicts = {verdict.key: verdict for verdict in stored}
        self._changes: dict[str, Files] = {}
        self._failed: set[str] = set()
        self._unsaved: list[Verdict] = []

    def get(
        self, patch: Patch, key_of: Callable[[], str], input_of: Callable[[], VerdictInput]
    ) -> Verdict | None:
        """A stored error is retried, once in a run."""
        known = self._verdicts.get(key := key_of())
        retry = known and known.status == "error" and self._hub.may_ask(known.created_at)
        if self.maker and (known is None or retry) and key not in self._failed:
            try:
                given = input_of()
                key = key_of()  # the first download of an archive pins it, which changes the key
                verdict, files = self.maker.verdict(given, key)
            except PatchhubError as error:
                self._failed.add(key)
                verdict, files = self.maker.store_error(patch, self._release, key, error), None
            self._verdicts[key] = verdict
            self._unsaved += [verdict] if verdict.id is None else []
            if files is not None:
                self._changes[key] = files
        return self._verdicts.get(key)

    def flush(self) -> bool:
        """Store the new verdicts in one transaction. True if a racing process won with any of them."""
        if not (self.maker and self._unsaved):
            return False
        stored = self.maker.store(self._release, self._unsaved)
        ours, self._unsaved = self._unsaved, []
        self._verdicts |= {it.key: it for it in stored}
        return stored != ours

    def changes(self, verdict: Verdict, revision: Revision, tree: Callable[[], Tree]) -> Files:
        """The files after the revision that a verdict serves."""
        if verdict.key not in self._changes:
            with self._hub.db.read() as session:
                data = queries.blob(session, revision.sha256)
            self._changes[verdict.key] = apply_served(data, tree())
        return self._changes[verdict.key]
