"""Note the exact energy and correlations, where they are known."""

import torch

from dbn.errors import DBNError
from dbn.project.graph import output_of
from dbn.project.stage import Stage
from dbn.quantum.estimates import Observables
from dbn.quantum.plan import ReferencePlan
from dbn.quantum.prepared import OBSERVABLES, Prepared
from dbn.store import files
from dbn.store.records import Run

_MAX_DERIVATIVES = 100_000_000


def run(stage: Stage, plan: ReferencePlan) -> Run:
    _require_suited(plan, data := Prepared.load(output_of("prepare")))
    if (energy := data.system.exact_energy) is None:
        return Run(name="reference", notes=["The exact energy is not known."])
    figures = {"energy": energy}
    if len(data.ground):
        probabilities = torch.from_numpy((abs(data.ground) ** 2).mean(0))
        observables = Observables.of(data.space.bits, probabilities)
        files.write_json(stage.out / OBSERVABLES, observables)
        figures |= observables.means()
    return Run(name="reference", metrics={f"test_{key}": x for key, x in figures.items()})


def _require_suited(plan: ReferencePlan, data: Prepared) -> None:
    if plan.needs_measurements and not len(data.measurements):
        raise DBNError("arms: without measurements none of them can run. Add `start: random`.")
    wave = data.system.random_wave(plan.form, 0)
    each = max(wave.parameters.numel(), wave.translations.numel())
    if plan.most_samples * each > _MAX_DERIVATIVES:
        raise DBNError(
            f"finetune.batch_size: {plan.most_samples:,} samples of {each:,} numbers each are over "
            f"the limit of {_MAX_DERIVATIVES:,} a step. Lower it, or the layer's `hidden`."
        )
