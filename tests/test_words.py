"""Replicated softmax, held to the enumeration of whole documents and to autograd."""

import itertools
import math

import numpy as np
import pytest
import torch
from oracles import binary, random_rbm, states
from scipy.sparse import csr_array

from dbn.compute.devices import CPU, Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.models import perplexities, topics
from dbn.rbm import lengths
from dbn.rbm.units.replicated import documents
from dbn.rbm.words import PeakSeekers, WordChains, WordRule, WordTrainer
from dbn.settings import GenerateSettings, RBMSettings


def word_rbm(words, hidden, scale=0.5):
    rbm = random_rbm([("replicated_softmax", words)], hidden, scale)
    rbm.hidden_bias.zero_()
    return rbm


def every_document(words, length):
    """Each sequence of words, as its counts."""
    sequences = torch.tensor(list(itertools.product(range(words), repeat=length)))
    return torch.nn.functional.one_hot(sequences, words).sum(1).float()


def log_z_by_definition(weight, visible_bias, hidden_bias, length):
    """With a hidden bias that counts once a word, as in the paper."""
    v, h = every_document(len(visible_bias), length), states(len(hidden_bias))
    joint = (v @ visible_bias)[:, None] + v @ weight.T @ h.T + length * h @ hidden_bias
    return joint.logsumexp((0, 1))


def test_the_normaliser_of_each_length_is_the_sum_over_all_documents():
    rbm, bias = word_rbm(4, 3), Noise(1).normal((3,))
    expected = [log_z_by_definition(rbm.weight, rbm.visible_bias, bias, n) for n in (1, 2, 5)]
    rbm.weight.add_(bias[:, None])
    found = lengths.exact(rbm, torch.tensor([1.0, 2, 5, 0]))
    torch.testing.assert_close(found.float(), torch.tensor([*expected, 3 * math.log(2)]))
    torch.testing.assert_close(
        rbm.free_energy(every_document(4, 5)).neg().logsumexp(0), expected[2]
    )


def test_one_annealing_run_gives_every_length_and_the_reverse_agrees():
    rbm, wanted = word_rbm(30, 10, 0.3), torch.tensor([0.0, 1, 3, 17, 60, 400])
    truth = lengths.exact(rbm, wanted)
    torch.testing.assert_close(
        lengths.ais(rbm, wanted, 100, 3000, Noise(0)), truth, atol=0.1, rtol=0
    )

    noise, hidden = Noise(1), states(10)
    shares = (17 * rbm.visible_field(hidden).logsumexp(1)).softmax(0).double().numpy()
    drawn = hidden[noise.host.choice(len(hidden), 1000, p=shares / shares.sum())]
    texts = documents(rbm.visible_mean(drawn), torch.full((1000,), 17), noise)
    reverse = lengths.reverse_ais(rbm, texts, wanted, 30, noise) - truth[3]
    assert float(reverse.neg().exp().mean()) == pytest.approx(1, abs=0.05)
    assert reverse.mean() > 0


def test_a_narrow_peak_is_counted_and_is_trained_away():
    rbm, wanted = word_rbm(30, 12, 0.05), torch.tensor([5.0, 300])
    rbm.weight[:, 0], rbm.weight[:, 1:] = 2.0, rbm.weight[:, 1:] - 0.1
    rbm.visible_bias[0] = -19  # only with nearly all units on does this word count
    found = lengths.ais(rbm, wanted, 5, 200, Noise(0))
    torch.testing.assert_close(found, lengths.exact(rbm, wanted), atol=0.5, rtol=0)

    seekers, batch = PeakSeekers(rbm, torch.full((20,), 300.0)), torch.zeros(1, 30)
    seekers.field.fill_(-50)
    fantasies = [seekers.draw(rbm, batch, 1, Noise(n))[0] for n in range(5)][-1]
    assert fantasies[1:21, 0].sum() == 0 and (fantasies[21:, 0] > 1000).any()


def test_drawn_documents_have_their_lengths_and_the_multinomials_spread():
    chances = torch.tensor([[0.5, 0.0, 0.3, 0.2]]).expand(20_000, -1)
    wanted = torch.tensor([10, 0]).repeat(10_000)
    drawn = documents(chances, wanted, Noise(0))
    assert torch.equal(drawn.sum(1), wanted.float()) and not drawn[:, 1].any()
    torch.testing.assert_close(drawn[::2].mean(0), 10 * chances[0], atol=0.05, rtol=0)
    torch.testing.assert_close(
        drawn[::2].var(0), 10 * (chances * (1 - chances))[0], atol=0.1, rtol=0
    )


def test_the_rule_follows_the_exact_likelihood_a_word():
    rule = WordRule(rbm := word_rbm(3, 2), RBMSettings(), CPU)
    data = torch.tensor([[2.0, 0, 0], [1, 0, 3]])
    weight, visible_bias, hidden_bias = leaves = rule.optimiser.parameters
    whole = weight.T + (hidden_bias - rule.usual @ weight)[:, None]
    bias = visible_bias - whole.sum(0) / 2
    torch.testing.assert_close((whole, bias), (rbm.weight, rbm.visible_bias))
    scores = data @ bias + torch.nn.functional.softplus(data @ whole.T).sum(1)
    log_z = torch.stack([log_z_by_definition(whole, bias, torch.zeros(2), n) for n in (2, 4)])
    slopes = torch.autograd.grad(((log_z - scores) / data.sum(1)).mean(), leaves)
    visible, field = WordChains(rbm, data.sum(1).repeat(20_000)).draw(rbm, data, 10, Noise(0))
    for ours, exact in zip(rule.gradients(visible, field.sigmoid(), 2), slopes, strict=True):
        torch.testing.assert_close(ours, exact, atol=0.005, rtol=0)


def corpus(rows=400):
    """Two subjects with five words each, and some empty documents."""
    random = np.random.default_rng(0)
    shares = np.array([[0.18] * 5 + [0.02] * 5, [0.02] * 5 + [0.18] * 5])[np.arange(rows) % 2]
    return csr_array(random.multinomial(random.integers(40, size=rows), shares), dtype=np.float32)


@pytest.mark.parametrize("algorithm", ["cd", "pcd"])
def test_training_finds_the_subjects_and_resumes_exactly(algorithm):
    rows, sides = Rows.of(counts := corpus()), ([("replicated_softmax", 10)], binary(14))
    settings = RBMSettings(epochs=15, algorithm=algorithm)
    rounding = Compute.resolve("cpu", "bfloat16")  # which must change nothing
    straight, stopped, resumed = (
        WordTrainer.afresh(sides, rows, settings, 0, compute) for compute in (CPU, CPU, rounding)
    )
    straight.finish()
    list(itertools.islice(stopped.run(), 4))
    resumed.restore(stopped.state(), stopped.history)
    resumed.finish()
    rbm = straight.rbm
    assert torch.equal(resumed.rbm.weight, rbm.weight)

    long_enough = GenerateSettings(ais_steps=60)
    run = perplexities.assess(rbm, torch.full((10,), 0.1).log(), {"test": rows}, long_enough, 0)
    uniform, forward, reverse = (child.metrics for child in run.children)
    assert list(uniform.values()) == pytest.approx([10, 10])
    whole = rows.take()[rows.take().sum(1) > 0]
    logs = -rbm.free_energy(whole) - lengths.exact(rbm, sizes := whole.sum(1))
    truth = [float((-logs / sizes).mean().exp()), float((-logs.sum() / sizes.sum()).exp())]
    assert list(forward.values()) == pytest.approx(truth, rel=0.02) and max(truth) < 8.5
    assert list(reverse.values()) == pytest.approx(truth, rel=0.03)
    words = topics.telling_words(topics.codes(rbm, counts), counts)[:, :3]
    assert np.mean([len(set(own // 5)) == 1 for own in words]) > 0.7


def test_coherence_is_npmi():
    counts = csr_array([[1, 2, 0, 1], [3, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 0], [0, 0, 0, 1]])
    partly = math.log(0.2 / (0.4 * 0.6)) / -math.log(0.2)
    found = topics.coherence(np.array([[0, 1], [0, 2], [0, 3]]), counts)
    assert found.tolist() == pytest.approx([1, -1, partly])
