"""How often each method says `worked` on real series, left as they are and with a lift planted.

uv run --no-sync --with statsmodels python -m benchmarks.effects
"""

import csv
import json
import os
import platform
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import NamedTuple

import numpy as np

from prefect_pulse.metrics.arrays import Floats
from prefect_pulse.metrics.breakdown import break_down
from prefect_pulse.metrics.effect import judge_effect, smallest_lift
from prefect_pulse.metrics.lift import TUNING, Tuning
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.workflow.metric import Direction, Kind, Metric
from tests.real_data import DATA

DAYS = 14
_FADING = 0.5 ** (np.arange(DAYS) / 2)
LIFTS = {
    "placebo": np.zeros(DAYS),
    "+25%": np.full(DAYS, 0.25),
    "+50%": np.full(DAYS, 0.5),
    "+50% burst": 0.5 * _FADING / _FADING.mean(),
}
CANDIDATES = [Tuning(*each) for each in product((1.85, 2.0, 2.15, 2.3), (0.4, 0.8), (2.0, 4.0))]
TUNED_PLACEBOS = 0.04
"""What tuning allows, to leave a margin under 5%."""


class Series(NamedTuple):
    source: str
    kind: Kind
    values: dict[date, float]


class Trial(NamedTuple):
    series: Series
    since: date

    def lifted(self, lift: Floats) -> "Trial":
        """Keeps a year of history and the window. A level has its increments lifted."""
        source, kind, whole = self.series
        days = [day for day in whole if -365 <= (day - self.since).days < len(lift)]
        factors = np.array([1 + lift[(day - self.since).days] if day >= self.since else 1 for day in days])
        values = np.array([whole[day] for day in days])
        values = np.cumsum(np.diff(values, prepend=0) * factors) if kind == "level" else values * factors
        return Trial(Series(source, kind, dict(zip(days, values.tolist(), strict=True))), self.since)

    def before_and_after(self) -> tuple[Floats, Floats]:
        values = np.array(list(self.series.values.values()))
        values = np.diff(values) if self.series.kind == "level" else values
        after = sum(day >= self.since for day in self.series.values)
        return values[:-after], values[-after:]


Method = Callable[[Trial], bool]


def real_series() -> Iterator[Series]:
    for entry in json.loads((DATA / "series" / "index.json").read_text()):
        rows = csv.DictReader((DATA / "series" / entry["file"]).read_text().splitlines())
        values = {date.fromisoformat(row["date"]): float(row["value"]) for row in rows}
        yield Series(entry["file"].partition("__")[0], entry["kind"], values)


def draw(dates_each: int, seed: int, days: int = DAYS) -> list[Trial]:
    dice = np.random.default_rng(seed)
    return [
        Trial(series, min(series.values) + timedelta(int(offset)))
        for series in real_series()
        for offset in dice.integers(84, (max(series.values) - min(series.values)).days - days + 2, dates_each)
    ]


MADE_UP: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "noise": lambda dice, n: dice.lognormal(5, 0.3, n),
    "random walk": lambda dice, n: 100 * np.exp(dice.normal(0, dice.choice([0.03, 0.1]), n).cumsum()),
    "steady growth": lambda dice, n: dice.lognormal(
        5 + dice.uniform(-0.01, 0.02) * np.arange(n), dice.choice([0.03, 0.15])
    ),
    "straight line": lambda dice, n: np.linspace(*dice.uniform(100, 1000, 2), n) + dice.normal(0, 10, n),
    "Poisson counts": lambda dice, n: dice.poisson(dice.choice([0.05, 0.3, 2, 10]), n) * 1.0,
    "spikes": lambda dice, n: (
        dice.lognormal(5, 0.2, n)
        * (1 + np.convolve(dice.binomial(1, 0.03, n) * dice.exponential(3, n), 0.6 ** np.arange(10))[:n])
    ),
}


def made_up_placebos(name: str, history: int, days: int, direction: Direction, trials: int) -> float:
    dice, since = np.random.default_rng([history, days]), date(2026, 1, 5)
    dates = [since + timedelta(offset) for offset in range(-history, days)]
    series = (dict(zip(dates, MADE_UP[name](dice, len(dates)).tolist(), strict=True)) for _ in range(trials))
    return sum(judge_effect(each, since, days, direction=direction).verdict == "worked" for each in series) / trials


def pulse(trial: Trial, tuning: Tuning = TUNING, direction: Direction = "increase", days: int = DAYS) -> bool:
    _, kind, values = trial.series
    return judge_effect(values, trial.since, days, kind, direction, tuning=tuning).verdict == "worked"


def welch(trial: Trial) -> bool:
    """One-sided at 5%, against the four weeks before."""
    from scipy.stats import ttest_ind

    before, after = trial.before_and_after()
    return bool(ttest_ind(after, before[-28:], equal_var=False, alternative="greater").pvalue < 0.05)


def structural(trial: Trial) -> bool:
    """A local level and a weekly pattern on a log scale. The window's mean against its forecast, one-sided at 5%."""
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    before, after = (np.log1p(np.maximum(values, 0)) for values in trial.before_and_after())
    model = UnobservedComponents(before, "llevel", seasonal=7, stochastic_seasonal=False)
    fit = model.fit(disp=False, warn_convergence=False)
    (noise, wander), n = fit.params, len(after)
    variance = fit.filtered_state_cov[0, 0, -1] + wander * (n + 1) * (2 * n + 1) / (6 * n) + noise / n
    return bool(after.mean() - fit.forecast(n).mean() > 1.645 * np.sqrt(variance))


def planted(trials: Sequence[Trial], sign: int = 1, lifts: Mapping[str, Floats] = LIFTS) -> list[list[Trial]]:
    return [[trial.lifted(sign * lift) for lift in lifts.values()] for trial in trials]


def score(method: Method, cases: Sequence[Sequence[Trial]]) -> Floats:
    """A row for each date and a column for each lift, with 1 for `worked`."""
    return np.array([[method(trial) for trial in row] for row in cases], dtype=float)


def best(scores: Mapping[Tuning, Floats], among: Floats | slice = slice(None)) -> Tuning:
    rates = {tuning: table[among].mean(axis=0) for tuning, table in scores.items()}
    return max(rates, key=lambda each: (-max(rates[each][0], TUNED_PLACEBOS), rates[each][1] + rates[each][2]))


def left_out(trials: Sequence[Trial], cases: Sequence[Sequence[Trial]]) -> dict[str, Floats]:
    """Each source's scores, with the settings that did best on the other sources."""
    practice, sources = planted(trials), np.array([trial.series.source for trial in trials])
    scores = {each: score(partial(pulse, tuning=each), [row[:3] for row in practice]) for each in CANDIDATES}
    print(f"Tuned on every source: {best(scores)}. Shipped: {TUNING}.\n")
    return {
        source: score(
            partial(pulse, tuning=best(scores, sources != source)),
            [row for row in cases if row[0].series.source == source],
        )
        for source in dict.fromkeys(sources.tolist())
    }


def shuffled_labels(shuffles: int) -> list[bool]:
    dice, named = np.random.default_rng(0), []
    for series, _ in product(real_series(), range(shuffles)):
        topics = dice.choice(["python", "rust", "go", "zig"], len(series.values)).tolist()
        rows = [
            Observation(*row, (("topic", topic),)) for row, topic in zip(series.values.items(), topics, strict=True)
        ]
        found = break_down(Metric(id="goal", kind=series.kind), rows).differences
        named.append(any(difference.dimension == "topic" for difference in found))
    return named


def print_row(name: str, scores: Floats, milliseconds: str = "") -> None:
    rates = [f"{rate:.1%}" for rate in scores.mean(axis=0)] + [""] * (len(LIFTS) - scores.shape[1])
    print(f"| {name} | {len(scores):,} | {' | '.join(rates)} | {milliseconds} |", flush=True)


def print_timed(name: str, method: Method, cases: Sequence[Sequence[Trial]]) -> None:
    method(cases[0][0])  # Imports are not timed.
    start = time.process_time()
    scores = score(method, cases)
    print_row(name, scores, f"{1000 * (time.process_time() - start) / scores.size:.2f}")


def print_calibration(trials: Sequence[Trial]) -> None:
    """Whether the range, `no_effect` and the smallest lift mean what they say."""
    held, dismissed, shown = [], [], []
    for trial in trials:
        (_, kind, values), since = trial.lifted(LIFTS["+25%"])
        effect = judge_effect(values, since, DAYS, kind)
        held.append(effect.estimate is not None and effect.low <= 0.25 <= effect.high)
        dismissed.append(effect.verdict == "no_effect")
        if smallest := smallest_lift(values, since, DAYS, kind):
            shown.append(pulse(trial.lifted(np.full(DAYS, smallest))))
    print(f"\nA +25% lift lies in the range {np.mean(held):.1%} of the time; `no_effect`: {np.mean(dismissed):.1%}.")
    print(f"A lift the size of the smallest lift is caught {np.mean(shown):.1%} of the time.")


def main() -> None:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    trials = draw(200, seed=102)
    cases = planted(trials)
    by_source = left_out(draw(80, seed=101), cases)
    print(f"| method | dates | {' | '.join(LIFTS)} | ms a verdict |\n|---|--:|--:|--:|--:|--:|--:|")
    print_row("Pulse, each source with settings tuned without it", np.concatenate(list(by_source.values())))
    print_timed("Pulse as shipped, on dates not used in tuning", pulse, cases)
    if find_spec("statsmodels"):
        print_timed("Welch's t-test", welch, cases)
        print_timed("structural model", structural, cases[::10])
    falls = planted(trials, -1, dict(list(LIFTS.items())[:3]))
    print_row("Pulse, to decrease, with falls of those sizes", score(partial(pulse, direction="decrease"), falls))
    for days in (1, 7, 28, 56):
        steady = planted(draw(40, days, days), lifts={str(lift): np.full(days, lift) for lift in (0, 0.25, 0.5)})
        print_row(f"Pulse, {days}-day window", score(partial(pulse, days=days), steady))
    for source, scores in by_source.items():
        print_row(f"Pulse, {source} left out", scores)
    print_calibration(trials)

    print("\n`worked` on made-up placebos, 400 a cell: the worst cell of each kind")
    for name in MADE_UP:
        cells = product((28, 84, 365), (3, 14, 60), ("increase", "decrease"))
        rate, (history, days, direction) = max((made_up_placebos(name, *cell, 400), cell) for cell in cells)
        print(f"{name}: {rate:.1%} ({history} days of history, a window of {days}, to {direction})", flush=True)
    named = shuffled_labels(40)
    print(f"\nA breakdown names a shuffled label in {np.mean(named):.1%} of {len(named):,} shuffles.")


if __name__ == "__main__":
    main()
