"""The metrics that judge a model: their titles, and which way is better."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    title: str
    is_share: bool = False
    higher_is_better: bool = False

    @property
    def most(self) -> float:
        return 1.0 if self.is_share or self.higher_is_better else math.inf

    def cost(self, score: float) -> float:
        """The score, turned so that lower is better."""
        return -score if self.higher_is_better else score


METRICS = {
    "error": Metric("error", is_share=True),
    "balanced_error": Metric("balanced error", is_share=True),
    "roc_auc": Metric("ROC AUC", higher_is_better=True),
    "average_precision": Metric("average precision", higher_is_better=True),
    "log_loss": Metric("log loss"),
    "f1": Metric("F1", higher_is_better=True),
    "rmse": Metric("RMSE"),
    "mae": Metric("MAE"),
    "squared_error": Metric("squared error"),
    "perplexity": Metric("perplexity"),
    "ndcg_at_10": Metric("nDCG@10", higher_is_better=True),
    "energy": Metric("energy"),
}
