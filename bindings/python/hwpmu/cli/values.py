"""Turns the words of a command line into values, or says what is wrong with them."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable

SECONDS_IN = {"": 1.0, "s": 1.0, "ms": 1e-3, "m": 60.0, "h": 3600.0}


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    """A reader of decimal and 0x numbers in a range."""

    def read(text: str) -> int:
        try:
            number = int(text, 16 if text.strip().lower().startswith("0x") else 10)
        except ValueError:
            raise ArgumentTypeError(f"'{text}' is not a whole number") from None
        if not lowest <= number <= highest:
            raise ArgumentTypeError(f"{text} is not between {lowest} and {highest}")
        return number

    return read


def process_ids(text: str) -> int | list[int]:
    """One id, or several that commas or white space split, as pgrep and pidof give them."""
    words = re.split(r"\s*,\s*|\s+", not_empty(text).strip())
    ids = list(dict.fromkeys(map(whole_number(1, 2**31 - 1), words)))
    return ids if len(ids) > 1 else ids[0]


def duration(text: str) -> float:
    """Seconds, from "2", "0.5", "500ms", "5m" or "1h"."""
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*(|ms|s|m|h)\s*", text.lower())
    if not match or float(match[1]) == 0:
        raise ArgumentTypeError(f"'{text}' is not a time such as 2, 0.5, 500ms or 5m")
    return float(match[1]) * SECONDS_IN[match[2]]


def word(text: str) -> str:
    """One of a list of choices, in any case."""
    return text.strip().lower()


def not_empty(text: str) -> str:
    """Refuses what an unset shell variable gives, which would otherwise mean the default."""
    if not text.strip():
        raise ArgumentTypeError("it is empty")
    return text
