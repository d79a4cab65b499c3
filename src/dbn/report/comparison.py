"""The content of reports/comparison.json, and its wording as a table and as verdicts."""

import math
import statistics
from typing import Self

from pydantic import BaseModel

from dbn.metrics import METRICS

_SIDE_TITLES = {"r2": "R²", "recall_at_10": "recall@10"}
_OPPONENTS = {"random": "the same net with random weights", "random_relu": "a random ReLU net"}


class Scores(BaseModel):
    mean: float
    std: float
    seeds: list[float]

    @classmethod
    def of(cls, seeds: list[float]) -> Self:
        spread = statistics.stdev(seeds) if len(seeds) > 1 else 0.0
        return cls(mean=statistics.fmean(seeds), std=spread, seeds=seeds)


class Result(BaseModel):
    validation: Scores
    test: Scores
    test_also: dict[str, float] = {}


class Difference(BaseModel):
    """An arm's test figure less the pretrained arm's, with its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, mean: float, low: float, high: float) -> Self:
        return cls(mean=mean, low=low, high=high)


class Budget(BaseModel):
    labels: int
    arms: dict[str, Result]
    differences: dict[str, Difference]


class Comparison(BaseModel):
    metric: str
    architecture: str
    test_rows: int
    folds: int
    labels: int | str
    rectified: bool = False
    arms: dict[str, Result]
    differences: dict[str, Difference]
    references: dict[str, Result]
    by_labels: list[Budget] = []

    @property
    def metric_name(self) -> str:
        return METRICS[self.metric].title

    @property
    def is_share(self) -> bool:
        return METRICS[self.metric].is_share

    @property
    def higher_is_better(self) -> bool:
        return METRICS[self.metric].higher_is_better

    def figure(self, value: float, sign: str = "") -> str:
        """Shares as percentages, without the unit; others to the pretrained arm's four digits."""
        if self.is_share:
            return f"{100 * value:{sign}z.2f}"
        magnitude = math.floor(math.log10(self.arms["pretrained"].test.mean or 1))
        return f"{value:{sign}z.{max(0, 3 - magnitude)}f}"

    def verdicts(self) -> list[str]:
        sentences = [self._verdict(arm, gap) for arm, gap in self.differences.items()]
        cost = METRICS[self.metric].cost
        name, best = min(self.references.items(), key=lambda entry: cost(entry[1].test.mean))
        if cost(best.test.mean) <= cost(self.arms["pretrained"].test.mean):
            unit = "%" * self.is_share
            sentences.append(
                f"A simpler model scores at least as well as the pretrained net: {name}, at "
                f"{self.figure(best.test.mean)}{unit} (its uncertainty is not assessed)."
            )
        return sentences

    def caveats(self) -> list[str]:
        seeds = len(self.arms["pretrained"].test.seeds)
        notes = [
            f"The 95% intervals cover the {seeds} fine-tuning seeds and the sample of "
            f"{self.test_rows:,} test rows. The seeds share one pretrained stack, so luck in "
            "pretraining is not covered."
            if seeds > 1
            else f"With one seed, the 95% intervals cover only the sample of {self.test_rows:,} "
            "test rows, and no luck in training. Raise finetune.seeds before you trust a verdict."
        ]
        if self.folds > 1:
            notes.append(
                f"Test figures come from {self.folds}-fold cross-validation, and the stored models "
                "are refitted on all labels. Pretraining and the encoder saw the features of those "
                "test rows, though not their labels."
            )
        if self.rectified:
            notes.append(
                "This stack is rectified, so both random arms are ReLU nets and differ only in "
                "their settings: judge by the better one."
            )
        if self.labels != "all":
            notes.append(f"Each seed saw {self.labels} labels of its own, validation included.")
        return notes

    def table(self) -> list[list[str]]:
        """A header, then a row for each arm and each reference model."""
        measure = self.metric_name + " (%)" * self.is_share
        also = [f"Test {_SIDE_TITLES[key]}" for key in self.arms["pretrained"].test_also]
        header = ["Model", f"Validation {measure}", f"Test {measure}"]
        rows = [[*header, *also, "Gap to pretrained [95%]"]]
        for name, result in (self.arms | self.references).items():
            row = [name, self._scores(result.validation), self._scores(result.test)]
            row += [f"{value:z.3f}" for value in result.test_also.values()]
            gap = self.differences.get(name)
            rows.append([*row, self._gap(gap) if gap else ""])
        return rows

    def table_by_labels(self) -> list[list[str]]:
        """A header, then each arm's test figure for each number of labels."""
        rows = [["Labels", *self.arms, *(f"Gap of {arm} [95%]" for arm in self.differences)]]
        for budget in self.by_labels:
            tests = [self._scores(result.test) for result in budget.arms.values()]
            rows.append(
                [f"{budget.labels:,}", *tests, *map(self._gap, budget.differences.values())]
            )
        return rows

    def _gap(self, gap: Difference) -> str:
        mean, low, high = (self.figure(x, "+") for x in (gap.mean, gap.low, gap.high))
        return f"{mean} [{low}, {high}]"

    def _scores(self, scores: Scores) -> str:
        spread = f" ± {self.figure(scores.std)}" if len(scores.seeds) > 1 else ""
        return self.figure(scores.mean) + spread

    def _verdict(self, arm: str, gap: Difference) -> str:
        least, most = sorted(map(METRICS[self.metric].cost, (gap.low, gap.high)))
        outcome = (
            "pretraining helped"
            if least > 0
            else "pretraining hurt"
            if most < 0
            else "there is no clear difference"
        )
        ours, theirs = (
            self.figure(self.arms[name].test.mean) + "%" * self.is_share
            for name in ("pretrained", arm)
        )
        return (
            f"Against {_OPPONENTS[arm]}, {outcome}: test {self.metric_name} {ours} pretrained, "
            f"{theirs} without."
        )
