"""Everything that the earlier stages left, and the comparison drawn from it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dbn.learners.problem import Problem
from dbn.metrics import METRICS
from dbn.models.belief import Belief
from dbn.models.predictor import Predictor
from dbn.report.comparison import Best, Budget, Comparison, Difference, Reference, Result, Scores
from dbn.store import files
from dbn.store.records import FINDINGS, SCORES, Run, read_record
from dbn.tasks.base import Task


class Evidence:
    """The first of `starts` is the baseline. `arms` leaves out those that repeat another,
    and `models` has the folder of each arm or reference that stored one."""

    def __init__(
        self, output_of: Callable[[str], Path], starts: dict[str, str], problem: Problem[Task]
    ) -> None:
        self.output_of, self.problem, self.task = output_of, problem, problem.task
        budgets, self.seed = problem.trials, problem.trials.seeds[0]
        self.belief = Belief.load(output_of("generate"))
        records = {arm: read_record(output_of(f"finetune@{arm}")) for arm in starts}
        self.every_arm = {arm: record.run for arm, record in records.items()}
        first_with = {records[arm].content_hash: arm for arm in reversed(starts)}
        twins = {arm: first_with[record.content_hash] for arm, record in records.items()}
        self.arms = {arm: run for arm, run in self.every_arm.items() if twins[arm] == arm}

        folders = {arm: output_of(f"finetune@{arm}") for arm in starts}
        self.models = {arm: folders[arm] for arm in self.arms}
        self.scores = {arm: files.read_rows(folder / SCORES) for arm, folder in folders.items()}
        self.references: dict[str, Run] = {}
        for stage in ("reference", "probe"):
            scores = files.read_rows(output_of(stage) / SCORES)
            for run, rows in zip(self.run(stage).children, scores, strict=True):
                self.references[run.name], self.scores[run.name] = run, rows
                if stored := run.params.get("model"):
                    self.models[run.name] = output_of(stage) / stored

        tested = np.concatenate([fold.test for fold in self.problem.folds()])
        self.groups = self.problem.dataset.groups[tested]
        counts = [self.problem.label_count(labels) for labels in budgets.labels]
        scored = [self._scored(number, count) for number, count in enumerate(counts)]
        self.comparison = Comparison(
            metric=self.task.metric,
            architecture=self.belief.stack.architecture(),
            test_rows=len(tested),
            folds=self.problem.dataset.info.folds,
            labels=budgets.labels[-1] if self.task.supervised else "all",
            stratified=budgets.stratified,
            repeats=budgets.repeats,
            rectified=all(rbm.hidden.rectifies for rbm in self.belief.stack.layers),
            baseline=next(iter(starts)),
            starts=starts,
            same_as={arm: twin for arm, twin in twins.items() if twin != arm},
            best=self._best(scored[-1]),
            by_labels=scored if len(scored) > 1 else [],
            **{key: getattr(scored[-1], key) for key in ("arms", "differences", "references")},
        )

    def run(self, stage: str) -> Run:
        return read_record(self.output_of(stage)).run

    def findings(self, folder: Path) -> dict[str, Any]:
        with np.load(folder / FINDINGS) as arrays:
            return dict(arrays)

    def _interval(self, scores: Any) -> Difference:
        """Seeds that share a stack are not independent, so with repeats each repeat counts once."""
        if (repeats := self.problem.trials.repeats) > 1:
            scores = scores.reshape(repeats, -1, scores.shape[1]).mean(1)
        return Difference.of(scores, self.groups)

    def _best(self, scored: Budget) -> Best:
        """The earlier of two that tie. Test rows have no say in the choice."""
        results = {**scored.arms, **scored.references}
        name = min(self.models, key=lambda name: self.task.cost(results[name].validation.mean))
        draws = len(np.unique(self.groups))
        test = self._interval(self.scores[name][-1]).as_score(METRICS[self.task.metric], draws)
        advice = Predictor.load(folder := self.models[name]).task.advice(self.findings(folder))
        return Best(name=name, path=folder.as_posix(), test=test, advice=advice)

    def _scored(self, number: int, labels: int) -> Budget:
        """Every model under one budget, each paired with the baseline row by row."""
        metric = self.task.metric

        def gap(theirs: Any) -> Difference:
            return self._interval(theirs[number] - ours[number])

        def by_seed(run: Run, key: str) -> Scores:
            last = [seed.metrics[key] for seed in run.children]
            return Scores.of(run.by_labels[key][labels] if run.by_labels else last)

        def result(run: Run) -> Result:
            validation, test = (by_seed(run, f"{x}_{metric}") for x in ("best_validation", "test"))
            also = {k.removeprefix("test_"): v for k, v in run.metrics.items() if "test_" in k}
            also = {k: v for k, v in also.items() if k != metric and number == len(ours) - 1}
            return Result(validation=validation, test=test, test_also=also)

        baseline, *others = self.every_arm
        ours = self.scores[baseline]
        return Budget(
            labels=labels,
            arms={arm: result(run) for arm, run in self.every_arm.items()},
            differences={arm: gap(self.scores[arm]) for arm in others},
            references={
                name: Reference(**dict(result(run)), difference=gap(self.scores[name]))
                for name, run in self.references.items()
            },
        )
