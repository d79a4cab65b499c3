"""Made-up data, and the short way from a source to a prepared data set."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from dbn.compute.devices import CPU
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.target import Target
from dbn.learners.arm import Arm
from dbn.learners.evaluation import evaluate
from dbn.models.final import final_models
from dbn.settings import DataSettings, FinetuneSettings, LayerShape, Trials
from dbn.stack.blueprint import blueprint
from dbn.stack.model import Stack
from dbn.tasks.base import prepare_source, problem_of, task_for

REPOSITORY = Path(__file__).parent.parent


def customers(rows=120, seed=0, classes=("stays", "leaves")):
    """Numbers, a flag and a category, from which the class mostly follows."""
    random = np.random.default_rng(seed)
    kind = random.integers(len(classes), size=rows)
    return pd.DataFrame(
        {
            "age": 30 + 20 * kind + random.integers(-9, 10, rows),
            "spend": (900 - 200.0 * kind + 80 * random.normal(size=rows)).round(2),
            "plan": np.array(["basic", "plus", "pro"])[(kind + random.integers(2, size=rows)) % 3],
            "paperless": random.choice(["yes", "no"], rows),
            "outcome": np.array(classes)[kind],
        }
    )


def prepared(source, **settings):
    data = prepare_source(DataSettings(source=str(source), **settings))
    dense = not hasattr(data.rows, "toarray")
    return replace(data, rows=np.concatenate(list(data.rows), dtype=np.float32)) if dense else data


def prepared_table(table, folder, **settings):
    table.to_csv(folder / "table.csv", index=False)
    return prepared(folder / "table.csv", **{"target": "outcome"} | settings)


def folds_of(dataset, labels="all", seed=0, stratified=False):
    return problem_of(dataset, Trials(stratified=stratified)).folds(labels, seed)


def task_named(name, classes=0, width=6, **target):
    target = Target(task=name, classes=list(map(str, range(classes))), **target)
    return task_for(target, ArrayEncoder.fit(np.eye(width)))


def run_arm(start, dataset, budgets=("all",), hidden=8, stack=None, stratified=False, **settings):
    settings, shape = FinetuneSettings(**settings), LayerShape(hidden=hidden)
    chain = stack.blueprint() if stack else blueprint(dataset.info.encoder.layout, {"": shape})
    trials = Trials(
        labels=list(budgets),
        stratified=stratified,
        seeds=list(range(settings.seeds)),
        metric=settings.metric,
    )
    arm = Arm(start, stack or Stack(), chain, settings, CPU)
    return evaluate("arm", arm, problem_of(dataset, trials))


def final_of(result, dataset, layers=("rbm1",)):
    """The stored models of a run with a plain split."""
    learner, problem = SimpleNamespace(seeded=True), problem_of(dataset, Trials())
    return final_models(result, learner, problem, list(layers))


def weights_of(result):
    return result.trials[0].fits[-1].fitted.network.tensors()


def notes(dataset):
    return "\n".join(dataset.info.notes)


def idx_bytes(array):
    sizes = b"".join(size.to_bytes(4) for size in array.shape)
    return bytes([0, 0, 8, array.ndim]) + sizes + array.astype(np.uint8).tobytes()


def cifar_batch(rows, seed=0):
    records = np.random.default_rng(seed).integers(256, size=(rows, 3073), dtype=np.uint8)
    records[:, 0] = np.arange(rows) % 2 * 9
    return records.tobytes()


SUBJECTS = {
    "food": "bread butter cheese oven pepper recipe salt soup",
    "space": "comet galaxy launch moon orbit planet rocket star",
    "sport": "coach goal league match player referee score team",
}


def posts(rows=120, seed=0):
    """Each mostly has the words of its subject, with commas, quotes and line breaks."""
    random, subjects = np.random.default_rng(seed), np.resize(list(SUBJECTS), rows)
    everything = " ".join(SUBJECTS.values()).split()

    def body(subject):
        own = random.choice(SUBJECTS[subject].split(), random.integers(6, 30))
        return f'The {" ".join(own)}, the "{random.choice(everything)}".\nThe end'

    return pd.DataFrame({"body": map(body, subjects), "subject": subjects})


def save_posts(folder, table=None):
    for number, (body, subject) in enumerate((posts() if table is None else table).to_numpy()):
        (folder / subject).mkdir(parents=True, exist_ok=True)
        (folder / subject / f"{number}.txt").write_text(body)
    return folder
