"""The content of reports/comparison.json, and its wording as a table and as verdicts."""

import math
import statistics
from typing import Any, ClassVar, Self

from pydantic import BaseModel, computed_field

from dbn.metrics import METRICS, Metric
from dbn.report.statistics import highest_error, paired_interval
from dbn.settings import FROM_A_STACK

_IN_THE_MAIN_TABLE = {"r2": "R²", "recall_at_10": "recall@10"}
_TITLES = _IN_THE_MAIN_TABLE | {
    "coverage": "share within 90% intervals",
    "calibration_error": "calibration error",
}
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
    """A model's test figure less the baseline arm's, with its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, by_seed_and_row: Any, groups: Any) -> Self:
        mean, low, high = paired_interval(by_seed_and_row, groups)
        return cls(mean=mean, low=low, high=high)

    def as_score(self, metric: Metric, draws: int) -> Self:
        """For one model's own figure. Rows without a mistake have no spread, yet prove little."""
        high = max(self.high, highest_error(self.mean, draws)) if metric.is_share else self.high
        return self.model_copy(update={"low": max(self.low, 0.0), "high": min(high, metric.most)})


class Reference(Result):
    difference: Difference | None = None


class Scored(BaseModel):
    arms: dict[str, Result]
    differences: dict[str, Difference]
    references: dict[str, Reference] = {}


class Budget(Scored):
    labels: int


class Best(BaseModel):
    """The stored model that validation prefers, and its test score with a 95% interval."""

    name: str
    path: str
    test: Difference
    advice: list[str] = []


class Comparison(Scored):
    """`baseline` is the arm that gaps are measured from. An arm in `same_as` repeats another."""

    DIGITS: ClassVar[int] = 4
    metric: str
    architecture: str
    test_rows: int
    folds: int
    labels: int | str
    stratified: bool = False
    repeats: int = 1
    rectified: bool = False
    baseline: str = "pretrained"
    starts: dict[str, str] = {}
    same_as: dict[str, str] = {}
    best: Best | None = None
    by_labels: list[Budget] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def validation_score(self) -> float:
        """The baseline's, under one name whatever the metric."""
        return self.arms[self.baseline].validation.mean

    @property
    def shown(self) -> list[str]:
        return [arm for arm in self.arms if arm not in self.same_as]

    @property
    def rows(self) -> dict[str, Result]:
        return {**{arm: self.arms[arm] for arm in self.shown}, **self.references}

    @property
    def metric_name(self) -> str:
        return METRICS[self.metric].title

    @property
    def measure(self) -> str:
        return self.metric_name + " (%)" * self.is_share

    @property
    def is_share(self) -> bool:
        return METRICS[self.metric].is_share

    @property
    def higher_is_better(self) -> bool:
        return METRICS[self.metric].higher_is_better

    def figure(self, value: float, sign: str = "") -> str:
        """Shares as percentages, without the unit; others to `DIGITS` of the baseline's."""
        if self.is_share:
            return f"{100 * value:{sign}z.2f}"
        magnitude = math.floor(math.log10(abs(self.arms[self.baseline].test.mean) or 1))
        return f"{value:{sign}z.{max(0, self.DIGITS - 1 - magnitude)}f}"

    def recommendation(self) -> list[str]:
        if (best := self.best) is None:
            return []
        low, mean, high = (
            self.figure(x) + "%" * self.is_share
            for x in (best.test.low, best.test.mean, best.test.high)
        )
        return [
            f"Use {best.name}, the stored model that did best on validation. Expected "
            f"{self.metric_name} on new rows: {mean} (95%: {low} to {high}).",
            *best.advice,
        ]

    def verdicts(self) -> list[str]:
        sentences = [
            self._verdict(arm, gap) for arm, gap in self.differences.items() if arm in self.shown
        ]
        cost = METRICS[self.metric].cost
        name, best = min(self.references.items(), key=lambda entry: cost(entry[1].test.mean))
        if cost(best.test.mean) <= cost(self.arms[self.baseline].test.mean):
            unit, gap = "%" * self.is_share, best.difference
            doubt = f" (the gap is {'clear' if self.sign(gap) else 'not clear'})" if gap else ""
            sentences.append(
                f"A simpler model scores at least as well as the pretrained net: {name}, at "
                f"{self.figure(best.test.mean)}{unit}{doubt}."
            )
        return sentences

    def caveats(self) -> list[str]:
        notes = [self._coverage()]
        if any(map(self.sign, self.differences.values())):
            notes.append(
                "A gap between arms can also come from rates that suit one of them better. "
                "The command dbn tune gives each the same search."
            )
        if self.folds > 1:
            notes.append(
                f"Test figures come from {self.folds}-fold cross-validation, and the stored models "
                "are refitted on all labels. Pretraining and the encoder saw the features of those "
                "test rows, though not their labels."
            )
        notes += [f"{arm} is the same net as {twin}." for arm, twin in self.same_as.items()]
        if self.rectified and set(_OPPONENTS) <= {self.starts.get(arm, arm) for arm in self.shown}:
            notes.append(
                "This stack is rectified, so both random arms are ReLU nets and differ only in "
                "their settings: judge by the better one."
            )
        if self.labels != "all":
            notes.append(f"Each seed saw {self.labels} labels of its own, validation included.")
            notes += ["They were picked to match the shares among all labels."] * self.stratified
        return notes

    def table(self) -> list[list[str]]:
        """A header, then a row for each arm and each reference model."""
        also = [key for key in self.arms[self.baseline].test_also if key in _IN_THE_MAIN_TABLE]
        header = ["Model", f"Validation {self.measure}", f"Test {self.measure}"]
        rows = [
            [*header, *(f"Test {_TITLES[key]}" for key in also), f"Gap to {self.baseline} [95%]"]
        ]
        gaps = self.gaps()
        for name, result in self.rows.items():
            row = [name, self._scores(result.validation), self._scores(result.test)]
            row += [f"{result.test_also[key]:z.3f}" for key in also]
            rows.append([*row, gaps.get(name, "")])
        return rows

    def gaps(self) -> dict[str, str]:
        """Each model's gap to the baseline, with its interval."""
        every = self.differences | {name: x.difference for name, x in self.references.items()}
        return {name: self._gap(gap) for name, gap in every.items() if gap and name in self.rows}

    def table_of_measures(self) -> list[list[str]]:
        """A header, then every model's mean test figure under each further measure."""
        keys = [key for key in self.arms[self.baseline].test_also if key not in _IN_THE_MAIN_TABLE]
        titles = [_TITLES.get(key) or METRICS[key].title for key in keys]
        rows = (
            [name, *(f"{x.test_also.get(key, math.nan):z.4f}" for key in keys)]
            for name, x in self.rows.items()
        )
        return [["Model", *titles], *rows] if keys else []

    def table_by_labels(self) -> list[list[str]]:
        """A header, then each arm's test figure for each number of labels."""
        rows = [["Labels", *self.shown, *(f"Gap of {arm} [95%]" for arm in self.shown[1:])]]
        for budget in self.by_labels:
            tests = [self._scores(budget.arms[arm].test) for arm in self.shown]
            gaps = [self._gap(budget.differences[arm]) for arm in self.shown[1:]]
            rows.append([f"{budget.labels:,}", *tests, *gaps])
        return rows

    def _coverage(self) -> str:
        seeds = len(self.arms[self.baseline].test.seeds)
        sample = f"the sample of {self.test_rows:,} test rows"
        if self.repeats > 1:
            labels = " and draw of labels" * (self.labels != "all" or bool(self.by_labels))
            return (
                f"The 95% intervals cover {self.repeats} repeats, each with its own pretrained "
                f"stack{labels}, and {sample}."
            )
        if seeds > 1:
            return (
                f"The 95% intervals cover the {seeds} fine-tuning seeds and {sample}. The seeds "
                "share one pretrained stack, so luck in pretraining is not covered: raise repeats."
            )
        return (
            f"With one seed, the 95% intervals cover only {sample}, and no luck in training. "
            "Raise finetune.seeds or repeats before you trust a verdict."
        )

    def _gap(self, gap: Difference) -> str:
        mean, low, high = (self.figure(x, "+") for x in (gap.mean, gap.low, gap.high))
        return f"{mean} [{low}, {high}]"

    def _scores(self, scores: Scores) -> str:
        spread = f" ± {self.figure(scores.std)}" if len(set(scores.seeds)) > 1 else ""
        return self.figure(scores.mean) + spread

    def sign(self, gap: Difference) -> int:
        """1 if the baseline is clearly better, -1 if it is clearly worse."""
        least, most = sorted(map(METRICS[self.metric].cost, (gap.low, gap.high)))
        return (least > 0) - (most < 0)

    def _verdict(self, arm: str, gap: Difference) -> str:
        unit, start = "%" * self.is_share, self.starts.get(arm, arm)
        ours, theirs = (self.figure(self.arms[x].test.mean) + unit for x in (self.baseline, arm))
        subject, words = "pretraining", ("helped", "hurt", "pretrained", "without")
        if start in FROM_A_STACK:
            subject = self.baseline
            words = "did better", "did worse", f"for {subject}", f"for {arm}"
        opponent = _OPPONENTS.get(arm, arm) if start == arm else arm
        outcomes = "there is no clear difference", f"{subject} {words[0]}", f"{subject} {words[1]}"
        return (
            f"Against {opponent}, {outcomes[self.sign(gap)]}: "
            f"test {self.metric_name} {ours} {words[2]}, {theirs} {words[3]}."
        )
