"""How far a window strays from what its history foretold, against how far such forecasts strayed at past dates."""

from collections.abc import Sequence
from math import hypot
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from prefect_pulse.metrics.arrays import Floats, Integers

_LEAST_ERROR = 0.04
"""Even the quietest series is allowed a surprise."""
_PULL_DOUBT = 150
"""With this many past dates, a series is half trusted to return to its long-run median as it did before."""
_RHYTHM_ROWS = 84
_TUNED_ROWS = 14


class DatedValues(NamedTuple):
    days: Sequence[int]
    """As ordinals."""
    values: Sequence[float]


class Tuning(NamedTuple):
    """What benchmarks/effects.py tunes."""

    caution: float = 2.0
    """How many typical errors a lift has to clear."""
    knee: float = 0.8
    """The share of the usual value below which the scale is linear, and above which it is logarithmic."""
    memory: float = 2.0
    """The half-life of the baseline, in rows."""


TUNING = Tuning()


class Lift(NamedTuple):
    """The expected value, and the change from it with its range, in the series' own unit."""

    expected: float
    estimate: float
    low: float
    high: float

    @property
    def relative(self) -> tuple[float, float, float] | None:
        size = abs(self.expected)
        return (self.estimate / size, self.low / size, self.high / size) if size else None


class _Look(NamedTuple):
    """One way to sum up a window, what it should come to, and how far that is typically off."""

    weights: Floats
    forecast: float
    error: float


class Forecast:
    """What history says of the coming days. The work is done on a log-like scale, with the weekly rhythm taken out."""

    def __init__(self, history: DatedValues, coming: Sequence[int], tuning: Tuning) -> None:
        values, weekdays = np.array(history.values, dtype=float), np.array(history.days) % 7
        self._rows, length = len(coming), len(coming) / _TUNED_ROWS
        # A short window is at the mercy of one spike, and a long one has had few tries.
        self._caution = tuning.caution * max(length**-0.3, length**0.15)
        self._never_negative, self._counts = bool(values.min() >= 0), bool((values % 1 == 0).all())
        self._size = float(np.abs(values[-28:]).mean() or np.abs(values).mean() or 1)
        # Logarithms make too much of zeros and changes of sign, so the more of those, the more linear the scale.
        # A long window needs the opposite, or steady growth would look like a run of ever larger lifts.
        awkward = float(np.mean(values[-max(56, 2 * self._rows) :] * np.sign(_median(values)) <= 0))
        self._knee = self._size * (tuning.knee / max(1, length) ** 2 + 2 * awkward)
        scaled = np.arcsinh(values / self._knee)
        rhythm = _rhythm(scaled, weekdays)
        self._past, self._rhythm = scaled - rhythm[weekdays], rhythm[np.array(coming) % 7]
        self._noise = _recent_mean(np.abs(np.diff(self._past)), 60)
        self._recent = _baselines(self._past, tuning.memory)
        self._gaps = _median(_trailing(self._past, 55)) - self._recent
        self._whole = self._look(fading=0, noise=0.4)
        self._opening = self._look(fading=7, noise=0.3)

    def compare(self, values: Sequence[float]) -> Lift:
        window = np.arcsinh(np.array(values) / self._knee) - self._rhythm
        rise, early_rise, fall = self._margins(self._unrest(window))
        shift, low = float(window.mean()) - self._whole.forecast, self._excess(window, self._whole) - rise
        # A rise that is sure in the opening days is a smaller sure rise over all days, unless the rest undid it.
        early = (self._excess(window, self._opening) - early_rise) / (self._rows * float(self._opening.weights[0]))
        if early > 0 and shift > 0:
            low = max(low, min(early, shift / 2))
        return self._lift(shift, low, shift + fall, self._never_negative and min(values) >= 0)

    def smallest_changes(self) -> tuple[float | None, float | None]:
        """The steady rise, and the steady fall, that would show about half of the time."""
        rise, early_rise, fall = self._margins(unrest=1)
        relative = self._lift(0, -fall, min(rise, early_rise), self._never_negative).relative
        return (relative[2], -relative[1] if relative[1] != -1 else None) if relative else (None, None)

    def _look(self, fading: int, noise: float) -> _Look:
        """Tries the forecast at every past date. The weights halve `fading` times across the window."""
        rows = min(self._rows, len(self._past) // 3)
        outcomes = self._capped(sliding_window_view(self._past[1:], rows)) @ _halving(rows, fading)
        misses, gaps = outcomes - self._recent[:-rows], self._gaps[:-rows]
        pull = float(np.clip(misses @ gaps / (gaps @ gaps or 1), 0, 1)) * len(misses) / (len(misses) + _PULL_DOUBT)
        misses -= pull * gaps
        drift = _drift(misses)
        # The root keeps one wild month from setting the error for a year.
        stray = _recent_mean(np.sqrt(np.abs(misses - drift)), 120) ** 2
        # A window too long to be tried in the history is tried shorter, and the results are stretched.
        stretch = self._rows / rows
        error = hypot(stray * stretch**0.75, drift * stretch / 4, noise * self._noise, _LEAST_ERROR)
        error *= 1 + (rows + 4) / len(misses)
        forecast = float(self._recent[-1] + pull * self._gaps[-1]) + drift * stretch
        weights = _halving(self._rows, fading)
        if self._counts:  # A few events more or fewer are never news.
            error = max(error, 2 * float(weights[0]) / hypot(self._knee, self._unscaled(forecast)))
        return _Look(weights, forecast, error)

    def _excess(self, window: Floats, look: _Look) -> float:
        return float(self._capped(window) @ look.weights) - look.forecast

    def _capped(self, windows: Floats) -> Floats:
        """No spike counts for much more than an ordinary jump above its window's median."""
        return np.minimum(windows, _median(windows)[..., None] + 1.25 * self._noise)

    def _unrest(self, window: Floats) -> float:
        """Above 1 when the window jumps about more than history did, its largest jumps aside."""
        jumps = np.sort(np.abs(np.diff(window)))[: len(window) * 4 // 5]
        return float(((jumps.sum() / (0.8 * self._noise) + 7) / (len(jumps) + 7)) ** 0.4) if self._noise > 1e-9 else 1

    def _margins(self, unrest: float) -> tuple[float, float, float]:
        """What a rise, a rise in the opening days and a fall each have to clear."""
        whole, opening = (self._caution * unrest * look.error for look in (self._whole, self._opening))
        # A rise gets two looks, so the second is stricter.
        # A series that stands above its long-run median may well fall back by itself.
        return 1.3 * whole, opening, whole + max(0, -float(self._gaps[-1])) / 2

    def _lift(self, shift: float, low: float, high: float, never_negative: bool) -> Lift:
        levels = [self._unscaled(self._whole.forecast + change) for change in (0, shift, low, high)]
        changes = [level - levels[0] for level in levels[1:]]
        if abs(levels[0]) < self._size / 50 or (never_negative and levels[0] < 0):
            return Lift(0, *changes)  # A share of next to nothing would mean nothing.
        return Lift(levels[0], *(max(change, -levels[0]) if never_negative else change for change in changes))

    def _unscaled(self, level: float) -> float:
        return self._knee * float(np.sinh(np.clip(level + self._rhythm, -300, 300)).mean())


def _rhythm(scaled: Floats, weekdays: Integers) -> Floats:
    """How far each weekday has lately stood from the week around it."""
    excess = (scaled[3:-3] - np.convolve(scaled, np.full(7, 1 / 7), "valid"))[-_RHYTHM_ROWS:]
    weekdays = weekdays[3:-3][-_RHYTHM_ROWS:]
    groups = [excess[weekdays == weekday] for weekday in range(7)]
    return np.array([_median(group) if 3 <= len(group) < len(excess) else 0.0 for group in groups])


def _baselines(past: Floats, memory: float) -> Floats:
    """Where the series stood after each row: a fading mean, steadied by the median of the last three."""
    trailing = _trailing(past, 28)
    return 0.75 * (trailing @ _halving(28, 28 / memory)[::-1]) + 0.25 * _median(trailing[:, -3:])


def _drift(misses: Floats) -> float:
    """What forecasts keep missing by. It counts in full only when they all miss alike, as along a trend."""
    mean, square = _recent_mean(misses, 30), _recent_mean(misses**2, 30)
    return mean**3 / square if square else 0


def _trailing(values: Floats, rows: int) -> Floats:
    """Each value with those before it. The first week's median stands in for what came earlier."""
    return sliding_window_view(np.concatenate([np.full(rows - 1, _median(values[:7])), values]), rows)


def _median(values: Floats) -> Floats:
    """Along the last axis. On arrays this small it is several times as fast as numpy's."""
    ordered, size = np.sort(values), values.shape[-1]
    return (ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2


def _halving(rows: int, times: float) -> Floats:
    weights = 0.5 ** (np.arange(rows) * times / rows)
    return weights / float(weights.sum())


def _recent_mean(values: Floats, half_life: float) -> float:
    return float(values[::-1] @ _halving(len(values), len(values) / half_life))
