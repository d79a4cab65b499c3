"""Metrics, their intervals and calibration, against scikit-learn and simulation."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import task_named
from scipy.special import expit, log_softmax, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from dbn.tasks.calibration import best_f1_threshold


def outcomes(classes, rows=300, seed=0):
    """Rounded scores, so that there are ties."""
    random = np.random.default_rng(seed)
    truth = np.r_[
        np.arange(classes), random.choice(classes, rows - classes, p=softmax(-np.arange(classes)))
    ]
    scores = (random.normal(size=(rows, classes)) + np.eye(classes)[truth]).round()
    chances = softmax(scores, axis=1)
    return {"truth": truth, "guess": chances.argmax(1), "chances": chances}


def tensors(rows):
    return {name: torch.tensor(values) for name, values in rows.items()}


@given(st.integers(2, 4), st.integers(0, 99))
def test_the_metrics_of_classes_match_scikit_learn(classes, seed):
    rows, task = outcomes(classes, seed=seed), task_named("classify", classes)
    truth, guess, chances = rows.values()
    shown = slice(1, 2) if classes == 2 else slice(None)
    against_rest = np.eye(classes)[truth][:, shown], chances[:, shown]
    expected = {
        "error": 1 - metrics.accuracy_score(truth, guess),
        "balanced_error": 1 - metrics.balanced_accuracy_score(truth, guess),
        "roc_auc": metrics.roc_auc_score(*against_rest),
        "average_precision": metrics.average_precision_score(*against_rest),
        "log_loss": metrics.log_loss(truth, chances),
        "f1": metrics.f1_score(truth, guess, average="binary" if classes == 2 else "macro"),
    }
    assert {name: task.value(tensors(rows), name) for name in task.metrics} == pytest.approx(
        expected
    )


def test_the_metrics_of_amounts_match_scikit_learn():
    truth, guess = np.random.default_rng(0).normal(size=(2, 50, 1))
    task = task_named("regress", scale=5.0, mean=3.0)
    rows = task.outcomes(torch.tensor(guess), torch.tensor(truth))
    assert task.value(rows) == pytest.approx(5 * metrics.root_mean_squared_error(truth, guess))
    expected = {
        "mae": 5 * metrics.mean_absolute_error(truth, guess),
        "r2": metrics.r2_score(truth, guess),
    }
    assert task.side_scores(rows) == pytest.approx(expected)


@pytest.mark.parametrize("metric", task_named("classify", 2).metrics)
def test_row_scores_give_the_metric_and_its_sampling_error(metric):
    task = task_named("classify", 2, metric=metric)
    samples = [tensors(outcomes(2, 600, seed)) for seed in range(200)]
    scores = [task.row_scores(rows) for rows in samples[:20]]
    assert float(scores[0].mean()) == pytest.approx(task.value(samples[0]))
    promised = np.mean([float(each.std()) / 600**0.5 for each in scores])
    assert promised == pytest.approx(np.std(list(map(task.value, samples))), rel=0.15)


def distorted(rows=20_000):
    """True chances of a rare class, labels drawn by them, and a smoothed, overstated guess."""
    random = np.random.default_rng(0)
    chances = expit(logits := random.normal(-3.5, 1.5, rows))
    guess = 0.05 + 0.9 * expit(0.7 * logits + 2)
    truth = (random.random(rows) < chances)[:, None]
    return chances, torch.tensor(np.c_[1 - guess, guess]).log(), torch.tensor(truth).double()


def test_calibration_recovers_the_true_probabilities():
    chances, logs, truth = distorted()
    calibrated = task_named("classify", 2).calibrated(logs, truth).chances(logs)[:, 1].numpy()
    assert float(logs[:, 1].exp().mean()) > 0.35 and np.abs(calibrated - chances).mean() < 0.005
    assert calibrated.mean() == pytest.approx(float(truth.mean()), abs=1e-3)


@pytest.mark.parametrize("metric", ["error", "balanced_error", "f1"])
def test_the_threshold_is_nearly_the_best_for_its_metric_and_moves_no_probability(metric):
    _, logs, truth = distorted()
    task = task_named("classify", 2, metric=metric).calibrated(logs, truth)
    rows = task.judged(logs, truth)
    assert torch.equal(rows["guess"] == 1, rows["chances"][:, 1] > task.options()["threshold"])
    others = (rows | {"guess": task.decide(rows["chances"], t)} for t in np.linspace(0.01, 0.9, 90))
    assert task.cost(task.value(rows)) < min(task.cost(task.value(x)) for x in others) + 0.01
    plain = task_named("classify", 2).calibrated(logs, truth)
    assert torch.equal(rows["chances"], plain.chances(logs))


def test_the_f1_threshold_is_half_the_expected_f1():
    assert best_f1_threshold(np.array([1.0, 1.0, 0.0])) == 0.5


def test_calibrating_many_classes_changes_confidence_but_no_answer():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(5000, 4))
    truth = torch.tensor((logits + random.gumbel(size=logits.shape)).argmax(1, keepdims=True))
    timid = torch.tensor(log_softmax(logits / 3, axis=1))
    task = task_named("classify", 4).calibrated(timid, truth.double())
    assert task.target.calibration.slopes == pytest.approx([3] * 4, rel=0.05)
    assert torch.equal(task.judged(timid, truth)["guess"].long(), timid.argmax(1))


def test_a_few_separable_rows_do_not_make_a_model_certain():
    logs = torch.tensor([[0.9, 0.1], [0.1, 0.9]] * 3).double().log()
    task = task_named("classify", 2).calibrated(logs, torch.tensor([[0.0], [1.0]] * 3))
    assert 0.9 < task.chances(logs).max() < 0.99


@pytest.mark.parametrize("held", [9, 25])
def test_conformal_intervals_keep_their_promise_with_few_rows(held):
    task, covered = task_named("regress"), []
    for noise in torch.tensor(np.random.default_rng(0).standard_t(2, (1500, held + 20, 1))):
        radius = task.calibrated(noise[:held], 0 * noise[:held]).target.radii[89]
        covered.append(float((noise[held:].abs() <= radius).double().mean()))
    assert np.mean(covered) == pytest.approx(np.ceil(0.9 * (held + 1)) / (held + 1), abs=0.01)
    assert task.calibrated(noise[:8], noise[:8]).options() == {}


def test_the_calibration_error_is_the_weighted_gap_of_scikit_learns_curve():
    rows = outcomes(2)
    rows["chances"] = softmax(np.random.default_rng(0).normal(size=(300, 2)), axis=1)
    observed, promised = calibration_curve(rows["truth"], rows["chances"][:, 1], n_bins=10)
    counts = np.histogram(rows["chances"][:, 1], 10, (0, 1))[0]
    expected = np.average(np.abs(observed - promised), weights=counts[counts > 0])
    ours = task_named("classify", 2).side_scores(tensors(rows))["calibration_error"]
    assert ours == pytest.approx(expected)
