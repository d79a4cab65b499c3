"""The CUDA path. What needs no GPU is checked everywhere."""

import numpy as np
import pytest
import torch
from oracles import frequencies, log_marginal, patterns, random_rbm, same_tensors, trainer_for
from projects import Project
from scipy import sparse
from test_finetune import tuner
from torch.utils._python_dispatch import TorchDispatchMode

from dbn.compute.devices import CPU, Compute
from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.estimators import DBNClassifier, DBNTransformer
from dbn.rbm.captured import CAPTURABLE_UNITS
from dbn.rbm.model import RBM
from dbn.rbm.trainer import RBMTrainer
from dbn.settings import RBMSettings
from dbn.store import checkpoints

DATA, CLASSES = patterns(600)
EVERY_KIND = [("bernoulli", 1), ("gaussian", 1), ("rectified", 1), ("softmax", 1), ("softmax", 2)]


def test_held_rows_are_the_same_rows_read_once():
    calls = []
    rows = (
        Rows.of(sparse.csr_matrix(DATA)).subset(slice(9, 99)).then(lambda x: calls.append(1) or -x)
    )
    expected, held, order = rows.take(), rows.held(), np.arange(90)[::-1]
    calls.clear()
    assert torch.equal(torch.cat(list(held.batches(order, 7))), expected.flip(0)) and not calls


@pytest.mark.parametrize("algorithm", ["cd", "pcd"])
@pytest.mark.parametrize("momentum", [0.0, 0.9])
@pytest.mark.parametrize("hidden", sorted(CAPTURABLE_UNITS))
def test_a_step_with_its_rate_in_a_tensor_is_the_same_and_in_place(algorithm, momentum, hidden):
    class NoReading(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments, keywords=None):
            waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            is_one_hot_check = arguments and getattr(arguments[0], "dtype", None) == torch.long
            is_gather = (
                operation is torch.ops.aten.index.Tensor and arguments[1][-1].dtype == torch.long
            )
            assert is_one_hot_check or is_gather or not waits & set(operation.tags), operation
            return operation(*arguments, **keywords or {})

    assert {kind for kind, _ in EVERY_KIND} == CAPTURABLE_UNITS
    plain, captured = (
        trainer_for(DATA, [(hidden, 3)], EVERY_KIND, algorithm=algorithm, momentum=momentum)
        for _ in range(2)
    )
    batch, live = torch.tensor(DATA[:60]), captured.state()
    plain.step(batch, 0.01, 2, Noise(0))
    with NoReading():
        captured.step(batch, torch.tensor(0.01), 2, Noise(0))
    assert all(live[name] is tensor for name, tensor in captured.state().items())
    torch.testing.assert_close(captured.rbm.tensors(), plain.rbm.tensors())


@pytest.fixture
def cuda():
    return Compute.resolve("cuda", "float32")


@pytest.mark.gpu
def test_a_graphs_chains_reach_the_enumerated_distribution(cuda):
    rbm, rows, noise = random_rbm(4, 3), torch.zeros(20_000, 4), Noise(0, device=cuda.device)
    settings = RBMSettings(algorithm="pcd", batch_size=len(rows))
    trainer = RBMTrainer(rbm.copy("cuda"), Rows.of(rows.numpy()), settings, 0, cuda)
    for _ in range(40):
        fantasy = trainer.update(rows.cuda(), 0.0, 1, noise).cpu()
    assert trainer._captured and trainer.rows.table.is_cuda
    torch.testing.assert_close(frequencies(fantasy), log_marginal(rbm).exp(), atol=0.01, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_gpu_learns_the_likelihood_that_a_cpu_does(precision):
    def likelihood(compute):
        (trainer := trainer_for(DATA, compute=compute, algorithm="pcd", epochs=150)).finish()
        return float(frequencies(torch.tensor(DATA)) @ log_marginal(RBM.copy(trainer.rbm)))

    assert likelihood(Compute.resolve("cuda", precision)) == pytest.approx(
        likelihood(CPU), abs=0.05
    )


@pytest.mark.gpu
@pytest.mark.parametrize("visible", [None, EVERY_KIND])
def test_a_gpu_resumes_exactly_and_its_files_load_on_a_cpu(cuda, visible, tmp_path):
    straight, stopped, resumed, on_cpu = (
        trainer_for(DATA[:95], 4, visible, compute=compute, algorithm="pcd", epochs=3, final_k=2)
        for compute in (cuda, cuda, cuda, CPU)
    )
    next(stopped.run())
    checkpoints.save(stopped, tmp_path / "checkpoint")
    for trainer in (resumed, on_cpu):
        checkpoints.resume(trainer, tmp_path / "checkpoint")
    assert torch.equal(on_cpu.rbm.weight, stopped.rbm.weight.cpu())
    straight.finish(), resumed.finish()
    assert same_tensors(resumed.state(), straight.state())


@pytest.mark.gpu
def test_backprop_on_a_gpu_is_the_cpus(cuda):
    both = tuner(compute=cuda), tuner()
    for trainer in both:
        trainer.finish()
    torch.testing.assert_close(*(x.best.copy().tensors() for x in both), atol=1e-4, rtol=0)


@pytest.mark.gpu
def test_estimators_fit_and_answer_on_a_gpu():
    for estimator, method in ((DBNClassifier, "predict_proba"), (DBNTransformer, "transform")):
        fitted = estimator((8, 8), device="cuda", random_state=0).fit(DATA, CLASSES)
        before = torch.cuda.memory_stats()["allocation.all.allocated"]
        answer = getattr(fitted, method)(DATA)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
        on_cpu = getattr(fitted.set_params(device="cpu"), method)(DATA)
        np.testing.assert_allclose(answer, on_cpu, atol=1e-6)


@pytest.mark.gpu
def test_the_pipeline_runs_on_a_gpu(tmp_path):
    project = Project.create(tmp_path, cold=True, device="cuda")
    project.repro()
    project.run("dbn predict data/bars.npz --out answers.csv --gpu")
    assert '"cuda"' in (tmp_path / "artifacts/rbm1/record.json").read_text()
