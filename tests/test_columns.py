"""Columns as businesses have them: dates, amounts, many levels, workbooks and data frames."""

from datetime import time
from pathlib import Path

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest
from samples import customers, final_of, notes, prepared, run_arm

from dbn.data.encoding import schema
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_inputs, read_source
from dbn.data.tables import delimited, gaps
from dbn.errors import DBNError
from dbn.models.onnx import to_onnx

TABLE = customers(60)[["age", "plan", "outcome"]]
DAYS = pd.Series(pd.date_range("2023-01-02", periods=60, freq="13D")).mask(TABLE.index == 7)
MOMENTS = DAYS + pd.to_timedelta(TABLE.index * 95 % 1440, "min")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table, name="table.csv", **options):
    table.to_csv(name, index=False, **options)
    return Path(name)


def column(cells, **settings):
    """With the row numbers of a file."""
    frame = pd.DataFrame({"x": cells}).set_axis(range(2, len(cells) + 2))
    return schema.typed(frame, set(), [], **settings).x


def fitted(frame, categorical=()):
    typed = schema.typed(frame, set(categorical), [])
    encoder = schema.fit_encoder(typed, np.arange(len(frame)), "auto", [])
    return TableEncoder.model_validate_json(encoder.model_dump_json())


def encoded(encoder, path):
    return encoder.encode(read_inputs(path, encoder).features)


@pytest.mark.parametrize(
    ("moments", "pattern"),
    [
        *((DAYS, p) for p in ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y")),
        *((DAYS, p) for p in ("%A, %B %d, %Y", "%dth %B %Y", "%d%b%Y")),
        *((MOMENTS, p) for p in ("%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%a %b %d %X %Y")),
        (MOMENTS, "%Y-%m-%d %H:%M:%S.%f000 UTC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_read_alike_however_they_are_written(moments, pattern):
    np.testing.assert_array_equal(column(moments.dt.strftime(pattern)), moments)


@pytest.mark.parametrize("pattern", ["%Y-%m-%dT%H:%M%z", "%d %b %Y %H:%M %z", None])
def test_zones_become_utc(pattern):
    local = MOMENTS.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    np.testing.assert_array_equal(column(local.dt.strftime(pattern) if pattern else local), MOMENTS)


def test_a_key_settles_ambiguous_dates_and_the_model_remembers_it():
    cells = ["01/01/2024", "01/02/2024", "03/04/2024"] * 20
    with pytest.raises(DBNError, match=r"Row 3, column 'x': '01/02/2024' .*data\.date_order"):
        column(cells)
    with pytest.raises(DBNError, match="could be day_first or year_first"):
        column(["24-01-15", "24-02-28", "24-03-01"])
    source, row = saved(TABLE.assign(x=cells)), TABLE[:1].assign
    for order, meant in (("day_first", "2024-02-01"), ("month_first", "2024-01-02")):
        encoder = prepared(source, target="outcome", date_order=order).info.encoder
        new = encoded(encoder, saved(row(x="01/02/2024"), "new.csv"))
        np.testing.assert_array_equal(new, encoder.encode(row(x=meant)))
    with pytest.raises(DBNError, match="'13/02/2024' is not a date in month_first order"):
        encoder.encode(row(x="13/02/2024"))
    with pytest.raises(DBNError, match="Write the dates like 2024-01-31"):
        fitted(TABLE.assign(x=DAYS)).encode(row(x="01/02/2024"))


@pytest.mark.parametrize("slip", ["2023-02-30", "today", "14:30", "45000"])
def test_a_slip_among_dates_is_refused_by_its_row(slip):
    with pytest.raises(DBNError, match=f"Row 5, column 'x': '{slip}' is not a date"):
        column(DAYS.astype("str").mask(TABLE.index == 3, slip))


@pytest.mark.parametrize(
    "levels", [("9:00-17:00", "8:00-12:00"), ("10-20", "1-5"), ("May", "June")]
)
def test_ranges_and_names_are_no_dates(levels):
    assert set(column(list(levels) * 5)) == set(levels)


@pytest.mark.parametrize(
    ("cells", "cycles"),
    [
        (MOMENTS.dropna(), ["year", "week", "day"]),
        (pd.date_range("2024-01-01", periods=60), ["week"]),
        (pd.date_range("2024-01-01", periods=60, freq="MS"), ["year"]),
        (pd.date_range("2024-01-01", periods=110, freq="W"), ["year"]),
        (pd.date_range("2024-01-01", periods=60, freq="h", tz="UTC"), ["day"]),
        ([time(hour, 30) for hour in range(24)], ["day"]),
    ],
)
def test_dates_get_the_cycles_that_they_span_and_decode_to_themselves(cells, cycles):
    encoder = fitted(frame := pd.DataFrame({"x": cells}))
    assert encoder.dates[0].cycles == cycles and len(encoder.unit_names) == encoder.width
    expected = frame.x.astype("str").str.replace("+00:00", "Z")
    assert encoder.decode(encoder.encode(frame))["x"] == list(expected)


def test_guesses_take_the_form_of_the_cells_around_them():
    table = pd.DataFrame(
        {
            "text": ["31/01/2024", ""],
            "zoned": pd.to_datetime(["2024-01-31", None], utc=True),
            "day": [DAYS[0].date(), None],
            "rate": ["5%", ""],
        }
    )
    guesses = dict.fromkeys(table, ["2024-02-03"] * 2) | {"rate": ["0.125"] * 2}
    filled = gaps.filled(table, guesses, ["rate"])[0]
    assert list(filled.dtypes[1:3]) == list(table.dtypes[1:3])
    expected = ["03/02/2024", "2024-02-03 00:00:00+00:00", "2024-02-03", "12.5%"]
    assert list(map(str, filled.iloc[1])) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12,34,567", "−3"], [1234.5, 1234, 1234567, -3]),
        (["1.234,5 €", "1.234 €", "1,234 €", "- €"], [1234.5, 1234, 1.234, 0]),
        (["($1,234)", "$ (5)", "-$6", "$7-"], [-1234, -5, -6, -7]),
        (["1\u202f234", "CHF 1'234.50", "N/A"], [1234, 1234.5, np.nan]),
        (["12.5%", "-3 %", "0"], [0.125, -0.03, 0]),
        (["1,230", "45"], [1230, 45]),
    ],
)
def test_amounts_are_numbers(cells, expected):
    np.testing.assert_array_equal(column(cells), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7", "1,234"], r"Row 3, column 'x': '1,234' could have .*data\.decimal"),
        (["$5", "€6"], "Row 3, column 'x': '€6' is in another unit"),
        (["5%", "6"], "Row 3, column 'x': '6' is in another unit"),
    ],
)
def test_doubtful_amounts_are_refused(cells, message):
    with pytest.raises(DBNError, match=message):
        column(cells)


@pytest.mark.parametrize(("decimal", "value"), [(".", 1234.0), (",", 1.234)])
def test_one_new_amount_reads_as_in_training(decimal, value):
    source = saved(TABLE.assign(x=[f"1,{n + 200}" for n in range(60)]))
    encoder = prepared(source, target="outcome", decimal=decimal).info.encoder
    row = TABLE[:1].assign
    expected = encoder.encode(row(x=value))
    np.testing.assert_array_equal(encoded(encoder, saved(row(x="1,234"))), expected)
    for frame in (row(x="1,234"), row(x=value).astype(object)):
        np.testing.assert_array_equal(encoder.encode(frame), expected)


def test_a_target_may_be_in_dollars_and_span_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    amounts = 1000 + 7 * np.arange(70)
    text = [f"${amount:,}" for amount in amounts]
    dataset = prepared(saved(customers(70).assign(x=text, y=text)), target="y")
    np.testing.assert_array_equal(dataset.targets[:, 0], amounts)
    assert dataset.info.encoder.columns[2].scaler.range == (1000, amounts[-1])


def test_points_that_may_separate_thousands_get_a_warning_and_a_key():
    source = saved(TABLE.assign(x=["1.230", "45"] * 30))
    assert 'set data.decimal: ","' in notes(prepared(source))
    assert read_source(Source(source=str(source), decimal=",")).features.x.max() == 1230


def test_one_price_or_nothing_is_a_flag_in_new_rows_too():
    dataset = prepared(saved(TABLE.assign(fee=["$5.00", ""] * 30)), target="outcome")
    np.testing.assert_array_equal(encoded(dataset.info.encoder, Path("table.csv")), dataset.rows)


def workbook(rows):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Customers"], [], *rows):
        sheet.append([None, *(None if pd.isna(cell) else cell for cell in row)])
    book.save("book.xlsx")
    return Path("book.xlsx")


def test_a_sheet_reads_as_its_csv():
    table = TABLE.assign(day=DAYS, seen=MOMENTS, rate=TABLE.age / 8, new=TABLE.age > 40)
    rows = [table.columns, *table.to_numpy()[:30], [], *table.to_numpy()[30:]]
    clean = prepared(saved(table), target="outcome")
    dataset = prepared(workbook(rows), target="outcome", sheet="Data")
    np.testing.assert_array_equal(dataset.rows, clean.rows)
    np.testing.assert_array_equal(encoded(dataset.info.encoder, Path("book.xlsx")), clean.rows)
    np.testing.assert_array_equal(encoded(clean.info.encoder, Path("book.xlsx")), clean.rows)
    with pytest.raises(DBNError, match=r"data\.sheet: .* 'Sheet', 'Data'"):
        prepared("book.xlsx", sheet="data 2")
    with pytest.raises(DBNError, match="row 65 looks like a row of totals"):
        prepared(workbook([*rows, [f"${table.age.sum():,}", "Total"]]), sheet=1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_a_model_takes_files_in_its_encoding_and_in_utf8(encoding):
    table = TABLE.replace({"plus": "plüs"})
    dataset = prepared(saved(table, encoding=encoding), target="outcome", encoding=encoding)
    assert "plüs" in dataset.info.encoder.levels
    for path in (Path("table.csv"), saved(table, "new.csv")):
        np.testing.assert_array_equal(encoded(dataset.info.encoder, path), dataset.rows)


def test_rare_levels_are_pooled_with_new_ones_but_only_among_many():
    towns = pd.DataFrame({"town": [f"t{n}" for n in range(3000)] * 2 + ["big"] * 500})
    encoder = fitted(towns)
    new = pd.DataFrame({"town": ["big", "t2999", "unheard of", None]})
    assert encoder.decode(encoder.encode(new))["town"][:3] == ["big", "(other)", "(other)"]
    assert encoder.known(new)[:, 0].tolist() == [True, True, True, False]
    assert fitted(pd.concat([towns] * 3)).width == 251
    assert fitted(towns[:100], ["town"]).width == 100


def test_a_frame_may_have_any_index_and_types():
    holes = TABLE.index % 9 == 4
    frame = pd.DataFrame(
        {
            "count": TABLE.age.astype("Int64").mask(holes),
            "objects": TABLE.age.astype(object).mask(holes, pd.NA),
            "price": (TABLE.age * 100.5).map("${:,.2f}".format).mask(holes),
            "plan": TABLE.plan.astype("category").mask(holes),
            "flag": TABLE.age > 40,
            "maybe": (TABLE.age > 30).astype("boolean").mask(holes),
            "zoned": MOMENTS.dt.tz_localize("Asia/Tokyo"),
            "nanoseconds": MOMENTS.astype("M8[ns]"),
            "day": DAYS.dt.date,
            "text": DAYS.dt.strftime("%d/%m/%Y").astype("string"),
            7: TABLE.plan.astype(object).mask(holes, None),
        }
    ).set_axis(["a", "b"] * 30)
    encoder = fitted(frame)
    assert [c.name for c in encoder.dates] == list(frame)[6:10]
    whole = encoder.encode(frame)
    np.testing.assert_array_equal(whole, encoded(encoder, saved(frame)))
    for row in (4, 7):
        np.testing.assert_array_equal(encoder.encode(frame.iloc[[row]]), whole[[row]])
    assert not encoder.known(encoder.blank()).any()
    assert np.isfinite(encoder.encode(encoder.blank())).all()


def test_onnx_answers_alike_for_dates_and_pooled_levels():
    random = np.random.default_rng(0)
    table = customers(400).assign(
        town=[f"t{n}" for n in random.integers(200, size=400)],
        seen=pd.to_datetime(random.integers(-1e8, 1e8, 400), unit="s"),
        count=range(400),
        day=pd.to_datetime(random.integers(5, size=400), unit="D"),
    )
    table.loc[::9, "seen"], table.loc[::7, "town"] = None, None
    dataset = prepared(saved(table), target="spend", drop=["outcome"], time="count")
    predictor = final_of(run_arm("random_relu", dataset, epochs=2, seeds=1), dataset)[""]
    table.loc[1, ["seen", "day", "town"]] = *[pd.Timestamp("2040-05-06")] * 2, "new"
    table.loc[2, "day"] = None
    feed = {name: table[name].fillna("").to_numpy(object) for name in ("town", "plan", "paperless")}
    table.loc[3, "count"] = None
    feed |= {name: table[name].to_numpy(float) for name in ("age", "count")}
    for name in ("seen", "day"):
        feed[name] = (table[name] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    answer = onnxruntime.InferenceSession(to_onnx(predictor)).run(["prediction"], feed)[0]
    np.testing.assert_allclose(answer, predictor.answer(table)["prediction"], rtol=1e-5)
    assert "pooled as (other) (1): town" in notes(dataset)


@pytest.mark.parametrize("key", [{"time": 0}, {"sheet": 0}, {"encoding": "cp1252"}])
def test_keys_of_tables_are_refused_for_arrays(key):
    np.save("rows.npy", np.eye(20))
    with pytest.raises(DBNError, match=f"data.{next(iter(key))} is for a table"):
        prepared("rows.npy", **key)
