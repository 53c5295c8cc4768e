"""The Gate: which modules of a pass are due, and why. It is code, so an idle workflow costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from prefect_pulse.policy.modules import ARCHITECTURE, DRIFT, GOAL_WORK, TECHNICAL, Module
from prefect_pulse.wording import count, listing
from prefect_pulse.workflow.pulse_block import RunAutomatically

ARCHITECTURE_EVERY = timedelta(days=14)


@dataclass(frozen=True)
class NewEvidence:
    """What has happened that no completed review has dealt with."""

    stale_steps: Sequence[str] = ()
    news: Sequence[str] = ()
    items_to_check: int = 0
    last_architecture_review: datetime | None = None
    new_runs: bool = False
    improvements_to_check: int = 0
    bad_runs: int = 0
    new_concerns: int = 0
    workable_issues: int = 0
    unapplied_answers: int = 0


@dataclass(frozen=True)
class Due:
    due: bool
    reason: str


def gate(evidence: NewEvidence, automatic: RunAutomatically, only: Module | None, now: datetime) -> dict[Module, Due]:
    """With `only`, the owner has asked for that module, whether or not it is due."""
    verdicts = {
        DRIFT: _drift(evidence),
        GOAL_WORK: _goal_work(evidence),
        ARCHITECTURE: _architecture(evidence, now),
        TECHNICAL: technical(evidence),
    }
    for module, verdict in verdicts.items():
        if only == module and not verdict.due:
            verdicts[module] = Due(True, "You asked for it.")
        elif only and only != module:
            verdicts[module] = Due(False, "You asked for another module.")
        elif not only and not getattr(automatic, module, True):
            verdicts[module] = Due(False, "Run automatically is off.")
    return verdicts


def _drift(evidence: NewEvidence) -> Due:
    if evidence.stale_steps:
        return Due(True, f"New, or changed since last checked: {listing(evidence.stale_steps)}.")
    return Due(False, "Every step is as it was reviewed.")


def _goal_work(evidence: NewEvidence) -> Due:
    said = [f"News: {listing(evidence.news)}."] * bool(evidence.news)
    said += [f"{count(evidence.items_to_check, 'item')} to check."] * bool(evidence.items_to_check)
    return Due(bool(said), " ".join(said) or "No news.")


def _architecture(evidence: NewEvidence, now: datetime) -> Due:
    if evidence.improvements_to_check:
        return Due(True, f"{count(evidence.improvements_to_check, 'proposal')} to check.")
    last = evidence.last_architecture_review
    if last and now - last < ARCHITECTURE_EVERY:
        return Due(False, f"Reviewed within the last {ARCHITECTURE_EVERY.days} days.")
    if not evidence.new_runs:
        return Due(False, "No new runs to judge.")
    return Due(True, "There are new runs to judge.")


def technical(evidence: NewEvidence) -> Due:
    numbers = {
        "bad run": evidence.bad_runs,
        "new concern": evidence.new_concerns,
        "workable issue": evidence.workable_issues,
        "unapplied answer": evidence.unapplied_answers,
    }
    found = [count(number, noun) for noun, number in numbers.items() if number]
    return Due(True, f"{listing(found)}.") if found else Due(False, "Nothing new went wrong.")
