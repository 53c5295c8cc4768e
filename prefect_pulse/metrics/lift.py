"""How far a window strays from what its history foretold, against how far such forecasts strayed at past dates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Rows(NamedTuple):
    days: Sequence[int]
    values: Sequence[float]


class Settings(NamedTuple):
    caution: float = 1.9


SETTINGS = Settings()


class Lift(NamedTuple):
    expected: float
    estimate: float
    low: float
    high: float

    @property
    def relative(self) -> tuple[float, float, float] | None:
        size = abs(self.expected)
        return (self.estimate / size, self.low / size, self.high / size) if size else None


class Forecast:
    def __init__(self, history: Rows, coming: Sequence[int], settings: Settings) -> None:
        self.knee = float(np.abs(history.values[-28:]).mean()) / 4 or 1.0
        past = np.arcsinh(np.array(history.values) / self.knee)
        rows = min(len(coming), len(past) // 3)
        means = sliding_window_view(past, rows).mean(axis=1)
        misses = means[rows:] - means[:-rows]
        self.centre = float(means[-1])
        self.margin = max(settings.caution * float(np.sqrt(np.mean(misses**2) * len(coming) / rows)), 0.01)

    def compare(self, values: Sequence[float]) -> Lift:
        return self._lift(float(np.arcsinh(np.array(values) / self.knee).mean()))

    def smallest_changes(self) -> tuple[float | None, float | None]:
        relative = self._lift(self.centre).relative
        return (relative[2], -relative[1]) if relative else (None, None)

    def _lift(self, seen: float) -> Lift:
        expected, *rest = (self.knee * np.sinh([self.centre, seen, seen - self.margin, seen + self.margin])).tolist()
        return Lift(expected, *(value - expected for value in rest))
