"""Fit a wave function to the measurements."""

from dbn.project.graph import output_of
from dbn.project.stage import Stage
from dbn.quantum.plan import PretrainPlan
from dbn.quantum.prepared import Prepared
from dbn.quantum.system import describe, save_wave
from dbn.quantum.tomography import TomographyTrainer
from dbn.store.records import Run, as_curves


def run(stage: Stage, plan: PretrainPlan) -> Run:
    data = Prepared.load(output_of("prepare"))
    if not len(data.measurements):
        return Run(name=plan.stage, notes=["There are no measurements to pretrain on."])
    wave, sampler = data.system.random_wave(plan.form, plan.seed), data.system.sampler
    trainer = TomographyTrainer(
        wave, data.measurements, sampler, plan.fit, plan.seed, data.monitor, plan.name
    )
    stage.train(trainer, plan.name)
    save_wave(stage.out, data.system, wave)
    params = plan.fit.model_dump() | describe(wave) | {"seed": plan.seed}
    return Run(name=plan.stage, params=params, curves=as_curves(trainer.history))
