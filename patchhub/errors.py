"""The errors that the CLI, API and dashboard report. A conflict or a failed build is data, not an error."""

from collections.abc import Mapping
from typing import Any


class ExplainedError(Exception):
    """A failure with its cause (`message`) and what to do next (`hint`)."""

    code = "fault"
    exit_code = 3

    def __init__(self, message: str, *, hint: str = "", details: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = details or {}

    def as_json(self) -> dict[str, object]:
        return {"error": self.code, "message": self.message, "hint": self.hint} | self.details

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class StoreError(ExplainedError):
    """The database is unreachable or full. That says nothing about a package, so it is never a verdict."""

    code = "database"


class PatchhubError(ExplainedError):
    """A failure of the work itself, which may be stored as its outcome."""


class RefusedError(PatchhubError):
    """The request is valid, but there is no safe answer until a person acts."""

    code = "refused"
    exit_code = 1


class StaleError(RefusedError):
    """The resource has changed since the caller read it."""

    code = "stale"


class InputError(PatchhubError):
    """The caller's input cannot be used."""

    code = "bad-input"
    exit_code = 2


class NotFoundError(InputError):
    """The caller named something that does not exist."""

    code = "not-found"


class ExistsError(InputError):
    """The caller tried to create something that exists already."""

    code = "exists"


class UnauthorizedError(InputError):
    """The caller gave no valid token."""

    code = "unauthorized"

    @classmethod
    def of(cls, cause: str) -> "UnauthorizedError":
        return cls(cause, hint="Send `Authorization: Bearer TOKEN`; `patchhub token create NAME` makes one.")


class ForbiddenError(InputError):
    """The caller's role does not allow it."""

    code = "forbidden"


class UnreachableError(PatchhubError):
    """An upstream or a registry did not answer."""

    code = "unreachable"


class StoppedError(BaseException):
    """The process is shutting down, or the run was cancelled. `except Exception` does not catch this."""


_BY_CODE = {
    kind.code: kind
    for base in (RefusedError, InputError, UnreachableError)
    for kind in (base, *base.__subclasses__())
} | {"unavailable": InputError, "misfit": RefusedError, "already-applied": RefusedError}
_HTTP_STATUS = {
    "bad-input": 400,
    "unavailable": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not-found": 404,
    "exists": 409,
    "refused": 409,
    "stale": 412,
    "unreachable": 502,
    "database": 503,
}


def http_status(error: ExplainedError) -> int:
    return _HTTP_STATUS.get(error.code, 409 if isinstance(error, RefusedError) else 500)


def from_json(data: Mapping[str, Any], unknown: type[PatchhubError] = PatchhubError) -> PatchhubError:
    """Rebuild an error from the output of `as_json`."""
    details = {key: value for key, value in data.items() if key not in {"error", "message", "hint"}}
    error = _BY_CODE.get(data["error"], unknown)(data["message"], hint=data["hint"], details=details)
    error.code = data["error"]
    return error
