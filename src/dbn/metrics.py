"""The metrics that judge a model: their titles, and which way is better."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    title: str
    is_share: bool = False
    higher_is_better: bool = False

    def cost(self, score: float) -> float:
        """The score, turned so that lower is better."""
        return -score if self.higher_is_better else score


METRICS = {
    "error": Metric("error", is_share=True),
    "balanced_error": Metric("balanced error", is_share=True),
    "rmse": Metric("RMSE"),
    "squared_error": Metric("squared error"),
    "ndcg_at_10": Metric("nDCG@10", higher_is_better=True),
}
