"""The usual day with less of the noise that a mean of few days keeps."""

from __future__ import annotations

import numpy as np

from paxcast.models.arrays import blurred, filled, noise, zeroed

COMMON_SHAPES = 4


def denoised(usual: np.ndarray, like: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Three cleaner readings of a usual day, and how much of its fine pattern recurs on the `like` days.

    The first keeps only the shapes that stations share. The second is a smooth multiple of the commonest of those.
    The third adds back as much of the fine pattern as recurs: the timetable in exits, and little in entries.
    """
    usual = zeroed(usual)
    like, root = filled(like, usual), np.sqrt(usual + 1)
    scatter = np.sqrt(np.square(np.sqrt(like + 1) - root).mean((0, 1))) + 0.3
    shapes, strengths, loadings = np.linalg.svd(root / scatter, full_matrices=False)
    # Noise alone would give components up to this strength.
    edge = (np.sqrt(len(usual)) + np.sqrt(usual.shape[1])) / np.sqrt(min(len(like), 8) + 0.5)
    kept = strengths * np.clip(1 - 0.7 * np.square(edge / (strengths + 1e-6)), 0, 1).astype(np.float32)
    shared = np.square((shapes * kept) @ loadings * scatter).clip(1) - 1
    common = np.square((shapes * strengths)[:, :COMMON_SHAPES] @ loadings[:COMMON_SHAPES] * scatter).clip(0.5)
    common = common / blurred(common, 1.2)
    fine = (like - common * blurred(like, 1.2)) / noise(usual)
    pattern = fine.mean(0)
    chance = fine.var(0) / max(len(like) - 1, 1)
    recurs = np.clip(1 - blurred(chance, 5) / (blurred(pattern * pattern, 5) + 1e-6), 0, 1)
    smooth = common * blurred(usual, 1.2)
    return shared, smooth, (smooth + recurs * pattern * noise(usual)).clip(0), recurs
