"""The candidates of a carried patch as a person sees them, and `--accept PATCH:CANDIDATE`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from patchhub.rebase.candidates import ranking
from patchhub.rebase.candidates.ranking import CandidateBuild, Rank
from patchhub.rebase.outcome import DROP, Candidate, Outcome, Source

NAMES = (*get_args(Source), DROP.name)


@dataclass(frozen=True)
class Ranked:
    candidate: Candidate
    builds: Sequence[CandidateBuild] = ()

    @property
    def rank(self) -> Rank:
        it = self.candidate
        return ranking.rank(self.builds, is_drop=not it.patch, is_suggested=bool(it.sources))

    @property
    def summary(self) -> str:
        return ranking.summary(self.builds, is_drop=not self.candidate.patch)

    @property
    def is_proposed(self) -> bool:
        return self.rank < Rank.UNFOUNDED

    def as_json(self) -> dict[str, object]:
        it, build = self.candidate, next(iter(self.builds), CandidateBuild("untested"))
        return {
            "name": it.name,
            "sources": list(it.sources),
            "reason": it.reason,
            "doubts": list(it.doubts),
            "result": build.result,
            "summary": self.summary,
            "cures": list(build.cures),
            "errors": list(build.errors),
            "patch": it.patch.decode(errors="replace"),
        }


def describe_candidate(it: Mapping[str, Any]) -> list[str]:
    """The result of `Ranked.as_json` as lines of text."""
    lines = [it["summary"], *[it["reason"]] * bool(it["sources"])]
    for key, label in (("doubts", "doubt"), ("errors", "error"), ("cures", "cured")):
        lines += (f"{label}: {text}" for text in it[key])
    return [" ".join(line.split()) for line in lines]


def read_choices(accept: Iterable[str], patches: Collection[str]) -> dict[str, str]:
    """For each patch, the candidate that was named; empty for the first."""
    choices: dict[str, str] = {}
    for text in accept:
        name, _, which = text.rpartition(":")
        choices |= {name: which} if which in NAMES and name and text not in patches else {text: ""}
    return choices


def with_choice(outcome: Outcome, which: str) -> Outcome | None:
    """The verdict with the named candidate as its proposal. None if it has no such candidate."""
    if outcome.status not in {"review", "conflict"}:
        return outcome
    found = next((it for it in with_drop(outcome) if which in {it.name, *it.sources}), None)
    return outcome.proposing(found) if found else None


def with_drop(outcome: Outcome) -> Sequence[Candidate]:
    offered = outcome.offered
    return [*offered, DROP] if all(it.patch for it in offered) else offered
