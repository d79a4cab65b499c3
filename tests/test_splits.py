from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import same_tensors
from samples import customers, prepared_table, run_arm

from dbn.data.splits import deal
from dbn.errors import DBNError
from dbn.finetune.arms import network_for
from dbn.settings import LayerShape
from dbn.stack.model import Stack
from dbn.study.references import score_references
from dbn.study.scoring import Problem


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
    for fold in dataset.folds():
        seen = [set(dataset.rows[part, 0]) for part in (fold.train, fold.validation, fold.test)]
        assert all(seen) and sum(map(len, seen)) == len(set.union(*seen)) == 50


def test_few_labels_are_cross_validated_and_unlabelled_rows_only_pretrain(tmp_path):
    table = customers(1200)
    table.loc[100:, "outcome"] = ""
    dataset = prepared_table(table, tmp_path)
    assert dataset.info.counts == (1200, 0, 0)
    assert sorted(np.concatenate([fold.test for fold in dataset.folds()])) == list(range(100))
    assert max(fold.train.max() for fold in dataset.folds()) < 100


def test_a_label_budget_counts_validation_and_leaves_the_test_rows_alone(tmp_path):
    dataset = prepared_table(customers(400, classes=list("abcd")), tmp_path, folds=1)
    (first,), (second,), (full,) = dataset.folds(20, 0), dataset.folds(20, 1), dataset.folds()
    assert (len(first.train), len(first.validation)) == (16, 4)
    assert len(np.unique(dataset.targets[first.train])) == 4
    assert set(first.train) != set(second.train) and set(first.train) < set(full.train)
    assert list(first.test) == list(second.test) == list(full.test)
    with pytest.raises(DBNError, match="from 6 to 320"):
        dataset.folds(321)


def random_arm(dataset, budgets=("all",), learning_rate=0.05):
    task, layout = Problem(dataset).task, dataset.info.encoder.layout
    start = partial(network_for, "random", Stack(), layout, [LayerShape(hidden=8)], task)
    return run_arm(start, dataset, budgets, epochs=4, seeds=2, learning_rate=learning_rate)


def test_test_rows_influence_nothing_but_the_test_score(tmp_path):
    dataset = prepared_table(customers(200), tmp_path, folds=1)
    rows, targets, test = dataset.rows.copy(), dataset.targets.copy(), dataset.info.test
    rows[test], targets[test] = 0.5 * rows[test], 1 - targets[test]
    honest, scrambled = (
        random_arm(version, learning_rate=[1e-5, 0.05])
        for version in (dataset, replace(dataset, rows=rows, targets=targets))
    )
    assert same_tensors(honest.network.tensors(), scrambled.network.tensors())
    assert honest.run.curves == scrambled.run.curves
    assert honest.scores.mean() < 0.2 and scrambled.scores.mean() > 0.7


def test_cross_validation_scores_every_labelled_row_once_a_seed(tmp_path):
    result = random_arm(prepared_table(customers(100), tmp_path))
    assert result.scores.shape == (1, 2, 100) and result.confusion.sum() == 200
    assert result.run.metrics["test_error"] == pytest.approx(1 - result.confusion.trace() / 200)


def test_a_list_of_rates_gives_the_fit_of_the_best_one(tmp_path, capsys):
    dataset = prepared_table(customers(300), tmp_path, target="spend", folds=1)
    chosen, alone = (random_arm(dataset, learning_rate=rate) for rate in ([1e9, 0.05, 1e-6], 0.05))
    assert chosen.run.metrics["best_learning_rate"] == 0.05
    assert same_tensors(chosen.network.tensors(), alone.network.tensors())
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
    problem = Problem(prepared_table(customers(300), tmp_path, target=target, folds=1))
    runs = score_references(problem, 2, "all", range(1))
    constant, *others = (run.metrics[f"test_{problem.task.metric}"] for run in runs)
    assert others and max(others) < 0.8 * constant


@pytest.mark.parametrize("positives", [1, 2])
def test_a_class_too_rare_for_every_fold_breaks_nothing(tmp_path, positives):
    table = customers(40).assign(outcome=["rare"] * positives + ["usual"] * (40 - positives))
    runs = score_references(Problem(prepared_table(table, tmp_path)), 0, "all", range(1))
    assert runs[0].metrics["test_balanced_error"] == pytest.approx(0.5)
