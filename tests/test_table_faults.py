"""Tables that could be misread without a word, and ordinary ones in unusual forms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import customers, prepared

from dbn.data.encoding.encoder import LikesEncoder, RatingColumns
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_inputs, read_source
from dbn.data.readers.tables import read_blocks
from dbn.data.tables import cells, delimited
from dbn.data.tables.layout import Hints
from dbn.errors import DBNError

TABLE = customers(400)
COLUMNS = RatingColumns(names=["who", "film"], liked=None, headerless=False)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    TABLE.to_csv(path := tmp_path_factory.mktemp("model") / "table.csv", index=False)
    return prepared(path, target="outcome").info.encoder


def saved(content, name="table.csv"):
    text = content if isinstance(content, str) else content.to_csv(index=False)
    (path := Path(name)).write_text(text, encoding="utf-8")
    return path


def read(content, name="table.csv", **settings):
    return read_source(Source(source=str(saved(content, name)), **{"target": -1} | settings))


def read_log(content, **settings):
    return read(content, format="ratings", task="recommend", target=None, **settings)


def with_cells(table, column, changes):
    """The CSV with these cells, by row of the file, written without any quoting."""
    rows = [line.split(",") for line in table.to_csv(index=False).splitlines()]
    for row, cell in changes.items():
        rows[row - 1][column] = cell
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("column", [0, 2, 4])
@pytest.mark.parametrize(
    "changes",
    [
        {200: '"5 inch'},
        {2: '"5 inch'},
        {200: '"5 inch', 300: '"7 inch'},
        {200: '"5 inch', 201: '7 inch"'},
        {200: '"5 inch', 300: '"rightly quoted"'},
    ],
)
def test_an_unclosed_quote_is_refused_by_its_row(encoder, column, changes):
    content, message = with_cells(TABLE, column, changes), f"row {min(changes)}: .* opens a quote"
    for reader in (read, read_log, lambda content: read_inputs(saved(content), encoder)):
        with pytest.raises(DBNError, match=message):
            reader(content)


def test_line_breaks_and_inch_marks_in_cells_are_kept():
    table = TABLE[["age", "plan", "outcome"]].copy()
    table.loc[:1, "plan"] = ["High St\nLondon, N1, UK", 'a "b"\n\nc']
    raw = read(table.to_csv(index=False) + '30,5" disk,stays\n')
    assert list(raw.features.plan) == [*table.plan, '5" disk']


def with_totals(table, **cells):
    return pd.concat([table, pd.DataFrame([cells])]).astype({"age": "Int64"})


SUMS = {"age": TABLE.age.sum(), "spend": round(TABLE.spend.sum(), 2)}
GAPPY = TABLE.assign(spend=TABLE.spend.mask(TABLE.index % 3 == 0))
TOTALS = {
    "with the word": with_totals(TABLE, plan="Total", **SUMS),
    "without it": with_totals(TABLE, **SUMS),
    "only the target, rounded": with_totals(TABLE, spend=round(SUMS["spend"])),
    "beside an average": with_totals(TABLE, spend=SUMS["spend"], age=40),
    "with gaps": with_totals(GAPPY, spend=GAPPY.spend.sum()),
    "above averages": with_totals(with_totals(TABLE, **SUMS), age=40, spend=800),
    "of other rows too": with_totals(TABLE, plan="Grand total", spend=2 * SUMS["spend"]),
    "word among numbers": with_totals(TABLE, **SUMS).assign(age=[*TABLE.age, "Total"]),
    "decimal commas": with_totals(TABLE, spend=SUMS["spend"]).to_csv(
        index=False, sep=";", decimal=","
    ),
}


@pytest.mark.parametrize("name", TOTALS)
def test_a_row_of_totals_is_refused_by_its_row(name):
    with pytest.raises(DBNError, match="row 402 looks like a row of totals"):
        read(TOTALS[name], target="spend")


def test_totals_are_found_across_blocks_and_in_new_rows(encoder, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 3000)
    with pytest.raises(DBNError, match="row 402 looks like a row of totals"):
        read_inputs(saved(TOTALS["without it"]), encoder)


@pytest.mark.parametrize(
    "table",
    [
        with_totals(TABLE, plan="Total", age=40, spend=800),
        with_totals(TABLE, age=40, spend=1e7),
        "a,b,y\n1,1,p\n1,1,q\n2,2,p\n",
        pd.DataFrame({"rare": [1, 0, 0, 0] * 6 + [6], "size": range(25), "y": "p"}),
    ],
    ids=["a level", "an outlier", "few rows", "counts"],
)
def test_other_last_rows_are_examples(table):
    read(table)


@pytest.mark.parametrize("name", ["rows.test", "rows.tra"])
def test_a_csv_may_be_named_after_its_part(encoder, name):
    pd.testing.assert_frame_equal(
        read(TABLE, name).features.droplevel(0), read(TABLE).features.droplevel(0)
    )
    assert len(read_inputs(saved(TABLE, name), encoder).features) == 400


def test_any_other_name_needs_the_format():
    with pytest.raises(DBNError, match=r"data\.format"):
        read(TABLE, "rows.2024")
    encoder = prepared("rows.2024", target=-1, format="table").info.encoder
    assert len(read_inputs(saved(TABLE, "rows.2025"), encoder).features) == 400


@pytest.mark.parametrize("header", ["", "a b  c y\n"])
@pytest.mark.parametrize(
    ("line", "separator"), [(" {}  2.5 {} {} \n", "auto"), ("{}\t2.5  {} \t {}\r\n", "blanks")]
)
def test_runs_of_blanks_separate_columns(header, line, separator):
    lines = (line.format(n, n % 3 or "?", n % 2) for n in range(40))
    raw = read(header + "".join(lines), separator=separator)
    expected = [[n, 2.5, n % 3 or np.nan] for n in range(40)]
    np.testing.assert_array_equal(raw.features, expected)
    assert list(raw.labels) == ["0", "1"] * 20


EITHER_WAY = "".join(f"{n % 7} {n},5 {n % 2}\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (EITHER_WAY, {}, "2 columns if ',' separates them, and 3 if blanks do. Set data.separator"),
        ("1 2 a\n" * 5 + "1 a\n", {}, r"row 6: 2 cells where the others have 3. Write \? for"),
        ("a 1,5 p\nb 2,5 q\n", {}, "Set data.separator"),
        ("size\n1,5\n2,5\n", {"target": "size"}, "row names or decimal commas"),
        ("a:y\n1:p\n2:q\n", {"target": "y"}, "reads as one column.*data.separator"),
        (TABLE, {"separator": ";"}, "reads as one column.*data.separator"),
    ],
    ids=["ambiguous", "a gap", "words", "one column", "colons", "a wrong one"],
)
def test_separator_faults_name_their_cause(content, settings, message):
    with pytest.raises(DBNError, match=message):
        read(content, **settings)


def test_the_model_remembers_its_separator_and_still_takes_commas():
    encoder = prepared(saved(EITHER_WAY), target=-1, separator="blanks").info.encoder
    for content in ("3 4,5 1\n2 1,5 0\n", "3,4.5\n2,1.5\n", "column_0,column_1\n3,4.5\n2,1.5\n"):
        table = read_inputs(saved(content), encoder).features
        assert table[encoder.names].astype(float).to_numpy().tolist() == [[3, 4.5], [2, 1.5]]


def test_a_log_may_have_its_own_separator():
    assert list(read_log("who:film\n1:a\n2:b\n", separator=":").features.item) == ["a", "b"]


@pytest.mark.parametrize("header", [True, False])
def test_a_single_column_of_words_is_not_split_at_blanks(header):
    table = pd.DataFrame({"home town": ["New York", "San Jose"] * 10, "y": ["p", "q"] * 10})
    path = saved(table.to_csv(index=False, header=header))
    encoder = prepared(path, target=-1, header=header).info.encoder
    new = read_inputs(saved(table[["home town"]].to_csv(index=False, header=header)), encoder)
    assert new.features.to_numpy().ravel().tolist() == list(table["home town"])


def test_1_and_1_point_0_are_one_id_but_007_is_not_7():
    raw = read_log("who,film\n1,5\n1.0,6.0\n007,6\n7,5.5\n2.0,5\n1.00,5.0\n")
    assert raw.features[["user", "item"]].to_numpy().tolist() == [
        ["1", "6"], ["007", "6"], ["7", "5.5"], ["2.0", "5"], ["1", "5"]
    ]  # fmt: skip
    assert "such as '1.0' and '1' are taken as one" in raw.notes[1]
    assert set(read("g,x,y\n1,1,p\n1.0,2,q\n", group="g").groups) == {"1"}


@pytest.mark.parametrize(
    ("items", "expected"), [(["5", "6.0"], [[1, 1], [1, 0]]), (["5", "5.0"], [[1, 1], [0, 1]])]
)
def test_new_ratings_find_the_items_as_the_model_spells_them(items, expected):
    log = saved("who,film\n1,5\n1.0,5.0\n1,6\n2,5.0\n")
    assert read_inputs(log, LikesEncoder.of(items, COLUMNS)).features.toarray().tolist() == expected


def test_a_near_twin_differs_in_case_accents_or_a_final_stop():
    known = ["low", "high", "caf\u00e9"]
    twins = cells.near_twins(["low.", "High", "cafe\u0301", "low", "lo"], known)
    assert twins == {"low.": "low", "High": "high", "cafe\u0301": "caf\u00e9"}


def test_a_level_is_found_however_its_accents_and_spaces_are_encoded():
    table = TABLE.replace({"plus": "caf\u00e9 plus"})
    encoder = prepared(saved(table), target=-1).info.encoder
    raw = read_inputs(saved(TABLE.replace({"plus": "cafe\u0301\xa0plus"})), encoder)
    assert (encoder.encode(raw.features) == encoder.encode(table)).all() and not raw.notes


def test_a_column_is_found_in_another_case(encoder):
    raw = read_inputs(saved(TABLE.rename(columns=str.upper)), encoder)
    np.testing.assert_array_equal(encoder.encode(raw.features), encoder.encode(TABLE))
    assert raw.notes == ["The column 'AGE' is taken for 'age'."]


@pytest.mark.parametrize("saved_as", [{}, {"sep": ";", "decimal": ","}, {"header": False}])
def test_a_table_read_all_at_once_equals_one_read_by_column(monkeypatch, saved_as):
    table = GAPPY.assign(ticked=np.where(TABLE.age > 40, "1", ""), same=2, last=TABLE.outcome)
    path = saved(table.to_csv(index=False, **saved_as))
    narrow = prepared(path, target=-1)
    monkeypatch.setattr(cells, "_WIDE", 1)
    wide = prepared(path, target=-1)
    assert wide.info == narrow.info and (wide.rows == narrow.rows).all()
    encoded = wide.info.encoder.encode(read_inputs(path, wide.info.encoder).features)
    np.testing.assert_array_equal(encoded, narrow.rows)
    with pytest.raises(DBNError, match=r"row 7, column 'spend': '–3' .*U.2013"):
        read(with_cells(table, 1, {7: "–3"}))


def test_lines_may_be_longer_than_the_csv_modules_limit():
    numbers = np.random.default_rng(0).normal(size=(3, 8000))
    np.testing.assert_array_equal(
        read(pd.DataFrame(numbers).add_prefix("g"), target=None).features, numbers
    )


def test_no_public_table_is_taken_to_end_in_totals(public_data):
    for path in (*public_data.glob("tables/*.csv"), *public_data.glob("suite/*.csv.gz")):
        assert sum(map(len, read_blocks(path, Hints("auto", set())))) > 200
