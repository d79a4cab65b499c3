"""A table's samples, their comparison with the data, and the scores of its rows."""

import numpy as np
import pandas as pd
import pytest
import torch
from oracles import codes, frequencies, random_rbm, states
from samples import customers, prepared, prepared_table
from scipy.special import softmax
from test_commands import dbn

from dbn.compute.devices import CPU
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.models.belief import Belief
from dbn.models.fidelity import FIDELITY, Fidelity
from dbn.models.likelihoods import disagreements
from dbn.project.plan import GeneratePlan
from dbn.project.stage import Stage
from dbn.rbm.likelihood import exact_log_partition
from dbn.rbm.mixture import Mixture
from dbn.settings import GenerateSettings, LayerShape, RBMSettings, Trials
from dbn.stack.model import Stack
from dbn.stack.sampling import chain, impute, stack_samples
from dbn.stages import generate
from dbn.store import files
from dbn.store.records import Run
from dbn.tasks.base import problem_of


@pytest.fixture(scope="module")
def two_modes():
    """Nearly all off or nearly all on, at about 4 to 1; and its unnormalised log p(v)."""
    rbm = random_rbm(6, [("softmax", 2)], scale=0.1)
    rbm.weight.add_(torch.tensor([[-3.0], [3.0]]))
    rbm.hidden_bias.add_(Mixture.of(rbm).log_shares.neg() + torch.tensor([4.0, 1]).log())
    energies = [rbm.energy(states(6), hidden.expand(64, -1)) for hidden in torch.eye(2)]
    return rbm, torch.stack(energies).neg().logsumexp(0)


def test_a_mixtures_samples_weigh_the_modes_as_enumeration_does_and_chains_do_not(two_modes):
    (rbm, log_p), noise = two_modes, Noise(0)
    samples = noise.coins(stack_samples(Stack((rbm,)), 40_000, 1, noise)[-1])
    torch.testing.assert_close(frequencies(samples), log_p.softmax(0), atol=0.01, rtol=0)
    assert exact_log_partition(rbm) == pytest.approx(float(log_p.logsumexp(0)), abs=1e-4)
    *_, walked = chain(rbm, 4000, 10, noise)
    assert (frequencies(walked) - log_p.softmax(0)).abs().max() > 0.05


def test_a_mixtures_imputations_and_surprises_follow_the_enumerated_conditionals(two_modes):
    (rbm, log_p), rows = two_modes, states(6)
    hidden = torch.eye(6)[torch.arange(64) % 6]
    off, on = (log_p[codes(rows * (1 - hidden) + value * hidden)] for value in (0, 1))
    filled = impute(rbm, rows, hidden == 0, 1, Noise(0))
    torch.testing.assert_close(
        filled, torch.where(hidden == 0, rows, (on - off).sigmoid()[:, None])
    )

    nats = Mixture.of(rbm).surprise(rows, torch.eye(6, dtype=torch.bool))
    torch.testing.assert_close(nats[:32, 0] - nats[32:, 0], log_p[32:] - log_p[:32])


def test_a_fitted_mixture_has_the_datas_moments_and_no_component_for_a_stray_row():
    random = np.random.default_rng(0)
    rare = random.random((600, 1)) < 0.2
    rows = torch.tensor(np.c_[3 * rare + 0.3 * random.normal(size=(600, 2)), rare]).float()
    rows[0] = torch.tensor([3.0, 0, 0])
    rbm = Mixture.fit([("gaussian", 2), ("bernoulli", 1)], rows, Noise(0)).as_rbm()
    noise = Noise(1)
    samples = rbm.visible.around(stack_samples(Stack((rbm,)), 50_000, 1, noise)[-1], noise)
    torch.testing.assert_close(samples.mean(0), rows.mean(0), atol=0.02, rtol=0)
    torch.testing.assert_close(samples.T.cov(), rows.T.cov(), atol=0.04, rtol=0)
    assert rbm.free_energy(rows).argmax() == 0


@pytest.mark.parametrize("count", [1, 4, 12])
def test_a_handful_of_rows_gets_one_component(count):
    rows = Noise(0).normal((count, 2))
    mixture = Mixture.fit([("gaussian", 2)], rows, Noise(0))
    torch.testing.assert_close(mixture.means, rows.mean(0, keepdim=True))


def generated(dataset, folder, seed=0):
    """The generate stage over a barely trained stack, which a table's samples owe nothing to."""
    rbm, shapes = RBMSettings(epochs=1), {"rbm1": LayerShape(hidden=8)}
    belief = Belief(dataset.info.encoder).pretrained(Rows.of(dataset.rows), shapes, rbm, 0, CPU)
    settings = GenerateSettings(gibbs_steps=10, ais_steps=10)
    plan = GeneratePlan.model_construct(
        seed=seed, device="cpu", precision="float32", generate=settings, top_rbm=rbm
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generate, "belief_for", lambda _: belief)
        patch.setattr(generate, "problem_for", lambda _: problem_of(dataset, Trials()))
        return generate.run(Stage(folder, folder), plan)


def largest_share_gap(table, model, seed=0):
    dbn("sample", "--model", model, "--count", 2000, "--seed", seed, "--out", model / "s.csv")
    samples = pd.read_csv(model / "s.csv")
    shares = (
        [rows[name].value_counts(normalize=True) for rows in (table, samples)]
        for name in samples
        if table[name].dtype.kind not in "if" or table[name].nunique() == 2
    )
    return max(real.sub(drawn, fill_value=0).abs().max() for real, drawn in shares)


def test_telcos_samples_have_its_levels_shares_and_are_no_copies(public_data, tmp_path):
    source = public_data / "suite/telco.csv.gz"
    run = generated(prepared(source, target="target"), tmp_path)
    assert largest_share_gap(pd.read_csv(source), tmp_path) < 0.05 and not run.warnings
    distances = (run.metrics[f"{rows}_to_training_distance"] for rows in ("sample", "held_out"))
    assert next(distances) > 0.9 * next(distances)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    dataset = prepared_table(customers(1000), folder, folds=1)
    return folder, dataset, generated(dataset, folder)


def test_the_stage_compares_every_column_and_finds_good_samples_good(model):
    folder, _, run = model
    columns = files.read_json(folder / FIDELITY, Fidelity).columns
    assert [column.name for column in columns] == ["age", "spend", "plan", "paperless"]
    assert [label for label, _, _ in columns[2].figures] == ["basic", "plus", "pro"]
    assert not run.warnings and run.children[-1].params["method"] == "exact log Z"


def test_the_comparison_passes_other_rows_of_the_data_and_names_the_columns_that_are_off(model):
    encoder, table = model[1].info.encoder, customers(2000, seed=1)

    def off(rows, samples):
        found = Fidelity.of(encoder, encoder.encode(rows), encoder.encode(samples))
        names = [column.name for column in found.columns if column.beyond_noise]
        assert bool(found.warnings) == bool(names)
        assert all(repr(name) in found.warnings[0] for name in names)
        return names

    assert not any(off(customers(rows, seed=rows), table) for rows in range(20, 2000, 200))
    data, middle = customers(2000), table.spend.mean()
    assert off(data, table.assign(plan=table.plan.mask(table.index < 300, "pro"))) == ["plan"]
    assert off(data, table.assign(age=table.age + 6)) == ["age"]
    for stretch in (0.5, 2):
        assert off(data, table.assign(spend=middle + stretch * (table.spend - middle))) == ["spend"]


def test_score_ranks_a_row_among_the_training_rows_and_blames_the_odd_cell(model):
    folder, table = model[0], customers(500, seed=1)
    table.loc[0, "spend"], table.loc[1, ["age", "spend", "plan"]] = 3000, [25, 950.0, "pro"]
    table.to_csv(folder / "new.csv", index=False)
    dbn("score", folder / "new.csv", "--model", folder, "--out", folder / "scores.csv")
    scores = pd.read_csv(folder / "scores.csv", keep_default_na=False)
    assert list(scores.blame_1[:2]) == ["spend", "plan"] and (scores.percentile[:2] < 1).all()
    assert scores.sort_values("score").percentile.is_monotonic_increasing
    np.testing.assert_allclose(scores.percentile.quantile([0.1, 0.5, 0.9]), [10, 50, 90], atol=7)
    assert (scores.blame_1 == "").mean() > 0.6


def test_a_table_of_categories_is_scored_by_its_companion_too(tmp_path):
    table = customers(200)
    generated(prepared_table(table, tmp_path, drop=["age", "spend"]), tmp_path)
    scores = Belief.load(tmp_path).score(table)
    cells = table.assign(score=scores["score"]).groupby(["plan", "paperless"]).score
    shares = softmax(cells.first().to_numpy())
    np.testing.assert_allclose(shares, cells.size() / len(table), atol=0.05)


@pytest.mark.parametrize(("reverse", "words"), [(-20, "rough range"), (-5, "is above AIS")])
def test_each_direction_in_which_the_estimates_disagree_has_its_warning(reverse, words):
    metrics = {"log_likelihood": -10, "log_likelihood_reverse": reverse}
    run = Run(name="", params={"layer": "rbm1", "doubtful": True}, metrics=metrics)
    (warning,) = disagreements([run])
    assert words in warning and "rbm1" in warning
