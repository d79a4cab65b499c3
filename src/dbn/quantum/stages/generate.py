"""Draw configurations from the pretrained wave function, to hold against the measurements."""

from dbn.compute.noise import Noise
from dbn.pictures import features_picture
from dbn.project.graph import output_of
from dbn.project.stage import Stage
from dbn.quantum.estimates import SWEEPS
from dbn.quantum.plan import SeededPlan
from dbn.quantum.prepared import Prepared
from dbn.quantum.system import load_wave
from dbn.store.records import Run

_SHOWN, _WIDTH = 64, 96  # configurations, and spins across a picture


def run(stage: Stage, plan: SeededPlan) -> Run:
    measurements = Prepared.load(output_of("prepare")).measurements
    if not len(measured := measurements.outcomes[~measurements.bases.bool().any(1)][:_SHOWN]):
        return Run(name="generate", notes=["No measurement has every spin in Z."])
    system, wave = load_wave(output_of(plan.built_on[-1]))
    drawn = system.sampler.start(wave, len(measured), Noise(plan.seed, "samples"), SWEEPS)
    for name, bits in {"measured": measured.double(), "samples": drawn}.items():
        tiles = -bits.reshape(len(bits), -1, system.shape[-1]).numpy()
        picture = features_picture(tiles, tiles.shape[1:], max(1, _WIDTH // system.shape[-1]))
        picture.save(stage.out / f"{name}.png")
    return Run(name="generate", params={"samples": len(drawn), "sweeps": SWEEPS})
