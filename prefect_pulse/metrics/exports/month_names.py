"""The words in a date, in any language.

These come from dateparser's dictionaries and not from its parser, which takes each date alone and slowly, and reads
"5 set 2024" as a time zone.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from importlib import import_module

_MONTHS = "january february march april may june july august september october november december"
_ENGLISH = {spelled: month for month, name in enumerate(_MONTHS.split(), 1) for spelled in (name, name[:3])}
_FILLERS = "monday tuesday wednesday thursday friday saturday sunday year skip pertain"

NO_MONTH = 0
"""What words such as a weekday or "de" stand for."""


@lru_cache(maxsize=4096)
def month_of(phrase: str, language: str | None = None) -> int | None:
    """The month that a phrase names, in the first language where it names one."""
    words = _words(phrase)
    if language in (None, "en") and " ".join(words) in _ENGLISH:
        return _ENGLISH[words[0]]
    found = None
    for lexicon in map(_lexicon, [language] if language else _languages()):
        if all(word in lexicon for word in words):
            # The weekday comes first: in Spanish, "mar 5 ene" is a Tuesday in January.
            found = next((lexicon[word] for word in reversed(words) if lexicon[word]), NO_MONTH)
            if found:
                break
    return found


def shared_language(phrases: Collection[str]) -> str | None:
    """A language that knows all of a column's months: "lip" is July in Polish, but June in Croatian."""
    return next((code for code in _languages() if all(month_of(phrase, code) for phrase in phrases)), None)


def _languages() -> Iterator[str]:
    """The most widely used first. English needs no import."""
    yield "en"
    from dateparser.data import language_order

    yield from language_order


@cache
def _lexicon(language: str) -> dict[str, int]:
    info = import_module(f"dateparser.data.date_translation_data.{language}").info
    fillers = {word: NO_MONTH for key in _FILLERS.split() for name in info.get(key, ()) for word in _words(name)}
    names = ((_words(name), month) for month, key in enumerate(_MONTHS.split(), 1) for name in info[key])
    return fillers | {words[0]: month for words, month in names if len(words) == 1}


def _words(phrase: str) -> list[str]:
    return re.sub(r"[.\u0300-\u036f]", "", unicodedata.normalize("NFKD", phrase.lower())).replace("-", " ").split()
