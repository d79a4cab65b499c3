"""The stage graph under real DVC. Each test starts from a copy of one finished project."""

import json
import shutil

import numpy as np
import pytest
import torch
from mlflow import MlflowClient
from oracles import patterns, same_tensors
from projects import Project, wait_for
from samples import REPOSITORY
from test_commands import dbn

from dbn.estimators import DBNClassifier
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.project.graph import output_of
from dbn.tracking.sync import track

ARMS = {"finetune@pretrained", "finetune@random", "finetune@random_relu"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("graph"))
    assert len(project.repro()) == 12
    project.run("git add . && git commit -qm 'First run'")
    return project


@pytest.fixture
def project(finished, tmp_path):
    return Project(shutil.copytree(finished.root, tmp_path / "copy"))


def architecture(project):
    return json.loads((project.root / "reports/comparison.json").read_text())["architecture"]


def test_a_second_run_does_nothing_and_the_report_is_whole(finished):
    assert finished.repro() == set()
    assert "up to date" in finished.run("dvc status")
    assert finished.run("git status --short") == ""
    comparison = json.loads((finished.root / "reports/comparison.json").read_text())
    ours, theirs = (comparison["arms"][arm]["test"] for arm in ("pretrained", "random"))
    gap = comparison["differences"]["random"]
    assert comparison["metric"] == "error" and len(ours["seeds"]) == 2
    assert gap["low"] <= gap["mean"] == pytest.approx(theirs["mean"] - ours["mean"])
    guess = comparison["references"]["constant guess"]
    gap = guess["difference"]
    assert 0 < gap["low"] < gap["mean"] == pytest.approx(guess["test"]["mean"] - ours["mean"])
    printed = " ".join(finished.run("dbn summary").split())
    assert "share one pretrained stack" in printed and "out of date" not in printed.lower()


def test_each_layer_writes_the_hidden_probabilities_of_the_rows_below(finished):
    below, above = (
        np.load(finished.root / f"artifacts/{name}/rows.npy") for name in ("rbm1", "rbm2")
    )
    rbm = Belief.load(finished.root / "artifacts/rbm2").stack.layers[1]
    assert len(above) == 160  # no test rows
    np.testing.assert_allclose(above, rbm.hidden_mean(torch.tensor(below).float()), atol=1e-3)


def test_resizing_retrains_only_what_follows_and_going_back_restores(project, finished):
    with project.params() as params:
        params["layers"]["rbm2"]["hidden"] = 5
    following = {"pretrain@rbm2", "start", *ARMS, "reference", "probe", "generate", "compare"}
    assert project.repro() == {"plan", *following} and architecture(project) == "24-12-5"
    assert "arms.pretrained.test.mean" in project.run("dvc metrics diff --all")
    project.run("dvc plots show")
    assert "random_relu" in (project.root / "dvc_plots/index.html").read_text()
    project.run("git checkout -- .")  # as after `dvc exp apply`: the results stay behind
    for command in ("summary", "predict data/bars.npz --out out.csv"):
        assert "not the result that dvc.lock records" in project.run(f"dbn {command}", fails=True)
    assert project.repro() == {"plan"}
    assert project.outputs() == finished.outputs()


def test_adding_and_removing_a_layer(project):
    with project.params() as params:
        params["layers"]["rbm3"], params["top"] = {"hidden": 6, "input": "rbm2"}, "rbm3"
    assert project.repro("finetune@pretrained") == {
        "plan",
        "pretrain@rbm3",
        "start",
        "finetune@pretrained",
    }
    with project.params() as params:
        del params["layers"]["rbm3"], params["layers"]["rbm2"]
    assert "top: there is no layer 'rbm3'" in project.run("dvc repro", fails=True)
    with project.params() as params:
        params["top"] = "rbm1"
    assert project.repro("generate") == {"plan", "generate"}
    assert Belief.load(project.root / "results/generate").stack.architecture() == "24-12"


def test_editing_the_data_reruns_prepare_and_editing_the_report_retrains_nothing(project):
    with (project.root / "pipeline/compare.py").open("a") as script:
        script.write("RESTYLED = True\n")
    assert "code has changed" in project.run(
        "python pipeline/compare.py plan/compare.json", fails=True
    )
    assert "made by other code" in project.run("dbn summary")
    assert project.repro() == {"plan", "compare"}
    with np.load(project.root / "data/bars.npz") as archive:
        fewer = {name: array[:150] for name, array in archive.items()}
    np.savez(project.root / "data/bars.npz", **fewer)
    assert project.repro("prepare") == {"prepare"}


def test_params_edited_during_a_run_are_not_marked_as_done(project):
    with project.params() as params:
        params["rbm"]["epochs"] = 100
    running = project.start("dvc repro pretrain@rbm1")
    wait_for(lambda: (project.root / ".scratch/pretrain@rbm1/draft").exists())
    with project.params() as params:
        params["rbm"]["epochs"] = 7
    running.communicate()
    assert project.repro("finetune@random") == {"plan", "pretrain@rbm1", "pretrain@rbm2", "start"}
    record = json.loads((project.root / "artifacts/rbm1/record.json").read_text())
    assert record["run"]["params"]["epochs"] == 7


def test_a_label_budget_that_does_not_fit_stops_the_run_before_training(project):
    with project.params() as params:
        params["data"]["labels"], params["rbm"]["epochs"] = 5000, 3
    output = project.run("dvc repro", fails=True)
    assert "data.labels: 5000 does not fit" in output and "pretrain@" not in output
    printed = project.run("dbn summary")
    assert "OUT OF DATE" in printed and "pretrain@rbm1 was made by other code or params" in printed


def test_what_makes_a_model_out_of_date_is_named(project, monkeypatch):
    monkeypatch.chdir(project.root)

    def warning():
        return dbn("embed", "data/bars.npz", "--out", "out.npy").partition("Wrote")[0]

    with project.params() as params:
        params["finetune"]["epochs"] += 1  # no part of the stack
    assert warning() == ""
    shutil.rmtree("artifacts/rbm2")
    assert "pretrain@rbm2 has failed or not run" in warning()
    np.savez("data/bars.npz", images=np.zeros((9, 8, 3)))
    assert "data/bars.npz has changed" in warning()


def test_up_down_over_number_columns_is_refused_before_training(project):
    np.savez(
        project.root / "data/bars.npz",
        x=np.random.default_rng(0).normal(size=(99, 4)),
        y=np.arange(99) % 2,
    )
    with project.params() as params:
        params["generate"]["up_down"] = {}
    output = project.run("dvc repro", fails=True)
    assert "Set rbm.units: bernoulli" in output and "pretrain@" not in output


def runs_of(project):
    client = MlflowClient(f"sqlite:///{project.root}/mlflow.db")
    return client.search_runs([client.get_experiment_by_name("dbn").experiment_id])


def test_pulled_results_are_whole_and_reach_mlflow(project, finished, tmp_path):
    project.run(f"dvc remote add -d store {tmp_path}/store && dvc push && git commit -qam Remote")
    project.run(f"git clone -q . {tmp_path}/clone")
    clone = Project(tmp_path / "clone", tracking=True)
    clone.run("dvc pull && dbn summary")
    assert clone.outputs() == finished.outputs()
    assert len([run for run in runs_of(clone) if "stage" in run.data.tags]) == 10
    assert clone.repro() == {"plan"}


def test_experiments_two_at_a_time_share_a_new_database(project, finished):
    project = Project(project.root, tracking=True)
    project.run("dvc exp run --queue -S layers.rbm1.hidden=3,4 pretrain@rbm1")
    project.run("dvc exp run --run-all --jobs 2")
    project.run("dvc exp run --temp -n wide -S layers.rbm1.hidden=20 pretrain@rbm1")
    runs = runs_of(project)
    layers = {run.data.params.get("architecture"): run for run in runs}
    assert len(runs) == 4 and layers.keys() == {None, "24-3", "24-4", "24-20"}
    assert layers["24-20"].data.tags["dvc_experiment"] == "wide"
    assert len(list((project.root / "mlartifacts").rglob("features.png"))) == 3
    assert project.outputs() == finished.outputs()


def test_models_are_registered_from_another_folder(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # as in an experiment's copy
    track(project.root, ["reference"], lambda stage: project.root / output_of(stage))
    names = MlflowClient(f"sqlite:///{project.root}/mlflow.db").search_model_versions()
    assert "dbn.linear" in {version.name for version in names}
    assert not (tmp_path / "mlflow.db").exists()


def test_experiments_are_listed_by_validation_with_the_params_that_differ(project):
    shutil.copy(REPOSITORY / "reports/.gitignore", project.root / "reports")  # as in a checkout
    project.run("git rm -qr --cached reports && git add reports && git commit -qm Ignore")
    project.run("dvc exp run -n frozen -S finetune.learning_rate=0.000001")
    project.run("dvc exp run --queue -S +seed=1")
    header, _, *rows = (x.split() for x in project.run("dbn experiments").splitlines())
    assert header[:4] == ["Experiment", "finetune.learning_rate", "Metric", "validation_score"]
    assert [row[1] for row in rows] == ["0.03", "1e-06", "1e-06"] and rows[2][0] == "frozen"
    comparison = json.loads((project.root / "reports/comparison.json").read_text())
    assert rows[2][4] == f"{100 * comparison['arms']['pretrained']['validation']['mean']:.2f}"


def test_the_estimator_and_the_stages_give_the_same_weights(tmp_path):
    rows, which = patterns(200, 24, flip=0.2)
    which[:160:4] = -1
    tuning = {"epochs": 4, "learning_rate": 0.03, "adversarial": 0.2, "self_training": True}
    project = Project.create(
        tmp_path,
        seed=int(np.random.RandomState(5).randint(2**31)),  # what random_state=5 comes to
        data={"source": "data/parts"},
        finetune=tuning | {"seeds": 1, "keep": "last"},
    )
    (parts := tmp_path / "data/parts").mkdir()
    for name, part in (("train", slice(160)), ("val", slice(160, 180)), ("test", slice(180, 200))):
        np.savez(parts / f"{name}.npz", x=rows[part], y=which[part])
    with project.params() as params:
        params["arms"] = {"pretrained": {"start": "pretrained"}}
    project.repro("finetune@pretrained")
    staged = Predictor.load(tmp_path / "results/pretrained")
    model = DBNClassifier((12, 8), pretrain_epochs=6, random_state=5, **tuning)
    model.fit(rows[:160], which[:160]).save(tmp_path / "estimator")
    assert same_tensors(
        Predictor.load(tmp_path / "estimator").network.tensors(), staged.network.tensors()
    )
