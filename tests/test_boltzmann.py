"""The deep Boltzmann machine, held to the enumeration of its three layers and to autograd."""

import itertools
import json

import pytest
import torch
from oracles import binary, codes, frequencies, patterns, random_rbm, states
from projects import Project
from torch.special import entr

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.models.belief import Belief
from dbn.rbm.likelihood import ais
from dbn.rbm.model import Sides
from dbn.settings import LayerShape, MachineSettings, RBMSettings
from dbn.stack.boltzmann import DeepMachine, JointTrainer, undoubled
from dbn.stack.model import Stack
from dbn.stack.sampling import stack_samples


def parts(machine):
    """W1, W2, and the biases from the data upwards."""
    rbm, n = machine.rbm, machine.inputs
    weights = rbm.weight[:, :n], rbm.weight[:, n:].T
    return *weights, rbm.visible_bias[:n], rbm.hidden_bias, rbm.visible_bias[n:]


def log_joint(w1, w2, b, c1, c2):
    """Unnormalised, (data states, middle states, top states), from the definition."""
    v, h1, h2 = map(states, (len(b), len(c1), len(c2)))
    lower = (v @ b)[:, None] + v @ w1.T @ h1.T + h1 @ c1
    return lower[..., None] + h1 @ w2.T @ h2.T + h2 @ c2


def bound(rows, middle, top, w1, w2, b, c1, c2):
    energy = rows @ b + (middle * (rows @ w1.T + c1)).sum(1) + (top * (middle @ w2.T + c2)).sum(1)
    return energy + sum((entr(x) + entr(1 - x)).sum(1) for x in (middle, top))


def test_the_bound_is_the_best_factorial_one_and_lies_below_the_likelihood():
    machine, rows = DeepMachine(random_rbm(4 + 3, 5, 0.7), 4), states(4)
    logits = torch.zeros(16, 8, requires_grad=True)
    optimiser = torch.optim.LBFGS([logits], max_iter=200, line_search_fn="strong_wolfe")

    def bounds():
        return bound(rows, *logits.sigmoid().split([5, 3], 1), *parts(machine))

    optimiser.step(lambda: (optimiser.zero_grad(), (x := -bounds().sum()).backward(), x)[-1])
    ours, exact = machine.unnormalised_bound(rows), log_joint(*parts(machine)).logsumexp((1, 2))
    torch.testing.assert_close(ours, bounds().detach(), atol=1e-3, rtol=0)
    assert ((exact - ours > 0) & (exact - ours < 0.3)).all()
    annealed = machine.annealed_bound(rows.repeat(2000, 1), 3, Noise(0)).view(-1, 16) - exact
    torch.testing.assert_close(annealed.exp().mean(0), torch.ones(16), atol=0.03, rtol=0)
    assert (ours - exact).mean() < annealed.mean() < 0


def test_annealing_and_samples_match_enumeration():
    machine = DeepMachine(random_rbm(4 + 3, 5, 0.7), 4)
    joint = log_joint(*parts(machine))
    estimate = ais(machine.rbm, 100, 1000, Noise(0)).exp().mean().log()
    assert estimate == pytest.approx(float(joint.logsumexp((0, 1, 2))), abs=0.05)
    means = stack_samples(Stack((machine.rbm,)), 30_000, 30, Noise(0))[0, :, :4]
    expected = joint.logsumexp((1, 2)).softmax(0)
    torch.testing.assert_close(frequencies(Noise(1).coins(means)), expected, atol=0.01, rtol=0)


def test_a_joint_update_climbs_the_exact_bound():
    machine, rows = DeepMachine(random_rbm(4 + 3, 5, 0.7), 4), states(4)[[1, 6, 6, 11]]
    plain = RBMSettings(momentum=0.0, weight_decay=0.0, centre=False, chains=50_000)
    settings = plain, MachineSettings(mean_field_steps=30, top_rate=0.5)
    leaves = [x.clone().requires_grad_() for x in parts(machine)]
    whole = machine.completed(rows)
    gain = bound(rows, machine.rbm.hidden_mean(whole), whole[:, 4:], *leaves).mean()
    slopes = torch.autograd.grad(gain - log_joint(*leaves).logsumexp((0, 1, 2)), leaves)
    trainer = JointTrainer(machine, (Rows.of(rows.numpy()), None), settings, 0, CPU, "")
    trainer.update(whole, 1.0, 30, Noise(0))
    rates = 1, 0.5, 1, 1, 0.5
    for after, before, slope, rate in zip(parts(machine), leaves, slopes, rates, strict=True):
        torch.testing.assert_close(after - before, rate * slope, atol=0.01, rtol=0)


def test_doubled_layers_are_tied_copies_and_their_halves_make_the_machine():
    lower, upper = random_rbm([("binomial", 3)], 4), random_rbm(4, [("binomial", 2)], seed=1)
    twice = random_rbm(6, 4)
    twice.weight.copy_(lower.weight.repeat(1, 2))
    twice.visible_bias.copy_(lower.visible_bias.repeat(2))
    twice.hidden_bias.copy_(lower.hidden_bias)
    both = states(3).repeat(1, 2)
    torch.testing.assert_close(lower.free_energy(2 * states(3)), twice.free_energy(both))

    first = undoubled(lower, Sides(binary(3), binary(4)), True)
    second = undoubled(upper, Sides(binary(4), binary(2)), False)
    machine, v, top = DeepMachine.from_stack(Stack((first, second))), states(3)[:4], states(2)
    halves = (lower.hidden_field(2 * v) + upper.visible_field(2 * top)) / 2
    torch.testing.assert_close(machine.rbm.hidden_field(torch.cat([v, top], 1)), halves)


def test_joint_training_raises_the_likelihood_and_resumes_exactly():
    data, _ = patterns(300, 6)
    belief, rows = Belief(ArrayEncoder.fit(data)), Rows.of(data)
    for name, size in (("a", 5), ("b", 3)):
        below = belief.passed_up(rows) if belief.stack else rows
        belief, _ = belief.grown(
            name,
            LayerShape(hidden=size),
            (below, None),
            RBMSettings(epochs=2),
            0,
            CPU,
            start="dbm",
        )
    settings = RBMSettings(), MachineSettings(epochs=40, learning_rate=0.05, k=2)

    def likelihood(machine):
        logs = log_joint(*parts(machine)).logsumexp((1, 2)).log_softmax(0)
        return logs[codes(torch.tensor(data))].mean()

    start = DeepMachine.from_stack(belief.stack)
    straight, stopped, resumed = (
        JointTrainer(start.copy(), (rows, None), settings, 0, CPU, "") for _ in range(3)
    )
    straight.finish()
    assert likelihood(straight.machine) > likelihood(start) + 0.3
    list(itertools.islice(stopped.run(), 9))
    resumed.restore(stopped.state(), stopped.history)
    resumed.finish()
    assert torch.equal(resumed.rbm.weight, straight.rbm.weight)
    sample = torch.tensor(data)
    imitation = straight.machine.feed_forward(sample).up(sample)
    assert (imitation - straight.machine.completed(sample)[:, 6:]).abs().mean() < 0.05


def test_a_project_gets_an_arm_a_bound_and_samples_from_the_machine(tmp_path):
    arms = {"pretrained": {"start": "pretrained"}, "dbm": {"start": "dbm"}}
    project = Project.create(tmp_path, arms=arms, dbm={"epochs": 3})
    with project.params() as params:
        params["layers"]["rbm2"] |= {"sparsity_target": 1e-4, "sparsity_cost": 10}  # a dead top
    project.repro()
    comparison = json.loads((tmp_path / "reports/comparison.json").read_text())
    assert list(comparison["arms"]) == ["pretrained", "dbm"] and not comparison["same_as"]
    report = (tmp_path / "reports/index.html").read_text()
    assert "mean-field bound, exact log Z" in report and "little more than an RBM" in report
    belief = Belief.load(tmp_path / "results/generate")
    trained = Belief.load(tmp_path / "artifacts/rbm2/stacks/dbm-0").machine
    assert torch.equal(belief.machine.rbm.weight, trained.rbm.weight)
    belief.machine.rbm.visible_bias.fill_(50)
    assert belief.chains(2, 4, Noise(0)).min() > 0.99
    with project.params() as params:
        params["layers"]["rbm3"], params["top"] = {"hidden": 4, "input": "rbm2"}, "rbm3"
    assert "exactly two dense layers" in project.run("dbn check", fails=True)
