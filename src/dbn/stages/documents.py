"""What `generate` makes of documents: perplexities and topics, in place of samples."""

from dataclasses import replace
from typing import Any

from dbn.compute.rows import Rows
from dbn.data.counts import counts_of, log_shares
from dbn.learners.problem import Problem
from dbn.models import topics
from dbn.models.belief import Belief
from dbn.models.perplexities import AVERAGES, assess
from dbn.project.plan import GeneratePlan
from dbn.project.stage import Stage
from dbn.store.records import Run

_MOST_SCORED = 10_000


def generate(
    stage: Stage, plan: GeneratePlan, belief: Belief, problem: Problem[Any], words: list[str]
) -> Run:
    rbm, train, info = belief.stack.layers[0], problem.training_rows, problem.dataset.info
    counts = counts_of(train)
    telling = topics.telling_words(topics.codes(rbm, counts), counts)
    replace(belief, topics=[[words[n] for n in own] for own in telling]).save(stage.out)
    if plan.generate is None:
        return Run(name="generate")
    held_out = {"validation": info.validation, "test": info.test}
    parts = {
        name: Rows.of(problem.dataset.rows).subset(part).spread(_MOST_SCORED)
        for name, part in (held_out if info.holds_out_rows else {"training": info.train}).items()
    }
    result = assess(rbm, log_shares(train), parts, plan.generate, plan.seed)
    result.params = plan.generate.model_dump(include={"ais_steps", "ais_chains"})
    *_, part = parts
    for run in result.children:
        figures = (
            f"{run.metrics[f'{part}_perplexity_by_{x}']:,.0f} ({y})" for x, y in AVERAGES.items()
        )
        print(f"{part.capitalize()} perplexity of {run.name}: {', '.join(figures)}")
    return result
