"""Principal components."""

from typing import Any

import torch
from sklearn.decomposition import PCA

from dbn.finetune.objective import Model


def principal_components(rows: Any, components: int) -> Any:
    is_tall = rows.shape[1] <= min(1000, len(rows) / 2)
    solver = "covariance_eigh" if is_tall and components > 100 else "auto"  # much the fastest
    return PCA(min(components, *rows.shape), svd_solver=solver, random_state=0).fit(rows.numpy())


def pca(rows: torch.Tensor, components: int) -> Model:
    fitted = principal_components(rows, components)
    return lambda new: torch.from_numpy(fitted.inverse_transform(fitted.transform(new.numpy())))
