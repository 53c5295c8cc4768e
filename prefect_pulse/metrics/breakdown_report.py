"""What a breakdown found, and how it reads to an owner or a model."""

import re

from pydantic import BaseModel, ConfigDict

from prefect_pulse.metrics.contrasts import MIN_DAYS
from prefect_pulse.metrics.dimensions import MAX_DIMENSIONS, MAX_GROUPS
from prefect_pulse.wording import count, figure
from prefect_pulse.workflow.metric import Kind

ALPHA = 0.05
DAYS = 365

_METHOD = f"""\
This covers the latest {DAYS} days of data. A day with one label, and each weekday, is ranked against the three values
on either side of it, so a trend earns no credit; labels are compared with the weekly rhythm taken out. Labels that
share a day are compared on that day. Days that resemble their neighbours count for less. Each p is multiplied by the
number of comparisons, and a group is named when that is {ALPHA} or less, even without the stronger groups.

A typical value is a mean without the highest and lowest tenth; the rest are the other groups at the same time. At
most {MAX_DIMENSIONS} kinds of label are compared, and of each the {MAX_GROUPS} most frequent that have \
{MIN_DAYS} days or more.
A label used only in one or two stretches cannot be told from the passing of time, and is left out. A difference is
evidence, not proof of cause."""


class Difference(BaseModel):
    """One group against the rest of its dimension."""

    model_config = ConfigDict(frozen=True)

    dimension: str
    group: str
    typical: float
    rest: float
    days: int
    p: float
    """Corrected for the number of comparisons."""

    @property
    def direction(self) -> str:
        return "higher" if self.typical > self.rest else "lower"


class Breakdown(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: str
    kind: Kind
    days: int
    comparisons: int
    differences: list[Difference]
    """Those that survive the correction, strongest first."""
    groups: list[Difference]
    """Every group that was compared."""

    @property
    def headline(self) -> str:
        if not self.comparisons:
            return f"Too little data to compare labels or weekdays: {count(self.days, 'day')} of values."
        among = f"{count(self.comparisons, 'comparison')} over {count(self.days, 'day')}"
        if not self.differences:
            return f"Nothing differs by more than chance, in {among}."
        top, unit = self.differences[0], " gained a day" if self.kind == "level" else ""
        return (
            f'{self.title} is {top.direction} for {top.dimension} "{top.group}": '
            f"typically {figure(top.typical)}{unit}, against {figure(top.rest)} for the rest. "
            f"Found {count(len(self.differences), 'difference')} beyond chance in {among}."
        )

    def markdown(self) -> str:
        tables = map(self._table, dict.fromkeys(group.dimension for group in self.groups))
        parts = [f"# Breakdown of {_escape(self.title)}", _escape(self.headline), *tables, "## Method", _METHOD]
        return "\n\n".join(parts) + "\n"

    def _table(self, dimension: str) -> str:
        typical = "typical gain a day" if self.kind == "level" else "typical"
        lines = [f"## By {_escape(dimension)}", "", f"| group | {typical} | the rest | days | corrected p | differs |"]
        lines.append("|---|--:|--:|--:|--:|---|")
        for row in (group for group in self.groups if group.dimension == dimension):
            p = f"{row.p:.3f}" if row.p >= 0.001 else "under 0.001"
            cells = [_escape(row.group), figure(row.typical), figure(row.rest), str(row.days), p, self._differs(row)]
            lines.append(f"| {' | '.join(cells)} |")
        return "\n".join(lines)

    def _differs(self, row: Difference) -> str:
        if row in self.differences:
            return row.direction
        return "no" if row.p > ALPHA else "not on its own"


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", text)
