"""A search for layer sizes and each arm's rates, on validation rows alone.

Every finished trial is a record on disk. A search that was stopped reads them back, and goes on as
if it had not been.
"""

import hashlib
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import create_trial

from dbn.errors import DivergenceError
from dbn.project.graph import output_of
from dbn.project.params import ArmParams, Params
from dbn.project.plan import make_plans, with_code
from dbn.project.stage import SCRATCH
from dbn.settings import MAX_UNITS
from dbn.stack.blueprint import architecture
from dbn.store import files
from dbn.store.datasets import load_dataset
from dbn.store.records import RECORD, Record, Run, read_record, record_key
from dbn.studies.workbench import Workbench
from dbn.tasks.base import problem_of
from dbn.tracking.sync import track

WIDTHS = (1.0, 0.5, 2.0)  # factors on every layer's size
_RATE_RANGE = 10.0
_MOST_DROPOUT = 0.5
_RANDOM_TRIALS = 6


@dataclass(frozen=True)
class Trial:
    """`score` is None if training diverged."""

    arm: str
    width: float
    learning_rate: float
    dropout: float
    score: float | None = None


class Search:
    """The arms share their layers, so each takes the widths in turn; Optuna picks the rest."""

    def __init__(self, params: Params) -> None:
        dataset = load_dataset(output_of("prepare"))
        self.params, self.bench = params, Workbench(dataset)
        self.problem = problem_of(dataset, params.trials)
        self.key = f"best_validation_{self.problem.task.metric}"
        # An autoencoder's code keeps its size: a wider one would always win.
        chain = params.chain(params.top)
        self.resized = chain[:-1] if self.problem.task.top_units != "auto" else chain
        self.widths = WIDTHS if self.resized else WIDTHS[:1]
        plans = [with_code(plan) for plan in make_plans(params) if "@" in plan.stage]
        identity = hashlib.sha256(f"{plans}{record_key(output_of('prepare'))}".encode())
        self.folder = SCRATCH / "tune" / identity.hexdigest()[:16]

    def run(self, count: int) -> Iterator[Trial]:
        """Round by round, so that the arms have had equal budgets whenever it is stopped."""
        done: list[Trial] = []
        for number in range(count):
            for arm in self.params.starts:
                folder = self.folder / f"{arm}-{number + 1}"
                if not (folder / RECORD).exists():
                    self._record(self._proposal(arm, [x for x in done if x.arm == arm]), folder)
                folders = {"prepare": output_of("prepare"), "trial": folder}
                track(Path.cwd(), ["trial"], folders.__getitem__)
                run = read_record(folder).run
                chosen = {key: x for key, x in run.params.items() if key != "architecture"}
                done.append(Trial(**chosen, score=run.metrics.get(self.key)))
                yield done[-1]

    def cost(self, trial: Trial) -> float:
        return math.inf if trial.score is None else self.problem.task.cost(trial.score)

    def best(self, trials: list[Trial]) -> list[Trial]:
        """Each arm's, at the width at which any arm did best."""
        width = min(trials, key=self.cost).width
        alike = [trial for trial in trials if trial.width == width]
        return [min((x for x in alike if x.arm == a), key=self.cost) for a in self.params.starts]

    def params_for(self, trial: Trial) -> Params:
        layers = dict(self.params.layers)
        for name in self.resized:
            size = min(math.ceil(layers[name].size * trial.width), MAX_UNITS)
            layers[name] = layers[name].model_copy(update={layers[name].size_key: size})
        rates = {"learning_rate": trial.learning_rate, "dropout": trial.dropout}
        arm = (self.params.arms.get(trial.arm) or ArmParams()).model_copy(update=rates)
        arms = self.params.arms | {trial.arm: arm}
        return self.params.model_copy(update={"layers": layers, "arms": arms})

    def as_yaml(self, best: list[Trial]) -> str:
        layers = self.params_for(best[0]).layers
        lines = [f"  {name}:\n    {x.size_key}: {x.size}" for name, x in layers.items()]
        lines += ["arms:"] + [
            f"  {x.arm}:  # {self.key} {x.score:.4g}\n"
            f"    learning_rate: {x.learning_rate}\n    dropout: {x.dropout}"
            for x in best
        ]
        return "\n".join(["layers:", *lines])

    def _proposal(self, arm: str, earlier: list[Trial]) -> Trial:
        """The first trial at each width has the arm's present settings."""
        settings = self.params.finetune_for(arm)
        width = self.widths[len(earlier) % len(self.widths)]
        rate, dropout = statistics.median_low(settings.rates), settings.dropout
        if dropout == "auto":
            dropout = self.problem.task.dropout(self.problem.task.encoder.layout)[1]
        if len(earlier) < len(self.widths):
            return Trial(arm, width, rate, dropout)
        low, high = _rounded(rate / _RATE_RANGE), _rounded(rate * _RATE_RANGE)
        space: dict[str, BaseDistribution] = {
            "width": CategoricalDistribution(self.widths),
            "learning_rate": FloatDistribution(low, high, log=True),
            "dropout": FloatDistribution(0.0, max(dropout, _MOST_DROPOUT)),
        }
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = (self.params.seed + len(earlier)) % 2**32
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        study = optuna.create_study(sampler=sampler)
        for trial in earlier:
            known = {key: getattr(trial, key) for key in space}
            study.add_trial(create_trial(params=known, distributions=space, value=self.cost(trial)))
        study.enqueue_trial({"width": width})
        asked = study.ask(space).params
        dropout = math.floor(100 * asked["dropout"]) / 100
        return Trial(arm, width, _rounded(asked["learning_rate"]), dropout)

    def _record(self, trial: Trial, folder: Path) -> None:
        """The first seed's labels alone are used, so that a search stays within a label budget."""
        params, problem = self.params_for(trial), self.problem
        arm = self.bench.arm(params, trial.arm)  # a stack that diverges is no fault of the trial's
        run = Run(name=f"tune {folder.name}", params={"architecture": architecture(arm.blueprint)})
        run.params |= {key: value for key, value in vars(trial).items() if key != "score"}
        try:
            folds = problem.folds(params.trials.labels[-1], params.seed)
            fits = (arm.fit(problem.fit(fold, params.seed)) for fold in folds)
            run.metrics[self.key] = statistics.fmean(fitted.validation for fitted in fits)
        except DivergenceError as error:
            run.warnings.append(str(error))
        data = output_of("prepare")
        record = Record(
            stage="tune",
            run=run,
            built_on={"prepare": record_key(data)},
            content_hash=self.folder.name,
            data_hash=read_record(data).data_hash,
        )
        folder.mkdir(parents=True, exist_ok=True)
        files.write_json(folder / RECORD, record)


def _rounded(rate: float) -> float:
    return float(f"{rate:.2g}")
