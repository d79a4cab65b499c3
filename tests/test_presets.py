"""Every preset at a tiny size, from an install outside the checkout. `make release` runs this.

Each install has its own precision, so that any machine tries both.
"""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from oracles import patterns
from PIL import Image
from projects import Project
from samples import REPOSITORY, customers, save_posts

from dbn.project.scaffold import PRESETS

pytestmark = pytest.mark.release
PRECISIONS = {"wheel": "float32", "git URL": "bfloat16"}
PIP = f"{sys.executable} -m pip --quiet --disable-pip-version-check"
FEWEST = {"epochs": 2, "joint_epochs": 1, "seeds": 1, "repeats": 2, "hidden": 16, "filters": 4}
FEWEST |= {"gibbs_steps": 5, "ais_steps": 5, "batch_size": 50, "image_size": 24}


@pytest.fixture(scope="module", params=PRECISIONS)
def install(request, tmp_path_factory):
    outside, alone = Project(tmp_path_factory.mktemp("install"), cold=True), "--no-deps --no-index"
    source = f"'git+{REPOSITORY.as_uri()}'"
    if request.param == "wheel":
        outside.run(f"{PIP} wheel {alone} --no-build-isolation '{REPOSITORY}'")
        source = "*.whl"
    outside.run(f"{PIP} install {alone} --no-build-isolation --target site {source}")
    return outside.root / "site", PRECISIONS[request.param]


def shrunk(section):
    for key, value in section.items():
        if isinstance(value, dict):
            shrunk(value)
        elif key in FEWEST:
            section[key] = min(value, FEWEST[key])
        elif key == "labels" and value != "all":
            section[key] = [30, 60] if isinstance(value, list) else 60


def stand_in(source):
    """Small made-up data of the kind that a preset names, and its path."""
    pixels, which = patterns(300, 24 * 24, flip=0.2)
    if source.name in ("ising.yaml", "heisenberg.yaml"):
        card = yaml.safe_load(source.read_text())
        source.write_text(yaml.safe_dump(card | {"size": card["size"] // 2}))
    elif source.name == "table.csv":
        customers().to_csv(source, index=False)
    elif source.name == "ratings.csv":
        user, item = pixels[:80, :60].nonzero()
        pd.DataFrame({"user": user, "item": item, "rating": 5}).to_csv(source, index=False)
    elif source.name == "20newsgroups.yaml":
        save_posts(source := source.with_name("posts"))
    elif source.name == "images":
        for number, (row, label) in enumerate(zip(pixels[:60], which, strict=False)):
            (folder := source / f"class {label}").mkdir(parents=True, exist_ok=True)
            image = Image.fromarray(np.uint8(255 * row.reshape(24, 24))).convert("RGB")
            image.resize((24 + number, 30)).save(folder / f"{number}.jpg")
    else:
        images = np.uint8(255 * pixels.reshape(-1, 24, 24))
        np.savez(source := source.with_name("images.npz"), images=images, labels=which)
    return source


@pytest.mark.parametrize("preset", PRESETS)
def test_the_preset_runs(install, preset, tmp_path):
    (site, precision), project = install, Project(tmp_path, cold=True)
    project.environment["PYTHONPATH"] = str(site)
    assert str(site) in project.run("python -c 'import dbn; print(dbn.__file__)'")
    project.run(f"'{site}/bin/dbn' init . --preset {preset}")
    with project.params() as params:
        shrunk(params)
        params |= {} if params["data"]["task"] == "ground_state" else {"precision": precision}
        params["data"]["source"] = str(stand_in(tmp_path / params["data"]["source"]))
        params["data"] |= {"validation": 0.2} if "validation" in params["data"] else {}
    project.repro()
    comparison = json.loads((tmp_path / "reports/comparison.json").read_text())
    assert comparison["arms"].keys() >= {"pretrained", "random"}
    assert np.isfinite(comparison["validation_score"])
