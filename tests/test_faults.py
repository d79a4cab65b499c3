"""Kills, full disks and data that outgrows memory."""

import sys
import tracemalloc

import numpy as np
import psutil
import pytest
import torch
from oracles import FUSED, patterns, same_tensors, trainer_for
from projects import Project, kill_group, wait_for
from samples import customers, prepared_table
from scipy import sparse
from test_finetune import EXAMPLES, tuner
from torch.utils._python_dispatch import TorchDispatchMode

from dbn.compute.devices import CPU
from dbn.compute.rows import Rows
from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.tables import delimited
from dbn.errors import DBNError, DivergenceError
from dbn.models.belief import Belief
from dbn.settings import LayerShape, RBMSettings
from dbn.store import checkpoints

DATA, _ = patterns()
TRAINERS = {
    "cd": lambda: trainer_for(DATA, epochs=4, final_k=3),
    "pcd": lambda: trainer_for(DATA, epochs=4, algorithm="pcd"),
    "tempering": lambda: trainer_for(DATA, epochs=4, algorithm="tempering"),
    "gaussian": lambda: trainer_for(DATA, epochs=4, visible=[("gaussian", 6)]),
    "fused cd": lambda: trainer_for(DATA, epochs=4, final_k=3, compute=FUSED),
    "fused pcd": lambda: trainer_for(DATA, epochs=4, algorithm="pcd", compute=FUSED),
    "fused backprop": lambda: tuner(validation=EXAMPLES, epochs=4, dropout=0.2, compute=FUSED),
    "backprop": lambda: tuner(validation=EXAMPLES, epochs=4, dropout=0.2),
}


@pytest.mark.parametrize("name", TRAINERS)
def test_two_epochs_and_two_more_equal_four(name, tmp_path):
    straight, stopped, resumed = (TRAINERS[name]() for _ in range(3))
    straight.finish()
    next(epochs := stopped.run()), next(epochs)
    checkpoints.save(stopped, tmp_path / "checkpoint")
    checkpoints.resume(resumed, tmp_path / "checkpoint")
    assert len(list(resumed.run())) == 2
    assert same_tensors(resumed.state(), straight.state()) and resumed.history == straight.history


def test_a_damaged_checkpoint_is_passed_over(tmp_path):
    stopped, resumed, path = TRAINERS["pcd"](), TRAINERS["pcd"](), tmp_path / "checkpoint"
    next(stopped.run())
    checkpoints.save(stopped, path)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    checkpoints.resume(resumed, path)
    assert resumed.history == []


def test_diverging_backprop_stops():
    with pytest.raises(DivergenceError, match="diverged in epoch 1"):
        tuner("random_relu", learning_rate=1e9).finish()


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """A project whose first layer trains for long enough to be interrupted, and its result."""
    project = Project.create(
        tmp_path_factory.mktemp("slow"), rbm={"epochs": 400, "algorithm": "pcd"}, cold=True
    )
    project.repro("pretrain@rbm1")
    return project, project.outputs()


def interrupted(project, **environment):
    running = project.start("exec dvc repro -fs pretrain@rbm1", **environment)
    wait_for(lambda: list(project.root.glob(".scratch/pretrain@rbm1/*/rbm1*")))
    return running


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_killed_dvc_takes_its_stage_with_it_and_the_next_run_resumes(slow, shell):
    project, unbroken = slow
    running = interrupted(project, SHELL=shell)
    stage = psutil.Process(running.pid).children(recursive=True)
    running.kill()
    running.communicate()  # returns once the orphan has closed its output too
    assert stage and not (project.root / "artifacts/rbm1").exists()
    assert "Resuming rbm1" in project.run("dvc repro -fs pretrain@rbm1")
    assert project.outputs() == unbroken
    assert not (project.root / ".scratch/pretrain@rbm1").exists()


def test_a_checkpoint_of_other_params_is_not_used_and_a_full_disk_harms_nothing(slow):
    project, _ = slow
    kill_group(interrupted(project))
    with project.params() as params:
        params["rbm"]["epochs"] = 5
    assert "Resuming" not in project.run("dvc repro pretrain@rbm1")
    before = project.outputs()
    no_room = "ulimit -f 1; python pipeline/pretrain.py plan/pretrain@rbm1.json"
    message = project.run(no_room, fails=True)
    assert "free disk space" in message and "Traceback" not in message
    assert project.outputs() == before


class LargestTensor(TorchDispatchMode):
    cells = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.cells = max(self.cells, result.numel() if torch.is_tensor(result) else 0)
        return result


def test_memory_does_not_grow_as_rows_times_width():
    def largest(rows):
        settings, shapes = (
            RBMSettings(epochs=1, batch_size=500),
            {str(n): LayerShape(hidden=n) for n in (300, 2)},
        )
        with LargestTensor() as watch:
            Belief(ArrayEncoder.fit(DATA)).pretrained(
                Rows.of(patterns(rows)[0]), shapes, settings, 0, CPU
            )
        return watch.cells

    assert largest(5000) == largest(20_000)


def test_sparse_rows_are_never_dense_all_at_once():
    table = sparse.eye(20_000, 5000, format="csr", dtype=np.float32)
    tracemalloc.start()
    assert float(Rows.of(table).mean().sum()) == pytest.approx(0.25)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 5000 * 4 / 5


def test_rows_sorted_by_class_come_shuffled():
    classes = np.repeat(np.arange(10.0), 2000)[:, None]
    order = TRAINERS["cd"]().order(0, 0, len(classes))
    assert min(len(batch.unique()) for batch in Rows.of(classes).batches(order, 100)) >= 9


def test_a_table_read_in_blocks_equals_one_read_whole(tmp_path, monkeypatch):
    table = customers(600)
    table.loc[::7, "spend"] = None
    whole = prepared_table(table, tmp_path)
    monkeypatch.chdir(tmp_path), monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    blocks = prepared_table(table, tmp_path)
    assert blocks.info == whole.info and (blocks.rows == whole.rows).all()
    with pytest.raises(DBNError, match="row 502, column 'age'"):
        prepared_table(
            table.assign(age=table.age.astype(str).mask(table.index == 500, "x")), tmp_path
        )


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's data limit")
@pytest.mark.parametrize(
    ("hidden", "message"), [(10**9, "less than or equal to 100000"), (100_000, "out of memory")]
)
def test_sizes_that_cannot_fit_get_one_message_under_a_memory_cap(tmp_path, hidden, message):
    layers = {"rbm1": {"hidden": hidden, "input": "data"}}
    project = Project.create(tmp_path, layers=layers, top="rbm1", cold=True)
    np.savez(tmp_path / "data/bars.npz", x=patterns(50, 2400)[0])
    output = project.run("ulimit -d 1500000; dvc repro pretrain@rbm1", fails=True)
    assert message in output and "Traceback" not in output
