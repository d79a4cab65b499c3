"""Dates and times of day, from text or from date types. Those with a zone become UTC."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from dbn.data.tables import cells
from dbn.errors import DBNError
from dbn.settings import DateOrder

Moments = NDArray[np.datetime64]

_EPOCH = np.datetime64(0, "us")
_CELLS_TO_INSPECT = 200
_MAY_BE_A_DATE = re.compile(r"\d[-/.:]\d|[a-z]{3}.*\d\d", re.IGNORECASE)
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:\d\d)?)?"
_PIECES = (
    r"^(?P<day>.*?)(?:(?:\s+at\s+|t)?(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]m)?)\s*"
    r"(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?(?P<year>\s\d{4})?)?$"
)
_WEEKDAY_OR_ORDINAL = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b"
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%f%p")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y")
_DAYS = ("%Y %m %d", "%Y %m", "%m %Y", *_NAMED, *(day.replace("%b", "%B") for day in _NAMED))
_DAYS_BY_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "day_first": ("%d %m %Y", "%d %m %y"),
    "month_first": ("%m %d %Y", "%m %d %y"),
    "year_first": ("%y %m %d",),
}


class DateFormat(BaseModel):
    """`order` is auto where no cell depended on it. Times without days count from 1970-01-01."""

    order: DateOrder = "auto"
    has_days: bool = True
    zoned: bool = False


def holds_dates(column: Any) -> bool:
    """Whether so many cells are dates or times that the others are slips."""
    if column.dtype.kind == "M":
        return True
    present = (text := cells.as_levels(column))[text != ""]
    sample = present.iloc[:: 1 + len(present) // _CELLS_TO_INSPECT]
    if not any(map(_MAY_BE_A_DATE.search, sample.tolist())):
        return False
    years = (pd.DatetimeIndex(moments).year for moments in _readings(sample)[0].values())
    return any(((year > 1800) & (year < 2200) | (year == 9999)).mean() > 0.5 for year in years)


def learn(column: Any, order: DateOrder = "auto", remedy: str = "") -> tuple[Moments, DateFormat]:
    """A training column with its format. `order` settles what the cells leave open."""
    return _read(column, None, order, remedy)


def read(column: Any, trained: DateFormat) -> tuple[Moments, DateFormat]:
    """New cells, in the order of day and month that training had, with their own format."""
    return _read(column, trained, trained.order, "")


def seconds(moments: Moments) -> NDArray[np.float64]:
    """Since 1970, with NaN for a missing cell."""
    return (moments - _EPOCH) / np.timedelta64(1, "s")


def _read(
    column: Any, trained: DateFormat | None, order: DateOrder, remedy: str
) -> tuple[Moments, DateFormat]:
    if column.dtype.kind == "M":
        stamps = pd.DatetimeIndex(column)
        moments = (stamps.tz_convert(None) if stamps.tz else stamps).to_numpy("M8[us]")
        return moments, DateFormat(zoned=bool(stamps.tz))
    codes, spellings = cells.as_levels(column).factorize()
    readings, dated, zoned = _readings(pd.Series(spellings))
    present = np.asarray(spellings != "")
    has_days = trained.has_days if trained else bool(2 * dated[codes].sum() >= present[codes].sum())
    if trained and order != "auto":
        readings = {order: readings[order]}
    unread = {
        name: present & (np.isnat(moments) | (dated != has_days))
        for name, moments in readings.items()
    }

    def refusal(marked: Any, fault: str) -> DBNError:
        row = int(marked[codes].argmax())
        where = f"{cells.place(column.index[row])}, column {column.name!r}"
        return DBNError(f"{where}: {spellings[codes[row]]!r} {fault}.")

    best = min(unread, key=lambda name: (unread[name].sum(), name != order))
    if unread[best].any():
        kind = "date" if has_days else "time of day"
        kind += f" in {best} order" * bool(len(readings) == 1 or _differ(readings).any())
        like = "2024-01-31 or 2024-01-31 14:30" if has_days else "14:30"
        raise refusal(
            unread[best], f"is not a {kind}. Write it like {like}, or leave the cell empty{remedy}"
        )
    rivals = {
        name: moments
        for name, moments in readings.items()
        # 15/03/24 could be in 2015, but only a shorter span of dates makes that likely.
        if not unread[name].any()
        and (name in (best, "month_first") or _span(moments) < _span(readings[best]))
    }
    if best != order and (open_to_doubt := _differ(rivals)).any():
        fix = "Write the dates like 2024-01-31" if trained else "Set data.date_order to one of them"
        raise refusal(open_to_doubt, f"could be {' or '.join(rivals)}. {fix}{remedy}")
    settled = best == order or (len(rivals) == 1 and _differ(readings).any())
    found = DateFormat(order=best if settled else "auto", has_days=has_days, zoned=zoned)
    return readings[best][codes], found


def _differ(readings: dict[DateOrder, Moments]) -> NDArray[np.bool_]:
    stacked = np.stack(list(readings.values())).view(np.int64)
    return np.asarray((stacked != stacked[0]).any(0))


def _span(moments: Moments) -> Any:
    return pd.Series(moments).max() - pd.Series(moments).min()


def _readings(text: Any) -> tuple[dict[DateOrder, Moments], NDArray[np.bool_], bool]:
    """The cells in each order of day and month; which of them name a day; whether any a zone."""
    if (text.str.fullmatch(_ISO) | (text == "")).all():  # many times faster
        zoned = bool(text.str.contains(r":.*[Z+-]").any())
        readings = dict.fromkeys(_DAYS_BY_ORDER, _parsed(text, ("ISO8601",)))
        return readings, np.asarray(text != ""), zoned
    pieces = text.str.lower().str.extract(_PIECES).fillna("")
    codes, days = (pieces.day + pieces.year).factorize()
    words = days.str.replace(_WEEKDAY_OR_ORDINAL, "", regex=True).str.findall(r"\d+|[^\s\d,./-]+")
    days = words.map(" ".join).str.replace(r"\bsept\b", "sep", regex=True)
    dated, timed = np.asarray(pieces.day != ""), np.asarray(pieces.clock != "")
    clock = (
        pieces.clock.str.replace(r"\s", "", regex=True).str.replace(",", ".").where(timed, "0:0")
    )
    zone = pieces.offset.str.replace(":", "").str.pad(5, "right", "0").replace("00000", "+0000")
    times = _parsed("1970 " + clock + zone, tuple(f"%Y {clock}%z" for clock in _CLOCKS))
    alone = np.where(timed & (pieces.offset == ""), times, np.datetime64("NaT"))  # not 9:00-17:00
    is_open = days.str.fullmatch(r"\d\d? \d\d? \d+")
    open_days, settled = days.where(is_open, ""), _parsed(days.where(~is_open, ""), _DAYS)
    readings = {}
    for order, formats in _DAYS_BY_ORDER.items():
        midnights = np.where(is_open, _parsed(open_days, formats), settled)[codes]
        readings[order] = np.where(dated, midnights + (times - _EPOCH), alone)
    return readings, dated, bool((pieces.utc + pieces.offset != "").any())


def _parsed(text: Any, formats: tuple[str, ...]) -> Moments:
    """By the first format that fits each cell."""
    moments = np.full(len(text), "NaT", "M8[us]")
    has_digits = np.asarray(text.str.contains(r"\d"))  # pandas would read "now" and "today"
    for format in formats:
        if (unread := np.isnat(moments) & has_digits).any():
            stamps = pd.to_datetime(text[unread], format=format, errors="coerce", utc=True)
            moments[unread] = pd.DatetimeIndex(stamps).tz_convert(None).to_numpy("M8[us]")
    return moments
