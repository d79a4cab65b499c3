"""Documents without labels: from half of a document's words, predict the other half."""

import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dbn.compute.noise import Noise
from dbn.compute.rows import Rows
from dbn.data.encoding.apply import apply
from dbn.data.raw import RawData, is_documents
from dbn.errors import DBNError
from dbn.finetune.objective import Batch, Examples
from dbn.learners.base import Learner
from dbn.learners.problem import Problem
from dbn.tasks.base import Task, distinct_labels
from dbn.tasks.reconstruct import Autoencoder


class Topics(Autoencoder):
    """The perplexity is exp of the mean, over documents with a known word, of the loss a word."""

    metrics = ("perplexity",)
    unused_keys = Task.unused_keys | {"adversarial"}

    @classmethod
    def suits(cls, raw: RawData) -> bool:
        return is_documents(raw) and not distinct_labels(raw)

    @classmethod
    def prepare(cls, raw: RawData, source: Any) -> Any:
        if not is_documents(raw):
            raise DBNError("data.task: topics needs documents. For a table's, set data.text.")
        return super().prepare(raw, source)

    def examples(self, inputs: Rows, targets: Rows) -> Examples:
        return Examples(inputs.then(_shown), inputs.then(lambda rows: rows - _shown(rows)))

    def corrupt(self, inputs: Tensor, targets: Tensor, dropout: float, noise: Noise) -> Batch:
        """Training meets a new half each time."""
        shown = _shown(whole := inputs + targets, noise)
        return noise.drop_out(shown, dropout), whole - shown

    def training_losses(self, outputs: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        return -(targets * outputs.log_softmax(1)).sum(1) / targets.sum(1).clamp(min=1)

    def outcomes(self, predictions: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return {"loss": self.training_losses(predictions, targets, 0.0), "words": targets.sum(1)}

    def row_scores(self, rows: dict[str, Tensor]) -> Tensor:
        losses, counted = rows["loss"].double(), (rows["words"] > 0).double()
        if not counted.any():
            raise DBNError("No held-out document has a known word. Lower data.min_documents.")
        mean = losses.sum() / counted.sum()
        return mean.exp() * (1 + counted / counted.mean() * (losses - mean))

    def side_scores(self, rows: dict[str, Tensor]) -> dict[str, float]:
        return {}

    def references(self, problem: Problem[Any], code_size: int) -> dict[str, Learner]:
        from dbn.learners.references import documents

        return documents.completion_references(min(code_size, documents.MOST_TOPICS))

    def answer(self, network: Any, raw: Any, **options: float) -> dict[str, Any]:
        codes = apply(network.body, self.encoder, raw)
        return {f"topic_{n}": code for n, code in enumerate(codes.T)}

    def export(self, graph: Any, outputs: str, code: str) -> None:
        graph.output("word_probabilities", graph("Softmax", outputs), np.float32, self.outputs)


def _shown(documents: Tensor, noise: Noise | None = None) -> Tensor:
    """Half of each one's words, at random. Without `noise`, a document always gets the same."""
    counts = documents.cpu().numpy()
    half = np.zeros_like(counts)
    for row, shown in zip(counts, half, strict=True):
        words = row[places := (row > 0).nonzero()[0]].astype(np.int64)
        random = noise.host if noise else np.random.default_rng(zlib.crc32(places.tobytes()))
        shown[places] = random.multivariate_hypergeometric(words, words.sum() // 2, method="count")
    return torch.from_numpy(half).to(documents.device)
