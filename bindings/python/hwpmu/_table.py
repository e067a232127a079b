"""Tables, and lists of results that turn into them."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from . import _native as c
from ._column import Column, Layout, column_of, optional, text_of
from ._display import Plotted, Shown
from ._presenting import aligned
from ._struct import ADDRESSES, Struct

__all__ = ["Rows", "Table"]

T = TypeVar("T", bound=Struct)

SHOWN_ROWS = 10
WIDEST_CELL = 100


class Table(Plotted):
    """Named columns of one length, which never change.

    Polars, DuckDB, pyarrow and `pandas.DataFrame.from_arrow` take it as it is, through Arrow's
    PyCapsule interface. `metadata` says what the rows lack, and whether they are simulated.
    """

    def __init__(
        self, columns: Iterable[Column], length: int, metadata: Mapping[str, object]
    ) -> None:
        self._columns = {column.name: column for column in columns}
        self._length = length
        self.metadata = dict(metadata)

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            raise KeyError(f"no column {name!r}; there are: {', '.join(self._columns)}")
        return self._columns[name]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        # Or else pandas.DataFrame(table) would be a frame of the columns' names.
        raise TypeError('a table is not one array: use table.to_pandas(), or table["name"]')

    def to_pandas(self) -> Any:
        """A copy as a DataFrame, with NA for what is absent and the metadata in `attrs`."""
        pandas, numpy = optional("pandas"), optional("numpy")
        arrays = {name: self[name]._for_pandas(pandas, numpy) for name in self}
        frame = pandas.DataFrame(arrays, index=pandas.RangeIndex(len(self)), copy=False)
        frame.attrs.update(self.metadata)
        return frame

    def _layout(self) -> Layout:
        children = tuple(column._layout() for column in self._columns.values())
        metadata = arrow_metadata(self.metadata)
        return Layout("+s", "", len(self), 0, (None,), children, None, metadata)

    def __arrow_c_schema__(self) -> object:
        return c.arrow_schema(self._layout())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        layout = self._layout()
        return c.arrow_stream(layout, iter([layout]))

    def __repr__(self) -> str:
        facts = "".join(f", {key}={value!r}" for key, value in self.metadata.items())
        head = columns_text({name: self[name][:SHOWN_ROWS] for name in self})
        more = "\n..." if len(self) > SHOWN_ROWS else ""
        return f"<hwpmu.Table: {len(self):,} rows{facts}>\n{head}{more}"


class Rows(list[T], Shown):
    """A list of results, which also prints as a table and turns into one."""

    def __init__(self, rows: Iterable[T] = (), row_type: type[T] | None = None) -> None:
        super().__init__(rows)
        self._row_type = row_type

    def _metadata(self) -> Mapping[str, object]:
        return {}

    def _values(self) -> dict[str, list[object]]:
        rows = [flattened(row) for row in self]
        names = [name for row in rows for name in row]
        if not rows and self._row_type:
            names = list(self._row_type._readers)
        return {name: [row.get(name) for row in rows] for name in dict.fromkeys(names)}

    def table(self) -> Table:
        """The rows as columns. A field of a field is named as in "source_symbol"."""
        columns = (column_of(name, values) for name, values in self._values().items())
        return Table(columns, len(self), self._metadata())

    def to_pandas(self) -> Any:
        """As `table().to_pandas()`."""
        return self.table().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table().__arrow_c_stream__()

    def __repr__(self) -> str:
        return columns_text(self._values()) if self else "[]"


def flattened(row: Struct, prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in vars(row).items():
        if isinstance(value, Struct):
            flat.update(flattened(value, f"{prefix}{name}_"))
        elif isinstance(value, Rows):
            flat[prefix + name] = len(value)  # they have a table of their own
        else:
            flat[prefix + name] = value
    return flat


def arrow_metadata(metadata: Mapping[str, object]) -> bytes:
    texts = []
    for key, value in metadata.items():
        texts += [f"hwpmu.{key}", str(value).lower() if isinstance(value, bool) else str(value)]
    sized = (struct.pack("=i", len(text.encode())) + text.encode() for text in texts)
    return struct.pack("=i", len(metadata)) + b"".join(sized) if metadata else b""


def cell(name: str, value: object) -> str:
    if isinstance(value, list | bytes):
        return f"[{len(value)}]"
    if isinstance(value, int) and name.endswith((*ADDRESSES, "addr")) and name != "exact_ip":
        return hex(value)
    text = "-" if value is None else " ".join(text_of(value).split())
    return text if len(text) <= WIDEST_CELL else text[: WIDEST_CELL - 3] + "..."


def columns_text(columns: Mapping[str, Sequence[object]]) -> str:
    cells = [[name, *(cell(name, value) for value in values)] for name, values in columns.items()]
    return aligned(zip(*cells, strict=True)).removesuffix("\n")
