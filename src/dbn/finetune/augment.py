"""Training images as they might as well have been taken."""

import torch
from torch import Tensor

from dbn.compute.maps import as_maps, as_rows
from dbn.compute.noise import Noise
from dbn.settings import FinetuneSettings


def augmented(
    rows: Tensor, shape: tuple[int, ...], settings: FinetuneSettings, noise: Noise
) -> Tensor:
    """Each image with a shift and a flip of its own. Its edge pixels fill what a shift leaves."""
    from torchvision.transforms.v2 import functional  # slow to import

    if not len(rows):
        return rows
    padded = functional.pad(as_maps(rows, shape), [settings.shift], padding_mode="edge")
    corners = noise.host.integers(2 * settings.shift + 1, size=(len(rows), 2)).tolist()
    pairs = zip(padded, corners, strict=True)
    maps = torch.stack([functional.crop_image(image, *at, *shape[:2]) for image, at in pairs])
    if settings.flip:
        chosen = torch.from_numpy(noise.host.random(len(rows)) < 0.5)
        maps[chosen] = functional.horizontal_flip(maps[chosen])
    return as_rows(maps, rows)
