"""The one exception."""

from __future__ import annotations

import errno as codes
import re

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

    def __str__(self) -> str:
        return f"{self.message}\n{self.remedy}" if self.remedy else self.message

    def __reduce__(self) -> tuple[type[Error], tuple[object, ...]]:
        return type(self), (self.errno, self.message, self.reason, self.remedy)


# The library's texts name its C calls and constants.
IN_PYTHON = {
    r"hwpmu_event_iter\(\)": "hwpmu.events()",
    r"hwpmu_(open_[a-z]+)\(\)": "hwpmu.{}()",
    r"HWPMU_(?:CQM|PROFILE)_([A-Z_]+)": "{}=True",
    r"HWPMU_(?:LIVE_(?=STACKS)|TARGET_)([A-Z_]+)": "{}=True",
    r"HWPMU_FIELD_([A-Z_]+)": 'the field "{}"',
    r"HWPMU_IBS_(OP|FETCH)": '"{}"',
    r"HWPMU_LOG_(DEBUG)": 'the level "{}"',
}


def in_python(text: str) -> str:
    def reword(found: re.Match[str]) -> str:
        return IN_PYTHON[found.re.pattern].format(*map(str.lower, found.groups()))

    for pattern in IN_PYTHON:
        text = re.sub(pattern, reword, text)
    return text


def from_library(errno: int, message: str, reason: str, remedy: str) -> Error:
    return Error(errno, in_python(message), reason, in_python(remedy))


def bad_input(message: str, remedy: str = "") -> Error:
    return Error(codes.EINVAL, message, "bad_input", remedy)


def bad_state(message: str, remedy: str = "") -> Error:
    return Error(codes.EBUSY, message, "bad_state", remedy)
