"""A status in words, for the terminal and for Prefect. It leads with Did for you, Needs you and Challenges."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from prefect_pulse.ledger.views.status import Need, PassView, Status
from prefect_pulse.ledger.views.work import Work
from prefect_pulse.policy.modules import TITLES
from prefect_pulse.wording import as_markdown, count, moment, one_line

MOST_DIFF_LINES = 12


@dataclass(frozen=True)
class Bullet:
    text: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Topic:
    title: str
    bullets: Sequence[Bullet]
    when_empty: str | None = None
    """Without this, an empty topic is left out."""


def topics(status: Status, zone: tzinfo, with_rules: bool = False) -> list[Topic]:
    needs = [_need(need) for need in status.needs_you if need.kind != "challenge"]
    needs += [Bullet(f"Your answer to {it.id} is not applied: {it.title}", [it.outcome]) for it in status.unapplied]
    last, run = status.last_pass, status.last_run
    modules, kind = last.modules if last else [], "fix run" if last and last.kind == "fix" else "pass"
    every = [
        Topic("Did for you", [_work(work) for work in status.did_for_you], "Nothing new."),
        Topic("Needs you", needs + [Bullet(alarm) for alarm in status.alarms], "Nothing."),
        Topic("Challenges", [_need(need) for need in status.needs_you if need.kind == "challenge"], "None."),
        Topic("Goal", [_goal(status)]),
        Topic("Next up", [Bullet(work.title) for work in status.next_up]),
        Topic("Open issues", [Bullet(issue.title, [issue.resolution]) for issue in status.issues.open]),
        Topic("Concerns", [Bullet(f"{lead.step}: {lead.text}") for lead in status.concerns[:5]]),
        Topic("Rules", list(_rules(status)) if with_rules else []),
        Topic("Scoreboard", [Bullet(str(status.scoreboard)), Bullet(str(status.week))] if with_rules else []),
        Topic("Waiting for a model (set PULSE_MODEL)", [Bullet(it.waiting) for it in modules if it.waiting]),
        Topic("Last run", [Bullet(f"{moment(run.started_at, zone)}: {run.status}.")] if run else []),
        Topic(f"Last {kind}", [_pass(last, zone)] if last else [], "None yet. Try pulse now."),
    ]
    return [topic for topic in every if topic.bullets or topic.when_empty]


def next_line(status: Status, zone: tzinfo) -> str:
    if status.next_pulse is None:
        return 'Pulse is off for this workflow. Set "enabled": true in workflow.json to turn it on.'
    idle = "" if status.serving else " Start pulse serve to have it run by itself."
    return f"Next Pulse: {moment(status.next_pulse.at, zone)}, because {status.next_pulse.reason.rstrip('.')}.{idle}"


def headline(done: int, waiting: int) -> str:
    parts = [f"{count(done, 'thing')} done"] * bool(done) + [f"{count(waiting, 'decision')} for you"] * bool(waiting)
    return ", ".join(parts)


def plain(status: Status, zone: tzinfo) -> str:
    """For a notice."""
    return _render(status, zone, "{}", lambda text: " ".join(text.split()))


def markdown(status: Status, zone: tzinfo) -> str:
    return _render(status, zone, "## {}\n", as_markdown)


def _render(status: Status, zone: tzinfo, heading: str, escape: Callable[[str], str]) -> str:
    lines = []
    for topic in topics(status, zone):
        lines += ["", heading.format(escape(topic.title))]
        for bullet in topic.bullets or [Bullet(topic.when_empty or "")]:
            lines += [f"- {escape(bullet.text)}", *(f"  - {escape(line)}" for line in bullet.details if line)]
    return "\n".join([*lines, "", escape(next_line(status, zone))]).strip()


def _work(work: Work) -> Bullet:
    details = [one_line(work.detail, 400), *(link for link in work.links if "/" in link)]
    if work.effect:
        details.append(f"Effect on {work.metric}: {work.effect.replace('_', ' ')}. {work.effect_reason}")
    elif work.check_at:
        visible = f", when a lift of {work.smallest_lift:.0%} or more could show" if work.smallest_lift else ""
        details.append(f"Should move {work.metric}. To be checked on {work.check_at}{visible}.")
    details += _shortened(work.diff.splitlines()) if work.diff else []
    if work.can_keep:
        details.append(f"To write it into your files: pulse keep {work.id}")
    if work.can_undo:
        details.append(f"To take it back: pulse undo {work.id}")
    return Bullet(f"{work.title} (waits for you)" if work.status == "needs_user" else work.title, details)


def _shortened(diff: list[str]) -> list[str]:
    signs = {"+++ b/": "In ", "--- ": None, "+": "now: ", "-": "was: "}
    signed = ((next((sign for sign in signs if line.startswith(sign)), "--- "), line) for line in diff)
    changed = [f"{signs[sign]}{line.removeprefix(sign)}" for sign, line in signed if signs[sign]]
    return changed[:MOST_DIFF_LINES] + ["pulse issues shows the rest."] * (len(changed) > MOST_DIFF_LINES)


def _need(need: Need) -> Bullet:
    commands = {
        option: f"pulse answer {need.id} {option}" + (' --note "…"' if option in need.needs_note else "")
        for option in need.options
    }
    width = max(map(len, commands.values()))
    answers = [
        f"{command:{width}}  ({need.labels[option]}{'; recommended' if option == need.recommendation else ''})"
        for option, command in commands.items()
    ]
    answers += [f"To edit the draft first, add --edit or --draft FILE to: pulse answer {need.id} approve"] * bool(
        need.draft
    )
    return Bullet(need.title, [*need.body.splitlines(), *answers])


def _goal(status: Status) -> Bullet:
    goal = status.goal
    check = f"{goal.name}: {goal.state.replace('_', ' ')}. {goal.reason}" if goal.name else goal.reason
    return Bullet(goal.text, [check]) if goal.text else Bullet(check)


def _rules(status: Status) -> Iterator[Bullet]:
    for rule in status.rules:
        tags = [rule.kind, *["unconfirmed"] * (not rule.confirmed), *["challenged"] * rule.challenged]
        yield Bullet(f"{rule.text} ({', '.join(tags)})", [f"Under test: {rule.testing}"] * bool(rule.testing))


def _pass(last: PassView, zone: tzinfo) -> Bullet:
    cost = count(last.model_requests, "model request") + (f", ${last.cost_usd:.2f}" if last.cost_usd else "")
    return Bullet(
        f"{moment(last.started_at, zone)}: {last.status}, {cost}. {last.reason}".strip(),
        [f"{TITLES[it.module]}: {it.status}. {it.reason or it.due_reason}" for it in last.modules],
    )
