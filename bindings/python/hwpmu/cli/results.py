"""A profile's table and exports, for `hwpmu profile` and `hwpmu report`."""

import os
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from .._error import Error
from .._kinds import FORMATS
from .._presenting import printable
from .._profile import Profile
from .._ranking import Ranking
from .arguments import JSON_SUFFIX
from .failure import Failure, UsageError
from .output import check_writable, complain, saving, show, tell, to_json, write_file
from .progress import showing_progress
from .result_flags import DEFAULT_ROWS, TABLES

SUFFIXES = (*(suffix for each in FORMATS.values() for suffix in each.suffixes), JSON_SUFFIX)


def check_outputs(args: Namespace) -> None:
    for path in args.output:
        if not path.lower().endswith(SUFFIXES):
            remedy = f"End it in one of: {' '.join(SUFFIXES)}"
            raise UsageError(f"the name '{path}' tells no format", remedy)
        check_writable(path)
        check_is_no_input(path, vars(args).get("recording"))


def check_is_no_input(path: str, *inputs: str | None) -> None:
    for each in filter(None, inputs):
        with suppress(OSError):
            if os.path.samefile(path, each):
                raise UsageError(f"'{path}' is the recording itself", "Give -o another name.")


class Results:
    """Gives all that was asked for. One output that fails does not cost the others."""

    def __init__(
        self, args: Namespace, profile: Profile, heading: str, facts: Mapping[str, object]
    ) -> None:
        self._args = args
        self._profile = profile
        self._heading = heading
        self._facts = facts

    def deliver(self, title: str) -> None:
        """`title` is the flame graph's, unless the user chose one."""
        steps: list[Callable[[], None]] = [self._print]
        steps += [partial(self._save, path, title) for path in self._args.output]
        failures: dict[Callable[[], None], Failure] = {}
        for step in steps:
            try:
                step()
            except Error as error:
                failures[step] = Failure(error.message, error.remedy, error.reason)
            except Failure as failure:
                failures[step] = failure
        if failures:
            *earlier, last = failures.values()
            for each in earlier:
                complain(each)
            last.is_after_result = steps[0] not in failures
            raise last

    def _choice(self, default_limit: int | None) -> tuple[int | None, str | None]:
        """The limit and the order."""
        args = self._args
        limit = default_limit if args.limit is None else args.limit or None
        return limit, args.sort and args.sort.replace("-", "_")

    def _rank(self, default_limit: int | None) -> Ranking[Any]:
        with showing_progress("Looking up names"):
            return self._profile._rank(TABLES[self._args.table], *self._choice(default_limit), None)

    def _text(self, default_limit: int | None) -> str:
        return f"{self._heading}\n{self._rank(default_limit)!r}\n"

    def _json(self) -> str:
        rows = self._rank(None)
        about = {"summary": rows.summary, "notes": self._profile.notes, "table": self._args.table}
        return to_json({**self._facts, **about, "caveat": rows.caveat, "rows": rows})

    def _print(self) -> None:
        if self._args.json:
            show(self._json())
        elif vars(self._args).get("command"):
            tell("\n" + self._text(DEFAULT_ROWS))
        else:
            show(self._text(DEFAULT_ROWS))

    def _save(self, path: str, title: str) -> None:
        args = self._args
        if path.lower().endswith(JSON_SUFFIX):
            write_file(path, self._json())
        elif path.lower().endswith(tuple(FORMATS["text"].suffixes)):
            # The library would write the table of functions, and not the chosen one.
            write_file(path, self._text(None))
        else:
            self._export(path, title if args.title is None else args.title)
        tell(f"hwpmu: wrote {printable(path)}")

    def _export(self, path: str, title: str) -> None:
        with showing_progress(f"Writing {printable(path)}"), saving(path):
            self._profile.save(
                path, weight=self._args.weight, title=title, module=self._args.module
            )
