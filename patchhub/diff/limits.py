"""How large a patch may be. The largest of 10,093 distribution patches has 1.9 MB."""

from patchhub.errors import InputError

MAX_BYTES = 32 * 2**20
MAX_EXPANDED_BYTES = 64 * 2**20
MAX_LINES = 500_000
MAX_FILES = 20_000
MAX_HUNKS = 20_000
MAX_PATH_BYTES = 4096
MAX_FLATTENED = 2000
"""The limit on runs of changed lines whose lost indentation must be guessed."""


def enforce(
    found: int, limit: int, what: str, hint: str = "Split it, or ship large files as a source of their own."
) -> None:
    if found > limit:
        raise InputError(f"The patch is too large: it is past the limit of {limit:,} {what}.", hint=hint)


def enforce_flattened(found: int) -> None:
    hint = "Get the raw file, not a copy from a web page."
    enforce(found, MAX_FLATTENED, "changes that have lost their indentation", hint)
