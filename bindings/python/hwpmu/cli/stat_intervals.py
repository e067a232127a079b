"""`hwpmu stat -I`: the counts of each interval, as soon as it ends."""

import contextlib
import errno
import os
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TextIO

from .._counters import Counters
from .._presenting import aligned
from .._reading import Row, topdown
from .failure import Failure
from .output import tell, to_json
from .run import Run
from .stat_lines import Line, cells_of, csv_line, fields_of
from .stat_results import Count, format_of, note_lines

HEADINGS = ["seconds", "event", "count", "", "rate", "", "status"]
# So that later intervals line up with the first.
LEAST_WIDTHS = [9, 0, 15, 2, 15, 4, 0]


class Intervals:
    """Give `tick` to the run's wait, and then call `finish`."""

    def __init__(
        self,
        args: Namespace,
        run: Run,
        counters: Counters,
        notes: list[str],
        stream: Callable[[str], object],
    ) -> None:
        self._args = args
        self._run = run
        self._counters = counters
        self._refusals = counters.refusals
        self._notes = notes
        self._stream = stream
        self._file: TextIO | None = None
        self._failure: OSError | None = None
        self._start: int | None = None
        self._last = 0
        self._due = 0.0
        self._before: dict[int, float] = {}

    def __enter__(self) -> "Intervals":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # Each write was flushed, and its failure noted.
                self._file.close()

    def tick(self) -> float | None:
        """The seconds until it is due again, or None once nobody reads any more."""
        if self._start is None:
            self._start = self._last = time.monotonic_ns()
            self._due = self._args.interval
        passed = (time.monotonic_ns() - self._start) / 1e9
        if passed >= self._due:
            # After Ctrl-Z, the intervals that were missed become one.
            self._due = (passed // self._args.interval + 1) * self._args.interval
            if not self._write(self._render(self._read())):
                return None
        return max(self._due - (time.monotonic_ns() - self._start) / 1e9, 0)

    def finish(self) -> Count:
        """Gives what is left of the last interval, and what holds for the whole run."""
        count = self._read()
        text = self._render(count)
        if format_of(self._args) == "table":
            verdict = f"{topdown(count.reading)}\n" if self._args.topdown else ""
            ending = verdict + note_lines(count.all_notes())
            text += ending and f"\n{ending}"
        self._write(text)
        if self._failure and self._failure.errno != errno.EPIPE:
            raise Failure(
                f"can't write {self._args.output}: {self._failure.strerror}", reason="system"
            )
        return count

    def _read(self) -> Count:
        return Count(self._run, self._counters.read(), self._refusals, self._notes)

    def _write(self, text: str) -> bool:
        if not self._args.output:
            return self._stream(text) is not False
        if not self._failure:
            try:
                # Not sooner, so that a command which can't start leaves an earlier file alone.
                self._file = self._file or _open(self._args.output)
                self._file.write(text)
                self._file.flush()
                return True
            except OSError as error:
                self._failure = error
        if self._failure.errno != errno.EPIPE:
            tell(text)
        return False

    def _line(self, index: int, row: Row, seconds: float) -> Line:
        total = row.value.value
        if row.gauge:
            is_metric = row.rate.unit == row.value.unit
            return Line(row.name, row.rate if is_metric else row.value, True, seconds)
        growth = None
        if total is not None:
            if row.rate.value is not None:
                growth = max(total - self._before.get(index, 0), 0)
            self._before[index] = total
        return Line(row.name, replace(row.rate, value=growth, unit=row.value.unit), False, seconds)

    def _render(self, count: Count) -> str:
        now = count.reading.time
        start = now if self._start is None else self._start
        is_first = self._last == start or self._start is None
        seconds, passed = max(now - self._last, 1) / 1e9, (now - start) / 1e9
        self._last = now
        lines = [self._line(index, row, seconds) for index, row in enumerate(count.totals)]
        form = format_of(self._args)
        if form == "table":
            return _table(passed, lines, is_first)
        if form == "csv":
            rows = (fields_of(x, self._refusals.get(x.name), with_spread=False) for x in lines)
            return "".join(
                csv_line([f"{passed:.9f}", *row], self._args.field_separator) for row in rows
            )
        document = {
            "elapsed": passed,
            "seconds": seconds,
            "notes": count.all_notes(),
            "refused": count.refused(),
            "counts": [{"name": line.name, "value": line.value} for line in lines],
            "rows": count.reading.rows,
        }
        return "".join(map(str.lstrip, to_json(document).split("\n"))) + "\n"


def _open(path: str) -> TextIO:
    """To open /dev/stdout anew would empty the log that it appends to."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return open(os.dup(descriptor), "w", encoding="utf-8")
    return open(path, "w", encoding="utf-8")


def _table(passed: float, lines: Sequence[Line], with_headings: bool) -> str:
    ruler = ["-" * width for width in LEAST_WIDTHS]
    rows = [[f"{passed:.3f}", *cells_of(line)] for line in lines]
    text = aligned([ruler, HEADINGS, *rows], right={0, 2, 4})
    return text.split("\n", 1 if with_headings else 2)[-1]
