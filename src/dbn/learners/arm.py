"""An arm: a net with some start, trained by backprop."""

from dataclasses import dataclass
from itertools import islice
from threading import Lock

from dbn import console
from dbn.compute.devices import Compute
from dbn.errors import DBNError, DivergenceError
from dbn.finetune.objective import Objective
from dbn.finetune.selftraining import SelfTrainer
from dbn.finetune.starts import Start, network_for
from dbn.finetune.trainer import Finetuner
from dbn.learners.base import Fit, Fitted
from dbn.rbm.units.layout import make_units
from dbn.settings import FinetuneSettings
from dbn.stack.blueprint import Blueprint
from dbn.stack.model import Stack
from dbn.store.records import as_curves
from dbn.training.trainer import Train, quietly

_WEIGHTS_SIDE_BY_SIDE = range(200_000, 10_000_000)  # several of a larger net may not fit in memory
_GLOBAL_GENERATOR = Lock()  # torch's, which a start may draw from


@dataclass
class Arm:
    """Only a pretrained start uses `stack`."""

    start: Start
    stack: Stack
    blueprint: Blueprint
    settings: FinetuneSettings
    compute: Compute
    train: Train = quietly
    seeded: bool = True

    @property
    def shares_cores(self) -> bool:
        """Smaller nets spend their time in Python, and convolutions share the cores well."""
        if any(sides.coupling.geometry for sides in self.blueprint):
            return False
        weights = sum(
            make_units(x.visible).size * make_units(x.hidden).size for x in self.blueprint
        )
        return self.compute.fuses and weights in _WEIGHTS_SIDE_BY_SIDE

    def resolved(self, task: Objective) -> FinetuneSettings:
        usual = task.dropout(self.blueprint[0].visible)
        rates = zip(("input_dropout", "dropout"), usual, strict=True)
        automatic = {name: rate for name, rate in rates if getattr(self.settings, name) == "auto"}
        return self.settings.model_copy(update=automatic)

    def fit(self, fit: Fit) -> Fitted:
        """Every fit chooses its own rate, so that no other fold's or seed's labels inform it."""
        if fit.choices:
            tuner = self._tuner(fit, fit.choices["best_learning_rate"], "The refit")
            list(islice(tuner.run(), round(fit.choices["best_epoch"])))
            return fit.fitted(fit.task.model(network := tuner.best.copy()), network=network)
        rates, best = self.settings.rates, None
        for rate in rates:
            title = fit.title + f", rate {rate}" * (len(rates) > 1)
            try:
                self.train(tuner := self._tuner(fit, rate, title), title)
            except DivergenceError:
                if best is None:
                    raise
                console.warn(f"{title} diverged, so this rate and higher ones are passed over.")
                break
            network, curves = tuner.best.copy(), as_curves(tuner.history)
            score = tuner.history[tuner.best_epoch].get("validation", float("nan"))
            choices = {"best_epoch": tuner.best_epoch + 1, "best_learning_rate": rate}
            if fit.validation:
                curves[f"validation_{fit.task.metric}"] = curves.pop("validation")
            fitted = Fitted(fit.task.model(network), score, curves, choices, network)
            best = fit.best([best or fitted, fitted])
        assert best is not None
        return best

    def _tuner(self, fit: Fit, rate: float, title: str) -> Finetuner:
        task, examples = fit.task, (fit.train, fit.validation)
        settings = self.resolved(task).model_copy(update={"learning_rate": rate})
        with _GLOBAL_GENERATOR:
            network = network_for(self.start, self.stack, self.blueprint, task, fit.seed)
        if settings.zero_head and task.supervised:
            network.layers[-1].get_parameter("0.weight").detach().zero_()
        arguments = network, task, examples, settings, fit.seed, self.compute, title or "The net"
        if settings.self_training and not task.has_classes:
            raise DBNError("self_training needs classes, and this data has none. Remove it.")
        return (
            SelfTrainer(fit.pool, *arguments) if settings.self_training else Finetuner(*arguments)
        )
