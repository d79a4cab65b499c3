"""The comparisons of many tables as one: the content of suite.json, and its table."""

import re
import statistics
from typing import Self

from pydantic import BaseModel

from dbn.metrics import METRICS
from dbn.report.comparison import Comparison, Difference, Scored
from dbn.settings import FROM_A_STACK, Labels, fewest_first

BEST_RANDOM = "best random arm"


class Entry(BaseModel):
    """One table at one budget. `signs` are 1 where the baseline is clearly ahead, -1 if behind."""

    table: str
    labels: Labels
    metric: str
    scores: dict[str, float]
    gaps: dict[str, Difference]
    signs: dict[str, int]

    @classmethod
    def of(cls, table: str, labels: Labels, comparison: Comparison, scored: Scored) -> Self:
        references = {
            name.partition(" on ")[0]: result  # boosting, be it on columns or on components
            for name, result in scored.references.items()
            if name != "constant guess"
        }
        scores = {name: result.test.mean for name, result in (scored.arms | references).items()}
        gaps = scored.differences | {n: x.difference for n, x in references.items() if x.difference}
        cost = METRICS[comparison.metric].cost
        if random := [arm for arm, start in comparison.starts.items() if start not in FROM_A_STACK]:
            gaps[BEST_RANDOM] = gaps[min(random, key=lambda arm: cost(scores[arm]))]
        signs = {name: comparison.sign(gap) for name, gap in gaps.items()}
        return cls(
            table=table,
            labels=labels,
            metric=comparison.metric,
            scores=scores,
            gaps=gaps,
            signs=signs,
        )

    def rank(self, model: str, among: list[str]) -> float:
        """1 is the best. Models that tie share their places."""
        costs = [METRICS[self.metric].cost(self.scores[name]) for name in among]
        own = costs[among.index(model)]
        return sum(cost < own for cost in costs) + (costs.count(own) + 1) / 2


class Standing(BaseModel):
    """A model at one budget, and the baseline's wins, ties and losses against it."""

    labels: Labels
    model: str
    ranks: list[float]
    mean_rank: float | None
    record: tuple[int, int, int] | None

    @property
    def record_text(self) -> str:
        return " / ".join(map(str, self.record or ()))


class Suite(BaseModel):
    repeats: int
    standings: list[Standing]
    entries: list[Entry]

    @classmethod
    def of(cls, entries: list[Entry], repeats: int) -> Self:
        standings = []
        for labels in fewest_first(entry.labels for entry in entries):
            alike = [entry for entry in entries if entry.labels == labels]
            models = [name for name in alike[0].scores if all(name in x.scores for x in alike)]
            ranks = {name: [entry.rank(name, models) for entry in alike] for name in models}
            for name in [*sorted(models, key=lambda name: sum(ranks[name])), BEST_RANDOM]:
                signs = [entry.signs[name] for entry in alike if name in entry.signs]
                standings.append(
                    Standing(
                        labels=labels,
                        model=name,
                        ranks=ranks.get(name, []),
                        mean_rank=statistics.fmean(ranks[name]) if name in ranks else None,
                        record=(signs.count(1), signs.count(0), signs.count(-1)) if signs else None,
                    )
                )
        return cls(repeats=repeats, standings=standings, entries=entries)

    def table(self, with_scores: bool = True) -> list[list[str]]:
        metrics = {entry.table: entry.metric for entry in self.entries if with_scores}
        scores = {(x.table, x.labels, n): s for x in self.entries for n, s in x.scores.items()}
        titles = [f"{table} ({METRICS[metric].title})" for table, metric in metrics.items()]
        rows = [["Model", "Labels", "Mean rank", "Pretrained wins / ties / loses", *titles]]
        for line in self.standings:
            own = (scores.get((table, line.labels, line.model)) for table in metrics)
            rank = f"{line.mean_rank:.2f}" if line.mean_rank else ""
            figures = ("" if score is None else f"{score:#.4g}" for score in own)
            rows.append([line.model, str(line.labels), rank, line.record_text, *figures])
        return rows

    def note(self) -> str:
        return (
            f"Scores are on test rows, as means of {self.repeats} repeat(s). Rank 1 is the best. A "
            "table is a win or a loss for the pretrained arm if the 95% interval of its gap to "
            f"that model excludes zero. The {BEST_RANDOM} is the one that scores best on a table."
        )

    def page(self) -> str:
        """As Markdown, in which tables' names stay text."""
        header, *rows = self.table()
        header = [re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", " ".join(x.split())) for x in header]
        lines = [header, ["---", *["---:"] * len(header[1:])], *rows]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        picture = "![Each model's ranks on the tables](suite.png)"
        return f"# Does pretraining help on these tables?\n\n{picture}\n\n{table}\n{self.note()}\n"
