"""Encoders turn raw rows into visible units and back. They are fitted on training rows only."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from dbn.data import raw
from dbn.data.encoding.calendar import Date
from dbn.data.encoding.columns import Category, Gap, Number
from dbn.data.encoding.contrast import Contrast, Images
from dbn.data.encoding.scaler import Floats, NumberUnits, Scaler
from dbn.data.encoding.steps import Steps
from dbn.data.encoding.vocabulary import Vocabulary
from dbn.data.tables import cells, dates, decimals
from dbn.errors import DBNError
from dbn.settings import Auto, DecimalMark

TableColumn = Number | Steps | Date | Category | Gap

_ROWS_TO_DOUBT = 20
_CACHED_CELLS = 100_000  # chunks that stay in the CPU's cache are several times faster to sum


class ArrayEncoder(BaseModel):
    """For rows of numbers, (n, columns), and images, (n, height, width[, 3])."""

    kind: Literal["array"] = "array"
    shape: tuple[int, ...]
    scaler: Scaler
    threshold: bool = False
    contrast: Contrast | None = None
    format: str = "auto"
    one_row_each: ClassVar[bool] = True
    image_depth: str | None = None  # models stored without one saw image files cut to 8 bits

    @classmethod
    def fit(
        cls,
        features: Any,
        index: NDArray[np.intp] | None = None,
        units: NumberUnits | Auto = "auto",
        pooled: bool = False,
    ) -> Self:
        """Images always have one scale for all pixels; `pooled` asks the same for columns."""
        shape = tuple(features.shape[1:])
        scaler = Scaler.fit(
            lambda: (_flat(rows) for rows in raw.chunks(features, index, cells=_CACHED_CELLS)),
            units,
            pooled or len(shape) > 1,
        )
        return cls(shape=shape, scaler=scaler, image_depth=raw.ARRAYS)

    def adopt_depth(self, image_depth: str) -> None:
        """Note the training files' depth. Their pixels are no probabilities, even if below 1."""
        self.image_depth, (low, high) = image_depth, self.scaler.range
        if image_depth != raw.ARRAYS and self.scaler.units == "bernoulli" and high > low:
            self.scaler.offset, self.scaler.scale = [low] * self.width, [high - low] * self.width

    def adopt_contrast(self, sample: Any, window: int) -> None:
        """All pixels get one offset, as a filter should see the same wherever it looks."""
        self.scaler.offset = [float(np.mean(self.scaler.fill))] * self.width
        self.contrast = Contrast.fit(self._images(self.encode(sample)), window)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def layout(self) -> list[tuple[str, int]]:
        return [(self.scaler.units, self.width)]

    @property
    def cell_of_unit(self) -> NDArray[np.intp]:
        return np.arange(self.width)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        return self.shape if len(self.shape) > 1 else None

    @property
    def leaves_unchanged(self) -> bool:
        """Whether the training rows were probabilities already."""
        low, high = self.scaler.range
        return self.scaler.units == "bernoulli" and 0 <= low <= high <= 1 and not self.threshold

    @property
    def takes(self) -> str:
        return f"rows of shape {self.shape}, as in a .npy or .npz file"

    def doubts(self, rows: Any) -> list[str]:
        """What the user should check in new rows."""
        (low, high), sample = self.scaler.range, next(raw.chunks(rows, cells=_CACHED_CELLS))
        far = self.scaler.far_outside(sample.astype(float))
        doubt = f"The input has values far outside the training range, {low:g} to {high:g}."
        return [doubt] if far.mean() > 0.05 else []

    def known(self, rows: Any) -> NDArray[np.bool_]:
        return ~np.isnan(self._checked(rows))

    def encode(self, rows: Any) -> NDArray[np.float32]:
        encoded = self.scaler.encode(self._checked(rows))
        if self.contrast:
            return self.contrast.apply(self._images(encoded)).reshape(encoded.shape)
        return (encoded > 0.5).astype(np.float32) if self.threshold else encoded

    def decode(self, encoded: Floats) -> NDArray[np.float64]:
        return self.scaler.decode(encoded).reshape(-1, *self.shape)

    @property
    def has_steps(self) -> bool:
        return False

    @property
    def plain(self) -> Self:
        return self

    def collapse(self, encoded: Floats) -> Floats:
        return encoded

    def with_constants(self, encoded: Floats) -> Floats:
        """Binary units that were always off, or always on, are that again."""
        usual = self.scaler.encode(np.array(self.scaler.fill))
        constant = np.isin(usual, (0, 1)) & (self.scaler.units == "bernoulli") & self.one_row_each
        return np.where(constant, usual, encoded)

    def _images(self, encoded: NDArray[np.float32]) -> Images:
        return encoded.reshape(len(encoded), *(*self.shape, 1)[:3])

    def _checked(self, rows: Any) -> Floats:
        rows = np.asarray(rows)
        if rows.shape[1:] not in (self.shape, (self.width,)):
            raise DBNError(
                f"The model takes rows of shape {self.shape}, not {rows.shape[1:]}. "
                "Give it data like that it was trained on."
            )
        return _flat(rows)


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


class TextSource(BaseModel):
    """How documents were read: from files, from a table's `column`, or as LIBSVM counts."""

    column: str | None = None
    header: bool | Auto = "auto"
    separator: str = "auto"
    encoding: str = "utf-8"
    sheet: str | int | None = None
    txt_is_table: bool = False  # otherwise such a file is one document
    first_index: int | None = None


class DocumentEncoder(ArrayEncoder):
    """For texts, (n,), and for counts of the vocabulary's words, (n, words). It scales nothing."""

    kind: Literal["documents"] = "documents"  # type: ignore[assignment]
    scaler: Scaler = Scaler(units="bernoulli", offset=[], scale=[], fill=[], range=(0, 1))
    vocabulary: Vocabulary
    origin: TextSource

    @property
    def layout(self) -> list[tuple[str, int]]:
        return [("replicated_softmax", self.width)]

    @property
    def takes(self) -> str:
        return f"text files, or a table or JSON Lines with a column {self.names[0]!r}"

    @property
    def names(self) -> list[str]:
        return [self.origin.column or "text"]

    def blank(self) -> Any:
        return pd.DataFrame({self.names[0]: [""]})

    def counts(self, rows: Any) -> Any:
        """Sparse."""
        if hasattr(rows, "toarray"):
            return rows
        texts = rows[self.names[0]] if raw.is_table(rows) else rows[:]
        return self.vocabulary.count(["" if pd.isna(text) else str(text) for text in texts])

    def encode(self, rows: Any) -> NDArray[np.float32]:
        is_counted = len(rows.shape) == 2 and not raw.is_table(rows)
        return np.asarray(
            self._checked(rows) if is_counted else self.counts(rows).toarray(), np.float32
        )

    def doubts(self, rows: Any) -> list[str]:
        empty = np.flatnonzero(np.ravel(self.counts(rows).sum(1)) == 0)
        return [
            f"{len(empty):,} document(s) are empty or have no word of the vocabulary, such as "
            f"number {first + 1:,}. They all get the same answer."
            for first in empty[:1]
        ]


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


def _flat(rows: NDArray[Any]) -> Floats:
    flat = rows.reshape(len(rows), -1).astype(np.float64)
    if np.isinf(flat).any():
        raise DBNError(
            "The data holds infinite values. Replace them, with NaN if they are unknown."
        )
    return flat
