"""What the choice of the next time rests on, as a pass ends."""

from prefect_pulse.ledger import passes, reviews, work_items
from prefect_pulse.ledger.tables import Pass
from prefect_pulse.ledger.views.status import goal
from prefect_pulse.policy.schedule import Outlook, Proposal
from prefect_pulse.workflow.folder import Workflow


def outlook(workflow: Workflow, row: Pass) -> Outlook:
    proposals = [Proposal(it.proposed_at, it.proposed_reason) for it in reviews.of_pass(row.id) if it.proposed_at]
    return Outlook(
        broken=bool(passes.shortfalls_of(row)),
        off_track=goal(workflow).state == "off_track",
        earliest_check=work_items.earliest_check(workflow.id, after=workflow.today()),
        proposal=next(iter(proposals), None),
    )
