"""The last step of the bot's night: push each finished bump, and open, update or close its pull request.

It may be killed anywhere. So each pass first asks the remote and the forge what is there, and a row only
records what they have confirmed.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property

from sqlalchemy import select

from patchhub import settings
from patchhub.errors import InputError, PatchhubError
from patchhub.files import digest
from patchhub.forges.api import Api
from patchhub.forges.base import Forge, PullRequest, Text
from patchhub.forges.kinds import FORGES
from patchhub.service.bot import bodies, bumps, making
from patchhub.service.bot.model import BRANCH_PREFIX, ENDED, FINISHED, Status
from patchhub.service.bot.preparing import beside
from patchhub.service.core.hub import Hub
from patchhub.service.records import runs
from patchhub.service.repositories import tokens
from patchhub.service.repositories.checkout import is_guarded, open_remote
from patchhub.store.tables import Bump, Followed, Package, Repository
from patchhub.upstream.git.branches import Branches, Workshop
from patchhub.upstream.git.pulls import pull_head
from patchhub.upstream.git.repo import Snapshot

_AUTHOR = "patchhub <patchhub@localhost>"
_AGAIN = "`patchhub bump retry` proposes it again."
_UNCONFIRMED = "?"
"""In place of `sent`, while a request is being opened."""


def _text(bump: Bump) -> Text:
    body = f"{bump.body}\n\n{bodies.mark(bump.version, bump.decisions)}"
    return Text(bump.title, body, is_draft=bool(bump.steps) or bump.status == "waiting")


def _sent(bump: Bump) -> str:
    return digest(list(vars(_text(bump)).values()))


class _Proposer(ExitStack):
    def __init__(self, hub: Hub, repository: Repository, places_taken: int) -> None:
        super().__init__()
        self._hub, self._repository, self._places_taken = hub, repository, places_taken
        self._merged_heads: set[str] = set()
        self._unreachable: PatchhubError | None = None

    @cached_property
    def _forge(self) -> Forge | None:
        repository = self._repository
        if not (place := tokens.forge_of(repository)):
            return None
        guarded = is_guarded(repository, repository.forge_api or repository.git)
        api = Api(place.api, tokens.token(repository, place), self._hub.stopping, guarded=guarded)
        return FORGES[place.kind](place, repository.branch, api)

    @cached_property
    def _workshop(self) -> Workshop:
        remote = self.enter_context(closing(open_remote(self._hub, self._repository)))
        remote.commit(self._repository.commit)
        return self.enter_context(Workshop(remote.repo))

    @cached_property
    def _branches(self) -> Branches:
        repository, location = self._repository, self._repository.fork or self._repository.git
        if self._unreachable:  # do not wait for the same timeout again
            raise self._unreachable
        address, guarded = tokens.with_token(repository, location), is_guarded(repository, location)
        try:
            return Branches(self._workshop, address, BRANCH_PREFIX, self._hub.stopping, guarded=guarded)
        except PatchhubError as error:
            self._unreachable = error
            raise

    def _save(self, bump: Bump, **values: object) -> None:
        bumps.save(self._hub, bump, **values)

    def catch_up(self, rows: Sequence[Bump]) -> None:
        """Learn what people did with a package's request, or with its branch."""
        for bump in (it for it in rows if it.sent):
            if bump.sent == _UNCONFIRMED:
                continue
            if self._forge and bump.number:
                request = self._forge.get(bump.number)
                state: Status = request.state if request else "closed"
                if request and state == "closed" and request.body.startswith(bodies.WITHDRAWN):
                    state = "dropped" if bump.status == "dropped" else "ready"  # we closed it ourselves
            elif self._is_merged(bump):
                state = "merged"
            elif bump.branch in self._branches.tips:
                state = "open"
            else:
                state = "ready" if bump.status == "held" else "closed"
            if state != "open":
                self._end(bump, state)
                self._places_taken -= bool(bump.number)

    def _is_merged(self, bump: Bump) -> bool:
        """Whether the base branch has its commit, or files just like that commit's."""
        repo, base = self._workshop.repo, self._repository.commit
        if repo.find(bump.commit) and repo.is_ancestor(bump.commit, base):
            return True
        return all(Snapshot(repo, base).read(path) == new for path, new in making.files_of(bump).items())

    def _end(self, bump: Bump, state: Status) -> None:
        closed = f"Its {'request was closed' if bump.number else 'branch was deleted'}. {_AGAIN}"
        reason = {"closed": closed, "dropped": bump.reason}.get(state, "")
        status = bump.status if state == "ready" and bump.status not in FINISHED else state
        self._save(bump, status=status, sent="", reason=reason)

    def propose(self, rows: Sequence[Bump], *, may_push: bool) -> None:
        """`rows` are one package's. They share a branch, and so one request."""
        live = next((it for it in rows if it.sent), None)
        bump = next((it for it in rows if it.status in FINISHED), None)
        if bump and may_push and (bump.status != "open" or (self._forge and not bump.number)):
            self._publish(bump, live)
        elif live and live.status == "dropped" and not bump:
            self._withdraw(live)
        elif live and live.status == "waiting" and self._forge and live.number and live.sent != _sent(live):
            self._update(self._forge, live.number, live)
            self._save(live, sent=_sent(live))

    def _update(self, forge: Forge, number: int, bump: Bump) -> None:
        """Once a person works on the branch, the request's text is theirs too."""
        if not self._has_a_persons_commit(bump.branch):
            forge.update(number, _text(bump))

    def _withdraw(self, bump: Bump) -> None:
        """A request with a person's commit is theirs to close. The branch stays in any case."""
        if self._forge and bump.sent == _UNCONFIRMED:
            found = next((it for it in self._forge.find(bump.branch) if it.state == "open"), None)
            self._save(bump, number=found and found.number)
            self._places_taken += bool(found)
        if self._forge and bump.number:
            if self._has_a_persons_commit(bump.branch):
                return
            self._forge.update(bump.number, Text(bump.title, bodies.withdrawn(bump.reason)), close=True)
            self._places_taken -= 1
        self._save(bump, sent="")

    def _has_a_persons_commit(self, branch: str) -> bool:
        """One that was merged does not count."""
        if branch not in (tips := self._branches.tips):
            return False
        self._branches.fetch(branch, base := self._repository.commit)
        tip, workshop = tips[branch], self._workshop
        return not (
            workshop.is_ours(tip) or tip in self._merged_heads or workshop.repo.is_ancestor(tip, base)
        )

    def _publish(self, bump: Bump, live: Bump | None) -> None:
        is_known = live and live.sent != _UNCONFIRMED
        forge, number, url = self._forge, live.number if live and is_known else None, live.url if live else ""
        if forge and not number:
            found = forge.find(bump.branch)
            if ended := self._ended_already(bump, found):
                self._save(bump, number=ended.number, url=ended.url)
                self._end(bump, ended.state)
                return
            self._note_merged(forge, [it for it in found if it.state == "merged"])
            number, url = next(((it.number, it.url) for it in found if it.state == "open"), (None, ""))
            if not number and self._places_taken >= (most := self._repository.max_open):
                self._save(bump, reason=f"It waits its turn: at most {most} requests are open at once.")
                return
            self._places_taken += bool(number)
        if not self._push(bump):
            return
        if (
            forge
            and live
            and is_known
            and number
            and (request := forge.get(number))
            and request.state != "open"
        ):
            self._end(live, request.state)  # since this pass began
            self._places_taken -= 1
            if live is bump:
                return
            live = number = None
        if forge and not number:
            self._places_taken += 1  # also if the reply is lost
            self._save(bump, sent=_UNCONFIRMED)
            request = forge.open(bump.branch, _text(bump))
            number, url = request.number, request.url
            self._hub.progress(f"{bump.title}: opened {url}")
        elif forge and number and not (live and live.number and live.sent == _sent(bump)):
            self._update(forge, number, bump)
        if live and live is not bump:
            self._save(live, sent="", reason=f"The change for {bump.version} took its place.")
        url = url if url.startswith(("https://", "http://")) else ""
        self._save(bump, status="open", reason="", number=number, url=url, sent=_sent(bump))

    def _note_merged(self, forge: Forge, merged: Sequence[PullRequest]) -> None:
        if forge.keeps_merged_head:
            self._merged_heads |= {it.head for it in merged}
        elif merged:
            with closing(open_remote(self._hub, self._repository)) as remote:
                refs = remote.refs([it.number for it in merged])
            self._merged_heads |= {head for it in merged if (head := pull_head(refs, it.number))}

    @staticmethod
    def _ended_already(bump: Bump, found: Sequence[PullRequest]) -> PullRequest | None:
        """A request for this change that the store has missed. The row's number is from before a retry."""
        mark = bodies.mark(bump.version, bump.decisions)
        ours = [it for it in found if it.number > (bump.number or 0) and it.body.rstrip().endswith(mark)]
        return ours[0] if ours and all(it.state != "open" for it in found) else None

    def _push(self, bump: Bump) -> bool:
        """Whether the branch now has the bump."""
        workshop, base, tips = self._workshop, self._repository.commit, self._branches.tips
        if bump.branch == self._repository.branch:
            raise InputError(f"{bump.branch} is the branch that is followed.", hint="Follow another.")
        if not making.fits(bump, workshop.repo, base):  # another run has just read a newer commit
            return False
        author = settings.commit_author() or _AUTHOR
        commit = workshop.commit(base, making.files_of(bump), bump.message, author, int(time.time()))
        if self._has_a_persons_commit(bump.branch):
            if self._is_below_the_tip(bump, commit):
                return True
            reason = f"{bump.branch} has a person's commit, which stays. Merge or delete that branch."
            reason += f" If that closes its request, {_AGAIN}" * bool(bump.number)
            self._save(bump, status="held", reason=reason)
            return False
        tip = tips.get(bump.branch)
        if not (tip and workshop.is_same_change(tip, commit) and not workshop.repo.is_ancestor(tip, base)):
            self._branches.push(bump.branch, commit)
            self._hub.progress(f"{bump.title}: pushed to {bump.branch}")
        self._save(bump, commit=tips[bump.branch])
        return True

    def _is_below_the_tip(self, bump: Bump, commit: str) -> bool:
        """Whether a person has built on this very change, so that there is nothing to push."""
        repo, tip = self._workshop.repo, self._branches.tips[bump.branch]
        is_there = bump.commit and repo.find(bump.commit) and repo.is_ancestor(bump.commit, tip)
        return bool(is_there) and self._workshop.is_same_change(bump.commit, commit)


@contextmanager
def _alone(hub: Hub, repository: int) -> Iterator[None]:
    while True:
        with hub.db.attempt_lock(repository) as is_held:
            if is_held:
                yield
                return
        hub.stopping.wait(0.2)
        hub.stop_if_asked()


def propose(hub: Hub, repository: int, only: str | None, faults: Collection[str]) -> None:
    """Nothing is pushed for a package in `faults`, whose rows may be out of date."""
    with _alone(hub, repository):
        with hub.db.read() as session:
            row = session.get_one(Repository, repository)
            loaded = select(Package.id, Package.name).join(Followed).where(Followed.status == "loaded")
            names = dict(session.execute(loaded.where(Followed.repository_id == repository)).all())
        if row.push and not row.removed_at:
            packages, wanted = defaultdict(list), beside(hub, [only] if only else [])
            for bump in (every := bumps.rows(hub, row, Bump.status.not_in(ENDED) | (Bump.sent != ""))):
                if not only or names.get(bump.package_id) in wanted:
                    packages[bump.package_id].append(bump)
            sound = {key for key, name in names.items() if name not in faults}
            with _Proposer(
                hub, row, sum(bool(it.number) and it.sent not in {"", _UNCONFIRMED} for it in every)
            ) as proposer:
                _each(hub, proposer, packages, sound)


def _each(hub: Hub, proposer: _Proposer, packages: dict[int, list[Bump]], sound: Collection[int]) -> None:
    problems: dict[int, str] = {}

    @contextmanager
    def attempt(package: int) -> Iterator[None]:
        hub.stop_if_asked()
        try:
            yield
        except Exception as error:  # noqa: BLE001 - one package's error must not stop the others
            hub.stop_if_asked()
            problems[package] = str(runs.as_failure(error))

    for package, rows in packages.items():
        with attempt(package):
            proposer.catch_up(rows)
    # What was pushed may have a request that the store has missed, which counts towards the cap.
    for package, rows in sorted(packages.items(), key=lambda it: not any(bump.commit for bump in it[1])):
        if package not in problems:
            with attempt(package):
                proposer.propose(rows, may_push=package in sound)
        for bump in rows:
            is_concerned = bump.sent or bump.status in FINISHED
            bumps.save(hub, bump, problem=problems.get(package, "") if is_concerned else "")
