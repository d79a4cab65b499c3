"""Encoders turn raw rows into visible units and back. They are fitted on training rows only."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.calendar import Date
from dbn.data.encoding.columns import Category, Gap, Number
from dbn.data.encoding.documents import DocumentEncoder
from dbn.data.encoding.scaler import Floats, Scaler
from dbn.data.encoding.steps import Steps
from dbn.data.tables import cells, dates, decimals
from dbn.errors import DBNError
from dbn.settings import DecimalMark

TableColumn = Number | Steps | Date | Category | Gap

_ROWS_TO_DOUBT = 20


class RatingColumns(BaseModel):
    """`names` are those of the user, the item and, if a rating of `liked` is needed, the rating."""

    names: list[str]
    liked: float | None
    headerless: bool
    separator: str = "auto"
    encoding: str = "utf-8"
    sheet: str | int | None = None


class LikesEncoder(ArrayEncoder):
    """For users' histories: a column for each item, with 1 if liked and -1 if only seen."""

    kind: Literal["likes"] = "likes"  # type: ignore[assignment]
    items: list[str]
    columns: RatingColumns
    one_row_each: ClassVar[bool] = False  # a user has a row in every part

    @property
    def takes(self) -> str:
        return "a table of ratings, as in a CSV file"

    @property
    def names(self) -> list[str]:
        return self.columns.names

    def blank(self) -> Any:
        return pd.DataFrame(dict.fromkeys(self.names, "0"), index=[0])

    @classmethod
    def of(cls, items: list[str], columns: RatingColumns) -> Self:
        zeros, ones = [0.0] * len(items), [1.0] * len(items)
        clip = Scaler(units="bernoulli", offset=zeros, scale=ones, fill=zeros, range=(0, 1))
        return cls(shape=(len(items),), scaler=clip, items=items, columns=columns, format="ratings")


class TableEncoder(BaseModel):
    """For named columns. `names` is in the file's order, `columns` in the units' order.

    If that file had no header, `headerless` lists its columns with and without the target.
    """

    kind: Literal["table"] = "table"
    names: list[str]
    columns: list[Annotated[TableColumn, Field(discriminator="kind")]]
    headerless: list[list[str]] = []
    separator: str = "auto"
    encoding: str = "utf-8"
    sheet: str | int | None = None
    decimal: DecimalMark = "auto"
    image_shape: None = None
    format: str = "auto"
    one_row_each: ClassVar[bool] = True
    takes: ClassVar[str] = "a table, as in a CSV file"

    @property
    def width(self) -> int:
        return sum(column.block[1] for column in self.columns)

    @property
    def layout(self) -> list[tuple[str, int]]:
        layout: list[tuple[str, int]] = []
        for kind, run in itertools.groupby(self.columns, lambda column: column.block[0]):
            blocks = [column.block for column in run]
            layout += blocks if kind == "softmax" else [(kind, sum(size for _, size in blocks))]
        return layout

    @property
    def cell_of_unit(self) -> NDArray[np.intp]:
        """For each unit, its column's place among `names`."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.repeat([places[c.name] for c in self.columns], [c.block[1] for c in self.columns])

    @property
    def number_names(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, Number)]

    @property
    def dates(self) -> list[Date]:
        return [column for column in self.columns if isinstance(column, Date)]

    @property
    def unit_names(self) -> list[str]:
        return [name for column in self.columns for name in column.unit_names]

    @property
    def levels(self) -> set[str]:
        categories = (column for column in self.columns if isinstance(column, Category))
        return {level for column in categories for level in column.levels}

    def blank(self) -> Any:
        """One row in which every cell is missing."""
        return pd.DataFrame(dict.fromkeys(self.names, ""), index=[0])

    def doubts(self, table: Any) -> list[str]:
        zones = [
            f"Column {column.name!r} has time zones here or in training, but not in both. Times "
            "without one are taken as UTC."
            for column in self.dates
            if column.name in table and table[column.name].dtype.kind == "M"
            if table[column.name].notna().any()
            if bool(table[column.name].dt.tz) != column.format.zoned
        ]
        first = {}
        with suppress(DBNError):  # a cell that is no number gets its message when it is encoded
            first = cells.numbers_by_name(table.iloc[:_ROWS_TO_DOUBT], self.number_names)
        far = [
            f"Most of column {column.name!r} is far outside its training range, "
            f"{column.scaler.range[0]:g} to {column.scaler.range[1]:g}. Check its unit."
            for column in self.columns
            if isinstance(column, Number) and column.name in first
            if not column.held and column.scaler.far_outside(first[column.name]).mean() > 0.5
        ]
        return (
            zones
            + far[:3]
            + [
                f"Column {column.name!r} has {len(new)} value(s) that training did not, such as "
                f"{min(new)!r}. They are taken as unknown."
                for column in self.columns
                if isinstance(column, Category) and column.name in table
                if (new := column.strangers(table[column.name]))
            ]
        )

    def known(self, table: Any) -> NDArray[np.bool_]:
        """Which units stand for a cell that is present."""
        given = self._cells(table)
        known = np.stack([column.known(given[column.name]) for column in self.columns], axis=1)
        return known.repeat([column.block[1] for column in self.columns], axis=1)

    def encode(self, table: Any) -> NDArray[np.float32]:
        given = self._cells(table)
        blocks = [column.encode(given[column.name]) for column in self.columns]
        return np.hstack(blocks, dtype=np.float32)

    def _cells(self, table: Any) -> dict[str, Any]:
        """Each column: numbers and dates as arrays, which are far cheaper, and text as it is."""
        table = cells.with_text_names(table)
        if absent := [name for name in self.names if name not in table.columns]:
            raise DBNError(
                f"The model needs the column {absent[0]!r}, which the input lacks. Add it, with "
                "empty cells if its values are unknown."
            )
        numbers = decimals.numbers_by_name(table, self.number_names, self.decimal)
        for column in self.dates:
            numbers[column.name] = dates.seconds(dates.read(table[column.name], column.format)[0])
        return {name: table[name] for name in self.names if name not in numbers} | numbers

    def with_constants(self, encoded: Floats) -> Floats:
        return encoded  # constant columns have no units

    def by_column(self, encoded: Floats) -> Iterator[tuple[TableColumn, Floats]]:
        edges = np.cumsum([column.block[1] for column in self.columns])[:-1]
        return zip(self.columns, np.split(encoded, edges, axis=1), strict=True)

    @property
    def has_steps(self) -> bool:
        return any(isinstance(column, Steps) for column in self.columns)

    @property
    def plain(self) -> Self:
        """The same with one unit for each number."""
        columns = [c.plain if isinstance(c, Steps) else c for c in self.columns]
        return self.model_copy(update={"columns": columns})

    def collapse(self, encoded: Floats) -> Floats:
        """Encoded rows as `plain` would have them. It is an affine map."""
        blocks = (c.collapse(x) if isinstance(c, Steps) else x for c, x in self.by_column(encoded))
        return np.hstack(list(blocks), dtype=encoded.dtype)

    def decode(self, encoded: Floats) -> dict[str, list[str]]:
        decoded = {
            column.name: column.decode(block)
            for column, block in self.by_column(encoded)
            if not isinstance(column, Gap)
        }
        return {name: decoded[name] for name in self.names}


Encoder = Annotated[
    ArrayEncoder | LikesEncoder | DocumentEncoder | TableEncoder, Field(discriminator="kind")
]
