import json
import sys

import numpy as np
import pytest
from oracles import patterns
from projects import SMALL, Project
from samples import REPOSITORY

from dbn.errors import DBNError
from dbn.project.params import read_params
from dbn.project.scaffold import lay_out

PRESETS = sorted(path.stem for path in (REPOSITORY / "src/dbn/presets").glob("*.yaml"))


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_is_valid_and_keeps_the_comments(tmp_path, preset):
    lay_out(tmp_path, preset)
    assert read_params(tmp_path / "params.yaml") != read_params(REPOSITORY / "params.yaml")
    assert read_params(tmp_path / "params.yaml").overridden() == []
    assert "# weights, batches and noise" in (tmp_path / "params.yaml").read_text()


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(DBNError, match="exists already"):
        lay_out(tmp_path, None)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_wheel_runs_an_autoencoder_outside_the_checkout(tmp_path):
    outside = Project(tmp_path, cold=True)
    pip = f"{sys.executable} -m pip --quiet --disable-pip-version-check"
    outside.run(f"{pip} wheel --no-deps --no-index --no-build-isolation '{REPOSITORY}'")
    outside.run(f"{pip} install --no-deps --no-index --target site *.whl")
    outside.environment["PYTHONPATH"] = str(tmp_path / "site")
    assert str(tmp_path) in outside.run("python -c 'import dbn; print(dbn.__file__)'")
    outside.run("site/bin/dbn init new --preset autoencoder")

    project = Project(tmp_path / "new")
    project.environment = outside.environment
    np.save(project.root / "data/rows.npy", patterns(200, 24)[0].reshape(-1, 8, 3))
    with project.params() as params:
        params["data"] |= {"source": "data/rows.npy", "validation": 0.1}
        params |= {key: SMALL[key] for key in ("rbm", "layers", "top", "finetune", "generate")}
        params["arms"] = {"pretrained": {"start": "pretrained"}}
    project.repro()
    comparison = json.loads((project.root / "reports/comparison.json").read_text())
    assert (
        comparison["metric"] == "squared_error" and "PCA, 8 components" in comparison["references"]
    )
    assert "Map of the codes" in (project.root / "reports/index.html").read_text()

    (project.root / "requirements.txt").write_text("dbn-pipeline==0.0.1\n")
    assert "pins dbn-pipeline==0.0.1" in project.run("dvc repro", fails=True)
