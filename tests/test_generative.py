import itertools

import numpy as np
import pytest
import torch
from oracles import (
    codes,
    frequencies,
    log_joint,
    log_marginal,
    patterns,
    random_rbm,
    states,
    trained,
)
from torch.distributions import Bernoulli

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.rbm.likelihood import ais, exact_log_partition, log_partition, reverse_ais
from dbn.settings import RBMSettings, UpDownSettings
from dbn.stack import updown
from dbn.stack.bound import unnormalised_bound
from dbn.stack.discriminative import Discriminator
from dbn.stack.labelled import LabelledDBN
from dbn.stack.model import Stack
from dbn.stack.sampling import chain, impute, stack_samples
from dbn.stack.updown import UpDown, top_trainer
from dbn.store import checkpoints


def log_mean_exp(values):
    return float(values.logsumexp(0) - np.log(len(values)))


@pytest.mark.parametrize("shape", [(6, 4), (3, 7)])
def test_the_exact_partition_function_matches_the_joint_sum(shape):
    rbm = random_rbm(*shape, scale=2)
    assert exact_log_partition(rbm) == pytest.approx(
        float(log_joint(rbm).logsumexp((0, 1))), abs=1e-4
    )


def test_a_gaussian_rbms_density_integrates_to_one():
    rbm = random_rbm([("gaussian", 1)], 3)
    rbm.visible.variance.fill_(0.5)
    grid = torch.linspace(-15, 15, 3001)
    density = (-rbm.free_energy(grid[:, None]) - exact_log_partition(rbm)).exp()
    assert float(torch.trapezoid(density, grid)) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("hidden", [5, 20])
def test_ais_is_within_a_tenth_of_a_nat_on_trained_models(hidden):
    data, _ = patterns(600, 30, flip=0.1)
    rbm = trained(data, hidden, algorithm="pcd", epochs=30)
    truth = exact_log_partition(rbm)
    assert log_mean_exp(ais(rbm, 2000, 100, Noise(0))) == pytest.approx(truth, abs=0.1)
    *_, own_samples = chain(rbm, 200, 1000, Noise(1))
    reverse = reverse_ais(rbm, own_samples, 2000, Noise(0)).mean()
    assert float(reverse) == pytest.approx(truth, abs=0.2)


@pytest.mark.parametrize("visible", [6, [("gaussian", 2), ("softmax", 4)]])
def test_ais_with_large_weights_few_temperatures_and_many_chains(visible):
    rbm = random_rbm(visible, 4, scale=3 if visible == 6 else 1)
    estimate = log_mean_exp(ais(rbm, 10, 100_000, Noise(0)))
    assert estimate == pytest.approx(exact_log_partition(rbm), abs=0.05)


def test_an_estimate_has_an_interval_and_is_doubted_when_the_directions_disagree():
    data, _ = patterns(600, 60, flip=0.2)
    rbm, rows = trained(data, 24, algorithm="pcd", epochs=30), torch.tensor(data)
    careful, hasty = (log_partition(rbm, rows, steps, 50, Noise(0)) for steps in (1500, 1))
    assert careful.low < careful.value < careful.high and not careful.doubtful
    assert hasty.doubtful and hasty.effective_chains < careful.effective_chains <= 50


def test_the_bound_is_the_likelihood_less_the_kl_term():
    lower, top, v = random_rbm(4, 3, seed=1), random_rbm(3, 2, seed=2), states(4)
    log_p = log_joint(lower).log_softmax(0) + log_marginal(top)
    log_q = log_joint(lower).log_softmax(1)
    kl = (log_q.exp() * (log_q - log_p.log_softmax(1))).sum(1)
    draws = unnormalised_bound(Stack((lower, top)), v.repeat(50_000, 1), Noise(0))
    bound = draws.view(-1, len(v)).mean(0) - exact_log_partition(top)
    torch.testing.assert_close(bound, log_p.logsumexp(1) - kl, atol=0.03, rtol=0)
    assert kl.min() > 0.05


def test_samples_of_a_stack_follow_its_enumerated_distribution():
    lower, top, noise = random_rbm(4, 3, seed=1), random_rbm(3, 2, seed=2), Noise(0)
    truth = (log_joint(lower).log_softmax(0) + log_marginal(top)).logsumexp(1).exp()
    samples = noise.coins(stack_samples(Stack((lower, top)), 40_000, 40, noise)[-1])
    torch.testing.assert_close(frequencies(samples), truth, atol=0.01, rtol=0)


@pytest.fixture(scope="module")
def all_or_nothing():
    return trained(np.float32([[0] * 4, [1] * 4] * 100), epochs=100, sparsity_target=None)


def test_samples_cover_both_binary_modes(all_or_nothing):
    shares = frequencies(stack_samples(Stack((all_or_nothing,)), 1000, 200, Noise(0))[-1].round())
    assert shares[0] > 0.2 and shares[-1] > 0.2 and shares[0] + shares[-1] > 0.9


def test_samples_cover_both_gaussian_clusters():
    random = np.random.default_rng(0)
    data = np.float32(random.choice([-1, 1], (400, 1)) + 0.2 * random.normal(size=(400, 2)))
    rbm = trained(data, 8, visible=[("gaussian", 2)], epochs=100, k=3, sparsity_target=None)
    position = stack_samples(Stack((rbm,)), 1000, 200, Noise(0))[-1].mean(1)
    assert (position > 0.5).float().mean() > 0.25 and (position < -0.5).float().mean() > 0.25


def test_imputation_fills_the_gap_and_leaves_the_rest(all_or_nothing):
    rows = torch.tensor([[1, 1, 1, 0.5], [0, 0, 0, 0.5]])
    filled = impute(all_or_nothing, rows, rows != 0.5, 100, Noise(0))
    assert filled.round().tolist() == [[1] * 4, [0] * 4]
    assert torch.equal(filled[:, :3], rows[:, :3])


def test_imputation_is_the_enumerated_conditional():
    rbm, rows = random_rbm(4, 3), torch.tensor([[1, 0, 1, 0.5]]).repeat(2000, 1)
    truth = log_marginal(rbm)[codes(torch.tensor([[1.0, 0, 1, 0], [1, 0, 1, 1]]))].softmax(0)[1]
    filled = impute(rbm, rows, rows != 0.5, 40, Noise(0))
    assert float(filled[:, 3].mean()) == pytest.approx(float(truth), abs=0.01)


def test_up_down_unties_the_weights_and_gives_samples_of_the_class_asked_for():
    data, which = patterns(300, 18)
    lower = trained(data, 12)
    stack = Stack((lower, trained(lower.hidden_mean(torch.tensor(data)).numpy(), 16)))
    dbn = LabelledDBN.from_stack(stack, torch.full((3,), 1 / 3))
    examples = Rows.of(data), Rows.of(which[:, None])
    top = top_trainer(dbn, *examples, RBMSettings(epochs=40, algorithm="pcd", k=5), 0, CPU)
    assert top.settings.algorithm == "cd"
    top.finish()
    UpDown(dbn, top, *examples, UpDownSettings(epochs=10)).finish()

    assert not torch.equal(dbn.recognition.layers[0].weight, dbn.generative.layers[0].weight)
    probabilities = dbn.class_probabilities(torch.tensor(data))
    assert (probabilities.argmax(1).numpy() == which).mean() > 0.97
    hidden = dbn.recognition.up(torch.tensor(data))
    energies = [dbn.top.free_energy(dbn.joined(hidden, torch.full((300,), k))) for k in range(3)]
    torch.testing.assert_close(
        probabilities, torch.stack(energies, 1).neg().softmax(1), atol=1e-4, rtol=0
    )
    asked = torch.arange(3).repeat(50)
    drawn = dbn.sample(asked, 100, Noise(0)).view(150, 6, 3).mean(1).argmax(1)
    assert (drawn == asked).float().mean() > 0.85  # chance is a third


def small_labelled_dbn(*sizes):
    layers = (random_rbm(*pair, seed=seed) for seed, pair in enumerate(itertools.pairwise(sizes)))
    dbn = LabelledDBN.from_stack(Stack(tuple(layers)), torch.full((3,), 1 / 3))
    dbn.top.weight[:, -3:] = Noise(0).normal((sizes[-1], 3))
    return dbn


def test_discriminative_steps_are_adam_on_the_enumerated_label_likelihood():
    dbn, noise = small_labelled_dbn(6, 5, 4, 3), Noise(1)
    rows, labels = noise.uniform((20, 6)), torch.arange(20) % 3
    twin = {name: tensor.clone().requires_grad_() for name, tensor in dbn.tensors().items()}
    groups = [
        {"params": [tensor for name, tensor in twin.items() if name.startswith(part)], "lr": rate}
        for part, rate in [("up", 0.1), ("top", 0.003)]
    ]
    adam, discriminator = torch.optim.Adam(groups), Discriminator(dbn, CPU.ranks)
    hidden = torch.tensor(list(itertools.product([0.0, 1.0], repeat=3)))
    for _ in range(4):
        means = rows
        for layer in ("up.0", "up.1"):
            means = (means @ twin[f"{layer}.weight"].T + twin[f"{layer}.hidden_bias"]).sigmoid()
        visible = torch.stack([dbn.joined(means, torch.full((20,), k)) for k in range(3)], 1)
        field = visible @ twin["top.0.weight"].T + twin["top.0.hidden_bias"]
        scores = (field @ hidden.T).logsumexp(2) + twin["top.0.visible_bias"][-3:]
        adam.zero_grad()
        torch.nn.functional.cross_entropy(scores, labels).backward()
        adam.step()
        discriminator.update(rows, labels, 0.1)
    torch.testing.assert_close(dbn.tensors(), twin, atol=1e-4, rtol=0)


def test_the_discriminative_gradient_passes_through_wide_sparse_layers():
    dbn = small_labelled_dbn(6, 300, 300, 3)
    first = dbn.recognition.layers[0]
    first.hidden_bias[10:] = -1000  # exact zeros, which products skip when no gradient is wanted
    before = first.weight.clone()
    Discriminator(dbn, CPU.ranks).update(Noise(1).uniform((20, 6)), torch.arange(20) % 3, 0.1)
    assert not torch.equal(first.weight[:10], before[:10])


def test_discriminative_up_down_classifies_better_and_resumes_exactly(tmp_path):
    data, which = patterns(300, 18)
    examples = Rows.of(data), Rows.of(which[:, None])

    def tuning(rate):
        dbn = small_labelled_dbn(18, 12, 8)
        settings = UpDownSettings(
            epochs=4, discriminative_rate=rate, input_dropout=0.2, adversarial=0.1
        )
        return UpDown(dbn, top_trainer(dbn, *examples, RBMSettings(), 0, CPU), *examples, settings)

    def loss(trainer):
        scores = trainer.dbn.class_scores(torch.tensor(data))
        return torch.nn.functional.cross_entropy(scores, torch.tensor(which).long())

    plain, whole, stopped, resumed = map(tuning, [0, 0.05, 0.05, 0.05])
    next(stopped.run())
    checkpoints.save(stopped, tmp_path / "checkpoint")
    checkpoints.resume(resumed, tmp_path / "checkpoint")
    assert len(resumed.history) == 1
    for trainer in (plain, whole, resumed):
        trainer.finish()
    assert loss(whole) < 0.7 * loss(plain)
    torch.testing.assert_close(resumed.state(), whole.state(), atol=0, rtol=0)


def test_the_discriminative_term_meets_rows_moved_against_it():
    data, which = patterns(30, 18)
    rows, labels, dbn = (
        torch.tensor(data),
        torch.tensor(which).long(),
        small_labelled_dbn(18, 12, 8),
    )
    examples = Rows.of(data), Rows.of(which[:, None])
    top = top_trainer(dbn, *examples, RBMSettings(), 0, CPU)
    tuning = UpDown(dbn, top, *examples, UpDownSettings(adversarial=0.1))
    moved = tuning.harder(rows, labels, Noise(0))
    torch.testing.assert_close((moved - rows).norm(dim=1), torch.full((30,), 0.1))
    before, after = (dbn.class_probabilities(x)[range(30), labels] for x in (rows, moved))
    assert (after < before).all()


def test_wake_and_sleep_each_climb_their_own_log_probability(monkeypatch):
    dbn, (data, which) = small_labelled_dbn(6, 5, 4, 3), patterns(30)
    dbn.generative.layers[0].weight.mul_(0.5)  # untied, as after some tuning
    examples = Rows.of(data), Rows.of(which[:, None])
    top = top_trainer(dbn, *examples, RBMSettings(), 0, CPU)
    paths, pass_through = [], updown._pass_through
    monkeypatch.setattr(
        updown, "_pass_through", lambda *a: paths.append(pass_through(*a)) or paths[-1]
    )
    old = {name: tensor.clone().requires_grad_() for name, tensor in dbn.tensors().items()}
    tuning = UpDown(dbn, top, *examples, UpDownSettings())
    tuning.update(torch.tensor(data), torch.tensor(which), 0.1, Noise(0))

    (wake, sleep), total = (paths[0], paths[1][::-1]), 0
    assert torch.equal(wake[0], torch.tensor(data))
    for n in range(2):
        down = wake[n + 1] @ old[f"down.{n}.weight"] + old[f"down.{n}.visible_bias"]
        up = sleep[n] @ old[f"up.{n}.weight"].T + old[f"up.{n}.hidden_bias"]
        total += Bernoulli(logits=down).log_prob(wake[n]).sum(1).mean()
        total += Bernoulli(logits=up).log_prob(sleep[n + 1]).sum(1).mean()
    total.backward()
    for name, tensor in dbn.tensors().items():
        if not name.startswith("top"):
            step = 0 if old[name].grad is None else 0.1 * old[name].grad
            torch.testing.assert_close(tensor, old[name] + step)


def test_an_up_down_update_follows_the_exact_gradient_of_the_bound():
    """For the weights that generate: the directed layer's and the labelled top RBM's."""
    stack = Stack((random_rbm(3, 3), random_rbm(3, 2, seed=1)))
    dbn, label = LabelledDBN.from_stack(stack, torch.tensor([0.5, 0.5])), torch.ones(1)
    dbn.top.weight[:, -2:] = Noise(2).normal((2, 2))
    old = {name: tensor.clone().requires_grad_() for name, tensor in dbn.tensors().items()}
    row, hidden = torch.tensor([[1.0, 0, 1]]), states(3)

    def top_scores(visible):
        field = visible @ old["top.0.weight"].T + old["top.0.hidden_bias"]
        return visible @ old["top.0.visible_bias"] + torch.nn.functional.softplus(field).sum(1)

    by_label = torch.stack([top_scores(dbn.joined(hidden, torch.full((8,), y))) for y in (0, 1)])
    down = Bernoulli(logits=hidden @ old["down.0.weight"] + old["down.0.visible_bias"])
    posterior = Bernoulli(dbn.recognition.up(row)).log_prob(hidden).sum(1).exp()
    (posterior @ (down.log_prob(row).sum(1) + by_label[1] - by_label.logsumexp((0, 1)))).backward()

    plain = RBMSettings(momentum=0.0, weight_decay=0.0, centre=False, sparsity_target=None)
    examples = Rows.of(row.numpy()), Rows.of(label[None].numpy())
    settings = UpDownSettings(learning_rate=0.5, generative_rate=1.0, k=30)
    tuning = UpDown(dbn, top_trainer(dbn, *examples, plain, 0, CPU), *examples, settings)
    tuning.update(row.repeat(50_000, 1), label.repeat(50_000), 0.5, Noise(0))
    for name in (name for name in old if old[name].grad is not None):
        step = (0.5 if name.startswith("top") else 1.0) * old[name].grad
        torch.testing.assert_close(dbn.tensors()[name], old[name] + step, atol=0.01, rtol=0)
