"""Numbers as rows of binary units."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import same_tensors
from samples import customers, final_of, notes, prepared, prepared_table, run_arm, weights_of
from test_commands import dbn

from dbn.compute.devices import CPU
from dbn.compute.rows import Rows
from dbn.data.encoding.schema import fit_encoder
from dbn.errors import DBNError
from dbn.learners.references.views import without_steps
from dbn.models.belief import Belief
from dbn.models.onnx import to_onnx
from dbn.models.predictor import Predictor
from dbn.settings import LayerShape, RBMSettings, Trials
from dbn.tasks.base import problem_of


def in_steps(steps, **columns):
    table = pd.DataFrame(columns, dtype=float)
    return table, fit_encoder(table, np.arange(len(table)), "auto", [], steps)


def test_each_unit_rises_across_its_own_interval():
    _, encoder = in_steps(8, x=[0, 10, 10, 30, 70])
    encoded = encoder.encode(pd.DataFrame({"x": [-5, 5, 10, 25, 40, 99]}))
    expected = [[0, 0, 0], [0.5, 0, 0], [1, 0, 0], [1, 0.75, 0], [1, 1, 0.25], [1, 1, 1]]
    assert encoder.layout == [("bernoulli", 3)]
    np.testing.assert_allclose(encoded, expected, atol=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 20), st.floats(0, 0.9))
def test_steps_lose_nothing_of_a_lumpy_number(seed, steps, zeros):
    random = np.random.default_rng(seed)
    x = random.lognormal(size=200).round(2) * (random.random(200) > zeros)
    table, encoder = in_steps(steps, x=x)
    encoded = encoder.encode(table)
    assert encoder.width <= steps and (np.diff(encoded) <= 0).all()
    np.testing.assert_allclose(encoder.collapse(encoded), encoder.plain.encode(table), atol=1e-5)
    np.testing.assert_allclose(np.array(encoder.decode(encoded)["x"], float), x, atol=0.011)


def test_edges_are_quantiles_but_a_common_value_takes_one_step_only():
    spread = np.arange(1.0, 1001)
    table, encoder = in_steps(10, x=spread)
    np.testing.assert_allclose(encoder.encode(table).mean(0), np.arange(0.95, 0, -0.1), atol=0.01)
    assert in_steps(10, x=np.r_[np.zeros(9000), spread])[1].width >= 9


@pytest.mark.parametrize(("numbers", "width"), [(2, 64), (16, 256), (100, 400), (501, 501)])
def test_auto_gives_fewer_steps_to_more_columns(numbers, width):
    rows = np.random.default_rng(0).normal(size=(numbers, 100))
    assert in_steps("auto", **{f"x{n}": row for n, row in enumerate(rows)})[1].width == width


def test_references_see_the_plain_numbers(tmp_path):
    stepped, plain = (prepared_table(customers(), tmp_path, steps=n, folds=1) for n in (6, 0))
    seen, train = without_steps(stepped.info.encoder), stepped.info.train
    np.testing.assert_allclose(
        seen(torch.tensor(stepped.rows))[train], plain.rows[train], atol=4e-3
    )


def test_a_stored_model_and_onnx_take_gaps_and_values_out_of_range(tmp_path):
    table = customers(300)
    table.loc[::9, "spend"] = None
    dataset = prepared_table(table, tmp_path, steps=6, folds=1)
    final_of(run_arm("random", dataset, epochs=5, seeds=1), dataset)[""].save(tmp_path / "model")
    model, new = Predictor.load(tmp_path / "model"), table.assign(age=3 * table.age - 80)
    session = onnxruntime.InferenceSession(to_onnx(model))
    kinds = {x.name: object if "string" in x.type else float for x in session.get_inputs()}
    _, chances = session.run(None, {name: new[name].to_numpy(kind) for name, kind in kinds.items()})
    np.testing.assert_allclose(chances[:, 0], model.answer(new)["probability_leaves"], atol=1e-5)


def test_arrays_refuse_steps(tmp_path):
    np.save(tmp_path / "rows.npy", np.eye(40))
    with pytest.raises(DBNError, match=r"data\.steps"):
        prepared(tmp_path / "rows.npy", steps=4)


@pytest.mark.parametrize(("far", "warned"), [(999999999, True), (-99999999, True), (50000, False)])
def test_a_value_that_flattens_its_column_gets_a_warning(tmp_path, far, warned):
    table = customers()
    table.loc[::10, "spend"] = far
    assert (f"'spend', {far} lies so far" in notes(prepared_table(table, tmp_path))) == warned


def test_what_cannot_see_beyond_the_range_says_so(tmp_path):
    dataset = prepared_table(customers(), tmp_path, target=None, steps=4, folds=1)
    assert "table-deep" in problem_of(dataset, Trials()).task.warnings(2)[0]
    shapes, rows = {"rbm1": LayerShape(hidden=4)}, Rows.of(dataset.rows)
    belief = Belief(dataset.info.encoder).pretrained(rows, shapes, RBMSettings(epochs=1), 0, CPU)
    belief.save(tmp_path)
    said = dbn("score", tmp_path / "table.csv", "--model", tmp_path, "--out", tmp_path / "out.csv")
    assert "beyond the training range" in " ".join(said.split())


def test_a_zero_head_leaves_a_random_decoder_alone(tmp_path):
    dataset = prepared_table(customers(), tmp_path, target=None, steps=4, folds=1)
    both = (run_arm("random", dataset, zero_head=x, epochs=1, seeds=1) for x in (True, False))
    assert same_tensors(*map(weights_of, both))
