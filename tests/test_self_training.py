"""Self-training and adversarial rows: the two options that use more than a label."""

import numpy as np
import pytest
import torch
from oracles import same_tensors
from samples import customers, folds_of, prepared, prepared_table, run_arm, weights_of
from test_finetune import CLASSES, DATA, EXAMPLES, tuner

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.errors import DBNError
from dbn.finetune.selftraining import SelfTrainer


def self_trainer(compute=CPU):
    plain = tuner(adversarial=0.3, epochs=4)
    few = EXAMPLES.subset(np.arange(12)), None
    return SelfTrainer(EXAMPLES.inputs, plain.best, plain.task, few, plain.settings, 0, compute)


def clouds(folder, shares):
    """Two clouds in 60 dimensions, which 40 labels locate badly and 3,000 rows locate well."""
    random = np.random.default_rng(0)
    classes = random.choice(2, 3000, p=shares)
    rows = random.normal(size=(3000, 60)) + 0.7 * classes[:, None]
    np.savez(folder / "clouds.npz", x=rows, y=classes)
    return prepared(folder / "clouds.npz")


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.95, 0.05)])
def test_unlabelled_rows_help_and_the_classes_are_not_taken_to_be_even(tmp_path, shares):
    dataset = clouds(tmp_path, shares)
    settings = {"seeds": 3, "learning_rate": 0.01, "input_dropout": 0.3, "keep": "last"}
    settings |= {"hidden": 32, "stratified": True}
    plain, helped = (
        run_arm("random_relu", dataset, [50], epochs=20, self_training=on, **settings)
        for on in (False, True)
    )
    assert helped.scores.mean() < 0.6 * plain.scores.mean()
    predicted = np.bincount(helped.notes["guess"].ravel()) / helped.notes["guess"].size
    # Class weights rightly favour the rare class; assuming even shares would give it a half.
    assert predicted == pytest.approx(shares, abs=0.2)


@pytest.mark.parametrize("folds", [1, 5])
def test_the_pool_has_unlabelled_rows_but_none_that_judge_the_fit(tmp_path, folds):
    table = customers(200)
    table.loc[:79, "outcome"] = None
    dataset = prepared_table(table, tmp_path, folds=folds)
    unlabelled = set(np.flatnonzero(np.isnan(dataset.targets[:, 0])))
    assert len(unlabelled) == 80
    for fold in folds_of(dataset, 30):
        pool = set(fold.pool)
        assert pool >= unlabelled | set(fold.train) and not pool & {*fold.validation, *fold.test}


@pytest.mark.parametrize("target", ["outcome", "spend"])
def test_labels_beyond_the_budget_have_no_effect(tmp_path, target):
    dataset = prepared_table(customers(200), tmp_path, target=target, folds=1)
    (fold,), results = folds_of(dataset, 20), []
    guessing = {"self_training": target == "outcome", "epochs": 2, "seeds": 1}
    for _ in range(2):
        results.append(run_arm("random_relu", dataset, [20], **guessing))
        unseen = np.setdiff1d(
            np.arange(dataset.info.test.start), np.r_[fold.train, fold.validation]
        )
        dataset.targets[unseen] = 0 if target == "outcome" else 1e12
    assert same_tensors(*map(weights_of, results))
    assert results[0].trials[0].fits[0].task.target == results[1].trials[0].fits[0].task.target


def test_self_training_resumes_bit_for_bit():
    straight, first, second = self_trainer(), self_trainer(), self_trainer()
    straight.finish()
    next(epochs := first.run()), next(epochs)
    second.restore(first.state(), first.history)
    second.finish()
    assert straight.offsets.any() and same_tensors(straight.state(), second.state())


def test_self_training_refuses_a_numeric_target(tmp_path):
    dataset = prepared_table(customers(), tmp_path, target="spend")
    with pytest.raises(DBNError, match="self_training needs classes"):
        run_arm("random_relu", dataset, self_training=True)


def test_an_adversarial_row_is_the_worst_at_its_distance():
    run, targets = tuner(adversarial=0.01), torch.tensor(CLASSES[:, None])
    rows = torch.tensor(DATA, requires_grad=True)

    def losses(inputs):
        return run.task.training_losses(run.network.copy().double()(inputs.double()), targets, 0.0)

    moved = run.perturbed(rows, run.clean_outputs(rows), targets)
    torch.testing.assert_close((moved - rows).norm(dim=1), torch.full((90,), 0.01))
    for seed in range(20):
        elsewhere = rows + 0.01 * torch.nn.functional.normalize(Noise(seed).normal(rows.shape))
        assert (losses(moved) > losses(elsewhere)).all()
    expected = run.task.training_losses(run.network(moved), targets, 0.1).mean()
    torch.testing.assert_close(run.loss((rows.detach(), targets), 0, Noise(0)), expected)


def test_the_self_training_gradient_is_that_of_its_formula():
    run = self_trainer()
    run.settings = run.settings.model_copy(update={"adversarial": 0.0, "label_smoothing": 0.0})
    run.offsets += torch.tensor([1.0, 0.0, -1.0])
    inputs, targets = next(run.batches(0, Noise(0)))
    known, outputs = len(targets), run.network(inputs)
    guesses = (outputs[known:].detach() + run.offsets).softmax(1)
    formula = -outputs[:known].log_softmax(1).gather(1, targets.long()).mean()
    formula -= 0.3 * (guesses * outputs[known:].log_softmax(1)).sum(1).mean()
    losses, parameters = (
        (run.loss((inputs, targets), 0.3, Noise(0)), formula),
        run.optimiser.parameters,
    )
    torch.testing.assert_close(*(torch.autograd.grad(loss, parameters) for loss in losses))
