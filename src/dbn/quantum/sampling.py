"""`dbn sample` for a stored wave function."""

from pathlib import Path

import torch

from dbn.cli import output
from dbn.compute.noise import Noise
from dbn.errors import DBNError
from dbn.quantum.system import load_wave

_CHAINS_AT_ONCE = 1000


def sample(
    out: Path | None, count: int, label: str | None, steps: int, model: Path, seed: int
) -> None:
    """Each row ends a chain of its own, after `steps` sweeps. It reads back as a measurement."""
    if label is not None:
        raise DBNError("--label: a ground state has no classes. Leave it out.")
    output.require_writable(out := out or Path("samples.csv"), (*output.TABLE_SUFFIXES, ".npy"))
    (system, wave), noise = load_wave(model), Noise(seed, "samples")
    sizes = [min(_CHAINS_AT_ONCE, count - done) for done in range(0, count, _CHAINS_AT_ONCE)]
    bits = torch.cat([system.sampler.start(wave, size, noise, steps) for size in sizes])
    spins = (1 - 2 * bits).char().numpy()
    print(f"Drew spins from {model}: +1 is up.")
    if out.suffix.lower() == ".npy":
        output.write_array(out, spins)
    else:
        output.write_table(out, {f"spin_{site}": column for site, column in enumerate(spins.T)})
