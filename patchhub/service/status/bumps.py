"""The findings of a followed package's bumps."""

from collections.abc import Iterator, Sequence

from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.status.findings import Finding
from patchhub.store import queries
from patchhub.store.tables import Bump, Repository
from patchhub.upstream.locations import redact


def bump_findings(project: LoadedPackage, others: Sequence[Finding]) -> Iterator[Finding]:
    """A bump that waits for one of the `others` needs no finding of its own."""
    name, is_stuck = project.name, Bump.status.in_(("waiting", "held", "failed"))
    with project.hub.db.read() as session:
        rows = queries.select_all(
            session, Bump, is_stuck | (Bump.problem != ""), package_id=project.package.id
        )
        owners = {it.repository_id: session.get_one(Repository, it.repository_id) for it in rows}
    for bump in (it for it in rows if not owners[it.repository_id].removed_at):
        is_told = any(
            it.kind in {"conflict", "review", "moved"} and bump.version in it.versions for it in others
        )
        if bump.problem and owners[bump.repository_id].push:
            fault = Finding.of_fault(name, redact(f"Its bump cannot be proposed. {bump.problem}"))
        elif bump.status == "failed" and not project.package.problem:
            fault = Finding.of_fault(name, redact(f"Its bump cannot be made. {bump.reason}"))
        elif bump.inputs and (bump.status == "held" or (bump.status == "waiting" and not is_told)):
            fault = Finding.of_fault(name, redact(bump.reason))
            fault.kind, fault.next_step = "bump waits", f"patchhub bump show {name} {bump.version}"
        else:
            continue
        yield fault.model_copy(update={"versions": [bump.version]})
