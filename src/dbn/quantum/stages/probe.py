"""Test the wave function that the measurements alone give."""

import numpy as np

from dbn.project.graph import output_of
from dbn.project.stage import Stage
from dbn.quantum.plan import TOMOGRAPHY, SeededPlan
from dbn.quantum.prepared import OBSERVABLES, Prepared
from dbn.quantum.system import load_wave, save_wave
from dbn.store import files
from dbn.store.records import SCORES, Run


def run(stage: Stage, plan: SeededPlan) -> Run:
    data = Prepared.load(output_of("prepare"))
    if not len(data.measurements):
        return Run(name="probe", notes=["Nothing was pretrained."])
    _, wave = load_wave(output_of(plan.built_on[-1]))
    result = data.test(wave, plan.seed)
    save_wave(stage.out / TOMOGRAPHY, data.system, wave)
    files.write_json(stage.out / OBSERVABLES, result.observables)
    np.save(stage.out / SCORES, [result.by_chain])
    return Run(name="probe", metrics={f"test_{key}": x for key, x in result.figures.items()})
