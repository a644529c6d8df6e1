"""`--verify` for a patch that needs a person: compile each of its candidates, and order them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from patchhub.builder import Build
from patchhub.conditions.logic import at_version
from patchhub.diff import MisfitError, read_patch
from patchhub.errors import PatchhubError
from patchhub.packaging import candidate_builds
from patchhub.packaging.carry import Carried, CarriedPatch, Release
from patchhub.packaging.choices import Ranked, with_drop
from patchhub.packaging.compiling import absent_sources, build_patched
from patchhub.packaging.model import Definition
from patchhub.packaging.refresh.options import RefreshOptions
from patchhub.packaging.refresh.verify import canonical_patches, holds, options_for
from patchhub.rebase.candidates.ranking import CandidateBuild
from patchhub.rebase.history.find_base import PatchInput
from patchhub.rebase.outcome import Candidate


@dataclass
class Ranker:
    definition: Definition
    asked: RefreshOptions
    progress: Callable[[str], None]
    _ranked: dict[str, list[Ranked]] = field(default_factory=dict)

    def settle(
        self,
        carry: Callable[[Mapping[str, str]], Carried],
        accept: Mapping[str, str],
    ) -> list[CarriedPatch]:
        """Carry with the named candidates. A patch that is accepted without one gets the best."""
        choices = {name: which for name, which in accept.items() if which}
        while True:
            steps, target, base = carry(choices)
            for step in steps:
                if step.stuck and step.outcome and step.status == step.outcome.status:
                    name = step.entry.name
                    if name not in self._ranked:
                        self._ranked[name] = self._rank(step, steps, target, base)
                    best = self._ranked[name][0]
                    if name in accept and name not in choices and best.is_proposed:
                        choices[name] = best.candidate.name
                        break
                    step.offer(self._ranked[name])
            else:
                return steps

    def _rank(
        self, step: CarriedPatch, steps: Sequence[CarriedPatch], target: Release, base: Release | None
    ) -> list[Ranked]:
        candidates = with_drop(step.outcome) if step.outcome else []
        try:
            if holds(step.when, self.asked.axes):
                builds = self._builds(step, candidates, steps, target, base)
            else:
                reason = f"This build does not get the patch, which is for `{step.when}`."
                builds = [CandidateBuild("untested", reason)] * len(candidates)
        except MisfitError as error:
            builds = [CandidateBuild("untested", error.message)] * len(candidates)
        except (PatchhubError, OSError) as error:
            builds = [CandidateBuild("error", str(error))] * len(candidates)
        ranked = (Ranked(it, [build]) for it, build in zip(candidates, builds, strict=True))
        return sorted(ranked, key=lambda it: it.rank)

    def _builds(
        self,
        step: CarriedPatch,
        candidates: Sequence[Candidate],
        steps: Sequence[CarriedPatch],
        target: Release,
        base: Release | None,
    ) -> list[CandidateBuild]:
        files = {*step.paths, *(path for it in candidates for path in it.after)}
        others = [it for it in steps if it is step or holds(it.when, self.asked.axes)]

        def build(candidate: bytes, label: str) -> Build:
            own = PatchInput(step.entry.name, read_patch(candidate), 1) if candidate else None
            return self._build(target, [own if it is step else it.new for it in others], files, label)

        without = build(b"", f"without {step.entry.name}")
        found = []
        for it in candidates:
            if it.patch:
                built = build(it.patch, f"{step.entry.name}:{it.name}")
                found.append(candidate_builds.of_patch(built, without))
            else:
                drop = partial(candidate_builds.of_drop, without, files)
                found.append(drop(self._symptoms(step, steps, base) if drop(()).result == "passed" else ()))
        if absent := absent_sources(target[1], options_for(self.definition, target[0], self.asked)):
            lacking = CandidateBuild(
                "untested", f"It was built without {absent[0]}, which the real build has."
            )
            return [it if it.result == "failed" and without.result == "passed" else lacking for it in found]
        return found

    def _symptoms(self, step: CarriedPatch, steps: Sequence[CarriedPatch], base: Release | None) -> list[str]:
        """The errors that the patch cures on its base. Only a drop that compiles is worth these builds."""
        if base is None:
            return []
        version, scheme = self.definition.version or base[0], self.definition.scheme
        # A later patch may depend on this one, and then the base cannot be built without it.
        with suppress(PatchhubError):
            used = [
                it
                for it in steps
                if it is step or holds(at_version(it.entry.when, version, scheme), self.asked.axes)
            ]
            name, build = step.entry.name, partial(self._build, base, files=step.paths)
            without = build([it.old for it in used if it is not step], label=f"{base[0]} without {name}")
            if without.result == "failed":
                return candidate_builds.cured(
                    build([it.old for it in used], label=f"{base[0]} with {name}"), without
                )
        return []

    def _build(
        self, release: Release, patches: Sequence[PatchInput | None], files: set[str], label: str
    ) -> Build:
        (version, tree), definition = release, self.definition
        options = replace(options_for(definition, version, self.asked), also=files)
        self.progress(f"Compiling {label}.")
        return build_patched(
            tree,
            canonical_patches(definition, version, tree, patches, self.asked.axes),
            options,
            self.progress,
        )
