"""A ground state through real DVC, MLflow and the commands."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from mlflow import MlflowClient
from projects import Project
from samples import REPOSITORY
from test_quantum import BITS, ISING, dense

from dbn.cli import apply
from dbn.cli.project import check
from dbn.errors import DBNError
from dbn.project import freshness
from dbn.project.scaffold import lay_out

CARD = "hamiltonian: ising\nlattice: chain\nsize: 4\nperiodic: true\nfield: 1.0\n"
EXACT = -2 / np.sin(np.pi / 8)
SMALL = {
    "data": {"source": "data/lab"},
    "rbm": {"epochs": 10, "learning_rate": 0.03},
    "layers": {"rbm1": {"hidden": 8, "input": "data"}},
    "finetune": {"epochs": 40, "seeds": 2, "batch_size": 300},
}


def create(root, card):
    lay_out(root, "ising", SMALL)
    (root / "data/lab").mkdir()
    (root / "data/lab/card.yaml").write_text(card)
    return Project(root)


def comparison_of(project):
    return json.loads((project.root / "reports/comparison.json").read_text())


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    project = create(tmp_path_factory.mktemp("ring"), f"{CARD}measurements: rows.txt\n")
    probabilities = np.linalg.eigh(dense(ISING))[1][:, 0] ** 2
    rows = np.random.default_rng(0).choice(BITS.numpy(), 500, p=probabilities)
    np.savetxt(project.root / "data/lab/rows.txt", rows)
    project.repro()
    return project, comparison_of(project)


def test_the_arms_reach_the_exact_energy(ring):
    project, comparison = ring
    arms, references = comparison["arms"], comparison["references"]
    assert (comparison["metric"], list(arms)) == ("energy", ["pretrained", "random"])
    assert references["exact"]["test"]["mean"] == pytest.approx(EXACT)
    for arm in arms.values():
        assert arm["test"]["seeds"] == pytest.approx([EXACT] * 2, rel=1e-3)
        assert (
            arm["test_also"]["fidelity"] > references["tomography"]["test_also"]["fidelity"] > 0.95
        )
    gap = comparison["differences"]["random"]
    assert (
        gap["low"]
        < arms["random"]["test"]["mean"] - arms["pretrained"]["test"]["mean"]
        < gap["high"]
    )
    assert references["tomography"]["difference"]["low"] > 0
    first = np.genfromtxt(project.root / "reports/curves.csv", delimiter=",", names=True)[0]
    assert first["pretrained"] < first["random"] - 0.3
    assert (project.root / "reports/index.html").read_text().count("data:image/png") == 4


def test_summary_fills_mlflow(ring):
    output = ring[0].run("dbn summary", DBN_TRACKING="on")
    assert "To a relative error of 0.001" in output
    assert "Warning" not in output
    client = MlflowClient(f"sqlite:///{ring[0].root}/mlflow.db")
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    (run,) = client.search_runs(experiments, "params.init = 'pretrained'")
    assert run.data.metrics["test_energy"] == ring[1]["arms"]["pretrained"]["test"]["mean"]
    assert len(client.get_metric_history(run.info.run_id, "energy")) == 40
    assert len(client.list_artifacts(run.info.run_id, "model")) == 2


def test_sample_draws_the_correlations_and_other_commands_refuse(ring, monkeypatch, tmp_path):
    monkeypatch.chdir(root := ring[0].root)
    check()
    apply.sample(out := tmp_path / "spins.csv", 3000, None, 20, root / "results/generate", 0)
    spins = np.loadtxt(out, delimiter=",", skiprows=1)
    # At the critical point bonds and field share the energy equally.
    assert (spins * np.roll(spins, 1, 1)).mean() == pytest.approx(-EXACT / 8, abs=0.03)
    for model in ("results/generate", "results/pretrained", "results/probe/tomography"):
        with pytest.raises(DBNError, match="Only `dbn sample` uses it"):
            apply.score(out, tmp_path / "scores.csv", root / model, [])


def test_an_edit_to_the_measurements_is_noticed(ring, monkeypatch, tmp_path):
    monkeypatch.chdir(root := shutil.copytree(ring[0].root, tmp_path / "copy"))
    (root / "data/lab/rows.txt").write_text("0000\n1111\n0001\n")
    assert freshness.outdated("compare") == "data/lab has changed. Run `dvc repro`."
    assert "3 measurements were read" in Project(root).run("dvc repro prepare")


def test_measurements_are_simulated_or_only_the_random_arm_runs(tmp_path):
    project = create(tmp_path, CARD)
    output = project.run("python pipeline/plan.py; python pipeline/prepare.py plan/prepare.json")
    assert "1,000 measurements were simulated" in output

    (tmp_path / "data/lab/card.yaml").write_text(f"{CARD}measurements: 0\n")
    stages = "prepare reference pretrain@rbm1 finetune@pretrained finetune@random probe generate"
    for stage in (*stages.split(), "compare"):
        project.run(f"python pipeline/{stage.partition('@')[0]}.py plan/{stage}.json")
    comparison = comparison_of(project)
    assert (list(comparison["arms"]), list(comparison["references"])) == (["random"], ["exact"])
    assert comparison["best"]["test"]["mean"] == pytest.approx(EXACT, rel=1e-3)


def test_other_tasks_do_not_import_the_package():
    code = (
        "import sys, dbn.pipeline, dbn.cli.main; from dbn.project.plan import *;"
        "list(map(with_code, make_plans(checked_params())));"
        "assert 'dbn.quantum' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY, check=True)
