"""What pretraining is held against: a denoising autoencoder, tuned models, frozen features."""

import numpy as np
import pandas as pd
import pytest
import torch
from oracles import binary, patterns, random_rbm, same_tensors
from samples import customers, prepared_table, run_arm, weights_of
from sklearn.ensemble import RandomForestRegressor
from torch.nn import functional

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.learners.evaluation import evaluate
from dbn.learners.references.tuned import rivals
from dbn.models.final import score_references
from dbn.models.predictor import Predictor
from dbn.settings import RIVALS, DenoisingSettings, RBMSettings, Trials
from dbn.stack.denoising import DenoisingTrainer, swapped
from dbn.stack.model import Stack
from dbn.tasks.base import problem_of


def denoiser(data, epochs):
    sides, settings = (binary(24), binary(8)), (RBMSettings(epochs=epochs), DenoisingSettings())
    return DenoisingTrainer(sides, Rows.of(data), np.arange(24), settings, 0, CPU, "rbm1")


def test_a_swapped_cell_comes_whole_from_one_donor():
    donors, cells = torch.arange(1.0, 6)[:, None].expand(5, 4), torch.tensor([0, 1, 1, 1])
    noisy = swapped(torch.zeros(4000, 4), donors, cells, 0.3, Noise(0))
    assert (noisy[:, 1:] == noisy[:, 1:2]).all() and set(noisy.unique().tolist()) == set(range(6))
    assert float((noisy > 0).float().mean()) == pytest.approx(0.3, abs=0.02)
    assert float((noisy[:, :2] > 0).all(1).float().mean()) == pytest.approx(0.09, abs=0.015)


def test_the_denoising_loss_is_that_of_the_layer_that_is_stacked():
    rows, noisy = (torch.tensor(patterns(50, 24, flip)[0]) for flip in (0.0, 0.3))
    (trainer := denoiser(rows.numpy(), 3)).finish()
    rbm = trainer.rbm.copy()
    rebuilt = torch.sigmoid(noisy @ rbm.weight.T + rbm.hidden_bias) @ rbm.weight + rbm.visible_bias
    expected = functional.binary_cross_entropy_with_logits(rebuilt, rows, reduction="none").sum(1)
    torch.testing.assert_close(trainer.losses(rows, noisy), expected)


def test_a_denoising_layer_mends_rows_and_resumes_exactly():
    clean, noisy = (torch.tensor(patterns(300, 24, flip)[0]) for flip in (0.0, 0.15))
    (whole := denoiser(clean.numpy(), 40)).finish()
    assert (Stack((whole.rbm,)).reconstruct(noisy).round() != clean).float().mean() < 0.02
    first, second = (denoiser(clean.numpy(), 40) for _ in range(2))
    for epoch in range(39):
        first.run_epoch(epoch)
    for name, tensor in second.state().items():
        tensor.copy_(first.state()[name])
    second.run_epoch(39)
    assert same_tensors(second.rbm.tensors(), whole.rbm.tensors())


def test_a_zero_head_leaves_the_body_as_it_started(tmp_path):
    dataset = prepared_table(customers(), tmp_path, folds=1)
    still = {"epochs": 1, "seeds": 1, "learning_rate": 1e-12}
    zero, drawn = (
        weights_of(run_arm("random", dataset, zero_head=x, **still)) for x in (True, False)
    )
    (head,) = [name for name in zero if not torch.allclose(zero[name], drawn[name], atol=1e-6)]
    assert zero[head].shape == (2, 8) and zero[head].abs().max() < 1e-6


@pytest.fixture(scope="module", params=["outcome", "amount"])
def bent(request, tmp_path_factory):
    """A table whose target no straight line through its numbers predicts."""
    x, noise = np.random.default_rng(0).normal(size=(2, 600)).round(3)
    targets = {"outcome": np.where(abs(x) > 0.67, "far", "near"), "amount": abs(x)}
    table = pd.DataFrame({"x": x, "noise": noise, request.param: targets[request.param]})
    folder = tmp_path_factory.mktemp("bent")
    dataset = prepared_table(table, folder, target=request.param, steps=12, folds=1)
    return table, folder, problem_of(dataset, Trials())


def score_of(learner, problem):
    return evaluate("model", learner, problem).run.metrics[f"test_{problem.task.metric}"]


@pytest.mark.parametrize("name", RIVALS)
def test_each_rival_learns_a_bend(bent, name):
    *_, problem = bent
    encoder, guess = problem.task.encoder, problem.task.references(problem, 0)["constant guess"]
    rival = rivals([name], encoder, Stack((random_rbm(encoder.layout, 40),)))[name]
    assert score_of(rival, problem) < 0.35 * score_of(guess, problem)


def test_the_frozen_linear_model_sees_the_stack_alone_and_boosting_the_columns_too(bent):
    *_, problem = bent
    encoder, guess = problem.task.encoder, problem.task.references(problem, 0)["constant guess"]
    blind = rivals(RIVALS, encoder, Stack((random_rbm(encoder.layout, 4, scale=0.0),)))
    assert score_of(blind["frozen_linear"], problem) > 0.8 * score_of(guess, problem)
    assert score_of(blind["frozen_boosting"], problem) < 0.35 * score_of(guess, problem)


def test_tuned_rivals_are_stored_and_no_worse_on_validation(bent):
    table, folder, problem = bent
    learners = problem.task.references(problem, 0) | rivals(
        RIVALS[:3], problem.task.encoder, Stack()
    )
    key = f"best_validation_{problem.task.metric}"
    scores = {run.name: run.metrics[key] for run in score_references(learners, problem, folder)}
    assert scores["tuned_linear"] <= scores["linear model"] and not (folder / "forest").exists()
    for name in ("tuned_linear", "tuned_boosting"):
        said, truth = Predictor.load(folder / name).answer(table)["prediction"], table.iloc[:, -1]
        assert np.mean(said != truth if problem.task.has_classes else abs(said - truth)) < 0.06


def test_the_forest_is_scikit_learns(tmp_path):
    problem = problem_of(prepared_table(customers(), tmp_path, target="spend", folds=1), Trials())
    fit = problem.fit(problem.folds()[0], 0)
    theirs = RandomForestRegressor(200, max_features=1 / 3, random_state=0)
    ours = rivals(["forest"], problem.task.encoder, Stack())["forest"].fit(fit).predict(fit.inputs)
    expected = theirs.fit(fit.inputs, fit.targets[:, 0]).predict(fit.inputs)
    np.testing.assert_allclose(ours[:, 0], expected, atol=1e-5)
