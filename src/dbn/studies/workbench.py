"""The pipeline's arms in memory, for searches that try many params on one data set."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from dbn.compute.devices import Compute
from dbn.compute.rows import Rows
from dbn.data.dataset import Dataset
from dbn.learners.arm import Arm
from dbn.models.belief import Belief
from dbn.project.params import Params
from dbn.settings import DBM, DENOISING, FROM_A_STACK
from dbn.stack.blueprint import blueprint
from dbn.stack.model import Stack


class Workbench:
    """Each stack is trained once, to the weights that the `pretrain` stages would give it."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self._beliefs = dataset, dict[str, Belief]()

    def arm(self, params: Params, name: str) -> Arm:
        start, compute = params.starts[name], Compute.resolve(params.device, params.precision)
        stack = self.stack(params, start) if start in FROM_A_STACK else Stack()
        shapes, encoder = params.network, self.dataset.info.encoder
        chain = blueprint(encoder.layout, shapes, encoder.image_shape)
        return Arm(start, stack, chain, params.finetune_for(name), compute)

    def stack(self, params: Params, start: str) -> Stack:
        info, compute = self.dataset.info, Compute.resolve(params.device, params.precision)
        data = Rows.of(self.dataset.rows).subset(info.train)
        belief, rows = Belief(info.encoder), data
        denoising = params.denoising if start == DENOISING else None
        recipe = f"{params.seed} {start} {denoising}"
        for name in params.chain(params.top):
            shape, rbm = params.shape_of(name), params.rbm_for(name)
            if (recipe := f"{recipe} {shape} {rbm}") not in self._beliefs:
                self._beliefs[recipe], _ = belief.grown(
                    name,
                    shape,
                    (rows, None),
                    rbm,
                    params.seed,
                    compute,
                    start=start,
                    denoising=denoising,
                )
            belief = self._beliefs[recipe]
            rows = belief.passed_up(rows, compute.device)
        if start == DBM and (recipe := f"{recipe} {params.dbm}") not in self._beliefs:
            joint = rbm, params.dbm
            self._beliefs[recipe] = belief.jointly_trained(
                (data, None), joint, params.seed, compute
            )
        return self._beliefs[recipe].stack


def reproduce(project: Path, *targets: str, threads: int = 0, **streams: Any) -> bool:
    """Whether `dvc repro` succeeded there, with this very Python for its stages."""
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment |= {"OMP_NUM_THREADS": str(threads)} if threads else {}
    command = [sys.executable, "-m", "dvc", "repro", *targets]
    done = subprocess.run(
        command, cwd=project, env=os.environ | environment, check=False, **streams
    )
    return done.returncode == 0
