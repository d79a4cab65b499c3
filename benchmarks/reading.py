"""Reading a wide CSV against pandas' `read_csv`, alone and with fitting and encoding."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from dbn.data.encoding.schema import fit_encoder
from dbn.data.readers.base import Source
from dbn.data.readers.source import read_inputs, read_source

ROWS, WIDTHS, ROUNDS = 120, (10_200, 20_000), 3


def write(path: Path, width: int) -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(ROWS, width)).round(3)).add_prefix("gene_")
    table.assign(outcome=random.choice(["ill", "well"], ROWS)).to_csv(path, index=False)


def contenders(path: Path) -> dict[str, Callable[[], object]]:
    source = Source(source=str(path), target="outcome")
    stored = fit_encoder(read_source(source).features, np.arange(ROWS), "auto", [])

    def prepare() -> object:
        table = read_source(source).features
        return fit_encoder(table, np.arange(ROWS), "auto", []).encode(table)

    return {
        "pandas read_csv": lambda: pd.read_csv(path),
        "read": lambda: read_source(source),
        "read, fit, encode": prepare,
        "read and encode for a stored model": lambda: stored.encode(
            read_inputs(path, stored).features
        ),
    }


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    for width in WIDTHS:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "wide.csv"), width)
            works = contenders(path)
            rounds = [[seconds(work) for work in works.values()] for _ in range(ROUNDS)]
            print(f"{ROWS} rows of {width:,} numbers, {path.stat().st_size / 1e6:.0f} MB")
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        for name, median in zip(works, medians, strict=True):
            print(f"  {name}: {median:.2f} s of CPU ({median / medians[0]:.1f}×)", flush=True)


if __name__ == "__main__":
    main()
