"""A stack's log-likelihood at each depth, as runs to record."""

from functools import partial

import torch

from dbn.compute.noise import Noise
from dbn.compute.rows import Rows, rows_that_fit
from dbn.models.belief import Belief
from dbn.rbm.likelihood import LogPartition, log_partition, why_undefined
from dbn.settings import GenerateSettings
from dbn.stack.boltzmann import DeepMachine
from dbn.stack.bound import unnormalised_bound
from dbn.stack.model import Stack
from dbn.store.records import Run

_POSTERIOR_STEPS = 100
_ABOVE_POOLING = "a layer above pooling has no bound"


def assess(belief: Belief, held_out: Rows, settings: GenerateSettings, seed: int) -> Run:
    """The likelihood at each depth as children, and the deepest one's figures as its own."""
    runs = _likelihoods(belief.stack, belief.layer_names, held_out, settings, seed)
    if belief.machine is not None:
        runs += _machine_bounds(belief.machine, held_out, settings, seed)
    if belief.companion is not None:
        rows = held_out.then(belief.for_density)
        runs += _likelihoods(belief.density, ["companion"], rows, settings, seed)
    deepest = next((run.metrics for run in reversed(runs) if run.metrics), {})
    summary = Run(name="generate", metrics=dict(deepest), children=runs)
    summary.warnings = disagreements(runs)
    return summary


def disagreements(runs: list[Run]) -> list[str]:
    """Too few steps put AIS above reverse AIS. The other order has another cause."""
    usual: list[str] = []
    inverted: list[str] = []
    for run in runs:
        if run.params.get("doubtful"):
            is_usual = run.metrics["log_likelihood"] > run.metrics["log_likelihood_reverse"]
            (usual if is_usual else inverted).append(run.params["layer"])
    found = []
    if usual:
        found.append(
            f"AIS and reverse AIS disagree for {', '.join(usual)}, so read the two figures as "
            "a rough range. Raise generate.ais_steps to narrow it."
        )
    if inverted:
        found.append(
            f"Reverse AIS is above AIS for {', '.join(inverted)}: the model may put most of its "
            "weight where the rows are not. Trust neither figure, nor samples from it, and try "
            "`algorithm: tempering` or more generate.ais_steps."
        )
    return found


def _likelihoods(
    stack: Stack, names: list[str], held_out: Rows, settings: GenerateSettings, seed: int
) -> list[Run]:
    """For each depth, nats a held-out row: the likelihood of one layer, a bound for more."""
    stack = stack.copy(held_out.device or "cpu")
    noise = Noise(seed, "likelihood", device=held_out.device)
    visible = stack.layers[0].visible
    rows = visible.realise(held_out.take(), noise)
    runs, states, reason = [], rows, None
    for depth, (name, rbm) in enumerate(zip(names, stack.layers, strict=True), 1):
        run = Run(name=f"likelihood up to {name}", params={"layer": name})
        runs.append(run)
        reason = reason or (_ABOVE_POOLING if depth > len(stack.unpooled()) else why_undefined(rbm))
        if reason:
            run.params["method"] = f"undefined: {reason}"
            continue
        log_z = log_partition(rbm, states, settings.ais_steps, settings.ais_chains, noise)
        parts = rows.split(min(1000, rows_that_fit(stack.layers[0].hidden.size)))
        bounds = [unnormalised_bound(stack.lowest(depth), part, noise) for part in parts]
        _record(run, float(torch.cat(bounds).mean()), log_z, "lower bound, " * (depth > 1))
        if depth < len(stack.unpooled()):
            states = rbm.sample_hidden(states, noise)
    return runs


def _machine_bounds(
    machine: DeepMachine, held_out: Rows, settings: GenerateSettings, seed: int
) -> list[Run]:
    machine = machine.copy(held_out.device or "cpu")
    noise = Noise(seed, "likelihood", device=held_out.device)  # the same bits as the stack's
    rows = machine.rbm.visible.realise(held_out.take(), noise)
    starts = machine.states(rows[noise.host.permutation(len(rows))[: settings.ais_chains]], noise)
    log_z = log_partition(machine.rbm, starts, settings.ais_steps, settings.ais_chains, noise)
    annealed = partial(machine.annealed_bound, steps=_POSTERIOR_STEPS, noise=noise)
    runs = []
    for kind, bound in (("mean-field", machine.unnormalised_bound), ("annealed", annealed)):
        runs.append(Run(name=f"{kind} bound of the dbm", params={"layer": f"dbm, {kind}"}))
        score = torch.cat([bound(part) for part in rows.split(1000)]).mean()
        _record(runs[-1], float(score), log_z, f"{kind} bound, ")
    return runs


def _record(run: Run, score: float, log_z: LogPartition, kind: str) -> None:
    """`score` is the likelihood, or that `kind` of bound, before log Z is taken off."""
    run.metrics["log_likelihood"] = score - log_z.value
    run.params |= {"method": f"{kind}exact log Z", "doubtful": log_z.doubtful}
    if log_z.reverse is not None and log_z.effective_chains is not None:
        run.params["method"] = f"{kind}estimate by AIS"
        run.metrics |= {
            "log_likelihood_low": score - log_z.high,
            "log_likelihood_high": score - log_z.low,
            "log_likelihood_reverse": score - log_z.reverse,
            "effective_chains": log_z.effective_chains,
        }
