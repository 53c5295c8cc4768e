"""The page's words. What Pulse stores is written for a terminal too, so its ids and commands are taken out."""

import re
from collections.abc import Callable
from datetime import date, datetime, tzinfo
from typing import Literal, NamedTuple

from prefect_pulse.ledger.views.mentions import LETTERS
from prefect_pulse.wording import moment, one_line, printable

Titles = Callable[[str, int], str | None]
"""From an id's letter and number to the title of what it names."""


class Label(NamedTuple):
    text: str
    tone: Literal["good", "warn", "bad", "busy", "calm"] = "calm"


LABELS = {
    # A goal
    "on_track": Label("On track", "good"),
    "off_track": Label("Off track", "warn"),
    "no_target": Label("No target"),
    "not_measured": Label("Not measured"),
    # An effect
    "worked": Label("Worked", "good"),
    "no_effect": Label("No effect"),
    "worse": Label("Made it worse", "bad"),
    "unclear": Label("Unclear"),
    "too_early": Label("Waiting to see the effect", "busy"),
    # A pass or a review
    "due": Label("Waiting"),
    "running": Label("Running", "busy"),
    "completed": Label("Completed", "good"),
    "partial": Label("Partly done", "warn"),
    "incomplete": Label("Did not finish", "warn"),
    "failed": Label("Failed", "bad"),
    "skipped": Label("Skipped"),
    # A run
    "ok": Label("Went well", "good"),
    "quiet": Label("Nothing to do"),
    "hollow": Label("Produced nothing", "warn"),
    "missed": Label("Did not start", "bad"),
    "lost": Label("Cut off", "bad"),
    "cancelled": Label("Cancelled"),
    # An issue
    "open": Label("Open", "warn"),
    "fixed": Label("Fixed", "good"),
    "not_a_problem": Label("Not a problem"),
    "user_decision": Label("Waits for you", "warn"),
    "platform_owned": Label("A fault of Pulse"),
    # A repair
    "refused": Label("Did not hold up"),
    "proposed": Label("Waits for your yes", "warn"),
    "in_force": Label("In use, not yet in your files", "busy"),
    "written": Label("In your files", "good"),
    "deployed": Label("Deployed", "good"),
    "dropped": Label("Dropped"),
    "undone": Label("Undone"),
    "rejected": Label("Turned down"),
}

_RUN_ENDINGS = {"ok": "went well", "quiet": "had nothing to do", "hollow": "produced nothing", "lost": "was cut off"}
_RUN_ENDINGS |= {"failed": "failed", "cancelled": "was cancelled", "missed": "did not start"}
_END = r"(?![\w/-]|\.\w)"
_PHRASES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r" ?To [\w ]+: pulse (?:undo|keep) [cf]\d+\.?": "",
        r"To finish the run that stopped: pulse answer d\d+ approve": "You are asked whether to finish the run.",
        r' Add them with --note "TEXT"\.': "",
        r" Add one with pulse goals\.": "",
        r"(?<=asked again) as d\d+": "",
        rf"\bRun r\d+: ({'|'.join(_RUN_ENDINGS)})\b": lambda found: f"The run {_RUN_ENDINGS[found[1]]}",
        rf"\bRun r\d+{_END}": "The run",
        rf"\b(run|pass|change|repair|issue|concern) [rpcfin]\d+{_END}": r"the \1",
        rf"\bIssue i\d+{_END}": "The issue",
        r"^d\d+ (?=was |has )": "This ",
        r"^c\d+ (?=is |changed )": "This change ",
        r"^f\d+ (?=is |was )": "This repair ",
        r"(?<=changed after )[cf]\d+": "this was done",
        r"(?<=part of )f\d+": "a later repair",
        r"\bin_force\b": "in use",
        r"^Undid c\d+:": "Undid:",
        r"^(Run|Retry) ([\w.-]+)\?$": r"\1 the step “\2”?",
        r'\b([Ss]tep) "([\w.-]+)"': r"\1 “\2”",
        r"\bexited 0\b": "ended with no error",
        r"\bexited with code (\d+)\b": r"stopped with error \1",
        r"\bsoul\.md does not say": "Your rules file does not say",
        r"does not declare its effects": "does not say what it can affect",
    }.items()
]
_MENTION = re.compile(rf"(?<![\w/.=-])([{LETTERS}])([1-9]\d{{0,8}}){_END}")


def plain(text: str, titles: Titles = lambda *_: None) -> str:
    """For Pulse's own prose. Drafts, diffs, logs and the owner's words are shown as they are."""
    text = printable(text)
    for pattern, replacement in _PHRASES:
        text = pattern.sub(replacement, text)  # type: ignore[call-overload]

    def named(found: re.Match[str]) -> str:
        title = titles(found[1], int(found[2]))
        return f"“{one_line(plain(title), 80)}”" if title else found[0]

    return _MENTION.sub(named, text).strip()


def label(word: str) -> Label:
    return LABELS.get(word) or Label(word.replace("_", " ").capitalize())


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def when(at: datetime, zone: tzinfo, now: datetime) -> str:
    local, today = at.astimezone(zone), now.astimezone(zone).date()
    days = (local.date() - today).days
    if near := {-1: "yesterday", 0: "today", 1: "tomorrow"}.get(days):
        return f"{near} {local:%H:%M}"
    return moment(at, zone) if abs(days) < 300 else f"{day(local.date(), today)} {local:%H:%M}"


def day(which: date, today: date) -> str:
    return f"{which.day} {which:%b}" + (f" {which.year}" if abs((which - today).days) > 120 else "")


def percent(change: float) -> str:
    return f"{change:+,.{0 if abs(change) >= 0.095 else 1}%}".replace(".0%", "%").replace("-", "−")
