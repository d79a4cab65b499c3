"""One contract for each kind of case, held over all that its registry lists."""

import ast
import json
import math
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from samples import (
    REPOSITORY,
    cifar_batch,
    customers,
    final_of,
    idx_bytes,
    prepared,
    run_arm,
    save_posts,
)
from sklearn.datasets import dump_svmlight_file
from test_recommend import RATINGS

from dbn.compute.noise import Noise
from dbn.data.raw import chunks
from dbn.data.readers import READERS
from dbn.data.readers.source import read_inputs
from dbn.learners.evaluation import evaluate
from dbn.models.onnx import to_onnx
from dbn.models.predictor import Predictor
from dbn.rbm.couplings import coupling_for
from dbn.settings import Geometry, Trials
from dbn.tasks import TASKS
from dbn.tasks.base import problem_of

PACKAGE = REPOSITORY / "src/dbn"
INK = 255 * (np.random.default_rng(0).random((60, 5, 4)) < 0.4).astype(np.uint8)
OF_RATINGS = {"task": "recommend", "target": 2, "liked": 4.0}


def source_for(reader, folder):
    """What to train on, with which settings, and the same rows as new input."""
    customers().to_csv(folder / "table.csv", index=False)
    RATINGS.to_csv(folder / "ratings.csv", index=False)
    np.save(folder / "arrays.npy", INK)
    (idx := folder / "train-images-idx3-ubyte").write_bytes(idx_bytes(INK))
    (folder / "train-labels-idx1-ubyte").write_bytes(idx_bytes(np.arange(60) % 2))
    dump_svmlight_file(INK[:, 0] / 255, np.arange(60) % 2, str(folder / "counts.libsvm"))
    (folder / "vocabulary.txt").write_text("a\nb\nc\nd\n")
    (cifar := folder / "data_batch_1.bin").write_bytes(cifar_batch(60))
    (images := folder / "images").mkdir()
    for number, image in enumerate(INK):
        Image.fromarray(image).save(images / f"{number}.png")
    return {
        "card": (REPOSITORY / "data/mnist-5k.yaml", {}),
        "idx": (idx, {}),
        "cifar": (cifar, {}),
        "arrays": (folder / "arrays.npy", {}),
        "table": (folder / "table.csv", {"target": "outcome"}),
        "images": (images, {}),
        "counts": (folder / "counts.libsvm", {}),
        "documents": (save_posts(folder / "posts"), {}),
        "ratings": (folder / "ratings.csv", OF_RATINGS),
    }[reader]


@pytest.mark.parametrize("reader", READERS)
def test_a_reader_gives_a_model_the_rows_that_it_gave_training(reader, tmp_path):
    path, settings = source_for(reader, tmp_path)
    dataset = prepared(path, **settings)
    encoder, trained = dataset.info.encoder, dataset.rows
    if not encoder.one_row_each:  # all of a user's likes: those shown at the test, and the rest
        trained = (trained + (dataset.targets > 0)).toarray()[dataset.info.test]
    trained = trained.toarray() if hasattr(trained, "toarray") else trained
    new = np.concatenate(list(map(encoder.encode, chunks(read_inputs(path, encoder).features))))
    assert sorted(map(bytes, new)) == sorted(map(bytes, trained.astype(np.float32)))
    assert prepared(path, format=reader, **settings).info.notes == dataset.info.notes


@pytest.mark.parametrize("name", TASKS)
def test_a_task_goes_from_a_source_to_a_stored_and_exported_answer(name, tmp_path):
    reader = {"recommend": "ratings", "topics": "documents"}.get(name, "table")
    path, settings = source_for(reader, tmp_path)
    settings |= {"target": "spend"} if name == "regress" else {}
    dataset = prepared(
        path, **settings | {"task": name, "folds": "auto" if reader == "ratings" else 1}
    )
    result = run_arm("random", dataset, epochs=30, seeds=2, learning_rate=0.03)
    problem = problem_of(dataset, Trials(seeds=[0, 1]))
    task, references = problem.task, problem.task.references(problem, 2)
    simplest, *others = (evaluate(*entry, problem) for entry in references.items())
    assert {each.scores.shape for each in (simplest, *others)} == {result.scores.shape}
    assert result.scores.mean() == pytest.approx(result.run.metrics[f"test_{task.metric}"])
    assert task.cost(result.scores.mean()) < task.cost(simplest.scores.mean())

    predictor = final_of(result, dataset)[""]
    predictor.save(tmp_path / "model")
    raw = read_inputs(path, task.encoder).features
    np.testing.assert_equal(Predictor.load(tmp_path / "model").answer(raw), predictor.answer(raw))
    assert {len(column) for column in predictor.answer(raw).values()} == {raw.shape[0]}
    assert onnxruntime.InferenceSession(to_onnx(predictor)).get_outputs()


def test_no_code_outside_a_task_tests_its_name_or_its_class():
    names = {*TASKS, *(name.capitalize() for name in TASKS)}

    def asks_about_a_task(node):
        is_test = isinstance(node, ast.Compare | ast.MatchValue | ast.MatchClass)
        is_test |= isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
        words = (getattr(x, "id", None) or getattr(x, "value", None) for x in ast.walk(node))
        return is_test and any(word in names for word in words if isinstance(word, str))

    assert asks_about_a_task(ast.parse("task in ('auto', 'classify')").body[0].value)
    found = [
        f"{path.name}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if asks_about_a_task(node)
    ]
    assert found == []


@pytest.mark.parametrize(
    "geometry",
    [
        None,
        Geometry(below=(4, 6, 1), filters=2, kernel=3, pool=1),
        Geometry(below=(7, 5, 3), filters=2, kernel=3, pool=2),
        Geometry(below=(7, 8, 2), filters=3, kernel=2, pool=3, padding=False),
    ],
)
def test_a_couplings_parts_all_follow_from_its_upward_map(geometry):
    noise, coupling = Noise(0), coupling_for(geometry)
    below, above = map(math.prod, (geometry.below, geometry.above)) if geometry else (6, 4)
    weight = coupling.zeros(below, above)
    weight += noise.normal(weight.shape)
    visible, hidden = noise.normal((9, below)), noise.normal((9, above))
    bias = coupling.tied(noise.normal((above,)), hidden=True)
    leaves = visible.clone().requires_grad_(), weight.clone().requires_grad_()
    by_visible, by_weight = torch.autograd.grad((hidden * coupling.up(*leaves)).sum(), leaves)
    torch.testing.assert_close(coupling.down(hidden, weight), by_visible)
    other, turned = coupling.transposed(weight)
    torch.testing.assert_close(other.up(hidden, turned), by_visible)
    for dtype, tolerance in ((torch.float32, 1e-6), (torch.bfloat16, 0.02)):
        coupling.add_gradient(total := weight.clone(), 0.5, hidden, visible, dtype)
        torch.testing.assert_close(
            total, 0.5 * weight + by_weight, atol=tolerance * float(by_weight.abs().max()), rtol=0
        )
    upward = coupling.module(weight, bias)(visible)
    torch.testing.assert_close(upward, coupling.up(visible, weight) + bias)


def test_the_fingerprint_covers_code_defaults_and_versions_but_no_comment(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "dbn", ignore=shutil.ignore_patterns("__pycache__"))
    script = "import json; from dbn.project.fingerprint import fingerprint as f;"
    script += "print(json.dumps({stage: f(stage, []) for stage in ('pretrain', 'finetune')}))"
    last = {}

    def changed():
        now = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
        stages = {stage for stage in now if now[stage] != last.get(stage)}
        last.update(now)
        return stages

    def edit(name, old, new):
        text = (tmp_path / "dbn" / name).read_text()
        assert old in text
        (tmp_path / "dbn" / name).write_text(text.replace(old, new, 1))
        return changed()

    both = changed()
    assert (
        edit("rbm/rule.py", '"""The learning', '# A comment.\n"""Reworded: the learning') == set()
    )
    assert edit("finetune/trainer.py", "1e8", "1e9") == {"finetune"}
    assert edit("settings.py", "momentum: Fraction = 0.9", "momentum: Fraction = 0.8") == both
    for library in ("torch", "scikit_learn"):
        (info := tmp_path / f"{library}-99.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {library}\nVersion: 99\n")
        assert changed() == both
