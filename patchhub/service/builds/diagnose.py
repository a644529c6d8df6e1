"""Match a build log against the errors that stored patches are known to fix."""

from sqlalchemy import select

from patchhub.builder.symptoms import rank
from patchhub.files import decode_text
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View, patch_view
from patchhub.store import queries
from patchhub.store.tables import Package, Patch
from patchhub.upstream.locations import redact_json

_MOST = 20


class Suspect(View):
    package: str
    patch: str
    when: str
    retired_from: str
    why: str
    score: float
    symptom: str
    line: str


class Diagnosis(View):
    matches: list[Suspect]


def diagnose(hub: Hub, log: bytes) -> Diagnosis:
    with hub.db.read() as session:
        symptoms = redact_json(queries.symptoms(session))
    ranked, matches = rank(decode_text(log, "replace"), symptoms)[:_MOST], []
    with hub.db.read() as session:
        rows = select(Package.name, Patch).join(Patch).where(Patch.id.in_([match.key for match in ranked]))
        found = {patch.id: (package, patch) for package, patch in session.execute(rows)}
    for match in ranked:
        package, patch = found[match.key]
        matches.append(
            Suspect(
                package=package,
                patch=patch.name,
                when=patch.when,
                retired_from=patch.retired_from,
                why=patch_view(patch).why,
                score=match.score,
                symptom=match.symptom,
                line=match.line,
            )
        )
    return Diagnosis(matches=matches)
