"""A whole column of dates, read in the one order that its evidence allows."""

from collections.abc import Collection, Mapping
from datetime import date
from itertools import pairwise

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.dates import ORDERS, Spelling, spell
from prefect_pulse.metrics.exports.month_names import shared_language
from prefect_pulse.metrics.exports.options import option
from prefect_pulse.metrics.exports.vocabulary import period_of
from prefect_pulse.workflow.metric import DateOrder

Days = dict[str, date]


def read_days(places: Mapping[str, str], heading: str, chosen: DateOrder | None) -> Days:
    """The day of each distinct date, given with the place where it first stands."""
    spellings = {text: spelling for text in places if (spelling := spell(text))}
    _require_years(spellings, places)
    _require_no_fiscal_years(spellings, places)
    phrases = sorted({words for numbers, words in spellings.values() if words and len(numbers) < 3})
    language = shared_language(phrases)
    # 05-Jan-24 starts with its day unless the owner says otherwise.
    orders = (chosen,) if chosen else ORDERS[:2] if phrases else ORDERS
    readings = {
        order: {text: day for text, spelling in spellings.items() if (day := spelling.day(order, language))}
        for order in orders
    }
    best = max(readings, key=lambda order: len(readings[order]))
    if unread := next((text for text in places if text not in readings[best]), None):
        raise InputError(
            f'{places[unread]}: "{unread}" is not a date in the order {best}, '
            + (f"which was chosen with {option('date_order')}." if chosen else "which other rows use.")
            + " Correct the date or the order."
        )
    days = _settle({order: days for order, days in readings.items() if len(days) == len(places)}, places, heading)
    _require_unswapped(days, spellings, places)
    return days


def _settle(readings: dict[DateOrder, Days], places: Mapping[str, str], heading: str) -> Days:
    readings = {order: days for order, days in readings.items() if _is_regular(days.values())} or readings
    if period_of(heading) == "month":
        readings = {order: days for order, days in readings.items() if _days_of_month(days) == {1}} or readings
    years = {order: len({day.year for day in days.values()}) for order, days in readings.items()}
    if years.get("YMD", 0) > min(years.values()):
        del readings["YMD"]  # 13/01/24 and 14/01/24 are a day apart, not a year.
    for text, place in places.items():
        if len({days[text] for days in readings.values()}) > 1:
            meanings = " or ".join(f"{days[text]} ({order})" for order, days in readings.items())
            raise InputError(f'{place}: "{text}" could be {meanings}. Choose the order with {option("date_order")}.')
    return next(iter(readings.values()))


def _days_of_month(days: Days) -> set[int]:
    return {day.day for day in days.values()}


def _is_regular(days: Collection[date]) -> bool:
    """Whether enough days to rule out chance are evenly spaced, in days, months or quarters."""
    steps = list(pairwise(sorted(set(days))))
    in_days = {(later - day).days for day, later in steps}
    in_months = {((later.year - day.year) * 12 + later.month - day.month, later.day - day.day) for day, later in steps}
    return len(steps) >= 4 and (len(in_days) == 1 or in_months in ({(1, 0)}, {(3, 0)}))


def _require_unswapped(days: Days, spellings: Mapping[str, Spelling], places: Mapping[str, str]) -> None:
    """A spreadsheet that expects the other order takes 12/03 for a date, wrongly, and leaves 13/03 as text."""
    taken = {text: day for text, day in days.items() if len(spellings[text].numbers[0]) == 4}
    left = [day for text, day in days.items() if text not in taken]
    if not taken or not left or any(day.day > 12 for day in taken.values()) or any(day.day <= 12 for day in left):
        return
    swapped = [*left, *(day.replace(month=day.day, day=day.month) for day in taken.values())]
    if max(swapped) - min(swapped) < max(days.values()) - min(days.values()):
        text = next(text for text, day in taken.items() if day.day != day.month)
        raise InputError(
            f'{places[text]}: "{text}" seems to have its day and month swapped, as when a spreadsheet opens dates '
            "from another country and converts only some. Import the export as it was before it was opened."
        )


def _require_no_fiscal_years(spellings: Mapping[str, Spelling], places: Mapping[str, str]) -> None:
    """2010-11 is November, unless 2009-10 and the like are all that stand beside it."""
    pairs = [numbers for numbers, words in spellings.values() if not words and [*map(len, numbers)] == [4, 2]]
    if len(pairs) == len(places) > 1 and all((int(year) + 1) % 100 == int(end) for year, end in pairs):
        text = next(iter(places))
        raise InputError(f'{places[text]}: "{text}" seems to be a fiscal year. Write the day on which each one starts.')


def _require_years(spellings: Mapping[str, Spelling], places: Mapping[str, str]) -> None:
    """Jan-24 is a month when Feb-24 follows it, but a day with no year when Jan-25 does."""
    short = {text: spelling for text, spelling in spellings.items() if [*map(len, spelling.numbers)] == [2]}
    if len({each.numbers for each in short.values()}) > len({each.words for each in short.values()}):
        text = next(iter(short))
        raise InputError(f'{places[text]}: "{text}" seems to have no year. Export the dates in full.')
