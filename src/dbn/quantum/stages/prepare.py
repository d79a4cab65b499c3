"""Read the card and its measurements. Solve a small system exactly, and perhaps measure it."""

from pathlib import Path

import numpy as np
import torch

from dbn.compute.noise import Noise
from dbn.errors import DBNError
from dbn.project.stage import Stage
from dbn.quantum.card import read_source
from dbn.quantum.exact import Space, is_small
from dbn.quantum.plan import TASK, PreparePlan
from dbn.quantum.prepared import Prepared
from dbn.quantum.tomography import Measurements
from dbn.store.records import Run


def run(stage: Stage, plan: PreparePlan) -> Run:
    system, wanted, error = read_source(source := Path(plan.source))
    hamiltonian, sector, ground = system.hamiltonian, system.magnetisation, np.zeros((0, 0))
    notes, warnings = [f"{system.title}."], []
    notes += [f"Σσᶻ is conserved, and kept at {sector}."] * (sector is not None)
    if is_small(hamiltonian):
        system.exact_energy, ground = (space := Space(hamiltonian, sector)).ground()
        notes += [f"Fidelity is with any of {len(ground)} ground states."] * (len(ground) > 1)
        if space.may_lack_some(ground):
            warnings.append(
                f"There may be more ground states than the {len(ground)} that were sought, so the "
                "fidelity may be too low, and the exact observables off. Judge by the energy."
            )

    if isinstance(wanted, Measurements):
        measurements = wanted
        notes.append(f"{len(wanted):,} measurements were read.")
    elif wanted:
        measurements = space.measure(ground[0], wanted, error, Noise(plan.seed, "measurements"))
        misread = f", with {100 * error:g}% of outcomes misread" * bool(error)
        notes.append(f"{wanted:,} measurements were simulated from the exact state{misread}.")
    else:
        measurements = Measurements(*torch.zeros(2, 0, hamiltonian.spins, dtype=torch.uint8))
        notes.append("There are no measurements, so nothing is pretrained.")
    if sector is not None and not (possible := measurements.possible_at(sector)).all():
        if not len(measurements := measurements[possible]):
            raise DBNError(
                f"{source}: no measurement has Σσᶻ = {sector}. Check the card's magnetisation, "
                "and that 0 and +1 stand for up."
            )
        warnings.append(f"{(~possible).sum():,} measurements with another Σσᶻ are left out.")
    if hamiltonian.needs_phase and len(measurements) and not measurements.bases.any():
        warnings.append("The state may have phases, which measurements in Z alone cannot show.")

    Prepared(system, measurements, ground).save(stage.out)
    print(*notes, sep="\n")
    return Run(
        name="prepare",
        params={"source": source.name, "task": TASK, "system": system.title},
        metrics={"spins": hamiltonian.spins, "measurements": len(measurements)},
        notes=notes,
        warnings=warnings,
    )
