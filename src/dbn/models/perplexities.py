"""Held-out perplexity of a replicated softmax RBM, beside the unigram model's."""

import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.rbm import lengths as by_length
from dbn.rbm.model import RBM
from dbn.settings import GenerateSettings
from dbn.store.records import Run

AVERAGES = {"documents": "mean over documents", "words": "mean over words"}
_REVERSE_CHAINS = 4  # for each forward one
_DISAGREEMENT = 0.05


def assess(
    rbm: RBM, unigram: Tensor, parts: dict[str, Rows], settings: GenerateSettings, seed: int
) -> Run:
    """A child for each model and method, with figures for each part. Reverse AIS is run on a
    sample of the last part, whose mean excess a word then corrects the figures of AIS."""
    noise, runs = Noise(seed, "perplexity"), []
    *_, (last, documents) = parts.items()
    found = {part: _read(rbm, unigram, rows) for part, rows in parts.items()}
    lengths = torch.cat([x[:, 0] for x in found.values()])

    def add(name: str, logs: dict[str, Tensor], excess: tuple[float, float] = (0, 0)) -> None:
        runs.append(run := Run(name=name))
        for part, values in logs.items():
            losses = zip(AVERAGES, _losses(values, found[part][:, 0]), excess, strict=True)
            run.metrics |= {f"{part}_perplexity_by_{x}": float((a + b).exp()) for x, a, b in losses}

    add("unigram", {part: x[:, 1] for part, x in found.items()})
    if rbm.hidden.binary and len(found[last]):
        is_small = rbm.hidden.size <= by_length.MAX_ENUMERATED_UNITS
        steps, chains = settings.ais_steps, settings.ais_chains
        log_z = (
            by_length.exact(rbm, lengths)
            if is_small
            else by_length.ais(rbm, lengths, steps, chains, noise)
        )
        each = log_z.split(list(map(len, found.values())))
        logs = {part: x[:, 2] - z for (part, x), z in zip(found.items(), each, strict=True)}
        add("replicated softmax, " + ("exact" if is_small else "AIS"), logs)
        if not is_small:
            drawn = noise.host.permutation(len(documents))[: _REVERSE_CHAINS * chains]
            reverse = by_length.reverse_ais(rbm, documents.take(drawn), lengths, steps, noise)
            first, second = map(float, _losses(each[-1][drawn] - reverse, found[last][drawn, 0]))
            add("replicated softmax, reverse AIS", {last: logs[last]}, (first, second))
    summary = Run(name="generate", metrics=dict(runs[:2][-1].metrics), children=runs)
    figures = [run.metrics[f"{last}_perplexity_by_documents"] for run in runs[1:]]
    if figures and max(figures) > (1 + _DISAGREEMENT) * min(figures):
        summary.warnings.append(
            "AIS and reverse AIS disagree on the perplexity, so trust the higher figure. Set "
            "`algorithm: pcd` for the first layer, or raise its epochs or generate.ais_steps."
        )
    return summary


def _read(rbm: RBM, unigram: Tensor, rows: Rows) -> Tensor:
    """For each document its length, its unigram log-probability, and its log p + log Z."""
    columns = ([x.sum(1), x @ unigram, -rbm.free_energy(x)] for x in rows.chunks())
    return torch.cat([torch.stack(three, 1) for three in columns]).double()


def _losses(logs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Nats a word, by each of the averages. Empty documents count in neither."""
    logs, lengths = logs[lengths > 0], lengths[lengths > 0]
    return -(logs / lengths).sum() / max(1, len(logs)), -logs.sum() / lengths.sum().clamp(min=1)
