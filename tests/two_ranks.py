"""Run under torchrun: each rank checks that the ranks' step equals one process's."""

from dataclasses import replace

import torch
import torch.distributed as dist
from oracles import random_rbm, step_on
from test_finetune import tuner
from test_self_training import self_trainer

from dbn.compute.devices import Compute
from dbn.compute.noise import Noise
from dbn.compute.ranks import ALONE
from dbn.rbm.rule import LearningRule
from dbn.settings import RBMSettings

dist.init_process_group("gloo")
together = Compute.resolve("cpu", "float32")
alone, rank = replace(together, ranks=ALONE), together.ranks.rank
assert together.ranks.world_size == 2

for momentum in (0.0, 0.9):
    settings = RBMSettings(sparsity_target=0.1, momentum=momentum)
    shared, single = (
        LearningRule(random_rbm([("gaussian", 5)], 3), settings, torch.full((5,), 0.2), compute)
        for compute in (together, alone)
    )
    for rows in (8, 7, 1):  # with one row, the second rank has none
        data, model = Noise(rows).normal((rows, 5)), Noise(0).normal((6, 5))
        step_on(shared, data[rank::2], model[rank::2])
        step_on(single, data, model)
    torch.testing.assert_close(shared.rbm.tensors(), single.rbm.tensors())

shared, single = tuner(compute=together, batch_size=8), tuner(compute=alone, batch_size=8)
for run in (shared, single):
    run.train = run.train.subset(slice(89))  # the last batch is one row
    run.finish()
torch.testing.assert_close(shared.best.tensors(), single.best.tensors())
torch.testing.assert_close(shared.history, single.history, atol=1e-5, rtol=0)

guesser = self_trainer(together)
guesser.finish()
for tensor in guesser.state().values():
    assert torch.equal(*together.ranks.gather(tensor.detach()))
dist.destroy_process_group()
print(f"rank {rank} agrees")
