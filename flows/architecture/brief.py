"""What Architecture's model is told."""

from collections.abc import Iterator, Mapping, Sequence

from prefect_pulse.flows import briefing
from prefect_pulse.flows.architecture.measuring import FIGURES, PERIOD
from prefect_pulse.flows.listings import listings
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import improvements, runs
from prefect_pulse.ledger.views.notes import review_notes
from prefect_pulse.policy.modules import ARCHITECTURE
from prefect_pulse.policy.runs import BAD, GOOD
from prefect_pulse.policy.statistics import MEASURES, Finding, StepFigures
from prefect_pulse.wording import count, one_line
from prefect_pulse.workflow.folder import PLAN, SOUL, Workflow
from prefect_pulse.workflow.scripts import own_code

_LEDGER = "the ledger, which you cannot read"


def brief(review: Review, found: Sequence[Finding], steps: Mapping[str, StepFigures]) -> str:
    workflow, names = review.workflow, list(dict.fromkeys(it.step for it in found))
    figures = (_figures(steps[name]) for name in dict.fromkeys([*names, *steps]))
    parts = [
        briefing.Part("What stands out", (it.text for it in found), 460 * len(found), _LEDGER),
        briefing.Part(f"Figures of the last {PERIOD.days} days", figures, 1200, _LEDGER),
        briefing.Part("What their runs printed", _printed(workflow, found), 1400, _LEDGER),
        briefing.Part("Goals", workflow.soul.primary, 300, SOUL),
        briefing.Part("Rules", (rule.text for rule in workflow.soul.rules), 700, f"{SOUL}, which you must read"),
        briefing.Part("Earlier in this pass", briefing.conclusions(review), 400, _LEDGER),
        briefing.Part("Earlier proposals", _proposals(workflow), 1300, _LEDGER),
        briefing.Part("Your last review", _last_review(workflow), 500, _LEDGER),
    ]
    code = (path for name in names for path in own_code(workflow.plan.step(name), workflow.folder))
    needs = (path for name in names for path in workflow.plan.step(name).needs)
    return "\n\n".join(
        [
            f"{briefing.opening(review)} There is room for {count(improvements.room(workflow.id), 'proposal')}.",
            *briefing.sections(review, parts),
            *listings(review, "The plan", [PLAN], 2500),
            *listings(review, "The code of the steps that stand out", code, 7000),
            *listings(review, "What they read", needs, 1200, longest=400),
        ]
    )


def _figures(step: StepFigures) -> str:
    lately = [f"{measure} {value:.4g}" for measure in MEASURES if (value := step.lately(measure))]
    return f"{step}. Lately, and so to be beaten: {', '.join(lately)}" if lately else str(step)


def _printed(workflow: Workflow, found: Sequence[Finding]) -> Iterator[str]:
    for step, is_flaky in dict.fromkeys((it.step, it.measure == "bad_share") for it in found):
        statuses = BAD if is_flaky else GOOD[:1]
        latest = [run for status in statuses for run in runs.latest(workflow.id, step, 2 if is_flaky else 1, status)]
        for run in sorted(latest, key=lambda run: -run.id)[:2]:
            if said := f"{one_line(run.reason, 150)} {' '.join(run.excerpt.split())[-250:]}".strip():
                yield f"{step}, {run.started_at:%Y-%m-%d}, {run.status}: {said}"


def _proposals(workflow: Workflow) -> Iterator[str]:
    for it in improvements.recent(workflow.id, 8):
        note = f" The owner: {one_line(it.note, 150)}" if it.note else ""
        yield f"{it.at:%Y-%m-%d} {it.step}, {one_line(it.title, 80)}: {it.state} ({it.figures}).{note}"


def _last_review(workflow: Workflow) -> Iterator[str]:
    if last := next((it for it in review_notes(workflow.id, ARCHITECTURE, 10) if it.requests), None):
        yield f"{last.at:%Y-%m-%d}: {one_line(last.reason, 200)}"
        if thought := last.note.partition(FIGURES)[0].strip():
            yield thought
