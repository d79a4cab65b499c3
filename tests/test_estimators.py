import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from oracles import patterns, states
from samples import REPOSITORY
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from dbn.estimators import DBNClassifier, DBNRegressor, DBNTransformer, RBMTransformer

QUICK = {"hidden_layer_sizes": (16,), "pretrain_epochs": 2, "random_state": 0}
TUNED = QUICK | {"epochs": 8, "learning_rate": 0.03}
X, WHICH = patterns(120, 9)


@parametrize_with_checks(
    [
        RBMTransformer(8, n_iter=2),
        DBNTransformer(**QUICK),
        DBNClassifier(**TUNED),
        DBNRegressor(**TUNED),
    ],
    expected_failed_checks=lambda model: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
        "Repeated rows make other batches, as for scikit-learn's own SGD models.",
    ),
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_stands_in_for_bernoulli_rbm(capsys):
    arguments = {"n_components": 5, "learning_rate": 0.1, "batch_size": 10, "n_iter": 30}
    theirs = BernoulliRBM(**arguments, random_state=0).fit(X)
    ours = RBMTransformer(**arguments, random_state=0, verbose=1).fit(X)
    assert "Iteration 30" in capsys.readouterr().out
    assert theirs.get_params().keys() <= ours.get_params().keys()
    default = RBMTransformer(5, n_iter=30, random_state=0).fit(X)
    assert default.score_samples(X).mean() > theirs.score_samples(X).mean()
    for name in ("components_", "intercept_hidden_", "intercept_visible_", "h_samples_"):
        assert getattr(ours, name).shape == getattr(theirs, name).shape
        setattr(ours, name, getattr(theirs, name))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert ours.gibbs(X).dtype == bool and ours.gibbs(X[0]).shape == (9,)
    assert len(np.unique(ours.gibbs(np.tile(X[0], (1000, 1))), axis=0)) > 5


def test_partial_fit_learns_and_goes_on_from_fit():
    rbm = RBMTransformer(5, random_state=0).partial_fit(X[:12])
    before = rbm.log_likelihood(X).mean()
    for batch in np.split(X, 10) * 40:
        rbm.partial_fit(batch)
    assert rbm.log_likelihood(X).mean() > before + 1
    weights = rbm.fit(X).components_.copy()
    assert 0 < np.abs(rbm.partial_fit(X[:10]).components_ - weights).max() < 0.1


def test_likelihoods_sum_or_integrate_to_one():
    rbm = RBMTransformer(4, random_state=0).fit(X)
    assert np.exp(rbm.log_likelihood(states(9).numpy())).sum() == pytest.approx(1, abs=1e-4)
    with pytest.raises(ValueError, match="Binarise"):
        rbm.log_likelihood(X / 2)
    heights = np.random.default_rng(0).normal(170, 9, (200, 1))
    rbm = RBMTransformer(3, visible_units="gaussian", hidden_units="bernoulli").fit(heights)
    grid = np.linspace(80, 260, 2001)
    assert np.trapezoid(np.exp(rbm.log_likelihood(grid[:, None])), grid) == pytest.approx(
        1, abs=1e-3
    )
    with pytest.raises(ValueError, match="use log_likelihood"):
        rbm.score_samples(heights)


def test_values_outside_the_unit_interval_are_scaled():
    plain, scaled = (RBMTransformer(4, random_state=0).fit_transform(x) for x in (X, 258 * X - 3))
    np.testing.assert_array_equal(plain, scaled)


def test_one_unit_and_one_feature_work_but_a_flat_array_does_not():
    assert RBMTransformer(1).fit_transform(X).shape == (120, 1)
    assert DBNTransformer((1, 1)).fit_transform(X[:, :1]).shape == (120, 1)
    with pytest.raises(ValueError, match="Reshape your data"):
        RBMTransformer().fit(X[:, 0])


def test_a_bad_argument_is_named():
    with pytest.raises(ValueError, match="n_iter is 0, but should be greater"):
        RBMTransformer(n_iter=0).fit(X)


@pytest.mark.parametrize("names", [["dog", "cat", "emu"], [7, 3, 11], ["007", "NA", "7"]])
def test_labels_come_back_as_given(names):
    y = np.array(names)[WHICH]
    model = DBNClassifier(**TUNED).fit(X, y)
    assert model.classes_.tolist() == sorted(names)
    assert (model.classes_[model.predict_proba(X).argmax(1)] == y).mean() > 0.95
    np.testing.assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1])


def test_regression_is_in_the_original_units():
    x = np.random.default_rng(0).normal(size=(300, 5))
    y = 1000 + 50 * x[:, 0]
    assert DBNRegressor(random_state=0).fit(x[:200], y[:200]).score(x[200:], y[200:]) > 0.9


@pytest.mark.parametrize("missing", [-1, None, np.nan])
def test_pretraining_uses_the_unlabelled_rows(missing):
    x, which = patterns(1020, 9)
    y = [*which[:20].tolist(), *[missing] * 1000]
    frozen = DBNClassifier(**QUICK, epochs=1, learning_rate=1e-12).fit(x, y)
    assert frozen.classes_.tolist() == [0, 1, 2]
    everything = DBNTransformer(**QUICK).fit_transform(x)
    np.testing.assert_allclose(frozen._model.embed(x, 1), everything, atol=1e-5)


def test_very_sparse_input_gives_varied_features_and_equals_dense():
    x = sparse.random(200, 5000, density=0.001, format="csr", random_state=0)
    features = RBMTransformer(16, random_state=0).fit_transform(x)
    assert features.std(0).min() > 1e-3 and features.max() < 0.99
    np.testing.assert_allclose(
        features, RBMTransformer(16, random_state=0).fit_transform(x.toarray())
    )


@pytest.mark.parametrize("units", ["bernoulli", "gaussian"])
@pytest.mark.parametrize("kind", [RBMTransformer, DBNTransformer])
def test_inverse_transform_returns_to_the_original_units(kind, units):
    x = 100 + 20 * load_digits().data[:400]
    model = kind(visible_units=units, random_state=0).fit(x)
    rebuilt = model.inverse_transform(model.transform(x))
    assert rebuilt.shape == x.shape
    assert ((rebuilt - x) ** 2).mean() < 0.8 * x.var(0).mean()


def test_pipelines_and_grid_searches():
    pipeline = make_pipeline(RBMTransformer(random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"rbmtransformer__n_components": [1, 8]}, cv=2).fit(X, WHICH)
    assert search.best_params_ == {"rbmtransformer__n_components": 8} and search.best_score_ > 0.9


def test_saved_models_answer_alike_in_a_new_process_without_mlflow_or_dvc(tmp_path):
    table = pd.DataFrame(50 * X + 3).add_prefix("x")
    table.to_parquet(tmp_path / "x.parquet")
    models = {
        "predict_proba": DBNClassifier(**TUNED).fit(table, np.array(["b", "007", "NA"])[WHICH]),
        "predict": DBNRegressor(**TUNED).fit(table, 10.0 * WHICH),
        "transform": DBNTransformer(**QUICK).fit(table),
        "score_samples": RBMTransformer(4).fit(table),
    }
    script = (
        "import sys, numpy, pandas, dbn.estimators as e; x = pandas.read_parquet('x.parquet')\n"
    )
    for method, model in models.items():
        model.save(tmp_path / method)
        script += f"numpy.save('{method}', e.{type(model).__name__}.load('{method}').{method}(x))\n"
    script += (
        "print(*e.DBNClassifier.load('predict_proba').classes_, {'mlflow', 'dvc'} & {*sys.modules})"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"007 NA b set()\n"
    )
    for method, model in models.items():
        np.testing.assert_array_equal(
            np.load(tmp_path / f"{method}.npy"), getattr(model, method)(table)
        )
    with pytest.raises(ValueError, match="saved by DBNRegressor"):
        DBNClassifier.load(tmp_path / "predict")


def test_the_example_in_the_manual(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec((REPOSITORY / "docs/python.md").read_text().split("```")[1].removeprefix("python"), {})
    accuracy, nats = map(float, capsys.readouterr().out.split())
    assert accuracy > 0.75 and -25 < nats < -15


@pytest.mark.parametrize("container", [list, lambda labels: np.array(labels, dtype=object)])
def test_minus_one_is_unlabelled_beside_text_classes(container):
    model = DBNClassifier(**QUICK, epochs=1).fit(X, container(["a", "b", -1] * 40))
    assert model.classes_.tolist() == ["a", "b"]


def test_partial_fit_follows_set_params():
    def step(rate):
        rbm = RBMTransformer(5, learning_rate=0.1, random_state=0).partial_fit(X[:20])
        before = rbm.components_.copy()
        return rbm.set_params(learning_rate=rate).partial_fit(X[:20]).components_ - before

    np.testing.assert_allclose(step(0.4), 2 * step(0.2), atol=1e-6)
    assert np.abs(step(0.2)).max() > 1e-3
    with pytest.raises(ValueError, match="cannot change the hidden units"):
        RBMTransformer(5).partial_fit(X).set_params(n_components=6).partial_fit(X)


def test_class_weights_favour_the_rare_class_and_are_saved(tmp_path):
    random = np.random.default_rng(0)
    y = (random.random(600) < 0.08) * 7
    x = random.normal(size=(600, 2)) + (y > 0)[:, None]
    plain, balanced, given = (
        DBNClassifier(**TUNED, class_weight=weights).fit(x, y)
        for weights in (None, "balanced", {0: 1, 7: 12})
    )
    recalls = [(model.predict(x[y > 0]) == 7).mean() for model in (plain, balanced, given)]
    assert recalls[0] < 0.4 and min(recalls[1:]) > 0.6
    given.save(tmp_path)
    loaded = DBNClassifier.load(tmp_path)
    assert loaded.get_params() == given.get_params() and loaded.history_ == given.history_


def test_the_history_has_every_layers_and_the_nets_curves():
    model = DBNRegressor(**TUNED, validation_fraction=0.2).fit(X, WHICH)
    assert len(model.history_["rbm1"]["reconstruction_error"]) == 2
    curves = model.history_["finetune"]
    assert (
        len(curves["validation_rmse"]) == 8 and curves["train_loss"][-1] < curves["train_loss"][0]
    )


@pytest.mark.parametrize("missing", [-1, np.nan, None])
def test_only_labelled_rows_count_in_a_classifiers_score_and_search(missing):
    y = np.array([label if n % 10 < 3 else missing for n, label in enumerate(WHICH)])
    model, given = DBNClassifier(**TUNED).fit(X, y), np.arange(120) % 10 < 3
    assert model.score(X, y) == (model.predict(X) == WHICH)[given].mean() > 0.9
    search = GridSearchCV(model, {"learning_rate": [1e-9, 0.03]}, cv=KFold(2)).fit(X, y)
    assert search.best_params_ == {"learning_rate": 0.03} and search.best_score_ > 0.8


def test_minus_one_is_scored_where_it_is_a_class_and_nan_never_is():
    signs = np.where(WHICH == 0, -1, 1)
    assert DBNClassifier(**TUNED).fit(X, signs).score(X[WHICH == 0], -signs[WHICH == 0]) < 0.2
    assert DBNClassifier(**TUNED).fit(X, signs).score(X[WHICH == 0], signs[WHICH == 0]) > 0.8
    y = np.where(np.arange(120) % 2, np.nan, WHICH)
    model = DBNRegressor(**TUNED).fit(X, y)
    assert model.score(X, y) == r2_score(y[::2], model.predict(X)[::2])


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor])
def test_a_validation_fraction_that_leaves_nothing_is_named(kind):
    with pytest.raises(ValueError, match=r"validation_fraction=0\.999 leaves"):
        kind(**QUICK, validation_fraction=0.999).fit(X, WHICH)


@pytest.mark.parametrize("sizes", [list(np.arange(3, 5)), tuple(np.arange(3, 5)), np.arange(3, 5)])
def test_numpy_integers_as_sizes_are_saved(sizes, tmp_path):
    DBNTransformer(sizes, pretrain_epochs=np.int32(1)).fit(X).save(tmp_path)
    assert DBNTransformer.load(tmp_path).hidden_layer_sizes == (3, 4)
