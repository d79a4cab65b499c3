"""Lower one arm's energy with each of its seeds. Write the best seed's state and every test."""

from statistics import fmean

import numpy as np

from dbn.project.graph import output_of
from dbn.project.stage import Stage
from dbn.quantum.plan import FinetunePlan
from dbn.quantum.prepared import OBSERVABLES, Prepared
from dbn.quantum.system import describe, load_wave, save_wave
from dbn.quantum.vmc import EnergyTrainer
from dbn.quantum.wave import WaveFunction
from dbn.settings import PRETRAINED
from dbn.store import files
from dbn.store.records import SCORES, Run, as_curves

_VALIDATING = 10  # the last of this many parts of the steps


def run(stage: Stage, plan: FinetunePlan) -> Run:
    data = Prepared.load(output_of("prepare"))
    if plan.start == PRETRAINED and not len(data.measurements):
        return Run(name=plan.name, notes=["Nothing was pretrained, so this arm did not run."])
    waves, runs = zip(*(_train(stage, plan, data, seed) for seed in plan.seeds), strict=True)
    tests = [data.test(wave, seed) for wave, seed in zip(waves, plan.seeds, strict=True)]
    for each, test in zip(runs, tests, strict=True):
        each.metrics |= {f"test_{key}": value for key, value in test.figures.items()}

    best = int(np.argmin([each.metrics["best_validation_energy"] for each in runs]))
    save_wave(stage.out, data.system, waves[best])
    files.write_json(stage.out / OBSERVABLES, tests[best].observables)
    np.save(stage.out / SCORES, [test.by_chain for test in tests])
    params = plan.descent.model_dump() | describe(waves[best])
    params |= {"init": plan.name, "start": plan.start, "best_seed": plan.seeds[best]}
    return Run(
        name=plan.name,
        params=params,
        metrics={key: fmean(each.metrics[key] for each in runs) for key in runs[0].metrics},
        curves={k: np.mean([each.curves[k] for each in runs], 0).tolist() for k in runs[0].curves},
        children=list(runs),
    )


def _train(stage: Stage, plan: FinetunePlan, data: Prepared, seed: int) -> tuple[WaveFunction, Run]:
    system, name = data.system, f"{plan.name}, seed {seed}"
    if plan.start == PRETRAINED:
        _, wave = load_wave(output_of(plan.built_on[-1]))
    else:
        wave = system.random_wave(plan.form, seed)
    trainer = EnergyTrainer(
        wave, system.hamiltonian, system.sampler, plan.descent, seed, data.monitor, plan.name
    )
    stage.train(trainer, name)
    curves = as_curves(trainer.history)
    validation = fmean(curves["energy"][-trainer.epochs // _VALIDATING :])
    metrics = {"best_validation_energy": validation}
    return wave, Run(name=name, params={"seed": seed}, metrics=metrics, curves=curves)
