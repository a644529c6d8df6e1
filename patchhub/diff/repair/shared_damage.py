"""Damage found in one file of a patch, which the other files probably share."""

import re
from collections.abc import Sequence

from patchhub.diff.limits import enforce_flattened
from patchhub.diff.model import ADDED, CUT_SHORT, FilePatch, Hunk
from patchhub.diff.repair.file import ESCAPED, Patched, has_id
from patchhub.diff.repair.tabs import has_terminal_stops
from patchhub.diff.repair.whitespace import EXPANDED, FLATTENED
from patchhub.diff.result import ApplyResult, ends_within_hunk, misfit

_TRACES = {FLATTENED: rb"(?m)^ [^*\s]", EXPANDED: rb"(?m)^  ", ESCAPED: rb"&(?:lt|gt|amp|quot);"}


class SharedDamage:
    def __init__(self, change: ApplyResult) -> None:
        self.change = change
        self.flattened = 0
        self.unverified: list[tuple[str, FilePatch]] = []
        self.untabbed: dict[tuple[Hunk, ...], str] = {}
        self.contradicted: list[str] = []
        """The paths that had the old blob id, and do not get the new one."""

    def note(self, part: FilePatch, data: bytes, result: Patched) -> None:
        path = part.paths[0]
        proof = " (the blob id confirms it)" if result.verified else ""
        self.change.repairs += [f"{path}: {repair}{proof}" for repair in result.repairs]
        self.change.damage.update(result.repairs)
        self.flattened += result.blocks if FLATTENED in result.repairs else 0
        enforce_flattened(self.flattened)
        if result.verified or part.new_path is None:
            return
        if part.new_id and (has_id(data, part.old_id) or part.old_path is None):
            self.contradicted.append(path)
            edited = f"{path} does not get the blob id on its index line. Was the patch edited?"
            if not (part.hunks and part.hunks[-1].open_ended):
                self.change.warnings.append(edited)
            elif part.is_unsigned:
                self.change.sign_of_cut(
                    f"{path} does not get the blob id on its index line, and the mail has no signature. "
                    + CUT_SHORT
                )
            else:  # an edit by hand looks the same
                self.change.alert(f"{edited} {CUT_SHORT}")
        elif result.stops_early:
            self.change.sign_of_cut(ends_within_hunk(path))
        elif part.unended and not part.hunks[-1].trailing:
            self.change.warnings.append(
                f"The patch has no final newline. Check that the last line of {path} is whole."
            )
        if _TRACES.keys().isdisjoint(result.repairs):
            self.unverified.append((path, part))
        elif FLATTENED in result.repairs or EXPANDED in result.repairs:
            self.change.warnings.append(f"No blob id confirms the whitespace of the lines added to {path}.")

    def check(self, parts: Sequence[FilePatch]) -> None:
        """Check the unverified files for the damage seen in others, even where no old line shows it."""
        seen = self.change.damage & _TRACES.keys()
        if any(hunk.is_bare for part in parts for hunk in part.hunks):
            seen.add(FLATTENED)
        if FLATTENED in seen and self.contradicted:
            raise misfit(
                self.contradicted[0],
                "is ambiguous: the patch lost its indentation, and no repair gives the blob id",
            )
        for path, part in self.unverified:
            added = b"".join(text for hunk in part.hunks for kind, text in hunk.lines if kind == ADDED)
            traces = {damage for damage, trace in _TRACES.items() if re.search(trace, added)}
            # A file that is itself a diff has lines with one leading space.
            is_flat = FLATTENED in traces and not re.search(rb"(?m)  |\t|^@@ -", added)
            if is_flat and (FLATTENED in seen or (part.old_path is None and part.new_id)):
                raise misfit(
                    path, "is ambiguous: the patch lost its indentation, and nothing shows what it was"
                )
            if is_flat and part.old_path is None:
                self.change.warnings.append(f"{path} is indented by one space. Was the patch pasted?")
            old = self.change.before.get(path)
            uses_tabs = old is not None and b"\n\t" in old.data and b"\n  " not in old.data
            if EXPANDED in traces and b"\t" not in added and (uses_tabs or EXPANDED in seen):
                self.change.warnings.append(f"The lines added to {path} may have lost their tabs.")
                if EXPANDED in seen and path not in self.contradicted and has_terminal_stops(added):
                    self.untabbed[part.hunks] = path
            if ESCAPED in traces & seen:
                raise misfit(
                    path, "is ambiguous: its added lines have HTML entities, as the damaged lines do"
                )
            if ESCAPED in traces and not re.search(rb"[<>]", added):
                self.change.warnings.append(
                    f"The lines added to {path} have HTML entities. Is that intended?"
                )
