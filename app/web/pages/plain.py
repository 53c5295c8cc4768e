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
_NAME = r"[\w.-]+"
# A stored text may hold a model's or the owner's words too, so each pattern is a whole phrase that code writes.
_PHRASES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r" ?To (?:take it back|write it): pulse (?:undo|keep) [cf]\d+\.?": "",
    r"To finish the run that stopped: pulse answer d\d+ approve": "You are asked whether to finish the run.",
    r"Once it is deployed, say so: pulse answer d\d+ deployed": "You are asked to say when it is deployed.",
    r" Add one with pulse goals\.$": "",
    r"(?<=It is asked again) as d\d+(?=\.$)": "",
    rf"\bRun r\d+: ({'|'.join(_RUN_ENDINGS)})(?=[.;])": lambda found: f"The run {_RUN_ENDINGS[found[1]]}",
    r'\bRun r\d+ (?=stopped at "|went wrong under it\.|was cancelled\.|was given up as lost)': "The run ",
    r"^Kept the outputs of run r\d+$": "Kept the outputs of a run",
    r"^It is part of f\d+ now\.": "It is part of a later repair now.",
    r"^Undid c\d+:": "Undid:",
    rf"^(Run|Retry) ({_NAME})\?$": r"\1 the step “\2”?",
    rf'(^|^Step "{_NAME}" |; {_NAME} )exited 0(?=,? but | without writing )': r"\1ended with no error",
    rf'(^|^Step "{_NAME}" |; {_NAME} )exited with code (\d+)(?=[:.;]|$)': r"\1stopped with error \2",
    rf'(Pulse asks because step "{_NAME}") does not declare its effects': r"\1 does not say what it can affect",
    rf'^Rewired step "({_NAME})" to need (?=.+ was renamed\.)': r"Step “\1” now reads ",
    r"\bRewired (\d+) need(s?)\.": r"Updated \1 file name\2 in the plan, after a rename.",
    rf'(^Step|^(?:Repair|Repaired|Patched) step|Pulse asks because step) "({_NAME})"': r"\1 “\2”",
    r"^soul\.md(?= does not say that you asked for it\.)": "Your rules file",
    r"^Stale: ": "These steps were new, or had changed since their last check: ",
    r"^Breakdown: ": "What the numbers show: ",
    r"^In the test, every run of the workflow gets": "During the test, each run uses",
    rf"^In the test, every run of ({_NAME}) gets": r"During the test, each “\1” run uses",
}
_REFUSALS = {
    r' Add them with --note "TEXT"\.': "",
    r"^d\d+ (?=was |has )": "This ",
    r"^c\d+ (?=is |changed )": "This change ",
    r"^f\d+ is in_force\b": "This repair is in use",
    r"^f\d+ (?=is )": "This repair ",
    r"(?<=changed after )[cf]\d+(?=\. Undoing)": "this was done",
}
_BEFORE_AN_ID = (
    "(?:A retry|A repair|A change) waits for your yes in |(?:You were|so you are|The owner is) asked (?:about it )?in "
    "|^Your edits in answering |(?:^News: |, | and )the (?:answer to|verdict on|end of test) "
)
_ID = rf"[{LETTERS}][1-9]\d{{0,8}}"
_MENTION = re.compile(
    rf"({_BEFORE_AN_ID})({_ID})(?=[,.](?: |$)| and |$)|\b()({_ID})(?=: (?:worked|no effect|worse|unclear)\b)"
)


def plain(text: str, titles: Titles = lambda *_: None) -> str:
    """For what code wrote. A model's words and the owner's, drafts, diffs and logs are shown as they are."""
    text = printable(text)
    for pattern, replacement in _PHRASES.items():
        text = re.sub(pattern, replacement, text)

    def named(found: re.Match[str]) -> str:
        ref = found[2] or found[4]
        title = titles(ref[0], int(ref[1:]))
        return f"{found[1] or ''}“{one_line(plain(title), 80)}”" if title else found[0]

    return _MENTION.sub(named, text).strip()


def refusal(text: str) -> str:
    """An error, which names by its id what the owner has just pressed."""
    for pattern, replacement in _REFUSALS.items():
        text = re.sub(pattern, replacement, text)
    return plain(text)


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
