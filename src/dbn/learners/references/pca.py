"""Principal components."""

from typing import Any

import torch
from sklearn.decomposition import PCA

from dbn.finetune.objective import Model


def principal_components(rows: Any, components: int) -> Any:
    return PCA(min(components, *rows.shape), random_state=0).fit(rows.numpy())


def pca(rows: torch.Tensor, components: int) -> Model:
    fitted = principal_components(rows, components)
    return lambda new: torch.from_numpy(fitted.inverse_transform(fitted.transform(new.numpy())))
