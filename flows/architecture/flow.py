"""Architecture: what is slow, costly, flaky, duplicated or unused? It changes nothing."""

from datetime import timedelta

from prefect_pulse import clock
from prefect_pulse.flows.review import Review, module_flow
from prefect_pulse.ledger import charges, reviews
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.ledger.views.history import step_times
from prefect_pulse.policy.modules import ARCHITECTURE
from prefect_pulse.policy.statistics import figures, findings
from prefect_pulse.wording import clip, count, listing

PERIOD = timedelta(days=90)
MAX_NOTE = 8000


@module_flow(ARCHITECTURE)
def architecture(review: Review) -> None:
    """Computes each step's run statistics, and names what stands out."""
    workflow, since = review.workflow, clock.now() - PERIOD
    steps = figures(workflow.plan, step_times(workflow.id, since), charges.by_step(workflow.id, since))
    found = findings(workflow.plan, steps)
    read = f"Read {count(sum(len(step.runs) for step in steps), 'step run')} of the last {PERIOD.days} days"
    reason = f"{read}: {listing(found, most=3) or 'nothing stands out'}."
    reviews.record_result(review.row, Result(reason, note=clip("\n".join([*found, *map(str, steps)]), MAX_NOTE)))
