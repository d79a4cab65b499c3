"""From a table of ratings to a list of items."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from projects import Project
from samples import notes, prepared, task_named
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score
from test_commands import dbn, read

from dbn.errors import DBNError
from dbn.learners.references import recommenders
from dbn.settings import Trials
from dbn.tasks.base import problem_of


def tastes(users=150, items=60, each=14):
    """Each user likes items of one of three genres, and dislikes one of them."""
    random, rows = np.random.default_rng(0), []
    for user in range(users):
        chosen = 3 * random.choice(items // 3, each, replace=False) + user % 3
        rows += [(f"{user:03}", f"{item:03}", 4.5 if n else 1) for n, item in enumerate(chosen)]
    return pd.DataFrame(rows, columns=["who", "film", "stars"])


RATINGS = tastes()


def likes(folder, table=RATINGS, saved_as=None, **settings):
    table.to_csv(folder / "ratings.csv", **{"index": False} | (saved_as or {}))
    settings = {"task": "recommend", "target": 2, "liked": 4.0} | settings
    return prepared(folder / "ratings.csv", **settings)


def test_the_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    scores, marks = random.normal(size=(40, 50)), random.choice([-1, 0, 0, 1], (40, 50))
    task, pair = task_named("recommend"), (torch.tensor(scores), torch.tensor(marks).float())
    ours = zip(*task.outcomes(*pair).values(), strict=True)
    for score, mark, (ndcg, recall) in zip(scores, marks, ours, strict=True):
        score, mark = score[mark >= 0], mark[mark >= 0]
        assert float(ndcg) == pytest.approx(ndcg_score([mark], [score], k=10), abs=1e-6)
        assert float(recall) == pytest.approx(mark[np.argsort(-score)[:10]].sum() / mark.sum())


def test_each_like_is_in_one_part_and_no_input_shows_what_it_should_find(tmp_path):
    dataset = likes(tmp_path)
    shown, marks = (np.split(table.toarray(), 3) for table in (dataset.rows, dataset.targets))
    liked = RATINGS[RATINGS.stars > 4]
    assert dataset.info.encoder.items == sorted(set(RATINGS.film))
    assert (sum(mark > 0 for mark in marks) == pd.crosstab(liked.who, liked.film)).all().all()
    for inputs, mark in zip(shown[1:], marks[1:], strict=True):
        assert ((inputs > 0) == (mark < 0)).all() and (mark > 0).any(1).all()
    assert not (shown[1] * (marks[2] > 0)).any()


@pytest.mark.parametrize(
    "saved_as",
    [
        {"sep": ";", "decimal": ","},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"header": False},
    ],
)
def test_ratings_as_people_save_them(tmp_path, saved_as):
    clean = likes(tmp_path)
    other = likes(tmp_path, RATINGS.sample(frac=1, random_state=0), saved_as)
    assert other.info.encoder.items == clean.info.encoder.items
    assert not (other.targets != clean.targets).nnz


def test_the_last_of_two_ratings_counts(tmp_path):
    again = likes(tmp_path, pd.concat([RATINGS, RATINGS[1:2].assign(stars=1)]))
    assert (again.targets > 0).nnz == (likes(tmp_path).targets > 0).nnz - 1
    assert "1 row(s) repeat" in notes(again)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (RATINGS, {"user": "whom"}, "data.user"),
        (RATINGS, {"item": 0}, "different columns"),
        (RATINGS, {"liked": 9.0}, "0 users and 0 items"),
        (RATINGS.assign(who=RATINGS.who.mask(RATINGS.index == 3)), {}, "the user is empty"),
        (RATINGS.assign(stars=["good", *RATINGS.stars[1:]]), {}, "'good'"),
    ],
)
def test_bad_ratings_get_one_message(tmp_path, table, settings, message):
    with pytest.raises(DBNError, match=message):
        likes(tmp_path, table, **settings)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(recommenders, "_EASE_PENALTIES", (30.0,))
    problem = problem_of(likes(tmp_path), Trials())
    fit = problem.fit(*problem.folds())
    rows = fit.inputs.numpy()
    ridge = Ridge(30.0, fit_intercept=False).fit(rows[:, 1:], rows[:, 0])
    ours = recommenders.ease(fit).predict(fit.inputs)[:, 0]
    np.testing.assert_allclose(ours, ridge.predict(rows[:, 1:]), atol=1e-5)


def test_memory_follows_the_ratings_not_users_by_items(tmp_path):
    users = np.repeat(np.arange(20_000), 6)
    table = pd.DataFrame({"who": users, "film": np.arange(len(users)) % 20_000, "stars": 5})
    tracemalloc.start()
    dataset = likes(tmp_path, table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.rows.shape == (60_000, 20_000) and peak < 20_000**2 / 4


def test_the_pipeline_recommends_unseen_items_of_a_users_taste(tmp_path, monkeypatch):
    project = Project.create(
        tmp_path,
        data={"source": "data/ratings.csv", "task": "recommend", "target": "stars", "liked": 4},
        layers={"rbm1": {"hidden": 12, "input": "data"}},
        top="rbm1",
        arms={"pretrained": {"start": "pretrained"}, "random": {}},
        finetune={"epochs": 10, "seeds": 2, "learning_rate": [0.0001, 0.03]},
    )
    RATINGS.to_csv(tmp_path / "data/ratings.csv", index=False)
    project.repro()
    monkeypatch.chdir(tmp_path)
    result = json.loads((tmp_path / "reports/comparison.json").read_text())
    assert result["metric"] == "ndcg_at_10"
    assert list(result["references"]) == [
        "popularity",
        "item neighbours",
        "EASE",
        "first RBM alone",
    ]
    popularity = result["references"]["popularity"]["test"]["mean"]
    assert result["arms"]["pretrained"]["test"]["mean"] > 2 * popularity

    listed = dbn("recommend", "--user", "007", "--count", 60).split()
    assert set(listed) == set(RATINGS.film) - set(RATINGS.film[RATINGS.who == "007"])
    assert {int(item) % 3 for item in listed[:5]} == {7 % 3}
    fresh = dbn("recommend", "--likes", "002", "--likes", "005", "--likes", "008").split()
    assert {int(item) % 3 for item in fresh} == {2} and not {"002", "005", "008"} & set(fresh)
    dbn("predict", "data/ratings.csv", "--out", "lists.csv")
    assert list(read("lists.csv").set_index("user").loc["007"]) == listed[:10]
    with pytest.raises(DBNError, match="has no user '7'"):
        dbn("recommend", "--user", "7")
