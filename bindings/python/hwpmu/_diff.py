"""Comparing two profiles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from . import _native as c
from ._display import Shown
from ._error import Error
from ._handle import Handle
from ._inputs import Path, path_of
from ._kinds import TABLE_KINDS, TableKind
from ._open import StreamCalls
from ._profile import Profile, ProfileCalls, export_opts, method_name, table_opts
from ._ranking import CodePlace, ProfileSummary
from ._struct import Struct, computed, flag, indexed, renamed, unless
from ._table import Rows

__all__ = ["Change", "Changes", "Diff", "diff"]

SHOWN_ROWS = 20


class Change(Struct):
    """What one function, line, object or branch amounted to `before` and `after`, in `unit`.

    `margin` is the largest change that sampling alone is likely to give, and a `change` up to it is
    `within_noise`. For a branch, `target` is where it goes. For an access, `accessor` is the
    function, and `module`, `file` and `line` are its. A script's row `with_libraries` includes the
    library code that it calls, which also has rows of its own.
    """

    symbol: str
    module: str = renamed("code.module")
    change: float
    within_noise: bool = flag(c.HWPMU_CHANGE_WITHIN_NOISE)
    with_libraries: bool = flag(c.HWPMU_CHANGE_WITH_LIBRARIES)
    margin: float
    before: float
    after: float
    unit: str
    before_share: float
    after_share: float
    before_samples: int
    after_samples: int
    file: str | None = unless("code.file", "")
    line: int | None = unless("code.line", 0)
    address: int | None = unless("code.address", 0)
    process: str | None = unless("process", "")
    accessor: str | None = computed(
        lambda raw: None if raw.code.symbol in ("", raw.symbol) else raw.code.symbol
    )
    target: CodePlace | None = computed(
        lambda raw: CodePlace._of(raw.to) if raw.to.symbol else None
    )


class Changes(Rows[Change]):
    """The rows of two profiles, from the largest change down.

    `total` is the change of the whole, `before` and `after` are the profiles' summaries, and
    `notes` has a sentence on each thing that limits the comparison.
    """

    def __init__(
        self, table: Any, kind: str, before: ProfileSummary, after: ProfileSummary
    ) -> None:
        super().__init__(map(Change._of, indexed(c.hwpmu_diff_at, table)), Change)
        self.kind = kind
        self.before, self.after = before, after
        self.total = Change._of(c.hwpmu_diff_total(table))
        self.notes: list[str] = list(indexed(c.hwpmu_diff_note, table))
        self._text: str = c.hwpmu_diff_text(table)
        self._as_ranked = list(self)

    def _metadata(self) -> Mapping[str, object]:
        summaries = {"before": self.before, "after": self.after}
        names = ("source", "samples", "lost", "simulated")
        return {f"{when}_{n}": getattr(each, n) for when, each in summaries.items() for n in names}

    def __repr__(self) -> str:
        return self._text.rstrip("\n") if self == self._as_ranked else super().__repr__()


class Comparer(Protocol):
    def __call__(
        self, limit: int | None = None, *, by: str | None = None, region: str | None = None
    ) -> Changes: ...


class Diff(Shown):
    """Two profiles, `before` and `after`, with the rankings and the flame graph of their change.

    Its rankings take the arguments of a `Profile`'s. It prints as the first rows of `top()`.
    """

    # Each of the library's kinds of table becomes a method, below. These only tell their types.
    top: Comparer
    lines: Comparer
    regions: Comparer
    processes: Comparer
    threads: Comparer
    modules: Comparer
    instructions: Comparer
    fetches: Comparer
    objects: Comparer
    fields: Comparer
    accesses: Comparer
    branches: Comparer
    ranges: Comparer

    def __init__(self, before: Profile, after: Profile) -> None:
        self.before, self.after = before, after

    @contextmanager
    def _pointers(self) -> Iterator[tuple[Any, Any]]:
        """Locks them in one order, since another thread may compare them the other way round."""
        with ExitStack() as stack:
            profiles = sorted((self.before, self.after), key=id)
            held = {id(each): stack.enter_context(each._handle) for each in profiles}
            yield held[id(self.before)], held[id(self.after)]

    def _rank(
        self, kind: TableKind, limit: int | None, by: str | None, region: str | None
    ) -> Changes:
        opts = table_opts(kind, limit, by, region)
        with self._pointers() as pointers:
            pointer = c.hwpmu_diff_open(*pointers, opts)
        with Handle("diff", pointer, c.hwpmu_diff_close, immutable=True) as table:
            return Changes(table, kind.name, self.before.summary(), self.after.summary())

    def export(
        self,
        format: str = "text",
        *,
        weight: str | None = None,
        region: str | None = None,
        title: str | None = None,
    ) -> bytes:
        """An export in memory: "text", "svg", or "folded" with two amounts on each line."""
        opts = export_opts(format, weight, region, title, None)
        with self._pointers() as pointers:
            return str(c.hwpmu_diff_export(*pointers, opts)).encode()

    def save(
        self,
        path: Path,
        format: str | None = None,
        *,
        weight: str | None = None,
        region: str | None = None,
        title: str | None = None,
    ) -> None:
        """Writes an export, by default in the format that the end of the file's name tells."""
        opts = export_opts(format, weight, region, title, None)
        with self._pointers() as pointers:
            c.hwpmu_diff_save(*pointers, path_of(path), opts)

    def __repr__(self) -> str:
        try:
            return repr(self.top(SHOWN_ROWS))
        except Error as error:
            return f"<hwpmu.Diff: {error.message}>"


def add_comparing_method(kind: TableKind) -> None:
    def rank(
        self: Diff, limit: int | None = None, *, by: str | None = None, region: str | None = None
    ) -> Changes:
        return self._rank(kind, limit, by, region)

    rank.__name__ = method_name(kind)
    rank.__qualname__ = f"Diff.{rank.__name__}"
    rank.__doc__ = f"The {kind.name} that changed most. `by` is one of: {', '.join(kind.orders)}."
    setattr(Diff, rank.__name__, rank)


for table_kind in TABLE_KINDS.values():
    add_comparing_method(table_kind)


class DiffCalls(ProfileCalls, StreamCalls):
    def diff(
        self,
        before: Profile | Path,
        after: Profile | Path,
        *,
        event: str | None = None,
        search_path: Path | Iterable[Path] | None = None,
    ) -> Diff:
        """Compares two profiles of the same event, which may be of different builds and rates.

        Each is a `Profile`, which must stay open, or the path of a recording. For recordings,
        `event` and `search_path` are as in `profile()`.
        """

        def profile_of(given: Profile | Path) -> Profile:
            if isinstance(given, Profile):
                return given
            if not isinstance(given, str | bytes) and not hasattr(given, "__fspath__"):
                kind = type(given).__name__
                raise TypeError(f"diff takes profiles or the paths of recordings, not a {kind}")
            with self.replay(given) as stream:
                return self.profile(event, stream=stream, search_path=search_path)

        made = Diff(profile_of(before), profile_of(after))
        made.top(1)  # Profiles that can't be compared fail here, and not at their first use.
        return made


diff = DiffCalls().diff
