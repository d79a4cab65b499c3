"""Train one RBM on the rows below it. Write the stack so far, and its hidden probabilities."""

import numpy as np

from dbn.compute.devices import CPU, Compute
from dbn.compute.rows import Rows
from dbn.data.dataset import DataInfo
from dbn.models.belief import Belief
from dbn.pictures import features_picture
from dbn.project.plan import PretrainPlan, output_of
from dbn.project.stage import Stage, run_stage
from dbn.rbm import health
from dbn.rbm.trainer import RBMTrainer
from dbn.stack.model import hidden_layout, layer_seed
from dbn.store import files
from dbn.store.datasets import INFO, ROWS, load_table
from dbn.store.descriptions import LayerInfo
from dbn.store.records import Run, as_curves


def pretrain(stage: Stage, plan: PretrainPlan) -> Run:
    source = output_of(plan.built_on[0])
    info = files.read_json(source / INFO, DataInfo)
    below = Belief(info.encoder) if plan.built_on == ["prepare"] else Belief.load(source)
    rows = Rows.of(load_table(source)).subset(slice(info.validation.stop))
    visible = below.stack.layers[-1].hidden.layout() if below.layers else info.encoder.layout

    compute = Compute.resolve(plan.device, plan.precision)
    trainer = RBMTrainer.afresh(
        (visible, hidden_layout(visible, plan.shape)),
        rows.subset(info.train),
        plan.rbm,
        layer_seed(plan.seed, len(below.stack)),
        compute,
        rows.subset(info.validation) if info.holds_out_rows else None,
        plan.layer,
    )
    stage.train(trainer, plan.layer)
    stage.leave_ranks()

    rbm, curves = trainer.rbm.copy(CPU.device), as_curves(trainer.history)
    warnings = health.warnings(plan.layer, trainer.history, rbm.visible)
    belief = below.plus(rbm, LayerInfo(name=plan.layer, curves=curves, warnings=warnings))
    belief.save(stage.out)
    files.write_json(stage.out / INFO, info)
    hidden = (chunk.numpy() for chunk in rows.then(rbm.hidden_mean).chunks())
    files.write_rows(stage.out / ROWS, (len(rows), rbm.hidden.size), np.float16, hidden)
    features = belief.stack.features_in_input_space()
    features_picture(features, info.encoder.image_shape).save(stage.out / "features.png")

    params = trainer.settings.model_dump() | compute.describe()
    params |= {
        "units": rbm.hidden.kind,
        "seed": plan.seed,
        "architecture": belief.stack.architecture(),
    }
    return Run(name=plan.stage, params=params, curves=curves, warnings=warnings)


if __name__ == "__main__":
    run_stage(PretrainPlan, pretrain)
