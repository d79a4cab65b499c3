"""The models that a user leaves with: every arm, mean and reference, by every way to ask."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from samples import customers, final_of, prepared, prepared_table, run_arm
from test_commands import dbn
from test_self_training import clouds

from dbn.errors import DBNError
from dbn.estimators import DBNClassifier, DBNRegressor, DBNTransformer, RBMTransformer
from dbn.learners.evaluation import evaluate
from dbn.learners.importance import importance
from dbn.models.final import score_references
from dbn.models.onnx import to_onnx
from dbn.models.predictor import Predictor
from dbn.settings import Trials
from dbn.tasks.base import problem_of

QUICK = {"hidden_layer_sizes": (16,), "pretrain_epochs": 2, "random_state": 0}


def churn(rows=1500, seed=0):
    """One customer in fifteen leaves, by `risk` and `plan` alone."""
    random = np.random.default_rng(seed)
    risk, plan = random.normal(size=rows), random.choice(["basic", "plus", "pro"], rows)
    leaves = random.logistic(size=rows) < 1.5 * risk + (plan == "basic") - 3.8
    columns = {"id": [f"{n:05}" for n in range(rows)], "risk": risk.round(4), "plan": plan}
    spend = (50 + 20 * risk + 5 * random.normal(size=rows)).round(2)
    return pd.DataFrame(columns | {"age": random.integers(18, 80, rows), "spend": spend}).assign(
        outcome=np.where(leaves, "leaves", "stays")
    )


@pytest.fixture(scope="module", params=["outcome", "spend"])
def stored(request, tmp_path_factory):
    folder, target = tmp_path_factory.mktemp("stored"), request.param
    drop = list({"outcome", "spend"} - {target})
    dataset = prepared_table(churn(), folder, target=target, drop=drop, validation=0.2)
    result = run_arm("random_relu", dataset, epochs=6, seeds=2, learning_rate=0.02)
    for name, model in final_of(result, dataset).items():
        model.save(folder / (name or "arm"))
    problem = problem_of(dataset, Trials())
    score_references(problem.task.references(problem, 0), problem, folder)
    return folder, target, result, problem


def predicted(folder, model, *options):
    out = folder / "out.parquet"
    dbn("predict", folder / "table.csv", "--model", folder / model, "--out", out, *options)
    return pd.read_parquet(out)


@pytest.mark.parametrize("model", ["arm", "mean", "linear", "boosting", "constant"])
def test_each_stored_model_is_calibrated(stored, model):
    folder, target, *_ = stored
    new = churn(6000, seed=1)
    answer = pd.DataFrame(Predictor.load(folder / model).answer(new))
    if target == "outcome":
        assert answer.probability_leaves.mean() == pytest.approx(
            (new.outcome == "leaves").mean(), abs=0.015
        )
    else:
        assert new.spend.between(answer.lower, answer.upper).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("model", ["arm", "mean", "linear"])
def test_onnx_gives_the_calibrated_answers(stored, model):
    folder, target, *_ = stored
    session, table = onnxruntime.InferenceSession(to_onnx(Predictor.load(folder / model))), churn()
    kinds = {x.name: object if "string" in x.type else float for x in session.get_inputs()}
    first, *rest = session.run(
        None, {name: table[name].to_numpy(kind) for name, kind in kinds.items()}
    )
    expected = predicted(folder, model)
    np.testing.assert_allclose(np.column_stack(rest), expected.iloc[:, 1:], atol=1e-4)
    assert target == "spend" or list(first) == list(expected.prediction)


def test_the_mean_averages_its_seeds_and_the_arm_is_scored_as_it_is_stored(stored):
    folder, _, result, problem = stored
    test = problem.examples(problem.folds()[0].test, (fit := result.trials[0].fits[0]).task)
    rows, arm = test.inputs.take(), Predictor.load(folder / "arm")
    each = [trial.fits[0].fitted.network(rows) for trial in result.trials]
    torch.testing.assert_close(Predictor.load(folder / "mean").network(rows), sum(each) / 2)
    assert arm.target == fit.task.target and torch.equal(arm.network(rows), each[0])


def test_keep_rank_threshold_and_coverage(stored):
    folder, target, *_ = stored
    plain = predicted(folder, "boosting", "--keep", "id")
    assert list(plain.id) == list(churn().id)
    ranked = predicted(folder, "boosting", "--keep", "id", "--rank")
    column = "probability_leaves" if target == "outcome" else "prediction"
    assert ranked[column].is_monotonic_decreasing
    pd.testing.assert_frame_equal(ranked.sort_values("id", ignore_index=True), plain)
    own, other = ("--threshold", "--coverage")[:: 1 if target == "outcome" else -1]
    changed = predicted(folder, "boosting", own, 0.3)
    assert changed[column].equals(plain[column])
    if target == "outcome":
        assert (changed.prediction == "leaves").equals(changed[column] > 0.3)
    else:
        assert (changed.upper < plain.upper).all()
    for options, message in (
        ([other, 0.5], "takes no"),
        ([own, 5], "between 0 and 1"),
        (["--keep", "ID"], "Choose from 'id'"),
    ):
        with pytest.raises(DBNError, match=message):
            predicted(folder, "boosting", *options)
    with pytest.raises(DBNError, match="cannot be exported"):
        dbn("export", "--model", folder / "boosting", "--out", folder / "model.onnx")


def test_importance_finds_the_column_that_decides(stored):
    *_, result, problem = stored
    losses = importance(result.trials[0], problem)
    assert list(losses) == ["risk", "plan", "age"] and losses["risk"] > 3 * abs(losses["age"])


@pytest.mark.parametrize(
    ("classes", "width", "labels"), [(2, 5, "all"), (4, 210, "all"), (12, 5, 20)]
)
def test_stored_trees_answer_as_scikit_learn_does(tmp_path, classes, width, labels):
    x, y = np.random.default_rng(0).normal(size=(300, width)), np.arange(300) % classes
    np.savez(tmp_path / "rows.npz", x=x + y[:, None] / 2, y=y)
    problem = problem_of(prepared(tmp_path / "rows.npz", folds=1), Trials(labels=[labels]))
    *_, boosting = problem.task.references(problem, 0).items()
    fitted, rows = (
        evaluate(*boosting, problem).trials[0].fits[0].fitted,
        problem.training_rows.take(),
    )
    torch.testing.assert_close(fitted.network(rows).softmax(1).float(), fitted.predict(rows))


def test_seeds_that_scale_their_targets_apart_are_averaged_in_one_unit(tmp_path):
    dataset = prepared_table(table := customers(300), tmp_path, target="spend", folds=1)
    result = run_arm("random", dataset, [30], epochs=2, seeds=3)
    rows, fits = (
        torch.tensor(dataset.info.encoder.encode(table)),
        [t.fits[0] for t in result.trials],
    )
    each = [f.fitted.predict(rows)[:, 0] * f.task.target.scale + f.task.target.mean for f in fits]
    assert len({fit.task.target.scale for fit in fits}) == 3
    np.testing.assert_allclose(
        final_of(result, dataset)["mean"].answer(table)["prediction"], sum(each) / 3, rtol=1e-5
    )


def test_references_are_refitted_after_cross_validation(tmp_path):
    problem = problem_of(prepared_table(table := customers(100), tmp_path), Trials())
    score_references(problem.task.references(problem, 0), problem, tmp_path)
    for name in ("linear", "boosting"):
        assert (
            Predictor.load(tmp_path / name).answer(table)["prediction"] == table.outcome
        ).mean() > 0.97


@pytest.mark.parametrize("metric", ["auto", "f1"])
def test_self_training_does_not_inflate_a_rare_class(tmp_path, metric):
    settings = {
        "seeds": 2,
        "epochs": 6,
        "learning_rate": 0.01,
        "input_dropout": 0.3,
        "metric": metric,
    }
    result = run_arm(
        "random_relu", clouds(tmp_path, (0.95, 0.05)), [300], self_training=True, **settings
    )
    for trial in result.trials:
        assert float(trial.rows["chances"][:, 1].mean()) == pytest.approx(0.05, abs=0.025)


def test_a_metric_of_another_task_is_refused(tmp_path):
    with pytest.raises(DBNError, match="rmse does not suit the task classify"):
        run_arm("random", prepared_table(customers(), tmp_path), metric="rmse")


# The estimators


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_classifier_takes_a_mixed_frame_and_gives_honest_probabilities(class_weight, tmp_path):
    def features(table):
        table = table[["risk", "plan", "age"]].astype({"plan": "category", "age": "Int64"})
        return table.mask(np.arange(table.size).reshape(table.shape) % 11 == 0).set_axis(
            table.index * 2
        )

    seen, new = churn(), churn(6000, seed=1)
    model = DBNClassifier(**QUICK, epochs=8, class_weight=class_weight)
    chances = model.fit(features(seen), seen.outcome).predict_proba(features(new))[:, 0]
    assert chances.mean() == pytest.approx((new.outcome == "leaves").mean(), abs=0.015)
    assert ((model.predict(features(new)) == "leaves").mean() > 0.15) == bool(class_weight)
    model.set_params(threshold=0.8).save(tmp_path)
    loaded = DBNClassifier.load(tmp_path)
    assert list(loaded.predict(features(new).iloc[:, ::-1]) == "stays") == list(1 - chances > 0.8)
    assert loaded.n_features_in_ == 3


def test_a_regressor_gives_intervals_and_follows_sample_weights():
    seen, new = churn(), churn(4000, seed=1)
    model = DBNRegressor(**QUICK, epochs=8, calibrate=True).fit(seen[["risk", "plan"]], seen.spend)
    lower, upper = model.predict_interval(new, 0.8).T
    assert new.spend.between(lower, upper).mean() == pytest.approx(0.8, abs=0.05)
    odd = seen.index % 2 == 1
    model.fit(seen[["risk", "plan"]], seen.spend + 40 * odd, sample_weight=np.where(odd, 3, 1))
    assert (model.predict(new) - new.spend).mean() == pytest.approx(30, abs=2)


def test_sample_weights_shift_a_classifiers_probabilities():
    x, y = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) % 2
    model = DBNClassifier(**QUICK, epochs=5).fit(x, y, sample_weight=1 + 3 * y)
    assert model.predict_proba(x)[:, 1].mean() == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("model", [DBNTransformer(**QUICK), RBMTransformer(16, n_iter=2)])
def test_a_transformer_takes_a_mixed_frame_and_gives_one_back(model):
    table = customers().drop(columns="outcome")
    rebuilt = model.inverse_transform(model.fit_transform(table))
    assert list(rebuilt) == list(table) and set(rebuilt.plan) <= set(table.plan)
    assert rebuilt.spend.mean() == pytest.approx(table.spend.mean(), rel=0.1)
    with pytest.warns(UserWarning, match="such as 'gold'"):
        model.transform(table.assign(plan="gold"))
