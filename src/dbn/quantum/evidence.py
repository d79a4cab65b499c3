"""Everything that the earlier stages left, and the comparison drawn from it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.project.graph import output_of
from dbn.quantum.comparison import TARGET, Comparison
from dbn.quantum.estimates import CHAINS, Observables
from dbn.quantum.plan import EXACT, TOMOGRAPHY
from dbn.quantum.prepared import OBSERVABLES
from dbn.report.comparison import Best, Difference, Reference, Result, Scores
from dbn.store import files
from dbn.store.records import SCORES, Run, read_record


class Evidence:
    """`arms` and `references` are those that ran, and the first arm is the baseline."""

    def __init__(self, starts: dict[str, str]) -> None:
        stages = {arm: f"finetune@{arm}" for arm in starts}
        stages |= {TOMOGRAPHY: "probe", EXACT: "reference"}
        self.folders = {name: output_of(stage) for name, stage in stages.items()}
        runs = {name: x for name in stages if (x := read_record(self.folders[name]).run).metrics}
        self.arms = {name: run for name, run in runs.items() if name in starts}
        self.exact = runs[EXACT].metrics["test_energy"] if EXACT in runs else None
        self.observables = {
            name: files.read_json(path, Observables)
            for name in runs
            if (path := self.folders[name] / OBSERVABLES).exists()
        }
        baseline, *others = self.arms
        gaps = {name: _interval(self._chains(name) - self._chains(baseline)) for name in runs}
        steps = {arm: self._steps(arm) for arm in self.arms} if self.exact else {}
        self.comparison = Comparison(
            metric="energy",
            architecture=self.arms[baseline].params["architecture"],
            test_rows=CHAINS,
            folds=1,
            labels="all",
            baseline=baseline,
            starts={arm: starts[arm] for arm in self.arms},
            arms={arm: _result(run) for arm, run in self.arms.items()},
            differences={arm: gaps[arm] for arm in others},
            references={
                name: Reference(**dict(_result(run)), difference=gaps[name])
                for name, run in runs.items()
                if name not in starts
            },
            best=self._best(),
            steps=steps,
            step_differences={
                arm: _interval(np.subtract(steps[arm], steps[baseline])[:, None])
                for arm in others
                if steps and len(steps[arm]) > 1 and None not in steps[arm] + steps[baseline]
            },
        )

    def energies(self, arm: str) -> NDArray[Any]:
        """(seeds, steps taken so far): summed exactly, or else sampled in the last quarter."""
        curves = [seed.curves for seed in self.arms[arm].children]
        if "summed_energy" in curves[0]:
            return np.array([each["summed_energy"] for each in curves])
        sampled = np.array([each["energy"] for each in curves])
        windows = (sampled[:, step - step // 4 : step + 1] for step in range(sampled.shape[1]))
        return np.stack([window.mean(1) for window in windows], 1)

    def errors(self, arm: str) -> NDArray[Any]:
        assert self.exact
        return abs(self.energies(arm) / self.exact - 1)

    def _steps(self, arm: str) -> list[Any]:
        return [int(x.argmax()) if x.any() else None for x in self.errors(arm) <= TARGET]

    def _chains(self, name: str) -> Any:
        """The mean energy of each seed's chains."""
        return self.exact if name == EXACT else files.read_rows(self.folders[name] / SCORES)

    def _best(self) -> Best:
        """The test has no say in the choice."""
        arm, seed = min(
            ((arm, n) for arm, run in self.arms.items() for n in range(len(run.children))),
            key=lambda x: self.arms[x[0]].children[x[1]].metrics["best_validation_energy"],
        )
        path = self.folders[arm].as_posix()
        return Best(name=arm, path=path, test=_interval(self._chains(arm)[[seed]]))


def _interval(by_seed_and_chain: NDArray[Any]) -> Difference:
    return Difference.of(by_seed_and_chain, np.arange(by_seed_and_chain.shape[1]))


def _result(run: Run) -> Result:
    """A reference has one figure, as nothing about it was chosen."""
    seeds = [each.metrics for each in run.children or [run]]
    also = {k.removeprefix("test_"): v for k, v in run.metrics.items() if k.startswith("test_")}
    return Result(
        validation=Scores.of([x.get("best_validation_energy", x["test_energy"]) for x in seeds]),
        test=Scores.of([x["test_energy"] for x in seeds]),
        test_also={key: value for key, value in also.items() if key != "energy"},
    )
