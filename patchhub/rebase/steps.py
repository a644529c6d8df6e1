"""The names that a verdict's JSON gives to merge steps and checks. docs/rebasing.md describes each."""

from enum import StrEnum


class Step(StrEnum):
    # Safe: `SAFE_STEPS` in place/safe_steps.py. The last four are in place/files.py and place/placer.py.
    ALREADY_UPSTREAM = "already-upstream"
    THREE_WAY = "three-way"
    ADJACENT_LINES = "adjacent-lines"
    ANCHOR = "anchor"
    REFORMATTED = "reformatted"
    REWRAPPED = "rewrapped"
    OTHER_WORDS = "other-words"
    BLANK_LINES = "blank-lines"
    RENAMED_FILE = "renamed-file"
    MOVED = "moved"
    WHOLE_FILE = "whole-file"
    NOT_SHIPPED = "not-shipped"
    # Proposals: `PROPOSING_STEPS` in place/proposals.py. The last three come from the rest of place/.
    FIXED_DIFFERENTLY = "fixed-differently"
    OTHER_LAYOUT = "other-layout"
    BOTH_INSERTED = "both-inserted"
    WEAK_ANCHOR = "weak-anchor"
    SAME_LINE = "same-line"
    OVERRIDES = "overrides"
    CODE_GONE = "code-gone"
    OTHER_FUNCTION = "other-function"
    AMBIGUOUS_PLACE = "ambiguous-place"
    # Doubts about a merged hunk: `CHECKS` in checks/merged.py, and checks/names.py.
    RENAMED_IDENTIFIER = "renamed-identifier"
    MISSING_IDENTIFIER = "missing-identifier"
    CHANGED_ARGUMENTS = "changed-arguments"
    DUPLICATE = "duplicate"
    ADDED_ELSEWHERE = "added-elsewhere"
    NEW_PLACE = "new-place"
    NEW_CODE = "new-code"
    ENCLOSURE = "enclosure"
    # From upstream's history: weigh.py.
    UPSTREAM_COMMIT = "upstream-commit"
    LEFT_OUT = "left-out"
    # Conflicts.
    REWRITTEN = "rewritten"
    FILE_GONE = "file-gone"
    SUBMODULE = "submodule"
    OVERLAP = "overlap"


class PatchCheck(StrEnum):
    SYNTAX = "syntax"
    OTHER_FORM = "other-form"
    UNDONE = "undone"
    REPEATED = "repeated"
    MISPLACED = "misplaced"
