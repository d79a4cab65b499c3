"""Splits by time, and columns that give the target away."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import customers, final_of, notes, prepared, prepared_table, run_arm

from dbn.errors import DBNError

RANDOM = np.random.default_rng(0)
TABLE = customers(200).drop(columns=["age", "paperless"]).assign(week=RANDOM.permutation(200) // 5)
LEAVES = TABLE.outcome == "leaves"


@pytest.mark.parametrize(
    ("weeks", "drop", "expected"),
    [
        (TABLE.week, [], "train 0 to 27, validation 28 to 31, test 32 to 39"),
        (
            pd.to_datetime(TABLE.week * 7, unit="D").dt.strftime("%d.%m.%Y"),
            ["week"],
            "test 1970-08-13 to",
        ),
    ],
    ids=["numbers", "dates"],
)
def test_test_rows_are_last_and_validation_before_them(tmp_path, weeks, expected, drop):
    table = TABLE.assign(week=weeks, outcome=TABLE.week + 0.5)
    dataset = prepared_table(table, tmp_path, time="week", drop=drop)
    info, times = dataset.info, dataset.targets[:, 0]
    assert info.counts == (140, 20, 40) and info.folds == 1 and expected in notes(dataset)
    assert times[info.train].max() < times[info.validation].min()
    assert times[info.validation].max() < times[info.test].min()


def test_equal_times_stay_together_and_late_unlabelled_rows_go_unused(tmp_path):
    table = TABLE.assign(week=TABLE.week.clip(35, 38), outcome=TABLE.outcome.mask(TABLE.week > 37))
    dataset = prepared_table(table, tmp_path, time="week")
    assert dataset.info.counts == (180, 5, 15) and "10 unlabelled rows" in notes(dataset)


def test_a_given_test_part_is_kept_and_checked(tmp_path):
    TABLE.to_csv(tmp_path / "train.csv", index=False)
    TABLE[:30].to_csv(tmp_path / "test.csv", index=False)
    dataset = prepared(tmp_path, target="outcome", time="week")
    assert dataset.info.counts == (180, 20, 30)
    assert "Warning: the given test rows are not all later" in notes(dataset)
    (tmp_path / "test.csv").rename(tmp_path / "validation.csv")
    with pytest.raises(DBNError, match="no test part"):
        prepared(tmp_path, target="outcome", time="week")


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE, {"folds": 5}, "data.folds"),
        (TABLE, {"group": "plan"}, "would divide 3 group"),
        (TABLE, {"time": "plan"}, "row 2, column 'plan'.*dates or numbers"),
        (TABLE, {"time": "outcome"}, "different columns"),
        (TABLE.assign(week=TABLE.week % 2), {}, "only 2 distinct time"),
        (TABLE.assign(week=TABLE.week.mask(TABLE.index == 3)), {}, "row 5, column 'week'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_split_by_time_gets_a_message(tmp_path, table, settings, message):
    with pytest.raises(DBNError, match=message):
        prepared_table(table, tmp_path, **{"time": "week"} | settings)


def leaks(dataset):
    return re.findall(r"Warning: the target .* is given away by (.*)\. List", notes(dataset))


A, B = RANDOM.uniform(1, 9, (2, 200)).round(2)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, []),
        ({"reason": np.where(LEAVES, RANDOM.choice(["cost", "moved"], 200), "")}, ["'reason'"]),
        ({"left": pd.to_datetime(TABLE.week, unit="D").where(LEAVES)}, ["'left'"]),
        ({"refund": LEAVES * A}, ["'refund'"]),
        ({"a": A, "outcome": np.exp(A)}, ["'a'"]),
        ({"a": A + 9 * B, "b": 9 * B, "outcome": A}, ["'a', 'b' together"]),
        ({"a": A, "b": B, "outcome": (A * B).round(2)}, ["'a', 'b' together"]),
        ({"a": A, "b": B, "outcome": A + B + RANDOM.normal(size=200)}, []),
    ],
)
def test_a_column_that_gives_the_target_away_gets_a_warning(tmp_path, columns, expected):
    assert leaks(prepared_table(TABLE.assign(**columns), tmp_path)) == expected


def test_bike_sharing_runs_as_published_and_is_told_of_its_leak(public_data):
    source = public_data / "tables/bike-sharing-daily.csv"
    dataset = prepared(source, target="cnt", time="dteday")
    assert leaks(dataset) == ["'casual', 'registered' together"]
    assert "trend + week (1): dteday" in notes(dataset)
    honest = prepared(source, target="cnt", time="dteday", drop=["casual", "registered"])
    assert not leaks(honest)
    assert [c.name for c in honest.info.encoder.columns if getattr(c, "held", 0)] == [
        "instant",
        "yr",
    ]
    predictor = final_of(run_arm("random_relu", honest, hidden=64, epochs=30, seeds=1), honest)[""]
    later = pd.read_csv(source)[-honest.info.counts[2] :]
    errors = predictor.answer(later)["prediction"] - later.cnt
    assert np.sqrt((errors**2).mean()) < later.cnt.std()
