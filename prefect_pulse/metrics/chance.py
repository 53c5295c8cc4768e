"""How often chance alone would give a difference so large."""

from math import erfc, log1p, sqrt

import numpy as np

from prefect_pulse.metrics.arrays import Floats


def chance_of_sum(total: float, size: int, scores: Floats) -> float:
    """The two-sided chance that `size` of these centred scores, picked at random, add up to so much.

    It convolves the scores' own distribution, since a normal curve overrates a rare label on a series of mostly zeros.
    """
    if 2 * size > len(scores):
        total, size = -total, len(scores) - size
    steps = np.rint((scores - scores.min()) * 2).astype(np.int64)
    length = 1 << int(steps.max() * size + 1).bit_length()
    chances = np.fft.irfft(np.fft.rfft(np.bincount(steps) / len(steps), length) ** size)
    # The convolution draws with replacement, which spreads wider than picking days does.
    observed = size * steps.mean() + 2 * total / sqrt((len(scores) - size) / (len(scores) - 1))
    sums = np.arange(length)
    tail = chances[sums >= observed - 1].sum() if total > 0 else chances[sums <= observed + 1].sum()
    return float(np.clip(2 * tail, 1e-12, 1))


def chance_of_mean(leads: Floats) -> float:
    """A two-sided t test against zero, in which days that resemble their neighbours count as fewer."""
    correlations = autocorrelation(leads, len(leads) // 2)
    lasting = correlations[np.logical_and.accumulate(correlations > 0)].sum()
    # A short series understates its own autocorrelation.
    first = float(np.clip(correlations[0] + (1 + 3 * correlations[0]) / len(leads), 0, 0.999))
    independent_days = max(1, len(leads) / max(1 + 2 * lasting, (1 + first) / (1 - first)))
    t = leads.mean() / max(leads.std(ddof=1), 1e-9) * sqrt(independent_days)
    freedom = min(independent_days + 1, len(leads) - 1)
    z = sqrt((freedom - 0.5) * log1p(t * t / freedom))  # Wallace's normal approximation to Student's t.
    # No run of leads is rarer than a coin that falls the same way every day.
    return float(max(erfc(z / sqrt(2)), min(1, 2.0 ** (1 - np.count_nonzero(leads))), 1e-12))


def autocorrelation(values: Floats, lags: int) -> Floats:
    centred = values - values.mean()
    products = np.correlate(np.concatenate([centred, np.zeros(lags)]), centred)
    return products[1:] / float(products[0]) if products[0] > 1e-18 else np.zeros(lags)
