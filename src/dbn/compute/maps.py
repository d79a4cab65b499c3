"""Rows as the maps that torch convolves, and back. Channels come last, so neither copies."""

from torch import Tensor


def as_maps(rows: Tensor, shape: tuple[int, ...]) -> Tensor:
    """(rows, channels, height, width), from rows that hold (height, width[, channels])."""
    return rows.reshape(-1, *(*shape, 1)[:3]).permute(0, 3, 1, 2)


def as_rows(maps: Tensor, like: Tensor) -> Tensor:
    """With the leading dimensions of `like`."""
    return maps.permute(0, 2, 3, 1).reshape(*like.shape[:-1], maps.shape[1:].numel())
