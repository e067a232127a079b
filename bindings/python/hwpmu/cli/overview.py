"""Several short tables of one profile, for the verbs of the units that sample."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._error import Error
from .._presenting import printable
from .._ranking import Ranking
from .output import to_json
from .progress import showing_progress
from .result_flags import TABLES
from .results import Results
from .sampled import Sampled

SECTION_ROWS = 10


@dataclass(frozen=True)
class Section:
    name: str  # in JSON
    title: str
    table: str
    order: str | None = None
    figures: str = ""  # A row is left out if all of these fields are zero or unknown.


def _unique(lines: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(lines))


class Overview(Results):
    """As `Results`, with `sections` in place of the one table, unless the user chose that."""

    def __init__(self, args: Namespace, sampled: Sampled, sections: Sequence[Section]) -> None:
        super().__init__(args, sampled.profile, sampled.heading, sampled.facts)
        self._sections = () if args.names_table or args.sort else sections

    def _rank_section(self, section: Section, limit: int | None) -> Ranking[Any] | str:
        """The rows, or why there are none."""
        kind = TABLES[section.table]
        try:
            rows = self._profile._rank(kind, limit, section.order, None)
        except Error as error:
            if error.reason != "empty" or section is self._sections[0]:
                raise
            return error.message
        if not (figures := section.figures.split()):
            return rows
        count = sum(1 for row in rows if any(vars(row)[name] for name in figures))
        if count in (0, len(rows)):
            return rows if count else "no sample shows any"
        return self._profile._rank(kind, count, section.order, None)

    def _rank_all(self, default_limit: int | None) -> Mapping[Section, Ranking[Any] | str]:
        limit = default_limit if self._args.limit is None else self._args.limit or None
        with showing_progress("Looking up names"):
            return {section: self._rank_section(section, limit) for section in self._sections}

    def _text(self, default_limit: int | None) -> str:
        if not self._sections:
            return super()._text(default_limit)
        above, tables = [], []
        for section, rows in self._rank_all(default_limit and SECTION_ROWS).items():
            if isinstance(rows, str):
                tables.append(f"{section.title}: {printable(rows)}")
                continue
            # Blank lines set a table's grid apart from what all tables of a profile share.
            heading, grid, *_ = repr(rows).split("\n\n")
            above += heading.split("\n")
            tables.append(f"{section.title}\n{grid}")
        notes = _unique(f"note: {note}" for note in self._profile.notes)
        parts = [_unique([self._heading, *above]), *tables, notes]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _json(self) -> str:
        if not self._sections:
            return super()._json()
        tables = {
            section.name: {
                "table": section.table,
                "caveat": rows if isinstance(rows, str) else rows.caveat,
                "rows": [] if isinstance(rows, str) else rows,
            }
            for section, rows in self._rank_all(None).items()
        }
        about = {"summary": self._profile.summary(), "notes": self._profile.notes}
        return to_json({**self._facts, **about, "tables": tables})
