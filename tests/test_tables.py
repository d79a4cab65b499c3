import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import customers, folds_of, notes, prepared, prepared_table

from dbn.data.encoding.scaler import Scaler
from dbn.data.readers.source import read_inputs
from dbn.errors import DBNError

TABLE = customers()
TABLE.loc[[3, 50], "spend"] = None
CLEAN = TABLE.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
AS_SAVED = {
    "semicolons.csv": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted commas.csv": TABLE.to_csv(index=False, decimal=","),
    "tabs.tsv": TABLE.to_csv(index=False, sep="\t"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows.csv": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n", 3) + "\n\n",
    "title.csv": "Customers, by month\nExported today\n\n" + CLEAN,
    "padded title.csv": "Customers,,,,\n,,,,\n" + CLEAN,
    "title with commas.csv": "Customers, north, south, 2024\n" + CLEAN,
    "no header.csv": BODY,
    "padded.csv": CLEAN.replace(",", " , "),
    "question marks.csv": TABLE.to_csv(index=False, na_rep="?"),
    "r.csv": TABLE.to_csv(index_label=False, na_rep="NA"),
    "pandas.csv": TABLE.to_csv(),
    "spare columns.csv": CLEAN.replace("\n", ",,\n"),
    "rows end in commas.csv": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "typed.parquet": TABLE.to_parquet(),
}


def read(folder, content, name="table.csv", **settings):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return prepared(folder / name, **{"target": -1} | settings)


@pytest.mark.parametrize("name", AS_SAVED)
def test_files_as_people_save_them_read_as_the_clean_one(tmp_path, name):
    clean, saved = read(tmp_path, CLEAN), read(tmp_path, AS_SAVED[name], name)
    np.testing.assert_array_equal(saved.rows, clean.rows)
    np.testing.assert_array_equal(saved.targets, clean.targets)
    assert clean.info.encoder.layout == [("gaussian", 2), ("bernoulli", 2), ("softmax", 3)]


def with_spend(value, row=6):
    table = TABLE.astype({"spend": object})
    table.loc[row, "spend"] = value
    return table.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (with_spend("twelve"), {}, "row 8, column 'spend': 'twelve' is not a plain number"),
        (with_spend("1,2,3"), {}, "row 8, column 'spend': '1,2,3' is not a plain number"),
        (with_spend("12,5"), {}, "Use one decimal mark"),
        (with_spend("\uff13"), {}, "row 8, column 'spend': '\uff13' is not a plain number"),
        (with_spend("inf"), {}, "'inf' is not a plain number"),
        (CLEAN + "1,2\n", {}, "row 122: 2 cells where the others have 5"),
        (CLEAN.replace("spend", "age", 1), {}, "2 columns named 'age'"),
        (CLEAN.replace("spend", "2024", 1), {}, "Set data.header"),
        (CLEAN.replace("plus", "plüs").encode("cp1252"), {}, "UTF-8, or set data.encoding"),
        (CLEAN.encode("utf-16"), {}, "Save it as UTF-8"),
        (HEADER + "\n1,2,a,b,c\n" + "1,2,a,b\n" * 50, {}, "row 3: 4 cells where the others have 5"),
        ("", {}, "is empty"),
        (HEADER, {"target": "outcome"}, "no rows"),
        (CLEAN, {"target": "result"}, "no column 'result'.*'outcome'"),
        (CLEAN, {"target": 5}, "position from 0 to 4"),
        (CLEAN, {"target": "plan", "task": "regress"}, "row 2, column 'plan'"),
        (CLEAN, {"target": None, "task": "classify"}, "Set data.target"),
        (TABLE.assign(outcome=TABLE.age % 5).to_csv(index=False), {}, "Set data.task"),
        (TABLE.assign(outcome="a").to_csv(index=False), {}, "fewer than two distinct"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_what_cannot_be_read_safely_gets_a_message(tmp_path, content, settings, message):
    with pytest.raises(DBNError, match=message):
        read(tmp_path, content, **settings)


@pytest.mark.parametrize("classes", [("007", "7"), ("NA", "EU"), ("10", "9"), ("007", "NA")])
def test_class_names_are_kept_as_typed(tmp_path, classes):
    target = prepared_table(customers(classes=classes), tmp_path).info.target
    assert set(target.classes) == set(classes)


def test_classes_that_differ_only_in_spelling_get_a_warning(tmp_path):
    dataset = prepared_table(customers(classes=("Stays.", "leaves", "stays")), tmp_path)
    assert "'outcome' has both 'Stays.' and 'stays'" in notes(dataset)


def test_ids_and_constants_are_dropped_and_reported(tmp_path):
    table = TABLE.assign(customer_id=range(120), mail=[f"m{n}" for n in range(120)], one=1)
    dataset = prepared_table(
        table.assign(counter=range(120)), tmp_path, drop=["plan"], categorical=[0]
    )
    assert dataset.info.encoder.names == ["age", "spend", "paperless", "counter"]
    for words in (
        "'customer_id'",
        "'mail'",
        "constant or empty: one",
        "'counter' looks like an id",
    ):
        assert words in notes(dataset)
    assert "Categories (1): age" in notes(dataset)


def test_the_encoder_sees_only_training_rows_and_decodes_to_the_original(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    train = customers()
    train.to_csv(parts / "train.csv", index=False)
    customers(20, 1).to_csv(parts / "validation.csv", index=False)
    odd = customers(30, 2).assign(spend=1e9, plan="new")
    odd[odd.columns[::-1]].to_csv(parts / "test.csv", index=False)
    customers(50, 3).drop(columns="outcome").to_csv(parts / "unlabelled.csv", index=False)
    dataset = prepared(parts, target="outcome")
    assert dataset.info.counts == (170, 20, 30) and len(folds_of(dataset)[0].train) == 120
    assert np.abs(dataset.rows[dataset.info.train, :2].mean(0)).max() < 1e-5
    assert np.abs(dataset.rows).max() < 25
    decoded = pd.DataFrame(dataset.info.encoder.decode(dataset.rows[:120]))
    pd.testing.assert_frame_equal(decoded.astype(train.dtypes[:-1]), train.iloc[:, :-1])


@given(st.floats(-1e150, 1e150), st.floats(1e-6, 1e3), st.sampled_from(["gaussian", "bernoulli"]))
def test_any_numeric_range_survives_the_round_trip(centre, relative_spread, units):
    spread = relative_spread * max(abs(centre), 1e-100)
    values = centre + spread * np.random.default_rng(0).standard_t(2, (200, 1))
    scaler = Scaler.fit(lambda: iter([values]), units)
    if units == "gaussian" or scaler.scale != [1.0]:
        np.testing.assert_allclose(scaler.decode(scaler.encode(values)), values, atol=1e-3 * spread)
    assert np.abs(scaler.encode(values)).max() < 8


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("letter-recognition", {"target": "class"}, "20,000 rows.*16 gaussian.*26 classes"),
        (
            "winequality-white",
            {"target": "quality", "task": "regress"},
            "4,898 rows.*937 rows repeat",
        ),
        ("german", {"target": -1}, "1,000 rows.*cross-validation.*imbalanced"),
        ("sonar", {"target": -1}, r"208 rows.*60 gaussian.*M \(111\)"),
    ],
)
def test_public_tables(public_data, name, settings, expected):
    dataset = prepared(public_data / "tables" / f"{name}.csv", **settings)
    assert re.search(expected, notes(dataset), re.DOTALL)


def test_checkboxes_signs_and_multiple_choices_are_kept(tmp_path):
    stays = TABLE.outcome == "stays"
    table = TABLE.assign(
        ticked=np.where(stays, "x", ""),
        one=np.where(stays, "1", ""),
        sign=np.where(stays, "+", "-"),
        choice=np.where(stays, "1,2", "3"),
    )
    dataset = prepared_table(table, tmp_path, categorical=["choice"])
    assert "Flags (5): paperless, ticked, one, sign, choice" in notes(dataset)


def test_a_stray_label_gets_a_warning_and_does_not_change_the_metric(tmp_path):
    dataset = prepared_table(
        TABLE.assign(outcome=TABLE.outcome.mask(TABLE.index == 9, "x")), tmp_path
    )
    assert not dataset.info.target.balanced and "too few rows to learn, such as 'x'" in notes(
        dataset
    )


def test_numeric_classes_may_be_missing_or_spelt_as_floats(tmp_path):
    table = TABLE.assign(outcome=["1", "2", "3", "NaN", "1.0", "NA"] * 20)
    assert prepared_table(table, tmp_path, task="classify").info.target.classes == ["1", "2", "3"]


def test_overlapping_and_unread_parts_get_warnings(tmp_path):
    for name, seed in (("train", 0), ("train.old", 1), ("valid", 2), ("test", 2)):
        customers(40, seed).to_csv(tmp_path / f"{name}.csv", index=False)
    dataset = prepared(tmp_path, target="outcome")
    assert dataset.info.counts == (40, 40, 40) and "train.old.csv" in notes(dataset)
    assert "40 of the given test rows repeat a validation row" in notes(dataset)


def test_new_rows_without_a_header_are_matched_by_width(tmp_path):
    table = customers()[["outcome", "age", "spend", "plan"]]
    encoder = read(tmp_path, table.to_csv(index=False, header=False), target=0).info.encoder
    encoded = []
    for rows in ("stays,30,900,plus", "30,900,plus", ",,plus\n30,900,plus"):
        (tmp_path / "new.csv").write_text(rows)
        encoded.append(encoder.encode(read_inputs(tmp_path / "new.csv", encoder).features))
    assert encoded[0].tolist() == encoded[1].tolist() == encoded[2][1:].tolist()
    (tmp_path / "new.csv").write_text("30,900")
    with pytest.raises(DBNError, match="has 2 columns"):
        read_inputs(tmp_path / "new.csv", encoder)
