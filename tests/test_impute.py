"""`dbn impute` changes only missing cells, and what the product writes it can read again."""

from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from samples import customers, prepared

from dbn.cli import apply
from dbn.data.readers.source import read_inputs
from dbn.data.tables.formulas import escaped, unescaped
from dbn.models.belief import Belief
from dbn.rbm.model import RBM
from dbn.store.descriptions import LayerInfo

TABLE = customers().rename(columns={"spend": "+/-"})[["age", "+/-", "plan", "outcome"]]
TABLE["plan"] = TABLE.plan.map({"basic": "-10 to 0", "plus": "=1+1", "pro": "'@home"})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    TABLE.to_parquet(folder / "table.parquet")
    encoder = prepared(folder / "table.parquet", target="outcome").info.encoder
    rbm = RBM.zeros(encoder.layout, [("bernoulli", 2)])
    Belief(encoder).plus(rbm, LayerInfo(name="rbm1")).save(folder)
    return folder


@pytest.fixture
def impute(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, out):
        apply.impute(Path(source), Path(out), model, 0)
        encoder = Belief.load(model).encoder
        again = read_inputs(Path(out), encoder)
        assert encoder.known(again.features).all() and not again.notes
        return Path(out)

    return run


@pytest.mark.parametrize(
    "amounts",
    [
        pa.array([123456789.12, 123456789012, 0.1 + 0.2, None]),
        pa.array([0.1, 2.5, 3, None], pa.float32()),
        pa.array([2**53 + 1, 123456789012, 1, None]),
        pa.array([Decimal("12345678901234567890.12"), Decimal(1), Decimal(-2), None]),
    ],
    ids=lambda amounts: str(amounts.type),
)
def test_parquet_cells_keep_every_digit(impute, amounts):
    whole = pa.array([2**53 + 1, None, 30, 40])
    plan = pa.array(["=1+1", None, "=1+1", "=1+1"]).dictionary_encode()
    table = pa.table({"age": whole, "+/-": amounts, "plan": plan, "other": whole})
    parquet.write_table(table, "holes.parquet")
    after = parquet.read_table(impute("holes.parquet", "filled.parquet"))
    assert after["other"] == table["other"] and after["age"][0] == whole[0]
    assert after["+/-"][:3].cast(amounts.type) == table["+/-"][:3]
    written = pd.read_csv(impute("holes.parquet", "filled.csv"), dtype=str)
    assert written.age[0] == written.other[0] == str(2**53 + 1)
    assert pa.array(written["'+/-"][:3]).cast(amounts.type).to_pylist() == amounts[:3].to_pylist()


def test_decimal_commas_stay_and_the_guesses_get_them(impute):
    Path("holes.csv").write_text("age;+/-;plan;other\n30,2;-3,5;=1+1;-1,5\n31;;=1+1;2,25\n")
    header, first, second = impute("holes.csv", "filled.csv").read_text().splitlines()
    assert (header, first) == ("age;'+/-;plan;other", "30,2;-3,5;'=1+1;-1,5")
    assert "." not in second and "," in second.split(";")[1]


def test_formulas_are_inert_and_read_back_as_they_were(impute, model):
    TABLE.assign(age=TABLE.age.mask(TABLE.index == 1)).to_parquet("holes.parquet")
    once = impute("holes.parquet", "once.csv")
    assert set(pd.read_csv(once).plan) == {"'-10 to 0", "'=1+1", "''@home"}
    assert impute(once, "twice.csv").read_text() == once.read_text()
    encoder = prepared(once, target="outcome").info.encoder
    assert encoder.names == ["age", "+/-", "plan"] and encoder.levels == set(TABLE.plan)


def test_a_level_that_a_model_knows_with_its_apostrophe_keeps_it(model, tmp_path):
    TABLE.to_csv(tmp_path / "new.csv", index=False)
    new = read_inputs(tmp_path / "new.csv", Belief.load(model).encoder)
    assert list(new.features.plan) == list(TABLE.plan)


@given(st.text("'=+-@1,a\n", max_size=5))
def test_any_text_survives_its_apostrophe(text):
    assert unescaped(escaped(text)) == text
