"""A logged model behind MLflow's own request handler, against `dbn predict`."""

import json

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowException, pyfunc
from mlflow.pyfunc import scoring_server
from samples import customers, prepared_table
from test_commands import dbn, train
from test_stored import STORED

from dbn.tracking.serving import save_model

TABLE = customers(300).assign(
    plan=lambda t: t.plan.map({"basic": "None", "plus": "007", "pro": "7"})
)
TABLE["joined"] = pd.date_range("2020-01-01", periods=300, freq="5D").strftime("%d/%m/%Y")
TABLE.loc[::11, "plan"], TABLE.loc[::13, "spend"] = None, None


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(scoring_server, "parse_csv_input", scoring_server.parse_csv_input)

    def load(folder):
        save_model(folder, tmp_path / "packed", with_code=False)
        return pyfunc.load_model(tmp_path / "packed")

    return load


def ask(model, body, kind="text/csv"):
    reply = scoring_server.invocations(body, kind, model, model.metadata.get_input_schema())
    return pd.DataFrame(json.loads(reply.response)["predictions"])


def predicted(model, source, folder):
    dbn("predict", source, "--model", model, "--out", folder / "out.parquet")
    return pd.read_parquet(folder / "out.parquet")


def test_a_table_gets_the_same_answers_however_it_is_sent(serve, tmp_path):
    folder = (
        train(prepared_table(TABLE, tmp_path, folds=1, categorical=["plan"]), tmp_path)
        / "results/pretrained"
    )
    model, expected = serve(folder), predicted(folder, tmp_path / "table.csv", tmp_path)
    records = json.dumps({"dataframe_records": json.loads(TABLE.to_json(orient="records"))})
    for answer in (
        ask(model, TABLE.to_csv(index=False)),
        ask(model, TABLE.to_csv(index=False, sep=";", decimal=",")),
        ask(model, records, "application/json"),
        model.predict(TABLE),
        model.predict(TABLE.convert_dtypes()),
    ):
        pd.testing.assert_frame_equal(answer, expected, atol=1e-9)
    eager = model.predict(TABLE, params={"threshold": 0.0})
    assert eager.prediction.nunique() == 1 and eager.iloc[:, 1:].equals(
        model.predict(TABLE).iloc[:, 1:]
    )
    with pytest.raises(MlflowException, match="The request, row 3"):
        ask(model, 'age,spend,plan,joined,paperless\n1,2,7,,no\n1,2,7,,"no\n1,2,7,,no\n')


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.float64])
def test_an_array_may_have_any_number_type(serve, tmp_path, dtype):
    folder = STORED / "format-1/classify-images"
    np.save(tmp_path / "new.npy", rows := np.load(folder / "input.npy").round().astype(dtype))
    model, expected = serve(folder), predicted(folder, tmp_path / "new.npy", tmp_path)
    as_json = ask(model, json.dumps({"inputs": rows.tolist()}), "application/json")
    for answer in (model.predict(rows), as_json):
        pd.testing.assert_frame_equal(answer, expected, atol=1e-9)


def test_ratings_may_have_integer_ids(serve, tmp_path):
    folder = STORED / "format-1/recommend"
    ratings = pd.read_csv(folder / "input.csv")
    assert ratings.iloc[:, 0].dtype.kind == "i"
    ratings.to_csv(tmp_path / "new.csv", index=False)
    model, expected = serve(folder), predicted(folder, tmp_path / "new.csv", tmp_path)
    for answer in (model.predict(ratings), ask(model, ratings.to_csv(index=False))):
        pd.testing.assert_frame_equal(answer, expected)
