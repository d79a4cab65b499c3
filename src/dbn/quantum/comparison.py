"""comparison.json for a ground state, and its wording."""

import statistics
from typing import ClassVar

from dbn.quantum.plan import EXACT
from dbn.report import comparison
from dbn.report.comparison import Difference, Result
from dbn.settings import PRETRAINED

TARGET = 1e-3
_MAIN_FIGURES = {"relative_error": ("Relative error", ".1e"), "fidelity": ("Fidelity", ".5f")}
_OTHER_FIGURES = {
    "error_bar": ("Error bar", ".1e"),
    "autocorrelation_time": ("Autocorrelation time", ".1f"),
    "variance": ("Variance", ".1e"),
    "v_score": ("V-score", ".1e"),
    "magnetisation": ("Magnetisation", "z.3f"),
    "absolute_magnetisation": ("Absolute", ".3f"),
}


class Comparison(comparison.Comparison):
    """`steps` has, for each seed, those that it took to a relative error of TARGET, if it got
    there. `step_differences` are another arm's less the baseline's. Test rows are chains."""

    DIGITS: ClassVar[int] = 7
    steps: dict[str, list[int | None]] = {}
    step_differences: dict[str, Difference] = {}

    def verdicts(self) -> list[str]:
        if self.starts[self.baseline] != PRETRAINED:
            return ["There are no measurements to pretrain on, so only random starts ran."]
        sentences = [self._verdict(arm, gap) for arm, gap in self.differences.items()]
        return sentences + [self._race(arm) for arm in self.differences if self.steps]

    def recommendation(self) -> list[str]:
        assert self.best is not None
        mean, low, high = (self.figure(value) for _, value in self.best.test)
        return [
            f"Use {self.best.name}, the stored state with the lowest energy in its last steps. "
            f"Sampled afresh, its energy is {mean} (95%: {low} to {high})."
        ]

    def caveats(self) -> list[str]:
        seeds, chains = len(self.arms[self.baseline].test.seeds), self.test_rows
        covered = f"{seeds} seeds and" if seeds > 1 else "no luck in training, with one seed: only"
        notes = [f"The 95% intervals cover {covered} the noise of {chains} independent chains."]
        if self.starts[self.baseline] == PRETRAINED:
            notes.append(
                "All seeds share one set of measurements and one pretrained state; a new seed in "
                "params.yaml gives another. The steps do not count the work of pretraining."
            )
        if any(map(self.sign, self.differences.values())):
            notes.append("A gap can also come from a rate that suits one arm better: try others.")
        return notes

    def table(self) -> list[list[str]]:
        """A header, then a row for each arm and each reference."""
        titles, *figures = self._figures(_MAIN_FIGURES)
        rows = [["Model", "Energy", *titles, f"Gap to {self.baseline} [95%]"]]
        for (name, result), own in zip(self.rows.items(), figures, strict=True):
            rows.append([name, self._scores(result.test), *own, self.gaps().get(name, "")])
        return rows

    def table_of_measures(self) -> list[list[str]]:
        rows = zip(["Model", *self.rows], self._figures(_OTHER_FIGURES), strict=True)
        return [[name, *figures] for name, figures in rows if name != EXACT or any(figures)]

    def _figures(self, wanted: dict[str, tuple[str, str]]) -> list[list[str]]:
        keys = [key for key in wanted if key in self.arms[self.baseline].test_also]

        def cells(result: Result) -> list[str]:
            also = result.test_also
            return [format(also[key], wanted[key][1]) if key in also else "" for key in keys]

        return [[wanted[key][0] for key in keys], *map(cells, self.rows.values())]

    def _race(self, arm: str) -> str:
        def took(name: str) -> str:
            steps = [count for count in self.steps[name] if count is not None]
            if missed := len(self.steps[name]) - len(steps):
                return f"{name} did not get there with {missed} of {len(self.steps[name])} seeds"
            return f"{name} took {statistics.fmean(steps):.1f} steps"

        gap = self.step_differences.get(arm)
        interval = (
            f" (gap {gap.mean:+.1f}, 95%: {gap.low:+z.1f} to {gap.high:+z.1f})" if gap else ""
        )
        return f"To a relative error of {TARGET:g}, {took(self.baseline)}; {took(arm)}{interval}."
