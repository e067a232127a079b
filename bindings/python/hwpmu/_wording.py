"""Python's words for the calls and options that the library's errors mention."""

from __future__ import annotations

from collections.abc import Iterable
from contextvars import ContextVar

from . import _native as c

IN_PYTHON = {
    c.HWPMU_TERM_EVENT_LIST: "hwpmu.events()",
    c.HWPMU_TERM_METRIC_LIST: "hwpmu.metrics()",
    c.HWPMU_TERM_OPEN_SAMPLER: "hwpmu.open_sampler()",
    c.HWPMU_TERM_OPEN_LBR: "hwpmu.open_lbr()",
    c.HWPMU_TERM_OPEN_MEMORY: "hwpmu.open_memory()",
    c.HWPMU_TERM_DEBUG_LOG: 'a log at the level "debug"',
    c.HWPMU_TERM_USER_ONLY: "user_only=True",
    c.HWPMU_TERM_STACKS: "stacks=True",
    c.HWPMU_TERM_FIELD_ADDR: 'the field "addr"',
    c.HWPMU_TERM_FIELD_CALLCHAIN: 'the field "callchain"',
    c.HWPMU_TERM_FIELD_USER_REGS: 'the field "user_regs"',
    c.HWPMU_TERM_FIELD_USER_STACK: 'the field "user_stack"',
    c.HWPMU_TERM_IBS_OP: '"op"',
    c.HWPMU_TERM_IBS_FETCH: '"fetch"',
    c.HWPMU_TERM_LBR_CALLS: 'the kind "calls"',
    c.HWPMU_TERM_CQM_ROTATE: "rotate=True",
    c.HWPMU_TERM_CQM_TAKE: "take=True",
}

# The command puts its own here. A term that has no entry keeps the library's words.
vocabulary = ContextVar("vocabulary", default=IN_PYTHON)


def reworded(text: bytes, mentions: Iterable[tuple[int, int, int]]) -> str:
    """The mentions are each a term, its start and its length, in the order of the text."""
    words = vocabulary.get()
    for term, start, length in reversed(list(mentions)):
        if term in words:
            text = text[:start] + words[term].encode() + text[start + length :]
    return text.decode(errors="backslashreplace")
