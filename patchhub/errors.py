"""The few exceptions that the faces catch. A conflict or a failed build is data, not one of these."""

from typing import ClassVar


class PatchhubError(Exception):
    """A failure with its cause (`message`) and what to do next (`hint`)."""

    code: ClassVar[str] = "fault"
    exit_code: ClassVar[int] = 3

    def __init__(self, message: str, *, hint: str = "", details: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = details or {}

    def as_json(self) -> dict[str, object]:
        return {"error": self.code, "message": self.message, "hint": self.hint} | self.details

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class RefusedError(PatchhubError):
    """The request is sound, but no safe answer exists until a person acts."""

    code = "refused"
    exit_code = 1


class InputError(PatchhubError):
    """What the caller gave cannot be used."""

    code = "bad-input"
    exit_code = 2


class NotFoundError(InputError):
    """The caller named something that does not exist."""

    code = "not-found"


class ExistsError(InputError):
    """The caller tried to create something that exists already."""

    code = "exists"


class UnreachableError(PatchhubError):
    """An upstream or a registry did not answer."""

    code = "unreachable"


class StoppedError(BaseException):
    """The process is ending. Like KeyboardInterrupt, it passes every handler of failures."""
