"""A spreadsheet from another country takes 1.234 for a decimal number, and leaves 987 beside it as it was."""

from decimal import Decimal

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.columns import Columns
from prefect_pulse.metrics.exports.options import option


class LostThousands:
    """Sees a column's values. They look so if its only fractions are small, and all its hundreds are whole."""

    def __init__(self) -> None:
        self.is_possible = True
        self._largest = Decimal(0)
        self._first: tuple[Columns, int, Decimal] | None = None

    def see(self, columns: Columns, line: int, value: Decimal) -> None:
        if abs(value) >= 1000:
            self.is_possible = False
        elif value % 1 == 0:
            self._largest = max(self._largest, value)
        elif not 1 < value < 100 or value * 1000 % 1:
            self.is_possible = False
        elif self._first is None and value * 100 % 1:
            self._first = (columns, line, value)

    def require_none(self) -> None:
        if not (self.is_possible and self._first):
            return
        columns, line, value = self._first
        # A share reaches 100 and no further. Anything else is asked whether it is nearer as thousands.
        if self._largest > 100 and value * 1000 / self._largest < self._largest / value:
            raise InputError(
                f'{columns.table.sheet.place(line)}: {value} in "{columns.value_heading}" stands among whole hundreds, '
                f"and may be {value * 1000:.0f} that a spreadsheet misread. Import the export as it was before it was "
                f"opened, or confirm the decimals with {option('decimal')}."
            )
