"""The examples of docs/extending.md, in a project from `dbn init`."""

import json
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from mlflow import MlflowClient
from oracles import patterns, random_rbm, same_tensors, states
from projects import Project
from samples import REPOSITORY
from scipy.stats import binom
from test_commands import dbn
from test_finetune import STACK, TASK

from dbn.errors import DBNError
from dbn.finetune.starts import network_for
from dbn.project.fingerprint import fingerprint
from dbn.rbm.likelihood import exact_log_partition
from dbn.rbm.units.layout import make_units

PAGE = (REPOSITORY / "docs/extending.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
PARAMS = yaml.safe_load("".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)))
START, UNITS = PARAMS["arms"]["mine"]["start"], PARAMS["rbm"]["units"]


def write_examples(folder):
    for name, code in FILES.items():
        (folder / name).write_text(code)


@pytest.fixture
def examples(tmp_path, monkeypatch):
    write_examples(tmp_path), monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    for name in FILES:
        sys.modules.pop(name.removesuffix(".py"), None)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    arms = {"stack": {"start": "pretrained"}, "random": {}} | PARAMS["arms"]
    project = Project.create(
        tmp_path_factory.mktemp("extended"),
        data=PARAMS["data"] | {"folds": 1},
        rbm=PARAMS["rbm"] | {"epochs": 6},
        layers={"rbm1": {"hidden": 12, "input": "data"}},
        top="rbm1",
        arms=arms,
        generate=False,
    )
    write_examples(project.root)
    rows, which = patterns(200, 24, flip=0.1)
    records = pd.DataFrame({"signal": rows.tolist(), "label": np.array(list("abc"))[which]})
    records.to_json(project.root / PARAMS["data"]["source"], orient="records", lines=True)
    project.repro()
    project.run("dbn summary", DBN_TRACKING="on")
    return project


def test_the_arms_of_the_params_reach_the_report_and_mlflow(project):
    comparison = json.loads((project.root / "reports/comparison.json").read_text())
    assert list(comparison["arms"]) == ["stack", "random", "mine"] and not comparison["same_as"]
    assert comparison["baseline"] == "stack" and list(comparison["differences"]) == [
        "random",
        "mine",
    ]
    page = (project.root / "reports/index.html").read_text()
    assert "Against mine" in page and "random_relu" not in page and "Likelihood" not in page
    client = MlflowClient(f"sqlite:///{project.root}/mlflow.db")
    arms = client.search_runs(["1"], "tags.stage = 'finetune'")
    assert {run.data.params["init"]: run.data.params["start"] for run in arms} == comparison[
        "starts"
    ]
    assert len(list(project.root.glob("mlartifacts/models/*/artifacts/code/my_units.py"))) >= len(
        arms
    )


def test_its_models_read_new_files_through_the_same_reader(project, examples):
    source, results = project.root / PARAMS["data"]["source"], project.root / "results"
    dbn("predict", source, "--model", results / "mine", "--out", "out.csv")
    truth = pd.read_json(source, lines=True).label
    assert (pd.read_csv("out.csv").prediction == truth).mean() > 0.9
    dbn("embed", source, "--model", results / "generate", "--out", "codes.npy")
    assert 1 < np.load("codes.npy").max() <= 3
    with pytest.raises(DBNError, match="no ONNX form"):
        dbn("export", "--model", results / "mine")


def test_editing_the_start_retrains_that_arm_alone(project, tmp_path):
    copy = Project(shutil.copytree(project.root, tmp_path / "copy"))
    (copy.root / "my_starts.py").write_text(FILES["my_starts.py"].replace("gain=4", "gain=2"))
    assert copy.repro() == {"plan", "finetune@mine", "compare"}
    assert copy.outputs("results/mine") != project.outputs("results/mine")


@pytest.mark.parametrize(
    ("edit", "matters"),
    [
        (lambda code: "# Mine.\n" + code.replace("):\n", '):\n    """Why."""\n', 1), False),
        (lambda code: code + "\n\ndef other(network):\n    pass\n", False),
        (lambda code: code.replace("gain=4", "gain=3"), True),
        (lambda code: code + "\nimport my_units\n", True),
    ],
)
def test_the_fingerprint_follows_the_code_that_a_start_runs(examples, edit, matters):
    before = fingerprint("finetune", [START])
    (examples / "my_starts.py").write_text(edit(FILES["my_starts.py"]))
    assert (fingerprint("finetune", [START]) != before) == matters


def test_the_fingerprint_follows_helpers_and_imported_files(examples):
    seen = set()
    for gain, width in ((1, 1), (2, 1), (2, 2)):
        (examples / "sizes.py").write_text(f"WIDTH = {width}")
        code = f"import sizes\ndef gain():\n return {gain}\ndef orthogonal(net):\n gain()\n"
        (examples / "my_starts.py").write_text(code)
        seen.add(fingerprint("finetune", [START]))
    assert len(seen) == 3


def test_a_start_sets_the_weights_by_the_seed_alone(examples):
    def start(seed):
        return network_for(START, STACK, STACK.blueprint(), TASK, seed).tensors()

    state, first = torch.get_rng_state(), start(0)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(3)
    assert same_tensors(first, start(0)) and not same_tensors(first, start(1))
    torch.testing.assert_close(first["0.weight"] @ first["0.weight"].T, 16 * torch.eye(5))


def test_a_start_that_returns_another_net_is_refused():
    with pytest.raises(DBNError, match="in place"):
        network_for(lambda net: net.copy(), STACK, STACK.blueprint(), TASK, 0)


def test_the_binomial_units_are_binomial_and_give_an_exact_likelihood(examples):
    counts, field = torch.arange(4.0)[:, None], torch.tensor([[0.7]])
    chances = make_units([(UNITS, 1)]).log_probability(counts, field).exp()
    np.testing.assert_allclose(chances, binom.pmf(range(4), 3, float(field.sigmoid())), rtol=1e-5)
    rbm = random_rbm(3, [(UNITS, 1)])
    energies = rbm.energy(states(3).repeat(4, 1), counts.repeat_interleave(8, 0))
    assert exact_log_partition(rbm) == pytest.approx(float(energies.neg().logsumexp(0)), abs=1e-5)
    with pytest.raises(DBNError, match="Check the brackets"):
        make_units([(UNITS.replace("trials", "tries"), 1)])
