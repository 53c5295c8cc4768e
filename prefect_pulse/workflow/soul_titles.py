"""Which section of soul.md a heading names."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal, NamedTuple

GoalSection = Literal["primary", "secondary", "success_criteria"]
Section = Literal[GoalSection, "goals", "rules", "notes"]

LONGEST_TITLE = 80

_TITLES: dict[Section, str] = {
    "rules": r"constraints?|rules?|guard[ -]?rails?|boundaries|restrictions|non-negotiables",
    "success_criteria": r"success(?:[ -](?:criteria|criterion|metrics?|measures?))?|(?:definition|measures) of success",
    "secondary": r"secondary|(?:secondary|other|supporting|stretch) (?:goal|objective)s?",
    "primary": r"primary|(?:primary|main) (?:goal|objective)s?",
    "goals": r"goals?|objectives?",
    "notes": r"notes?|background|context|history|changelog|references|non[ -]goals?|out of scope",
}
_EXACT = re.compile("|".join(f"(?P<{section}>{pattern})" for section, pattern in _TITLES.items()))
_OFTEN_MISSPELT = ("constraints", "guardrails", "objectives", "secondary", "criteria", "success", "primary")
# "Rules for drafts" and "Goals (2027)" are named by what comes before these.
_QUALIFIER = re.compile(r" (?:for|of|on|to|that|about|in|we|i|[–—-]) |[(:]")


class Title(NamedTuple):
    section: Section
    is_exact: bool
    """True for "Rules", false for "House rules"."""


@lru_cache(maxsize=256)
def read_title(words: str) -> Title | None:
    if len(words) > LONGEST_TITLE:
        return None
    if section := exact_title(words):
        return Title(section, is_exact=True)
    subjects = re.split(r" and |[&/,]", _QUALIFIER.split(words.lower())[0])
    names = [" ".join(map(_respell, _plain(subject).split())) for subject in subjects]
    for section, pattern in _TITLES.items():
        if any(re.fullmatch(pattern if section == "notes" else rf"(?:.* (?<!non ))?(?:{pattern})", n) for n in names):
            return Title(section, is_exact=False)
    return None


def exact_title(words: str) -> Section | None:
    if len(words) > LONGEST_TITLE or words.endswith((".", ",", ";")):
        return None
    match = _EXACT.fullmatch(_plain(words))
    return next(section for section in _TITLES if match[section]) if match else None


def _plain(words: str) -> str:
    """Without numbering, emphasis, emoji and punctuation."""
    return " ".join(re.findall(r"[^\W_]+(?:-[^\W_]+)*", re.sub(r"^\W*\d{1,2}[.)][\d.]*", "", words.lower())))


def _respell(word: str) -> str:
    alike = [known for known in _OFTEN_MISSPELT if known[:2] == word[:2] and abs(len(known) - len(word)) < 2]
    return next(iter(get_close_matches(word, alike, n=1, cutoff=0.85)), word) if alike else word
