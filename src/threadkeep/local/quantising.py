"""Storing weights at four bits each, in llama.cpp's Q4_K format, which the gguf package can read but not write.

With AVX2, llama.cpp computes on it about half again as fast as on Q4_0. It is the same size, and a little more exact.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

_GROUPS, _GROUP = 8, 32
"""A block has eight groups of weights, and a row is a whole number of blocks."""


def q4_k(rows: Floats) -> Bytes:
    """A weight is `step * level - depth`. Each group has its own step and depth, in six bits of its block's units."""
    weights = rows.reshape(-1, _GROUPS, _GROUP)
    depths = np.maximum(-weights.min(axis=2), 0)
    steps = (weights.max(axis=2) + depths) / 15
    steps, depths = _best_fit(weights, _levels(weights, steps, depths), steps)
    (step_unit, step_codes), (depth_unit, depth_codes) = _six_bits(steps), _six_bits(depths)
    levels = _levels(weights, step_unit * step_codes, depth_unit * depth_codes).astype(np.uint8)
    # The first four groups' codes have a byte each, whose two spare bits go to the other four's.
    parts = (
        step_unit.astype("<f2").view(np.uint8),
        depth_unit.astype("<f2").view(np.uint8),
        *(codes[:, :4] | codes[:, 4:] >> 4 << 6 for codes in (step_codes, depth_codes)),
        step_codes[:, 4:] & 15 | depth_codes[:, 4:] << 4,
        (levels[:, ::2] | levels[:, 1::2] << 4).reshape(len(weights), -1),
    )
    return np.concatenate(parts, axis=1, dtype=np.uint8).reshape(len(rows), -1)


def _levels(weights: Floats, steps: Floats, depths: Floats) -> Floats:
    levels: Floats = (weights + depths[..., None]) / np.where(steps, steps, 1)[..., None]
    return levels.round(out=levels).clip(0, 15, out=levels)


def _best_fit(weights: Floats, levels: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The steps and depths that give the least squared error for these levels."""
    level, weight = levels.mean(axis=2), weights.mean(axis=2)
    spread = np.vecdot(levels, levels) / _GROUP - level**2
    together = np.vecdot(levels, weights) / _GROUP - level * weight
    steps = np.divide(together, spread, out=steps.copy(), where=(spread > 0) & (weights.min(axis=2) < 0))
    return steps, np.maximum(steps * level - weight, 0)


def _six_bits(values: Floats) -> tuple[Floats, Bytes]:
    unit = (values.max(axis=1, keepdims=True) / 63).astype(np.float16).astype(np.float32)
    return unit, (values / np.where(unit, unit, 1)).round().clip(0, 63).astype(np.uint8)
