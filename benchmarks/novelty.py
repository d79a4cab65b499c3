"""How well `dbn score` finds a digit left out of training, and `dbn impute` fills a hole.

Run `dvc repro generate`, then `python benchmarks/novelty.py`. Figures are on the test rows.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances, roc_auc_score

from dbn.compute.devices import Compute
from dbn.compute.rows import Rows
from dbn.models.belief import Belief
from dbn.project.graph import output_of
from dbn.project.params import read_params
from dbn.settings import LayerShape
from dbn.store.datasets import load_dataset

COMPONENTS = 50
NEIGHBOURS = 5
HOLE = np.pad(np.ones((10, 10), bool), 9).ravel()  # the middle of a 28 x 28 digit


def plausibilities(belief: Belief, train: Any, test: Any) -> dict[str, Any]:
    ours, rates = belief.score(255 * test), train.mean(0).clip(1e-3, 1 - 1e-3)
    pca = PCA(COMPONENTS, random_state=0).fit(train)
    return {
        "dbn score": ours["score"],
        "its log_probability": ours["log_probability"],
        "independent pixels": test @ np.log(rates) + (1 - test) @ np.log(1 - rates),
        "PCA": -((pca.inverse_transform(pca.transform(test)) - test) ** 2).sum(1),
        "nearest neighbour": -pairwise_distances(test, train).min(1),
    }


def fillings(belief: Belief, train: Any, test: Any) -> dict[str, Any]:
    pca = PCA(COMPONENTS, random_state=0).fit(train)
    covariance, mean = pca.get_covariance(), pca.mean_
    slopes = np.linalg.solve(covariance[~HOLE][:, ~HOLE], covariance[~HOLE][:, HOLE])
    nearest = pairwise_distances(test[:, ~HOLE], train[:, ~HOLE]).argsort(1)[:, :NEIGHBOURS]
    return {
        "dbn impute": belief.impute(np.where(HOLE, np.nan, 255 * test), seed=0)[:, HOLE],
        "independent pixels": mean[HOLE],
        "PCA": (mean[HOLE] + (test - mean)[:, ~HOLE] @ slopes).clip(0, 1),
        "nearest neighbours": train[:, HOLE][nearest].mean(1),
    }


def main() -> None:
    params, dataset = read_params(Path("params.yaml")), load_dataset(output_of("prepare"))
    info, digits = dataset.info, dataset.targets[:, 0]
    train, test = dataset.rows[info.train], dataset.rows[info.test]
    for name, filled in fillings(Belief.load(output_of("generate")), train, test).items():
        print(
            f"Squared error a missing pixel, {name}: {((filled - test[:, HOLE]) ** 2).mean():.3f}"
        )

    scoring_layers = params.chain(params.top)[:2]
    shapes = {name: LayerShape(hidden=params.layers[name].size) for name in scoring_layers}
    areas = {}
    for digit in range(10):
        rest, empty = train[digits[info.train] != digit], Belief(info.encoder)
        belief = empty.pretrained(Rows.of(rest), shapes, params.rbm, 0, Compute.resolve())
        scores = plausibilities(belief, rest, test)
        areas[digit] = {k: roc_auc_score(digits[info.test] != digit, v) for k, v in scores.items()}
    table = pd.DataFrame(areas)
    print("Area under the ROC curve, by the digit left out:")
    print(table.assign(mean=table.mean(axis=1)).round(2).to_string())


if __name__ == "__main__":
    main()
