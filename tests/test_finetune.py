import numpy as np
import pytest
import torch
from oracles import patterns, random_rbm, same_tensors
from samples import task_named

from dbn.compute.devices import CPU, Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.finetune.network import Network
from dbn.finetune.objective import Examples, joined
from dbn.finetune.starts import network_for
from dbn.finetune.trainer import Finetuner
from dbn.rbm.units.layout import make_units
from dbn.settings import FinetuneSettings
from dbn.stack.model import Stack
from dbn.training.optimiser import AdamW
from dbn.training.schedule import rate_factor

DATA, CLASSES = patterns(90, flip=0.25)
EXAMPLES = Examples(Rows.of(DATA), Rows.of(CLASSES[:, None]))
STACK = Stack((random_rbm(6, 5), random_rbm(5, 4, seed=1)))
TASK = task_named("classify", 3)


def pretrained_network(stack, task, seed):
    return network_for("pretrained", stack, stack.blueprint(), task, seed)


def tuner(arm="pretrained", validation=None, compute=CPU, **settings):
    settings = FinetuneSettings(**{"dropout": 0.0, "input_dropout": 0.0, "epochs": 3} | settings)
    start = network_for(arm, STACK, STACK.blueprint(), TASK, 0)
    return Finetuner(start, TASK, (EXAMPLES, validation), settings, 0, compute)


@pytest.mark.parametrize("kind", ["bernoulli", "gaussian", "rectified", "softmax"])
def test_before_fine_tuning_each_layer_gives_its_rbms_hidden_mean(kind):
    stack = Stack((random_rbm(6, [(kind, 5)]), random_rbm([(kind, 5)], 4)))
    network, rows = pretrained_network(stack, TASK, 0), torch.tensor(DATA)
    for depth in (1, 2):
        torch.testing.assert_close(network.features(rows, depth), stack.lowest(depth).up(rows))


def test_the_unrolled_autoencoder_starts_as_the_stacks_reconstruction():
    layout = [("gaussian", 3), ("softmax", 3)]
    stack = Stack((random_rbm(layout, 5), random_rbm(5, [("gaussian", 2)])))
    stack.layers[0].tensors()["variance0"].fill_(0.3)
    task, rows = task_named("reconstruct"), torch.tensor(DATA)
    task.units = make_units(layout)
    network = pretrained_network(stack, task, 0)
    torch.testing.assert_close(task.predict(network(rows)), stack.reconstruct(rows))
    torch.testing.assert_close(network.code(rows), stack.up(rows))


def test_training_matches_a_plain_torch_loop():
    ours = tuner(batch_size=90, schedule="constant", learning_rate=0.05, pretrained_rate=0.5)
    linears = [torch.nn.Linear(*shape) for shape in ((6, 5), (5, 4), (4, 3))]
    for linear, layer in zip(linears, ours.network.layers, strict=True):
        linear.load_state_dict(layer[0].state_dict())
    body = torch.nn.Sequential(linears[0], torch.nn.Sigmoid(), linears[1], torch.nn.Sigmoid())
    groups = [{"params": body.parameters(), "lr": 0.025}, {"params": linears[2].parameters()}]
    adam = torch.optim.AdamW(groups, lr=0.05, weight_decay=0.01)
    for _ in range(3):
        adam.zero_grad()
        outputs = linears[2](body(torch.tensor(DATA)))
        torch.nn.CrossEntropyLoss(label_smoothing=0.1)(outputs, torch.tensor(CLASSES)).backward()
        adam.step()
    ours.finish()
    for linear, layer in zip(linears, ours.best.layers, strict=True):
        torch.testing.assert_close(layer[0].weight, linear.weight, atol=1e-4, rtol=0)


def test_arms_share_their_batches_and_leave_the_stack_alone(monkeypatch):
    before, seen = {k: v.clone() for k, v in STACK.tensors().items()}, []
    forward = Network.with_dropout
    monkeypatch.setattr(
        Network,
        "with_dropout",
        lambda net, rows, *rest: (seen.append(rows), forward(net, rows, *rest))[1],
    )
    for arm, dropout in (("pretrained", 0.0), ("random", 0.3), ("random_relu", 0.5)):
        tuner(arm, dropout=dropout).finish()
    first, second, third = torch.cat(seen).chunk(3)
    assert torch.equal(first, second) and torch.equal(first, third)
    assert same_tensors(before, STACK.tensors())


def test_the_best_epoch_on_validation_is_kept():
    misleading = Examples(Rows.of(DATA), Rows.of((CLASSES[:, None] + 1) % 3))
    run = tuner(validation=misleading, epochs=15, learning_rate=0.05)
    run.finish()
    scores = [epoch["validation"] for epoch in run.history]
    assert min(scores) < scores[-1]
    assert TASK.validation_score(TASK.model(run.best), misleading) == min(scores)


@pytest.mark.parametrize("size", [1, 7, 90])
def test_outcomes_do_not_depend_on_the_batch_size(size):
    model = TASK.model(tuner().best)
    pieces = [TASK.outcomes(model(x), y) for x, y in EXAMPLES.in_order(size)]
    torch.testing.assert_close(joined(pieces), TASK.outcomes_of(model, EXAMPLES), atol=1e-6, rtol=0)


def test_class_weights_make_each_class_count_equally():
    targets = np.array([[0]] * 9 + [[1]])
    task = task_named("classify", 2, balanced=True).fitted_to(Rows.of(targets))
    outputs = torch.zeros(10, 2, requires_grad=True)
    task.training_losses(outputs, torch.tensor(targets), 0.0).sum().backward()
    assert outputs.grad.sum(0).tolist() == pytest.approx([0, 0], abs=1e-6)


def test_dropout_keeps_the_mean():
    outputs = Noise(0).drop_out(torch.ones(50_000, 2), 0.3)
    assert float((outputs == 0).float().mean()) == pytest.approx(0.3, abs=0.01)
    assert float(outputs.mean()) == pytest.approx(1, abs=0.01)


def test_bfloat16_fine_tuning_follows_float32():
    runs = [
        tuner(compute=Compute.resolve("cpu", name), epochs=10) for name in ("float32", "bfloat16")
    ]
    exact, rounded = ([epoch["train_loss"] for epoch in run.run()] for run in runs)
    assert rounded != exact and rounded == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("schedule", ["linear", "cosine", "one_cycle"])
def test_schedules_peak_at_the_rate_and_end_near_zero(schedule):
    factors = [rate_factor(schedule, step, 200) for step in range(200)]
    assert 0.99 < max(factors) <= 1 and 0 < min(factors) <= factors[-1] < 0.01


def test_a_dead_units_mean_never_turns_subnormal_and_its_weight_is_as_torchs():
    ours, theirs = torch.ones(3), torch.ones(3, requires_grad=True)
    optimiser = AdamW([ours], [(slice(None), 1.0)], 0.0, CPU.ranks)
    reference = torch.optim.AdamW([theirs], 0.01, weight_decay=0.0, fused=True)
    for step in range(1100):
        theirs.grad = torch.tensor([1.0, 1e-6, -1e-12]) * (step == 0)
        optimiser.follow([theirs.grad], 0.01)
        reference.step()
        (mean,) = optimiser.means
        assert (mean[mean != 0].abs() >= torch.finfo().tiny).all()
    assert torch.equal(ours, theirs)
