"""The one exception."""

from __future__ import annotations

import errno as codes
from collections.abc import Sequence

from . import _native as c
from ._wording import reworded

__all__ = ["Error"]


class Error(OSError):
    """A failure, with its cause and the smallest thing that would mend it.

    `reason` is stable, such as "no_hardware" or "bad_input"; `message` names the thing at fault;
    `remedy` may be empty.
    """

    __module__ = "hwpmu"

    def __init__(self, errno: int, message: str, reason: str = "system", remedy: str = "") -> None:
        super().__init__(errno, message)
        self.message = message
        self.reason = reason
        self.remedy = remedy
        self._cause = message

    def __str__(self) -> str:
        return f"{self.message}\n{self.remedy}" if self.remedy else self.message

    def __reduce__(self) -> tuple[type[Error], tuple[object, ...]]:
        return type(self), (self.errno, self.message, self.reason, self.remedy)


def from_library(
    errno: int,
    reason: str,
    texts: tuple[bytes, bytes],
    mentions: Sequence[tuple[int, int, int, int]],
    cause_start: int,
) -> Error:
    """From the fields of a hwpmu_error."""
    message, remedy = (
        reworded(text, ((term, start, size) for term, of, start, size in mentions if of == which))
        for which, text in zip((c.HWPMU_IN_MESSAGE, c.HWPMU_IN_REMEDY), texts, strict=True)
    )
    error = Error(errno, message, reason, remedy)
    error._cause = message[len(reworded(texts[0][:cause_start], ())) :]
    return error


def bad_input(message: str, remedy: str = "") -> Error:
    return Error(codes.EINVAL, message, "bad_input", remedy)


def bad_state(message: str, remedy: str = "") -> Error:
    return Error(codes.EBUSY, message, "bad_state", remedy)
