"""Models that a release wrote must open whole, and answer as they did. Never regenerate them.

Each folder has a model, some input, and `<command>.csv` with what that command wrote for it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
from oracles import same_tensors
from test_commands import dbn

from dbn import estimators
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor

STORED = Path(__file__).parent / "stored"
ANSWERS = sorted(path for path in STORED.glob("*/*/*.csv") if path.stem != "input")


def short(path):
    return str(path.relative_to(STORED))


@pytest.mark.parametrize("expected", ANSWERS, ids=short)
def test_a_stored_model_answers_as_it_did(expected, tmp_path):
    (source,), out = expected.parent.glob("input.*"), tmp_path / "out.csv"
    dbn(expected.stem, source, "--model", expected.parent, "--out", out)
    now, then = (pd.read_csv(path, keep_default_na=False) for path in (out, expected))
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-5)


@pytest.mark.parametrize("folder", sorted({path.parent for path in ANSWERS}), ids=short)
def test_no_stored_tensor_is_lost(folder, tmp_path):
    (Predictor if (folder / "predict.csv").exists() else Belief).load(folder).save(tmp_path)
    now, then = (safetensors.torch.load_file(f / "model.safetensors") for f in (tmp_path, folder))
    assert same_tensors(now, then)


@pytest.mark.parametrize("name", estimators.__all__)
def test_a_stored_estimator_answers_as_it_did(name):
    folder = STORED / "format-1" / name
    model, rows = getattr(estimators, name).load(folder), np.load(folder / "input.npy")
    if hasattr(model, "predict"):
        now, then = model.predict(rows), pd.read_csv(folder / "predict.csv").prediction
    else:
        now, then = model.transform(rows), pd.read_csv(folder / "embed.csv")
    np.testing.assert_allclose(now, then, atol=1e-4)
