"""Train one RBM on the rows below it. Write the stack so far, and its hidden probabilities."""

import numpy as np

from dbn.compute.devices import Compute
from dbn.compute.rows import Rows
from dbn.data.dataset import DataInfo
from dbn.models.belief import Belief
from dbn.pictures import features_picture
from dbn.project.graph import output_of
from dbn.project.plan import PretrainPlan
from dbn.project.stage import Stage
from dbn.store import files
from dbn.store.datasets import INFO, ROWS, load_table
from dbn.store.records import Run


def run(stage: Stage, plan: PretrainPlan) -> Run:
    source = output_of(plan.built_on[0])
    info = files.read_json(source / INFO, DataInfo)
    below = Belief(info.encoder) if plan.built_on == ["prepare"] else Belief.load(source)
    rows = Rows.of(load_table(source)).subset(slice(info.validation.stop))
    parts = rows.subset(info.train), rows.subset(info.validation) if info.holds_out_rows else None
    compute = Compute.resolve(plan.device, plan.precision)
    belief, settings = below.grown(
        plan.name, plan.shape, parts, plan.rbm, plan.seed, compute, stage.train
    )
    stage.leave_ranks()

    belief.save(stage.out)
    files.write_json(stage.out / INFO, info)
    hidden = (chunk.numpy() for chunk in belief.passed_up(rows).chunks())
    files.write_rows(stage.out / ROWS, (len(rows), plan.shape.hidden), np.float16, hidden)
    features = belief.stack.features_in_input_space()
    features_picture(features, info.encoder.image_shape).save(stage.out / "features.png")

    params = settings.model_dump() | compute.describe()
    params |= {"seed": plan.seed, "architecture": belief.stack.architecture()}
    layer = belief.layers[-1]
    return Run(name=plan.stage, params=params, curves=layer.curves, warnings=layer.warnings)
