"""Principal components."""

from typing import Any

import torch
from sklearn.decomposition import PCA

from dbn.finetune.objective import Model
from dbn.learners.base import Fit


def principal_components(rows: Any, components: int) -> Any:
    return PCA(min(components, *rows.shape), random_state=0).fit(rows.numpy())


def pca(fit: Fit, components: int) -> Model:
    fitted = principal_components(fit.inputs, components)
    return lambda rows: torch.from_numpy(fitted.inverse_transform(fitted.transform(rows.numpy())))
