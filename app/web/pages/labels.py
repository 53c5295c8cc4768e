"""The page's words for a state, a time and a change."""

from datetime import date, datetime, tzinfo
from typing import Literal, NamedTuple

from prefect_pulse.wording import moment


class Label(NamedTuple):
    text: str
    tone: Literal["good", "warn", "bad", "busy", "calm"] = "calm"


LABELS = {
    # A goal
    "on_track": Label("On track", "good"),
    "off_track": Label("Off track", "warn"),
    "no_target": Label("No target"),
    "not_measured": Label("Not measured"),
    "runs_on_track": Label("Runs on track", "good"),
    "runs_off_track": Label("Runs off track", "warn"),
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
