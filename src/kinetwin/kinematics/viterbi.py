"""The best course of one joint through a video, once each of its values has a score in each keyframe."""

import numpy as np

from kinetwin.compute import kernel


@kernel
def best_path(scores: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Return a column of (T, values) scores for each row, by Viterbi's method.

    `prices` are (T - 1, K): what it costs to go on by up to K - 1 columns, either way.
    """
    count, reach = scores.shape[1], prices.shape[1]
    totals = scores.astype(np.float64)
    for frame in range(1, len(scores)):
        best = np.full(count, -np.inf)
        for apart in range(min(reach, count)):
            for column in range(count - apart):
                best[column] = max(best[column], totals[frame - 1, column + apart] - prices[frame - 1, apart])
            for column in range(apart, count):
                best[column] = max(best[column], totals[frame - 1, column - apart] - prices[frame - 1, apart])
        totals[frame] += best
    path = np.full(len(scores), totals[-1].argmax())
    for frame in range(len(scores) - 2, -1, -1):
        columns = np.arange(max(path[frame + 1] - reach + 1, 0), min(path[frame + 1] + reach, count))
        path[frame] = columns[(totals[frame][columns] - prices[frame][np.abs(columns - path[frame + 1])]).argmax()]
    return path
