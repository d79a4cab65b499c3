"""Train one layer on the rows below it. Write the stack so far, and its hidden probabilities.

Each repeat, and each kind of pretraining, has a stack of its own.
"""

import itertools
from pathlib import Path

import numpy as np

from dbn.compute.rows import Rows
from dbn.data.dataset import DataInfo
from dbn.models.belief import Belief
from dbn.pictures import features_picture
from dbn.project.graph import output_of
from dbn.project.plan import PretrainPlan
from dbn.project.stage import Stage
from dbn.settings import DBM, DENOISING, PRETRAINED, RBMSettings
from dbn.stages.inputs import compute_for
from dbn.store import files
from dbn.store.datasets import INFO, ROWS, load_table
from dbn.store.models import stack_folder
from dbn.store.records import Run
from dbn.training.trainer import Trainer


def run(stage: Stage, plan: PretrainPlan) -> Run:
    info = files.read_json(output_of(plan.built_on[0]) / INFO, DataInfo)
    starts = [PRETRAINED] + [DENOISING] * bool(plan.denoising) + [DBM] * plan.doubled
    stacks = list(itertools.product(starts, range(len(plan.seeds))))
    grown = [_grow(stage, plan, info, *which) for which in stacks]
    compute = compute_for(plan)  # while the other ranks are still there
    machine, device = compute.describe(), compute.device
    stage.leave_ranks()

    runs = []
    for (start, repeat), (belief, settings) in zip(stacks, grown, strict=True):
        (folder := stack_folder(stage.out, start, repeat)).mkdir(parents=True, exist_ok=True)
        belief.save(folder)
        rows = _rows_below(plan, info, start, repeat)
        passed = belief.passed_up(rows, device)
        hidden = (chunk.cpu().numpy() for chunk in passed.chunks())
        files.write_rows(folder / ROWS, (len(rows), passed.width), np.float16, hidden)
        params = ((start == DENOISING and plan.denoising) or settings).model_dump()
        params |= {"seed": plan.seeds[repeat], "architecture": belief.stack.architecture()}
        params |= {f"joint_{key}": x for key, x in plan.dbm or () if start == DBM}
        name, curves = _title(plan.stage, start, repeat), belief.layers[-1].curves
        runs.append(Run(name=name, params=params | machine, curves=curves))

    first = grown[0][0]
    files.write_json(stage.out / INFO, info)
    features = first.stack.features_in_input_space()
    features_picture(features, info.encoder.image_shape).save(stage.out / "features.png")
    firsts = (belief for (_, repeat), (belief, _) in zip(stacks, grown, strict=True) if not repeat)
    warnings = [warning for belief in firsts for warning in belief.layers[-1].warnings]
    return runs[0].model_copy(update={"children": runs[1:], "warnings": warnings})


def _grow(
    stage: Stage, plan: PretrainPlan, info: DataInfo, start: str, repeat: int
) -> tuple[Belief, RBMSettings]:
    is_first, rows = plan.built_on == ["prepare"], _rows_below(plan, info, start, repeat)
    below = Belief(info.encoder) if is_first else Belief.load(_source(plan, start, repeat))
    seed, compute = plan.seeds[repeat], compute_for(plan)

    def parts(rows: Rows) -> tuple[Rows, Rows | None]:
        return rows.subset(info.train), rows.subset(
            info.validation
        ) if info.holds_out_rows else None

    def train(trainer: Trainer, name: str) -> None:
        stage.train(trainer, _title(name, start, repeat))

    belief, used = below.grown(
        plan.name, plan.shape, parts(rows), plan.rbm, seed, compute, train, start, plan.denoising
    )
    if start == DBM and plan.dbm:
        data = parts(Rows.of(load_table(output_of("prepare"))))
        belief = belief.jointly_trained(data, (plan.rbm, plan.dbm), seed, compute, train)
    return belief, used


def _source(plan: PretrainPlan, start: str, repeat: int) -> Path:
    below = output_of(plan.built_on[0])
    return below if plan.built_on == ["prepare"] else stack_folder(below, start, repeat)


def _rows_below(plan: PretrainPlan, info: DataInfo, start: str, repeat: int) -> Rows:
    return Rows.of(load_table(_source(plan, start, repeat))).subset(slice(info.validation.stop))


def _title(name: str, start: str, repeat: int) -> str:
    return name + f", {start}" * (start != PRETRAINED) + f", repeat {repeat + 1}" * bool(repeat)
