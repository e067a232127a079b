"""Failures and exit statuses of the command."""

from .. import _native as c
from .._wording import IN_PYTHON

FAILED = 1
BAD_USAGE = 2
# As env and timeout have them, so that they differ from a measured command's usual statuses.
FAILED_AROUND_COMMAND = 125
COMMAND_CANNOT_RUN = 126
COMMAND_NOT_FOUND = 127
KILLED_BY_SIGNAL = 128

# The command's words for what the library's errors mention.
IN_COMMAND = IN_PYTHON | {
    c.HWPMU_TERM_EVENT_LIST: "'hwpmu list'",
    c.HWPMU_TERM_METRIC_LIST: "'hwpmu list'",
    c.HWPMU_TERM_OPEN_SAMPLER: "'hwpmu profile'",
    c.HWPMU_TERM_OPEN_LBR: "'hwpmu profile --branches'",
    c.HWPMU_TERM_OPEN_MEMORY: "'hwpmu profile --memory'",
    c.HWPMU_TERM_DEBUG_LOG: "'strace -v -e perf_event_open'",
    c.HWPMU_TERM_EVENT: "--event",
    c.HWPMU_TERM_SEARCH_PATH: "--search-path",
    c.HWPMU_TERM_FIELD_ADDR: "their addresses ('hwpmu record -e page-faults --table fields')",
}


class Failure(Exception):
    """Ends the command with a message and a remedy."""

    def __init__(
        self, message: str, remedy: str = "", reason: str = "bad_input", status: int | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy
        self.reason = reason
        self.status = status
        self.is_after_result = False


class UsageError(Failure):
    """The command line is wrong."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy, status=BAD_USAGE)
