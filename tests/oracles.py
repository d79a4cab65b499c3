"""Small models, and the truth about them by brute force."""

import itertools

import numpy as np
import torch

from dbn.compute.devices import CPU, Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.rbm.model import RBM
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import RBMSettings

FUSED = Compute.resolve("cpu", "float32")


def binary(size):
    return [("bernoulli", size)]


def random_rbm(visible, hidden, scale=1.0, seed=0):
    layouts = (binary(side) if isinstance(side, int) else side for side in (visible, hidden))
    rbm, noise = RBM.zeros(*layouts), Noise(seed)
    for tensor in (rbm.weight, rbm.visible_bias, rbm.hidden_bias):
        tensor.add_(noise.normal(tensor.shape), alpha=scale)
    return rbm


def states(size):
    return torch.tensor(list(itertools.product([0.0, 1.0], repeat=size)))


def log_joint(rbm):
    """Unnormalised, (visible states, hidden states), from the definition of the energy."""
    v, h = states(rbm.visible.size), states(rbm.hidden.size)
    return (v @ rbm.visible_bias)[:, None] + h @ rbm.hidden_bias + v @ rbm.weight.T @ h.T


def log_marginal(rbm):
    return log_joint(rbm).logsumexp(1).log_softmax(0)


def codes(rows):
    """Each binary row's position in `states`."""
    return (rows @ 2.0 ** torch.arange(rows.shape[1] - 1, -1, -1)).long()


def frequencies(rows):
    return codes(rows).bincount(minlength=2 ** rows.shape[1]) / len(rows)


def patterns(rows=200, width=6, flip=0.05, seed=0):
    """Noisy copies of three prototypes, and which each row copies."""
    random = np.random.default_rng(seed)
    prototypes = np.arange(width) % 3 == np.arange(3)[:, None]
    which = np.arange(rows) % 3
    return (prototypes[which] ^ (random.random((rows, width)) < flip)).astype(np.float32), which


def trainer_for(data, hidden=4, visible=None, seed=0, compute=CPU, validation=None, **settings):
    layouts = (
        visible or binary(data.shape[1]),
        binary(hidden) if isinstance(hidden, int) else hidden,
    )
    held = None if validation is None else Rows.of(validation)
    return RBMTrainer.afresh(
        layouts, Rows.of(data), RBMSettings(**settings), seed, compute, held, "rbm1"
    )


def trained(data, hidden=4, **settings):
    trainer = trainer_for(data, hidden, **settings)
    trainer.finish()
    return trainer.rbm


def same_tensors(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def step_on(rule, data, model, rate=0.1):
    visible = torch.cat([data, model])
    rule.update(visible, rule.rbm.hidden_mean(visible), len(data), rate)
