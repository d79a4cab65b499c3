"""Everything that the earlier stages left, and the comparison drawn from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dbn.models.belief import Belief
from dbn.report.comparison import Budget, Comparison, Difference, Result, Scores
from dbn.report.statistics import paired_interval
from dbn.settings import Labels
from dbn.store import files
from dbn.store.datasets import load_dataset
from dbn.store.records import Run, read_record
from dbn.study.references import score_stack
from dbn.study.scoring import Problem


@dataclass(frozen=True)
class Evidence:
    output_of: Callable[[str], Path]
    arm_names: Sequence[str]
    labels: Labels
    seed: int

    @cached_property
    def problem(self) -> Problem:
        return Problem(load_dataset(self.output_of("prepare")))

    @cached_property
    def belief(self) -> Belief:
        return Belief.load(self.output_of("generate"))

    @cached_property
    def arms(self) -> dict[str, Run]:
        return {arm: self.run(f"finetune@{arm}") for arm in self.arm_names}

    def run(self, stage: str) -> Run:
        return read_record(self.output_of(stage)).run

    def arm_folder(self, arm: str) -> Path:
        return self.output_of(f"finetune@{arm}")

    @cached_property
    def comparison(self) -> Comparison:
        dataset, metric = self.problem.dataset, self.problem.task.metric
        tested = np.concatenate([fold.test for fold in dataset.folds()])
        scores = {
            arm: files.read_rows(self.arm_folder(arm) / "test_scores.npy") for arm in self.arms
        }
        ours = scores.pop("pretrained")
        differences = [
            {
                arm: Difference.of(*paired_interval(theirs[n] - ours[n], dataset.groups[tested]))
                for arm, theirs in scores.items()
            }
            for n in range(len(ours))
        ]
        target = dataset.info.target
        spread = float(dataset.targets[tested].std()) * target.scale if metric == "rmse" else 0
        references = self.run("reference").children + score_stack(self.problem, self.belief.stack)

        def result(runs: list[Run]) -> Result:
            validation, test = (
                Scores.of([run.metrics[f"{part}_{metric}"] for run in runs])
                for part in ("best_validation", "test")
            )
            also = {
                key.removeprefix("test_"): np.mean([run.metrics[key] for run in runs])
                for key in runs[0].metrics
                if key.startswith("test_") and key != f"test_{metric}"
            }
            if spread > 0:
                also["r2"] = 1 - np.mean(np.square(test.seeds)) / spread**2
            return Result(validation=validation, test=test, test_also=also)

        return Comparison(
            metric=metric,
            architecture=self.belief.stack.architecture(),
            test_rows=len(tested),
            folds=dataset.info.folds,
            labels=self.labels if target.supervised else "all",
            rectified=all(rbm.hidden.kind == "rectified" for rbm in self.belief.stack.layers),
            arms={arm: result(run.children) for arm, run in self.arms.items()},
            differences=differences[-1],
            by_labels=self._by_labels(differences),
            references={run.name: result([run]) for run in references},
        )

    def _by_labels(self, differences: list[dict[str, Difference]]) -> list[Budget]:
        metric = self.problem.task.metric
        validation, test = f"best_validation_{metric}", f"test_{metric}"
        counts = self.arms["pretrained"].by_labels.get(test, {})
        return [
            Budget(
                labels=labels,
                arms={
                    arm: Result(
                        validation=Scores.of(run.by_labels[validation][labels]),
                        test=Scores.of(run.by_labels[test][labels]),
                    )
                    for arm, run in self.arms.items()
                },
                differences=gaps,
            )
            for labels, gaps in zip(counts, differences, strict=False)
        ]
