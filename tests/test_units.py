"""One contract for every unit type, and for every pairing of them."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import random_rbm, step_on, trainer_for

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.errors import DBNError
from dbn.rbm.likelihood import log_partition
from dbn.rbm.rule import LearningRule
from dbn.rbm.units import UNITS
from dbn.rbm.units.gaussian import Gaussian
from dbn.rbm.units.layout import make_units
from dbn.settings import RBMSettings

LAYOUTS = {kind: [(kind, 3)] for kind in UNITS}
LAYOUTS |= {kind: [(f"{kind}(4, 2, 2)", 16)] for kind in ("pooled", "max_pooled")}
APPROXIMATE = {"rectified", "max_pooled"}
MIXED = LAYOUTS | {"blocks": [("gaussian", 2), ("bernoulli", 2), ("softmax", 3), ("softmax", 4)]}
every_type = pytest.mark.parametrize("name", MIXED)
every_pair = pytest.mark.parametrize(("visible", "hidden"), list(itertools.product(MIXED, LAYOUTS)))


def units_and_field(name):
    units = make_units(MIXED[name])
    for variance in units.state_dict().values():
        variance.fill_(0.4)
    return units, Noise(1).normal((1, units.size))


@every_type
def test_the_log_normalisers_gradient_is_the_mean(name):
    units, field = units_and_field(name)
    (gradient,) = torch.autograd.grad(units.log_normaliser(field.requires_grad_()).sum(), field)
    torch.testing.assert_close(gradient, units.mean(field))


@pytest.mark.parametrize("name", sorted(MIXED.keys() - APPROXIMATE))
def test_samples_have_the_mean_and_covariance_that_the_normaliser_implies(name):
    units, field = units_and_field(name)
    samples = units.sample(field.expand(100_000, -1), Noise(0))
    hessian = torch.autograd.functional.hessian(
        lambda f: units.log_normaliser(f[None])[0], field[0]
    )
    torch.testing.assert_close(samples.mean(0), units.mean(field)[0], atol=0.01, rtol=0)
    torch.testing.assert_close(samples.T.cov(), hessian, atol=0.01, rtol=0)


def test_rectified_samples_are_the_noisy_approximation_and_say_so():
    units = make_units([("rectified", 3)])
    samples = units.sample(torch.tensor([[-8.0, 0.0, 8.0]]).expand(100_000, -1), Noise(0))
    half_normal_mean = (0.5 / (2 * np.pi)) ** 0.5
    assert samples.mean(0).tolist() == pytest.approx([0, half_normal_mean, 8], abs=0.01)
    assert not units.exact


def test_gaussian_log_probability_is_the_normal_density():
    units, field = units_and_field("gaussian")
    x = Noise(2).normal((5, 3))
    expected = torch.distributions.Normal(0.4 * field, 0.4**0.5).log_prob(x).sum(1)
    torch.testing.assert_close(units.log_probability(x, field), expected)


@every_pair
def test_hand_gradients_match_autograd(visible, hidden):
    rbm, noise = random_rbm(MIXED[visible], LAYOUTS[hidden], 0.5), Noise(0)
    data, model = (rbm.visible.sample(noise.normal((n, rbm.visible.size)), noise) for n in (5, 8))
    twin = rbm.copy()
    leaves = [t.requires_grad_() for t in (twin.weight, twin.visible_bias, twin.hidden_bias)]
    gain = twin.free_energy(model).mean() - twin.free_energy(data).mean()
    gradients = torch.autograd.grad(gain, leaves)

    plain = {"momentum": 0.0, "weight_decay": 0.0, "centre": False, "sparsity_target": None}
    rule = LearningRule(rbm, RBMSettings(**plain), data.mean(0), CPU)
    step_on(rule, data, model)
    moved = (rbm.weight, rbm.visible_bias, rbm.hidden_bias)
    for after, before, gradient in zip(moved, leaves, gradients, strict=True):
        torch.testing.assert_close(after, before + 0.1 * gradient)


def test_the_variance_step_matches_autograd():
    units, _ = units_and_field("gaussian")
    data, model = 0.6 * Noise(0).normal((50, 3)), 0.7 * Noise(1).normal((50, 3))
    log_variance = units.variance.log().requires_grad_()
    twin = Gaussian(3)
    twin.variance = log_variance.exp()
    (gradient,) = torch.autograd.grad((twin.energy(model) - twin.energy(data)).mean(), log_variance)
    units.learn((data**2 - model**2).mean(0), 0.1)
    torch.testing.assert_close(units.variance.log(), log_variance + 0.1 * gradient)


@every_pair
def test_every_metric_works_or_is_refused(visible, hidden):
    units, noise = make_units(MIXED[visible]), Noise(0)
    data = units.sample(noise.normal((60, units.size)), noise).numpy()
    trainer = trainer_for(data, LAYOUTS[hidden], MIXED[visible], validation=data[:9], epochs=2)
    trainer.finish()
    assert np.isfinite(list(trainer.history[-1].values())).all()
    has_pseudo = visible == "bernoulli" and hidden not in APPROXIMATE
    assert ("pseudo_likelihood" in trainer.history[-1]) == has_pseudo
    improper = hidden == "gaussian" and visible in ("gaussian", "blocks")
    if APPROXIMATE & {visible, hidden} or improper:
        with pytest.raises(DBNError, match="no likelihood"):
            log_partition(trainer.rbm, torch.tensor(data), 10, 10, noise)
    else:
        assert np.isfinite(log_partition(trainer.rbm, torch.tensor(data), 10, 10, noise).value)


def test_rare_units_fire_at_their_true_rate():
    fired = Noise(0).coins(torch.full((4_000_000,), 1e-4)).sum()
    assert 320 < fired < 480


@given(st.lists(st.integers(1, 9), min_size=2, max_size=12), st.sampled_from([1, 1e4]))
def test_many_softmaxes_at_once_equal_each_on_its_own(sizes, scale):
    units = make_units([("softmax", size) for size in sizes])
    field = scale * Noise(0).normal((50, units.size))
    parts = field.split(sizes, 1)
    torch.testing.assert_close(units.mean(field), torch.cat([x.softmax(1) for x in parts], 1))
    total = sum(part.double().logsumexp(1) for part in parts)
    torch.testing.assert_close(units.log_normaliser(field.double()), total)
    assert all((x.sum(1) == 1).all() for x in units.sample(field, Noise(1)).split(sizes, 1))


def test_the_operations_of_a_step_do_not_grow_with_the_number_of_categorical_columns():
    def operations(columns):
        units = make_units([("softmax", 3 + n % 4) for n in range(columns)])
        with torch.profiler.profile() as profile:
            units.sample(torch.zeros(8, units.size), Noise(0))
        return len([event for event in profile.events() if event.cpu_parent is None])

    assert operations(100) == operations(3)
