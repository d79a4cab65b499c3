import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import (
    codes,
    frequencies,
    log_joint,
    log_marginal,
    patterns,
    random_rbm,
    same_tensors,
    states,
    step_on,
    trained,
    trainer_for,
)
from sklearn.neural_network import BernoulliRBM

from dbn.compute.devices import CPU, Compute
from dbn.compute.noise import Noise
from dbn.errors import DBNError, DivergenceError
from dbn.rbm import health
from dbn.rbm.couplings.dense import product
from dbn.rbm.negative import make_negative_phase
from dbn.rbm.rule import LearningRule
from dbn.settings import RBMSettings

ALGORITHMS = ["cd", "pcd", "tempering"]


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 999))
def test_energy_free_energy_and_conditionals_match_enumeration(visible, hidden, seed):
    rbm, v, h = random_rbm(visible, hidden, seed=seed), states(visible), states(hidden)
    joint = log_joint(rbm)
    energies = rbm.energy(v.repeat_interleave(len(h), 0), h.repeat(len(v), 1))
    torch.testing.assert_close(-energies, joint.flatten())
    probabilities = (-rbm.free_energy(v) - joint.logsumexp((0, 1))).exp()
    assert float(probabilities.sum()) == pytest.approx(1, abs=1e-5)
    torch.testing.assert_close(rbm.hidden_mean(v), joint.softmax(1) @ h)
    torch.testing.assert_close(rbm.visible_mean(h), joint.softmax(0).T @ v)


def test_hidden_means_match_scikit_learn():
    data, _ = patterns()
    theirs = BernoulliRBM(4, n_iter=2, random_state=0).fit(data)
    ours = random_rbm(6, 4)
    ours.weight.copy_(torch.tensor(theirs.components_))
    ours.hidden_bias.copy_(torch.tensor(theirs.intercept_hidden_))
    np.testing.assert_allclose(
        ours.hidden_mean(torch.tensor(data)), theirs.transform(data), atol=1e-6
    )


def test_gibbs_sampling_reaches_the_true_distribution_from_identical_rows():
    rbm = random_rbm(4, 3)
    samples = rbm.gibbs(torch.zeros(40_000, 4), Noise(0), steps=30)
    torch.testing.assert_close(frequencies(samples), log_marginal(rbm).exp(), atol=0.01, rtol=0)


def test_tempering_crosses_between_modes_that_trap_persistent_chains():
    rbm = random_rbm(4, 2, scale=0)
    rbm.weight.fill_(8), rbm.hidden_bias.fill_(-16), rbm.visible_bias.fill_(-7.7)
    error = {}
    for algorithm in ("pcd", "tempering"):
        phase = make_negative_phase(RBMSettings(algorithm=algorithm), rbm, 3000)
        phase.field.fill_(-16)
        visible, _ = phase.draw(rbm, torch.empty(0, rbm.visible.size), 150, Noise(0))
        error[algorithm] = (frequencies(visible) - log_marginal(rbm).exp()).abs().max()
    assert error["tempering"] < 0.03 and error["pcd"] > 0.5


@pytest.mark.parametrize("centre", [False, True])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_training_lowers_the_exact_kl_divergence(algorithm, centre):
    data, _ = patterns()
    target = frequencies(torch.tensor(data))
    settings = {"algorithm": algorithm, "centre": centre, "sparsity_target": None}
    trainer = trainer_for(data, epochs=60, final_k=3, learning_rate=0.05, **settings)

    def divergence():
        return float((target.xlogy(target) - target * log_marginal(trainer.rbm)).sum())

    before = divergence()
    trainer.finish()
    assert divergence() < before / 3


def test_the_centred_step_is_autograds_on_the_centred_energy():
    rbm, (data, model) = random_rbm(5, 3), Noise(0).coins(torch.full((2, 7, 5), 0.4))
    settings = RBMSettings(momentum=0.0, weight_decay=0.0, sparsity_target=None)
    start, rule = rbm.copy(), LearningRule(rbm, settings, data.mean(0), CPU)
    step_on(rule, data, model)

    mu, lam = rule.data_mean, rule.activity
    w = start.weight.clone().requires_grad_()
    b = (start.visible_bias + lam @ start.weight).requires_grad_()
    c = (start.hidden_bias + start.weight @ mu).requires_grad_()

    def log_score(v):
        x, h = v - mu, states(3) - lam
        return ((x @ b)[:, None] + h @ c + x @ w.T @ h.T).logsumexp(1).mean()

    (log_score(data) - log_score(model)).backward()
    w, b, c = (leaf + 0.1 * leaf.grad for leaf in (w, b, c))
    torch.testing.assert_close(rbm.weight, w)
    torch.testing.assert_close(rbm.visible_bias, b - lam @ w)
    torch.testing.assert_close(rbm.hidden_bias, c - w @ mu)


@pytest.mark.parametrize("momentum", [0.0, 0.8])
def test_momentum_and_decay_match_torch_sgd(momentum):
    rbm, (data, model) = random_rbm(5, 3), Noise(0).coins(torch.full((2, 7, 5), 0.4))
    settings = RBMSettings(momentum=momentum, weight_decay=0.1, centre=False, sparsity_target=None)
    twin, rule = rbm.copy(), LearningRule(rbm, settings, data.mean(0), CPU)
    weight, *biases = (
        t.requires_grad_() for t in (twin.weight, twin.visible_bias, twin.hidden_bias)
    )
    sgd = torch.optim.SGD(
        [{"params": [weight], "weight_decay": 0.1}, {"params": biases}], 0.1, momentum
    )
    for _ in range(4):
        step_on(rule, data, model)
        sgd.zero_grad()
        (twin.free_energy(data).mean() - twin.free_energy(model).mean()).backward()
        sgd.step()
    torch.testing.assert_close(rbm.tensors(), twin.tensors())


@pytest.mark.parametrize("target", [0.05, 0.3])
def test_activity_goes_to_the_sparsity_target(target):
    data, _ = patterns()
    rbm = trained(data, 12, sparsity_target=target, sparsity_cost=5.0, learning_rate=0.02)
    assert float(rbm.hidden_mean(torch.tensor(data)).mean()) == pytest.approx(target, abs=0.03)


def test_pseudo_likelihood_matches_enumerated_conditionals():
    rbm, v = random_rbm(4, 3), states(4)
    log_p = log_marginal(rbm)
    flipped = [log_p[codes((v - torch.eye(4)[j]).abs())] for j in range(4)]
    expected = sum(log_p - torch.logaddexp(log_p, other) for other in flipped)
    torch.testing.assert_close(health.pseudo_likelihood(rbm, v), expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("rows", [13, 11, 3])
def test_every_row_is_used_when_batches_do_not_divide(rows, algorithm):
    trainer = trainer_for(
        np.eye(rows, dtype=np.float32), batch_size=10, epochs=1, algorithm=algorithm
    )
    seen, update = [], trainer.update
    trainer.update = lambda batch, *rest: (seen.append(batch), update(batch, *rest))
    trainer.finish()
    assert torch.cat(seen).sum(0).tolist() == [1] * rows


@pytest.mark.parametrize(("data_copies", "model_copies"), [(2, 1), (1, 3), (2, 2)])
def test_the_gradient_ignores_how_many_rows_and_chains_there_are(data_copies, model_copies):
    data, model = Noise(0).coins(torch.full((2, 7, 5), 0.4))

    def step(data, model):
        rbm = random_rbm(5, 3)
        rule = LearningRule(rbm, RBMSettings(), data.mean(0), CPU)
        step_on(rule, data, model)
        return rbm.tensors()

    copied = step(data.repeat(data_copies, 1), model.repeat(model_copies, 1))
    torch.testing.assert_close(copied, step(data, model))


def test_constant_columns_give_finite_weights_and_scores():
    data, _ = patterns()
    data[:, 0], data[:, 1] = 0, 1
    rbm = trained(data)
    assert rbm.weight.isfinite().all() and rbm.free_energy(states(6)).isfinite().all()


def test_huge_pre_activations_give_a_finite_free_energy():
    rbm = random_rbm(2, 2, scale=0)
    rbm.hidden_bias.copy_(torch.tensor([1e4, -1e4]))
    assert rbm.free_energy(states(2)).tolist() == [-1e4] * 4


def test_a_seed_fixes_the_weights_whatever_else_is_drawn():
    data, _ = patterns()
    first = trained(data, epochs=3).tensors()
    torch.rand(5), np.random.rand(5)
    assert same_tensors(first, trained(data, epochs=3).tensors())
    assert not same_tensors(first, trained(data, epochs=3, seed=1).tensors())


def test_gaussian_visibles_are_finite_by_default_and_stop_at_rate_ten():
    data = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)
    options = {"hidden": [("rectified", 8)], "visible": [("gaussian", 5)], "epochs": 5}
    assert trained(data, **options).weight.isfinite().all()
    with pytest.raises(
        DivergenceError, match=r"rbm1 diverged in epoch 1\. Lower its learning_rate"
    ):
        trained(data, learning_rate=10.0, **options)


def test_a_learned_variance_stays_bounded_on_a_nearly_constant_column():
    data = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32) * np.float32([1e-4, 1])
    narrow, wide = trained(data, visible=[("gaussian", 2)]).visible.variance.tolist()
    assert 0.0099 <= narrow < 0.02 and 0.5 < wide <= 2


def test_dead_units_get_a_warning_with_a_remedy():
    data, _ = patterns()
    healthy, stalled = trainer_for(data), trainer_for(data, learning_rate=1e-9, epochs=1)
    stalled.rbm.weight.zero_()
    healthy.finish(), stalled.finish()
    assert health.warnings("rbm1", healthy.history, healthy.rbm.visible) == []
    (warning,) = health.warnings("rbm1", stalled.history, stalled.rbm.visible)
    assert "100% of the hidden units are dead" in warning and "learning_rate" in warning


def test_bfloat16_products_learn_as_well_as_float32():
    data, _ = patterns()
    scores = []
    for precision in ("float32", "bfloat16"):
        rbm = trained(data, compute=Compute.resolve("cpu", precision), algorithm="pcd")
        assert rbm.weight.dtype == torch.float32
        scores.append(float(log_marginal(rbm)[codes(torch.tensor(data))].mean()))
    assert scores[1] == pytest.approx(scores[0], abs=0.1)


def test_a_layer_too_large_to_hold_is_refused():
    with pytest.raises(DBNError, match="limit of 250,000,000 weights"):
        random_rbm(100_000, 100_000)


def test_reconstructions_of_wide_correlated_rows_do_not_drift():
    random = np.random.default_rng(0)
    data = np.float32(random.normal(size=(100, 4)) @ random.normal(size=(4, 1000)) / 2)
    rbm = trained(data - data.mean(0), [("rectified", 64)], visible=[("gaussian", 1000)], epochs=60)
    assert rbm.reconstruct(torch.tensor(data - data.mean(0))).mean(0).square().mean() < 0.005


@pytest.mark.parametrize("density", [0.0, 0.02, 0.2, 0.9])
def test_the_product_that_skips_zeros_equals_the_dense_one(density):
    noise = Noise(0)
    rows = noise.normal((30, 400)) * noise.coins(torch.full((30, 400), density))
    rows[[0, 7, -1]] = 0
    weight = noise.normal((400, 200))
    torch.testing.assert_close(product(rows, weight), rows @ weight, atol=1e-4, rtol=0)


def test_events_rarer_than_sixteen_bits_keep_their_chance():
    noise, chances = Noise(0), torch.full((20_000,), 2.0**-18)
    count = sum(float(noise.coins(chances).sum()) for _ in range(4000))
    assert count == pytest.approx(4000 * float(chances.sum()), rel=0.25)


def test_resampling_trains_on_fresh_bits_with_the_rows_means(monkeypatch):
    trainer, seen = trainer_for(np.full((500, 6), 0.3, np.float32), epochs=2, resample=True), []
    monkeypatch.setattr(trainer, "update", lambda batch, *_: seen.append(batch))
    trainer.finish()
    first, second = torch.cat(seen).chunk(2)
    assert first.unique().tolist() == [0, 1] and not torch.equal(first, second)
    assert float(first.mean()) == pytest.approx(0.3, abs=0.03)


def test_the_sparsity_step_is_autograds_on_the_cross_entropy_to_the_target():
    """With the data's mean activity for the running one, which equal rows make exact."""
    rbm, rows = random_rbm(5, 3), Noise(0).coins(torch.full((1, 5), 0.5)).repeat(7, 1)
    plain = {"momentum": 0.0, "weight_decay": 0.0, "centre": False}
    rule = LearningRule(rbm, RBMSettings(sparsity_target=0.2, **plain), rows[0], CPU)
    weight, bias = (t.clone().requires_grad_() for t in (rbm.weight, rbm.hidden_bias))
    step_on(rule, rows, rows)  # the likelihood's two halves cancel
    field, target = rows[0] @ weight.T + bias, torch.full((3,), 0.2)
    torch.nn.functional.binary_cross_entropy_with_logits(field, target, reduction="sum").backward()
    torch.testing.assert_close(rbm.weight, weight - 0.1 * 0.1 * weight.grad)
    torch.testing.assert_close(rbm.hidden_bias, bias - 0.1 * 0.1 * bias.grad)
