"""The compiled kernels, held to the torch path and to enumeration."""

import copy
import pickle
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from oracles import (
    FUSED,
    binary,
    frequencies,
    log_marginal,
    patterns,
    random_rbm,
    same_tensors,
    states,
    step_on,
    trainer_for,
)
from samples import task_named

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.compute.threads import in_turn, side_by_side
from dbn.finetune.objective import Examples
from dbn.finetune.starts import network_for
from dbn.finetune.trainer import Finetuner
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import FinetuneSettings, RBMSettings
from dbn.stack.model import Stack

ROUNDING = replace(FUSED, kernel_rounds=True)
SIZES = st.sampled_from([1, 5, 8, 63, 64, 65, 150])


@contextmanager
def threads(count):
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(1)


def rows_of(count, width, density, grey=False):
    random = np.random.default_rng(0)
    values = random.random((count, width)) if grey else 1
    return np.float32(values * (random.random((count, width)) < density))


def fused_for(rbm, rows, compute=FUSED, **settings):
    trainer = RBMTrainer(rbm, Rows.of(rows), RBMSettings(**settings), 0, compute)
    assert trainer.fused
    return trainer


@given(
    SIZES,
    SIZES,
    st.sampled_from([1, 7, 30]),
    st.sampled_from([0.1, 0.6, 1.0]),
    st.booleans(),
    st.sampled_from([FUSED, ROUNDING]),
    st.fixed_dictionaries(
        {
            "algorithm": st.sampled_from(["cd", "pcd"]),
            "chains": st.sampled_from([1, 11]),
            "centre": st.booleans(),
            "momentum": st.sampled_from([0.0, 0.9]),
            "sparsity_target": st.sampled_from([None, 0.2]),
        }
    ),
)
@example(150, 65, 30, 0.3, False, FUSED, {"algorithm": "cd"})
def test_the_kernel_takes_the_torch_rules_step(
    visible, hidden, count, density, grey, compute, settings
):
    rows, rbm = rows_of(count, visible, density, grey), random_rbm(visible, hidden, 0.3)
    rbm.visible_bias.copy_(torch.tensor(4 * rows[0] - 2))  # some chains stay near their rows
    trainer = fused_for(rbm, rows, compute, weight_decay=0.05, **settings)
    trainer.rule.gain = Noise(3).uniform((visible,))
    del trainer.fused
    for k in (1, 2, 1):
        rule, batch = copy.deepcopy(trainer.rule), torch.tensor(rows)
        fantasy = trainer.update(batch, 0.1, k, Noise(k))
        assert set(fantasy.unique().tolist()) <= {0, 1}
        close = {"atol": 2e-3 if compute.kernel_rounds else 1e-5, "rtol": 0}
        for chains in trainer.negative.state().values():
            field = rule.rbm.hidden_field(fantasy)
            torch.testing.assert_close(chains, field, atol=30 * close["atol"], rtol=0)
        step_on(rule, batch, fantasy)
        if trainer.settings.momentum:
            torch.testing.assert_close(trainer.rule.state(), rule.state(), **close)
        torch.testing.assert_close(rbm.tensors(), rule.rbm.tensors(), **close)


@pytest.mark.parametrize("compute", [FUSED, ROUNDING])
@pytest.mark.parametrize(("algorithm", "k", "updates"), [("cd", 40, 1), ("pcd", 1, 40)])
def test_the_kernels_chains_reach_the_enumerated_distribution(compute, algorithm, k, updates):
    rbm, rows, noise = random_rbm(4, 3), np.zeros((20_000, 4), np.float32), Noise(0)
    trainer = fused_for(rbm, rows, compute, algorithm=algorithm, batch_size=len(rows))
    for _ in range(updates):
        fantasy = trainer.update(torch.tensor(rows), 0.0, k, noise)
    torch.testing.assert_close(frequencies(fantasy), log_marginal(rbm).exp(), atol=0.01, rtol=0)


def test_the_kernel_draws_one_unit_of_each_softmax():
    rbm = random_rbm([("softmax", 3), *binary(1), ("softmax", 2)], 3)
    rows, every = np.zeros((20_000, 6), np.float32), states(6)
    fantasy = fused_for(rbm, rows).update(torch.tensor(rows), 0.0, 30, Noise(0))
    is_legal = (every[:, :3].sum(1) == 1) & (every[:, 4:].sum(1) == 1)
    expected = log_marginal(rbm).where(is_legal, -torch.inf).softmax(0)
    assert not frequencies(fantasy)[~is_legal].any()
    torch.testing.assert_close(frequencies(fantasy), expected, atol=0.01, rtol=0)


def test_the_kernels_coins_are_independent_and_right_for_rare_and_certain_units():
    rbm, rows = random_rbm(200, 1, scale=0), np.zeros((4000, 200), np.float32)
    rbm.visible_bias[100:] = torch.tensor([-8.0] * 98 + [-1e4, 1e4])
    trainer, noise = fused_for(rbm, rows), Noise(0)
    first, second = (trainer.update(torch.tensor(rows), 0.0, 1, noise).clone() for _ in range(2))
    assert first[:, 100:198].sum() == pytest.approx(4000 * 98 * np.exp(-8), rel=0.3)
    assert not first[:, 198].any() and first[:, 199].all()
    fair = torch.cat([first[1:, :100], first[:-1, :100], second[1:, :100]], 1)
    assert (fair.T.corrcoef() - torch.eye(300)).abs().max() < 5 / 4000**0.5
    assert (fair.mean(0) - 0.5).abs().max() < 0.035


@pytest.mark.parametrize("algorithm", ["cd", "pcd"])
def test_any_number_of_threads_gives_the_same_bytes(algorithm):
    def weights(count):
        rows = rows_of(430, 300, 0.2)
        trainer = fused_for(random_rbm(300, 200, 0.1), rows, batch_size=100, algorithm=algorithm)
        with threads(count):
            trainer.run_epoch(0)
        assert len(trainer.fused.work.tiles) == count
        return trainer.state()

    assert same_tensors(weights(1), weights(3))


def test_many_updates_in_one_call_equal_single_ones():
    class Single(RBMTrainer):
        fuses_batches = False

    rows, settings = Rows.of(rows_of(95, 70, 0.3)), RBMSettings(epochs=2, batch_size=10)
    both = [kind(random_rbm(70, 9), rows, settings, 0, FUSED) for kind in (RBMTrainer, Single)]
    for trainer in both:
        trainer.finish()
    assert same_tensors(*(trainer.state() for trainer in both))


def test_both_paths_learn_the_same_likelihood():
    data, _ = patterns(600)

    def likelihood(compute):
        (trainer := trainer_for(data, compute=compute, algorithm="pcd", epochs=150)).finish()
        return float(frequencies(torch.tensor(data)) @ log_marginal(trainer.rbm))

    assert likelihood(ROUNDING) == pytest.approx(by_torch := likelihood(CPU), abs=0.05)
    assert by_torch > -2.6


def test_a_pickled_trainer_goes_on_with_its_own_weights():
    trainer = trainer_for(patterns()[0], compute=FUSED, algorithm="pcd", epochs=3)
    next(trainer.run())
    (twin := pickle.loads(pickle.dumps(trainer))).finish()
    assert not same_tensors(twin.state(), trainer.state())
    trainer.finish()
    assert same_tensors(twin.state(), trainer.state())


def finetuner(compute, start, sizes, density, task=None, **settings):
    rows, task = rows_of(50, sizes[0], density, grey=True), task or task_named("classify", 3)
    stack = Stack(tuple(map(random_rbm, sizes, sizes[1:], [0.2] * 2)))
    examples = Examples(Rows.of(rows), Rows.of(np.arange(50)[:, None] % 3))
    usual = {"dropout": 0.0, "input_dropout": 0.0, "epochs": 2, "batch_size": 20}
    network = network_for(start, stack, stack.blueprint(), task, 0)
    return Finetuner(
        network, task, (examples, None), FinetuneSettings(**usual | settings), 0, compute
    )


@given(
    st.sampled_from(["pretrained", "random_relu"]),
    st.lists(SIZES, min_size=2, max_size=3),
    st.sampled_from([0.1, 0.6, 1.0]),
)
def test_fused_backprop_takes_the_steps_of_autograd_and_torchs_adamw(start, sizes, density):
    both = [
        finetuner(compute, start, sizes, density, pretrained_rate=0.5, weight_decay=0.5)
        for compute in (FUSED, CPU)
    ]
    for trainer in both:
        trainer.finish()
    assert both[0].fused and not both[1].fused
    torch.testing.assert_close(*(x.best.tensors() for x in both), atol=2e-4, rtol=0)
    torch.testing.assert_close(*(x.optimiser.means for x in both), atol=1e-4, rtol=1e-2)


def test_a_task_may_add_rows_to_a_batch():
    both = []
    for compute in (FUSED, CPU):
        task, times = task_named("classify", 3), cycle([1, 3])
        task.corrupt = lambda x, y, *_, times=times: (x.repeat(n := next(times), 1), y.repeat(n, 1))
        both.append(finetuner(compute, "random", [70, 9], 0.5, task))
        both[-1].finish()
    assert both[0].fused.most_rows == 3 * both[0].batch_size
    torch.testing.assert_close(*(x.best.tensors() for x in both), atol=2e-4, rtol=0)


@pytest.mark.parametrize("start", ["pretrained", "random_relu"])
@pytest.mark.parametrize("compute", [FUSED, ROUNDING])
def test_fused_dropout_has_its_rate_and_autograds_slopes(start, compute):
    trainer = finetuner(compute, start, [70, 150], 0.5)
    net, rows = copy.deepcopy(trainer.network), trainer.train.inputs.take()[:20]
    outputs = trainer.fused.with_dropout(rows, 0.25, Noise(0))
    kept = torch.tensor(trainer.fused.layers[0].above.values.cells[:20, :150]) != 0
    hidden = net.body(rows)
    assert kept[hidden > 0].float().mean() == pytest.approx(0.75, abs=0.04)
    expected = net.head(hidden * kept / 0.75)
    torch.testing.assert_close(outputs, expected, atol=0.02, rtol=0)
    slopes = Noise(1).normal(outputs.shape)
    trainer.fused.descend((outputs * slopes).sum(), 0.0)
    gradients = torch.autograd.grad(expected, list(net.tensors().values()), slopes)
    for mean, gradient in zip(trainer.optimiser.means, gradients, strict=True):
        assert (10 * mean - gradient).norm() < 0.05 * gradient.norm()


def test_jobs_side_by_side_answer_in_order_and_one_failure_stops_the_others():
    def endless(number):
        while number:
            in_turn(abs, number)
        raise KeyError

    with threads(2):
        counts = side_by_side(
            lambda n: (n, in_turn(lambda _: torch.get_num_threads(), n)), range(9)
        )
        assert list(counts) == [(n, 1) for n in range(9)]
        with pytest.raises(KeyError):
            list(side_by_side(endless, range(3)))
        assert torch.get_num_threads() == 2


def test_a_linear_layer_that_starts_at_zero_learns_as_it_does_by_torch():
    def zeroed(network):
        network.layers[0].get_parameter("0.weight").zero_()

    stack, task = Stack((random_rbm(6, [("gaussian", 5)]),)), task_named("classify", 3)
    network = network_for(zeroed, stack, stack.blueprint(), task, 0)
    data, which = patterns(30)
    examples, settings = Examples(Rows.of(data), Rows.of(which[:, None])), {"input_dropout": 0.0}
    settings = FinetuneSettings(epochs=1, dropout=0.0, **settings)
    both = [Finetuner(network, task, (examples, None), settings, 0, on) for on in (FUSED, CPU)]
    for trainer in both:
        trainer.finish()
    assert both[0].fused and both[0].best.tensors()["0.weight"].any()
    torch.testing.assert_close(*(x.best.tensors() for x in both), atol=1e-5, rtol=0)
    network.layers[0].append(torch.nn.Tanh())
    assert not Finetuner(network, task, (examples, None), settings, 0, FUSED).fused


@pytest.mark.parametrize("slope", [0.0, -0.0, -1e-20, 1e-20, -1e-44])
def test_rounding_keeps_the_least_slopes_finite(slope):
    trainer = finetuner(ROUNDING, "pretrained", [5, 8], 1.0, task_named("classify", 16))
    outputs = trainer.fused.with_dropout(torch.ones(3, 5), 0.0, Noise(0))
    slopes = torch.full_like(outputs, slope).index_fill_(1, torch.arange(8), -1.0)
    trainer.fused.descend((outputs * slopes).sum(), 0.1)
    assert all(tensor.isfinite().all() for tensor in trainer.state().values())
