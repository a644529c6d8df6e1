"""One patch on one release: call the rebase engine, and store its verdict."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from sqlalchemy import delete

from patchhub.diff import MisfitError, Substitution, read_patch, relocate, render, substitute
from patchhub.diff.tree import Files
from patchhub.errors import InputError, PatchhubError
from patchhub.packaging.series import apply_served, same_result
from patchhub.rebase import Outcome, PatchOnBase, Rebaser
from patchhub.rebase.candidates.propose import Proposer
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import as_json
from patchhub.service.packages.mounts import Mount, mount
from patchhub.service.patches.revisions import Draft
from patchhub.store import queries
from patchhub.store.columns import storable
from patchhub.store.tables import Anchor, Patch, Release, Revision, Verdict
from patchhub.upstream.git.cross_check import check_with_git

SERVED = ("clean", "rebased")


@dataclass(frozen=True)
class VerdictInput:
    """A patch, from one anchor, on a release with the patches before it applied."""

    patch: Patch
    anchor: Anchor
    release: Release
    tree: Mount
    former: tuple[Anchor, ...] = ()
    """The earlier anchors that this one replaced."""
    decided_on: Mount | None = None
    """The tree on which a person made this anchor."""


class VerdictMaker:
    def __init__(self, project: LoadedPackage, proposers: Sequence[Proposer] = ()) -> None:
        self.project, self._proposers = project, proposers
        self._rebasers: dict[str, Rebaser] = {}
        self._content = lru_cache(maxsize=256)(self._read)
        self._bases: set[tuple[str, str]] = set()

    def outcome(self, given: VerdictInput) -> Outcome:
        """The engine's answer, with paths from the package's top."""
        if given.anchor.substitutions:
            return substitution_outcome(given)
        outcome = self._rebase(given)
        for former in given.former if outcome.status in {*SERVED, "upstreamed"} else ():
            if doubted := self._with_omissions(given, former, outcome):
                return doubted
        return outcome

    def _with_omissions(self, given: VerdictInput, former: Anchor, outcome: Outcome) -> Outcome | None:
        """An accepted patch omits hunks that its release already contained. Another release may need them.

        That happens after a revert, beyond a backport, and without an earlier patch that has them.
        A hunk that would have applied on the accepted patch's own tree was left out on purpose.
        """

        def rest(tree: Mount, changes: Files) -> tuple[Outcome, set[tuple[str, int]]]:
            left = self._rebase(VerdictInput(given.patch, former, given.release, tree.changed(changes)))
            return left, {(hunk.path, hunk.line) for hunk in left.hunks if hunk.status in SERVED}

        made = outcome.after if outcome.status in SERVED else {}
        left, hunks = rest(given.tree, made)
        if hunks and (tree := given.decided_on):
            hunks -= rest(tree, self._rebase(replace(given, tree=tree)).after)[1]
        if not hunks:
            return None
        after = {**made, **left.after} if left.status in SERVED else made
        before = {path: given.tree.read(path) for path in after}
        path, line = min(hunks)
        reason = (
            f"The form for {given.anchor.base} leaves out the hunk at {path}:{line} of the one for "
            f"{former.base}, which was not needed there but applies here. "
            f"The proposal {'has it again' if left.status in SERVED else 'lacks it too'}."
        )
        patch = (
            render(before, after, read_patch(outcome.patch).message if outcome.patch else b"")
            if after
            else b""
        )
        check_with_git(patch, before, after)
        return Outcome("review", reason, patch, before, after)

    def _rebase(self, given: VerdictInput) -> Outcome:
        tree, anchor, revision = given.tree, given.anchor, given.anchor.revision
        if revision is None:
            raise PatchhubError(anchor.problem or f"{given.patch.name} has not been fetched yet.")
        data, before = self._content(revision)
        first = given.patch.anchors[0]
        carried = PatchOnBase(
            relocate(data, tree.path, tree.folder),
            tree.to_repo(before),
            self._base(given, revision.base, revision.base_commit),
            pulls=(first.pull,) if first.pull and not first.reverse else (),
            is_approved=not (anchor is first or anchor.packaged),
        )
        outcome = tree.carry(self._rebaser(given), carried)
        try:
            return replace(
                outcome,
                patch=data
                if outcome.status == "clean"
                else outcome.patch and relocate(outcome.patch, tree.folder, tree.path),
                before=tree.to_package(outcome.before),
                after=tree.to_package(outcome.after),
                marked=tree.to_package(outcome.marked),
            )
        except InputError:
            if outcome.status == "upstreamed":
                return replace(outcome, before={}, after={})
            return Outcome("conflict", f"Upstream moved the patched code out of {tree.folder}.")

    def _read(self, revision: Revision) -> tuple[bytes, Files]:
        with self.project.hub.db.read() as session:
            return queries.blob(session, revision.sha256), queries.files(session, revision.preimages)

    def verdict(self, given: VerdictInput, key: str) -> tuple[Verdict, Files | None]:
        """The verdict, and the patched files. The caller stores a verdict that has no new revision."""
        anchor, release = given.anchor, given.release
        outcome = self.outcome(given)
        files = _check_reproduces(outcome, given) if outcome.status in SERVED else None
        verdict = Verdict(
            patch_id=given.patch.id,
            key=key,
            status=outcome.status,
            reason=storable(outcome.reason),
            evidence=as_json(outcome.evidence()),
            paths=sorted({*outcome.after, *outcome.marked}),
            revision=None,
        )
        if outcome.conflicts:
            verdict.evidence["conflicts"] = [it.key for it in outcome.conflicts]
        if outcome.status == "clean" and anchor.revision:
            verdict.revision_id, verdict.revision = anchor.revision.id, anchor.revision
        elif outcome.patch:
            kind = {"clean": "rendered", "review": "proposed"}.get(outcome.status, "rebased")
            draft = Draft(
                kind, outcome.patch, outcome.before, release.version, given.tree.commit, anchor.revision
            )
            verdict = self.store(release, [verdict], (draft, given.patch))[0]
        elif outcome.status in {"review", "conflict"} and outcome.before:
            with self.project.hub.db.write() as session:  # so that a page can show what upstream changed
                verdict.evidence["files"] = as_json(queries.put_files(session, outcome.before))
        return verdict, files

    def store_error(self, patch: Patch, release: Release, key: str, error: PatchhubError) -> Verdict:
        """Store an error for the dashboard. The next attempt replaces it."""
        verdict = Verdict(
            patch_id=patch.id,
            key=key,
            status="error",
            reason=storable(str(error)),
            evidence={},
            paths=[],
            revision=None,
        )
        return self.store(release, [verdict])[0]

    def store(
        self, release: Release, verdicts: Sequence[Verdict], draft: tuple[Draft, Patch] | None = None
    ) -> list[Verdict]:
        """Store them in one transaction. Where another process was quicker, its verdict is returned."""
        hub = self.project.hub
        ours = (Verdict.release_id == release.id) & Verdict.key.in_([it.key for it in verdicts])
        with hub.db.write() as session:
            taken = {it.key: it for it in queries.select_all(session, Verdict, ours)}
            if any(it.status == "error" for it in taken.values()):
                session.execute(delete(Verdict).where(ours, Verdict.status == "error"))
                taken = {key: it for key, it in taken.items() if it.status != "error"}
            new = [it for it in verdicts if it.key not in taken]
            for verdict in new:
                verdict.release_id, verdict.created_by = release.id, hub.actor
                if draft:
                    verdict.revision = revision = draft[0].store(session, draft[1], hub.actor)
                    verdict.revision_id = revision.id
            session.add_all(new)
        return [taken.get(it.key, it) for it in verdicts]

    def _base(self, given: VerdictInput, version: str, commit: str) -> str | None:
        """The base commit, fetched again if need be: a verdict must not depend on the cache."""
        if (given.patch.source, commit) in self._bases:
            return commit
        release = self.project.known(version)
        if release and not given.tree.repo.find(commit):
            with suppress(PatchhubError):  # upstream may have removed it; the pre-images suffice
                mount(self.project, release, given.patch.source)
        if (found := given.tree.repo.find(commit)) == commit:
            self._bases.add((given.patch.source, commit))
        return found

    def _rebaser(self, given: VerdictInput) -> Rebaser:
        source, repo = given.patch.source, given.tree.repo
        if source not in self._rebasers:
            project = self.project
            named = {release.version for release in project.watched()}
            releases = [
                (release.version, commit)
                for release in project.releases
                if release.version in named or project.scheme.is_final(release.version)
                if (commit := release.sources.get(source, {}).get("commit") if source else release.commit)
                if repo.find(commit)
            ]
            self._rebasers[source] = Rebaser(repo, releases, proposers=self._proposers)
        return self._rebasers[source]


def substitution_outcome(given: VerdictInput) -> Outcome:
    anchor, tree = given.anchor, given.tree
    rules = [Substitution(tuple(rule["files"]), rule["old"], rule["new"]) for rule in anchor.substitutions]
    directory = posixpath.join(tree.path, anchor.directory).strip("/")
    try:
        done = substitute(rules, tree, version=given.release.version, directory=directory)
    except MisfitError as error:
        return Outcome("conflict", error.message)
    check_with_git(done.canonical, done.before, done.after)
    return Outcome("clean", "Every text to replace is there.", done.canonical, done.before, done.after)


def _check_reproduces(outcome: Outcome, given: VerdictInput) -> Files:
    """A patch is served only if applying it gives the files that the engine merged."""
    tree = given.tree
    try:
        files = apply_served(outcome.patch or b"", tree)
    except PatchhubError:
        files = None
    if files is None or not same_result(tree, files, outcome.after):
        raise PatchhubError(
            f"The rebased {given.patch.name} does not reproduce its own merge.",
            hint="This is a fault in patchhub; please report it. `patchhub edit` lets you rebase it by hand.",
        )
    return files
