from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import same_tensors
from samples import customers, folds_of, prepared, prepared_table, run_arm, weights_of
from sklearn.metrics import r2_score

from dbn.data.splits import deal
from dbn.errors import DBNError
from dbn.learners.evaluation import evaluate
from dbn.learners.problem import Problem
from dbn.settings import Trials
from dbn.tasks.base import problem_of


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(0, 99))
def test_dealing_keeps_each_class_near_its_shares(sizes, seed):
    strata, shares = np.repeat(np.arange(len(sizes)), sizes), np.array([0.7, 0.1, 0.2])
    parts = deal(np.arange(len(strata)), strata, list(shares), seed)
    for stratum, size in enumerate(sizes):
        assert np.abs(np.bincount(parts[strata == stratum], minlength=3) - shares * size).max() < 2


@pytest.mark.parametrize("folds", [1, 4])
def test_identical_rows_and_groups_stay_together(tmp_path, folds):
    table = customers(200).assign(household=np.arange(200) // 4)
    table["age"] = table.household  # so that the encoded rows tell their household
    table = pd.concat([table, table[:40].assign(household=99)])
    dataset = prepared_table(table, tmp_path, group="household", folds=folds)
    for fold in folds_of(dataset):
        seen = [set(dataset.rows[part, 0]) for part in (fold.train, fold.validation, fold.test)]
        assert all(seen) and sum(map(len, seen)) == len(set.union(*seen)) == 50


def test_few_labels_are_cross_validated_and_unlabelled_rows_only_pretrain(tmp_path):
    table = customers(1200)
    table.loc[100:, "outcome"] = ""
    dataset = prepared_table(table, tmp_path)
    assert dataset.info.counts == (1200, 0, 0)
    assert sorted(np.concatenate([fold.test for fold in folds_of(dataset)])) == list(range(100))
    assert max(fold.train.max() for fold in folds_of(dataset)) < 100


def test_a_label_budget_counts_validation_and_leaves_the_test_rows_alone(tmp_path):
    dataset = prepared_table(customers(400, classes=list("abcd")), tmp_path, folds=1)
    (first,), (second,), (full,) = (
        *(folds_of(dataset, 20, seed, True) for seed in (0, 1)),
        folds_of(dataset),
    )
    assert (len(first.train), len(first.validation)) == (16, 4)
    assert np.ptp(np.bincount(dataset.targets[first.train, 0].astype(int), minlength=4)) <= 1
    assert set(first.train) != set(second.train) and set(first.train) < set(full.train)
    assert list(first.test) == list(second.test) == list(full.test)
    with pytest.raises(DBNError, match="from 6 to 320"):
        folds_of(dataset, 321)


def random_arm(dataset, budgets=("all",), learning_rate=0.05):
    return run_arm("random", dataset, budgets, epochs=4, seeds=2, learning_rate=learning_rate)


def score_references(dataset, code_size=0, budgets=("all",), seeds=range(1)):
    problem = problem_of(dataset, Trials(labels=list(budgets), seeds=list(seeds)))
    learners = problem.task.references(problem, code_size).items()
    return [evaluate(*entry, problem) for entry in learners]


def test_test_rows_influence_nothing_but_the_test_score(tmp_path):
    dataset = prepared_table(customers(200), tmp_path, folds=1)
    rows, targets, test = dataset.rows.copy(), dataset.targets.copy(), dataset.info.test
    rows[test], targets[test] = 0.5 * rows[test], 1 - targets[test]
    honest, scrambled = (
        random_arm(version, learning_rate=[1e-5, 0.05])
        for version in (dataset, replace(dataset, rows=rows, targets=targets))
    )
    assert same_tensors(weights_of(honest), weights_of(scrambled))
    assert honest.run.curves == scrambled.run.curves
    assert honest.scores.mean() < 0.2 and scrambled.scores.mean() > 0.7


def test_cross_validation_scores_every_labelled_row_once_a_seed(tmp_path):
    result = random_arm(prepared_table(customers(100), tmp_path))
    assert result.scores.shape == (1, 2, 100) and result.notes["guess"].shape == (2, 100)
    assert result.run.metrics["test_error"] == pytest.approx(
        np.mean(result.notes["guess"] != result.notes["truth"])
    )


def test_a_list_of_rates_gives_the_fit_of_the_best_one(tmp_path, capsys):
    dataset = prepared_table(customers(300), tmp_path, target="spend", folds=1)
    chosen, alone = (random_arm(dataset, learning_rate=rate) for rate in ([1e9, 0.05, 1e-6], 0.05))
    assert chosen.run.metrics["best_learning_rate"] == 0.05
    assert same_tensors(weights_of(chosen), weights_of(alone))
    assert "diverged" in capsys.readouterr().err


def test_a_list_of_budgets_gives_what_each_gives_alone(tmp_path):
    dataset = prepared_table(customers(300, classes=list("abcd")), tmp_path, folds=1)
    study = random_arm(dataset, (10, "all"))
    alone = [random_arm(dataset, (labels,)).scores[0] for labels in (10, "all")]
    assert np.array_equal(study.scores, alone) and not np.array_equal(*alone)
    errors = study.run.by_labels["test_error"]
    assert list(errors) == [10, 240] and errors[10] == pytest.approx(alone[0].mean(1))


@pytest.mark.parametrize("target", ["outcome", "spend", None])
def test_reference_models_beat_the_constant_guess(tmp_path, target):
    dataset = prepared_table(customers(300), tmp_path, target=target, folds=1)
    constant, *others = (result.scores.mean() for result in score_references(dataset, 2))
    assert others and max(others) < 0.8 * constant


@pytest.mark.parametrize("strays", [1, 2])
def test_a_stray_class_too_rare_for_every_fold_breaks_nothing(tmp_path, strays):
    table = customers(40)
    table.loc[: strays - 1, "outcome"] = "stray"
    constant, linear, _ = score_references(prepared_table(table, tmp_path))
    assert linear.scores.mean() < 0.2 < constant.scores.mean()


def test_references_meet_the_rows_that_the_arms_meet(tmp_path, monkeypatch):
    dataset, met, budgets = prepared_table(customers(100), tmp_path), [], (20, "all")
    fit = Problem.fit
    monkeypatch.setattr(
        Problem, "fit", lambda p, fold, seed: met.append(tuple(fold.train)) or fit(p, fold, seed)
    )
    arm, by_arm = random_arm(dataset, budgets), set(met)
    met.clear()
    references = score_references(dataset, 0, budgets, range(2))
    assert set(met) == by_arm and len(by_arm) == 5 * (2 + 1)
    assert {result.scores.shape for result in references} == {arm.scores.shape}


def test_r2_is_scikit_learns_across_folds_that_each_scale_their_own_targets(tmp_path):
    table = customers(100).assign(spend=lambda rows: rows.spend + 1e9)
    _, linear, _ = score_references(prepared_table(table, tmp_path, target="spend"))
    truth, figures = linear.notes["truth"][0], linear.run.metrics
    np.testing.assert_allclose(np.sort(truth), np.sort(table.spend), atol=1e-3, rtol=0)
    assert figures["test_r2"] == pytest.approx(r2_score(truth, truth + figures["test_rmse"]))
    assert figures["test_r2"] > 0.3


def patients(ill, classes=("well", "ill")):
    patient = np.arange(300) // 10
    return customers(300).assign(patient=patient, outcome=np.array(classes)[1 * (patient < ill)])


@pytest.mark.parametrize("folds", [1, 5])
@pytest.mark.parametrize("ill", [3, 4, 7])
@pytest.mark.parametrize("mixed", [False, True])
def test_every_part_holds_a_class_that_few_groups_have(tmp_path, ill, folds, mixed):
    table = patients(ill)
    table.loc[table.index % 10 < 8 * mixed, "outcome"] = "well"  # ill on some visits only
    dataset = prepared_table(table, tmp_path, group="patient", folds=folds)
    every = folds_of(dataset)
    parts = [part for fold in every for part in (fold.train, fold.validation)]
    for part in (*parts, np.concatenate([fold.test for fold in every])):
        assert set(dataset.targets[part, 0]) == {0, 1}
    assert score_references(dataset)[0].scores.mean() == pytest.approx(0.5)


@pytest.mark.parametrize("folds", [1, 5])
def test_a_class_in_too_few_groups_to_divide_is_refused(tmp_path, folds):
    with pytest.raises(DBNError, match="'ill' is in only 2 distinct"):
        prepared_table(patients(2), tmp_path, group="patient", folds=folds)


def test_a_tiny_training_share_moves_no_class_whole_into_training(tmp_path):
    dataset = prepared_table(customers(600, classes=list("abcde")), tmp_path, test=0.899, folds=1)
    (fold,) = folds_of(dataset)
    assert sorted(dataset.targets[fold.train, 0]) == [0, 1, 2, 3, 4]
    assert len(fold.test) > 530 and len(set(dataset.targets[fold.validation, 0])) == 5


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (("low.", "High"), r"'High' \(training has 'high'\), 'low.' \(training has 'low'\)"),
        (("low",), "The test rows have no 'high'"),
    ],
)
def test_a_given_test_part_with_other_classes_is_refused(tmp_path, labels, message):
    customers(classes=("low", "high")).to_csv(tmp_path / "train.csv", index=False)
    customers(40, 1, labels).to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(DBNError, match=message):
        prepared(tmp_path, target="outcome")


def test_rows_that_repeat_often_reach_every_part_in_its_share():
    groups = np.r_[np.arange(1000) // 20, 50 + np.arange(3000)]
    parts = deal(groups, np.zeros(4000, int), [0.7, 0.1, 0.2])
    np.testing.assert_allclose(np.bincount(parts[:1000]) / 1000, [0.7, 0.1, 0.2], atol=0.021)
