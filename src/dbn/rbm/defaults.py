"""What each `auto` among an RBM's settings comes to, given its unit types and its data."""

import math

import torch
from torch import Tensor
from torch.nn.functional import unfold

from dbn.compute.maps import as_maps
from dbn.compute.rows import rows_that_fit
from dbn.rbm.model import RBM
from dbn.settings import Geometry, RBMSettings
from dbn.training.schedule import batch_size

_SPARSITY_OF_BINARY_UNITS = 0.1
_SPARSITY_OF_MAPS = 0.02
_RATE_FOR_WORDS, _UNITS_AT_THAT_RATE = 0.003, 50
_BATCH_OF_MAPS = 300_000  # hidden units


def resolve(settings: RBMSettings, rbm: RBM, sample: Tensor, rows: int, ranks: int) -> RBMSettings:
    bounded = rbm.visible.bounded and rbm.hidden.bounded
    size, geometry = batch_size(settings.batch_size, rows, ranks), rbm.coupling.geometry
    if geometry and settings.batch_size == "auto":  # an image is a batch of patches already
        size = batch_size(min(size, rows_that_fit(rbm.hidden.size, _BATCH_OF_MAPS)), rows, ranks)
    automatic = {
        "units": rbm.hidden.kind,
        "chains": size,
        "algorithm": "pcd" if bounded else "cd",  # long chains of unbounded units run away
        "sparsity_target": _SPARSITY_OF_BINARY_UNITS if rbm.hidden.binary else None,
    }
    if geometry:  # there are far more units than pixels, and dense ones would only copy them
        automatic["sparsity_target"] = _SPARSITY_OF_MAPS * (1 if rbm.hidden.bounded else 2.5)
    if rbm.visible.counts:  # its rule is Adam, at whose rate no unit needs a pull
        for_width = min(1.0, _UNITS_AT_THAT_RATE / rbm.hidden.size)  # every unit moves each word
        automatic |= {
            "sparsity_target": None,
            "learning_rate": float(f"{_RATE_FOR_WORDS * for_width:.2g}"),
        }
    chosen = {key: value for key, value in automatic.items() if getattr(settings, key) == "auto"}
    settings = settings.model_copy(update=chosen | {"batch_size": size})
    if settings.learning_rate != "auto":
        return settings
    if geometry:
        step = _step_of_filters(rbm, sample, geometry)
    else:
        step = (
            _step_if_bounded(settings, rbm)
            if bounded
            else _step_if_unbounded(settings, rbm, sample)
        )
        step *= math.sqrt(min(1.0, size / 100))
    rate = float(f"{step * (1 - settings.momentum):.2g}")
    return settings.model_copy(update={"learning_rate": rate})


def _step_if_bounded(settings: RBMSettings, rbm: RBM) -> float:
    """Persistent chains must keep up with the model, which is harder the more units they have."""
    for_few_inputs = min(3.0, max(1.0, math.sqrt(500 / rbm.visible.size)))
    if settings.algorithm == "cd":
        return 0.5 * for_few_inputs
    return min(0.25, 100 / rbm.hidden.size) * for_few_inputs


def _step_if_unbounded(settings: RBMSettings, rbm: RBM, sample: Tensor) -> float:
    """These units do not saturate, so steps must shrink with the variance along the data's main
    direction, which sets the sharpest curvature. Momentum allows longer ones in total."""
    centred = (sample - sample.mean(0)).cpu()
    main_variance = float(torch.linalg.matrix_norm(centred, 2)) ** 2 / len(sample)
    saturates = rbm.hidden.bounded or (rbm.visible.bounded and not rbm.hidden.exact)
    longest = 0.5 if saturates else 0.1
    if not rbm.visible.exact:  # the sampler's noise adds up over a wide layer
        longest *= min(1.0, 256 / rbm.hidden.size)
    step = min(longest, (2.0 if settings.momentum >= 0.5 else 0.5) / max(main_variance, 1.0))
    return step if settings.algorithm == "cd" or rbm.exact else step / 10


def _step_of_filters(rbm: RBM, sample: Tensor, geometry: Geometry) -> float:
    """As above, for the main direction of the patches. Each pixel is in kernel² of them."""
    maps = as_maps(sample[:16].cpu(), geometry.below)
    patches = unfold(maps, geometry.kernel, padding=geometry.margin, stride=2).mT.flatten(0, 1)
    patches = patches[:: max(1, len(patches) // 500)]
    main_variance = float(torch.linalg.matrix_norm(patches - patches.mean(0), 2)) ** 2 / len(
        patches
    )
    return (25.0 if rbm.hidden.bounded else 2.5) / (geometry.kernel * max(main_variance, 1.0))
