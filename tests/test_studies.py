"""Repeats, the suite and the search, through real DVC and MLflow."""

import json
import re

import numpy as np
import pytest
import yaml
from mlflow import MlflowClient
from PIL import Image
from projects import Project
from samples import customers
from scipy import stats
from test_commands import dbn

from dbn.errors import DBNError
from dbn.report.standings import BEST_RANDOM, Entry, Suite
from dbn.report.statistics import paired_interval
from dbn.store.records import SCORES
from dbn.studies import suite


def comparison(root):
    return json.loads((root / "reports/comparison.json").read_text())


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("repeated"),
        repeats=3,
        data={"source": "data/bars.npz", "folds": 1, "labels": 40},
        arms={"denoising": {}},
        references=["frozen_linear"],
        generate=False,
    )
    with project.params() as params:
        params["finetune"] |= {"metric": "log_loss"}
    project.repro()
    return project, comparison(project.root), project.outputs("results")


def test_the_interval_counts_each_repeat_once(repeated, tmp_path):
    _, found, outputs = repeated
    scores = []
    for arm in ("random", "pretrained"):
        (tmp_path / SCORES).write_bytes(outputs[f"results/{arm}/{SCORES}"])
        scores.append(np.load(tmp_path / SCORES)[-1])
    gaps = (scores[0] - scores[1]).reshape(3, 2, -1).mean(1)
    expected = paired_interval(gaps, np.arange(gaps.shape[1]))
    assert [found["differences"]["random"][x] for x in ("mean", "low", "high")] == pytest.approx(
        expected
    )
    assert found["repeats"] == 3 and len(set(found["arms"]["denoising"]["test"]["seeds"])) == 6


def test_a_repeat_is_the_whole_run_of_another_seed(repeated):
    project, found, _ = repeated
    assert "3 repeats, each with its own pretrained stack" in " ".join(
        project.run("dbn summary").split()
    )
    with project.params() as params:
        params |= {"repeats": 1, "seed": 2000}
    project.repro()
    alone = comparison(project.root)
    for kind in ("arms", "references"):
        for name, result in alone[kind].items():
            assert result["test"]["seeds"] == found[kind][name]["test"]["seeds"][4:], name


def test_a_search_resumes_is_tracked_and_prints_params_that_give_its_scores(tmp_path):
    arms = {"pretrained": {"start": "pretrained"}, "random": {}}
    project = Project.create(tmp_path, tracking=True, arms=arms, generate=False)
    with project.params() as params:
        params["finetune"] |= {"seeds": 1, "metric": "log_loss"}
    project.run("dbn tune --trials 3")
    early = {path: path.stat().st_mtime_ns for path in tmp_path.glob(".scratch/tune/*/*/*")}
    output = project.run("dbn tune --trials 8")
    assert len(early) == 6 and all(path.stat().st_mtime_ns == at for path, at in early.items())

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("dbn").experiment_id])
    trials = [run.data for run in runs if run.info.run_name.startswith("tune")]
    assert sorted(x.params["arm"] for x in trials) == ["pretrained"] * 8 + ["random"] * 8
    assert {key for x in trials for key in x.metrics} == {
        "best_validation_log_loss",
        "validation_score",
    }

    project.environment["DBN_TRACKING"] = "off"
    printed = project.run("rm -r .scratch/tune; dbn tune --trials 8")
    assert printed[printed.index("pretrained, 1 x") :] == output[output.index("pretrained, 1 x") :]
    with project.params() as params:
        for section, entries in yaml.safe_load(printed[printed.index("layers:") :]).items():
            for name, keys in entries.items():
                params[section][name] |= keys
    project.repro()
    reached = {name: x["validation"]["mean"] for name, x in comparison(tmp_path)["arms"].items()}
    promised = {n: float(x) for n, x in re.findall(r"(\w+):  # \w+ (\S+)", printed)}
    assert reached == pytest.approx(promised, rel=1e-3)
    best = min(x.metrics["best_validation_log_loss"] for x in trials)
    assert min(reached.values()) == pytest.approx(best)


def test_a_suite_ranks_its_tables_and_names_the_one_that_fails(tmp_path):
    (tables := tmp_path / "tables").mkdir()
    customers(1100).iloc[:, [2, 3, 0, 1]].to_csv(tables / "spend *2.csv.gz", index=False)
    (tables / "broken.csv").write_text('a,b\n1,"x\n2,y\n')
    (tables / "README.txt").write_text("Notes.")
    suite.set_up(project := tmp_path / "out/spend *2", tables / "spend *2.csv.gz", [60], 1)
    with Project(project).params() as params:
        params["rbm"]["epochs"] = params["finetune"]["epochs"] = 2
        params |= {"references": ["tuned_linear"]}
    command = "dbn suite tables --out out --labels 60 --labels 900 --labels all --repeats 2"
    assert "No result for broken" in Project(tmp_path).run(command, fails=True)

    found, (few, every) = (
        comparison(project),
        Suite.model_validate_json((tmp_path / "out/suite.json").read_text()).entries,
    )
    assert (few.labels, every.labels, every.metric, found["repeats"]) == (60, "all", "rmse", 2)
    assert few.scores["denoising"] == found["by_labels"][0]["arms"]["denoising"]["test"]["mean"]
    assert every.scores["tuned_linear"] == found["references"]["tuned_linear"]["test"]["mean"]
    assert r"| spend \*2 (" in (tmp_path / "out/suite.md").read_text()
    assert Image.open(tmp_path / "out/suite.png").width > 600


def test_ranks_and_records_follow_each_tables_own_metric():
    random, models = np.random.default_rng(0), ["pretrained", "random", "forest"]
    scores, signs = random.integers(3, size=(12, 3)) / 4, random.integers(-1, 2, 12)
    higher = np.arange(12) % 2 == 0
    entries = [
        Entry(
            table=str(n),
            labels=100,
            metric="roc_auc" if higher[n] else "rmse",
            scores=dict(zip(models, scores[n], strict=True)),
            gaps={},
            signs={BEST_RANDOM: signs[n]},
        )
        for n in range(12)
    ]
    *ranked, last = Suite.of(entries, 5).standings
    expected = stats.rankdata(np.where(higher[:, None], -scores, scores), axis=1).mean(0)
    assert [line.mean_rank for line in ranked] == pytest.approx(sorted(expected))
    assert [line.model for line in ranked] == [models[n] for n in expected.argsort(kind="stable")]
    assert last.record == tuple((signs == sign).sum() for sign in (1, 0, -1))


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], [], "holds no table"),
        (["a.csv", "a.tsv"], [], "the same name"),
        (["a.csv"], ["--labels", "1e3"], "is no budget"),
    ],
)
def test_a_suite_refuses_what_it_cannot_run(tmp_path, names, options, message):
    for name in names:
        customers().to_csv(tmp_path / name)
    with pytest.raises(DBNError, match=message):
        dbn("suite", tmp_path, "--out", tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


def test_a_table_that_needs_a_key_has_params_to_set_it_in(tmp_path):
    table, project = tmp_path / "a.csv", Project(tmp_path / "a")
    customers(classes=("café", "thé")).to_csv(table, index=False, encoding="cp1252")
    with pytest.raises(DBNError, match=r"data\.encoding.*a/params\.yaml"):
        suite.set_up(project.root, table, ["all"], 2)
    with project.params() as params:
        params["data"]["encoding"] = "cp1252"
    suite.set_up(project.root, table, ["all"], 2)
    with project.params() as params:
        assert (params["data"]["task"], params["finetune"]["metric"]) == ("classify", "roc_auc")
