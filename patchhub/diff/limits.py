"""How large a patch may be. The largest of 10,093 distribution patches has 1.9 MB."""

from patchhub.errors import InputError

MAX_BYTES = 32 * 2**20
MAX_EXPANDED_BYTES = 64 * 2**20
MAX_LINES = 1_000_000
MAX_FILES = 20_000
MAX_HUNKS = 100_000
MAX_PATH_BYTES = 4096


def enforce(found: int, limit: int, what: str) -> None:
    if found > limit:
        raise InputError(
            f"The patch is too large: it is past the limit of {limit:,} {what}.",
            hint="Split it, or ship large files as a source of their own.",
        )
