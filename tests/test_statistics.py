import numpy as np
import pytest
from scipy import stats

from dbn.metrics import METRICS
from dbn.report.comparison import Comparison, Difference, Reference, Result, Scores
from dbn.report.statistics import paired_interval


def excludes_zero(differences, groups):
    _, low, high = paired_interval(differences, groups)
    return low > 0 or high < 0


def errors(random, seeds, rows, seed_noise, row_noise, shift=0.0):
    """An arm's mistakes: its seeds differ in skill, and it finds its own rows hard."""
    risk = 0.2 + shift + seed_noise * random.normal(size=(seeds, 1))
    return 1.0 * (random.random((seeds, rows)) < risk + row_noise * random.choice([-1, 1], rows))


@pytest.mark.parametrize("seeds", [2, 5])
@pytest.mark.parametrize(("seed_noise", "row_noise"), [(0, 0), (0.05, 0), (0, 0.2), (0.02, 0.15)])
def test_equal_arms_get_few_false_verdicts(seeds, seed_noise, row_noise):
    random, shape = np.random.default_rng(0), (seeds, 300, seed_noise, row_noise)
    verdicts = [
        excludes_zero(errors(random, *shape) - errors(random, *shape), np.arange(300))
        for _ in range(1000)
    ]
    assert np.mean(verdicts) < 0.06


def test_a_real_difference_is_found():
    random, shape = np.random.default_rng(0), (5, 1000, 0.005, 0.1)
    verdicts = [
        excludes_zero(errors(random, *shape, 0.05) - errors(random, *shape), np.arange(1000))
        for _ in range(100)
    ]
    assert np.mean(verdicts) > 0.9


@pytest.mark.parametrize("varies_by", ["seed", "row"])
def test_with_one_source_of_noise_it_is_the_t_interval(varies_by):
    values = np.random.default_rng(0).normal(size=8)
    table = np.tile(values, (8, 1))
    _, *interval = paired_interval(table if varies_by == "row" else table.T, np.arange(8))
    assert interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_copies_of_a_row_add_no_certainty():
    table = np.random.default_rng(0).normal(size=(3, 40))
    copied = paired_interval(table.repeat(5, 1), np.arange(40).repeat(5))
    assert copied == pytest.approx(paired_interval(table, np.arange(40)))


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [(0.01, 0.03, "helped"), (-0.03, -0.01, "hurt"), (-0.01, 0.03, "no clear difference")],
)
def test_the_verdict_follows_the_interval_and_names_a_better_simple_model(low, high, words):
    def result(error):
        return Result(validation=Scores.of([error]), test=Scores.of([error]))

    gap = Difference(mean=-0.05, low=-0.06, high=-0.04)
    comparison = Comparison(
        metric="error",
        architecture="4-2",
        test_rows=9,
        folds=1,
        labels="all",
        arms={"pretrained": result(0.1), "random": result(0.1)},
        differences={"random": Difference(mean=0, low=low, high=high)},
        references={"linear model": Reference(**dict(result(0.05)), difference=gap)},
    )
    verdict, simpler = comparison.verdicts()
    assert words in verdict and "linear model, at 5.00% (the gap is clear)" in simpler


def test_seeds_whose_means_agree_by_chance_add_no_certainty():
    table = np.random.default_rng(0).normal(size=(2, 300))
    table -= table.mean(1, keepdims=True)
    rows_alone = stats.ttest_1samp(table.mean(0), 0).confidence_interval()
    assert paired_interval(table, np.arange(300))[1:] == pytest.approx(rows_alone)


@pytest.mark.parametrize("mistakes", [0, 1, 30, 400])
def test_an_error_may_be_as_high_as_the_exact_binomial_interval_says(mistakes):
    rows = np.arange(400)
    plain = Difference.of((rows < mistakes)[None].astype(float), rows)
    exact = stats.binomtest(mistakes, 400).proportion_ci(method="exact")
    assert plain.as_score(METRICS["error"], 400).high == pytest.approx(exact.high)
    assert plain.as_score(METRICS["mae"], 400).high == plain.high
