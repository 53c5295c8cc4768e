"""What model requests cost. The worst case is reserved before a request is sent, so no process can pass a cap."""

from datetime import datetime

from sqlalchemy import ColumnElement, case
from sqlalchemy.orm import Mapped
from sqlmodel import col, func, select

from prefect_pulse import clock
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Charge
from prefect_pulse.policy.budget import UPKEEP_SHARE, Spend, check_budget
from prefect_pulse.workflow.folder import Workflow


def reserve(workflow: Workflow, charge: Charge) -> Charge:
    """A reservation that is never settled, because its process died, stays as spent."""
    worst = Spend.of_request(charge.tokens, charge.usd)
    in_pass = col(Charge.pass_id) == (charge.pass_id or 0)
    in_month = _this_month(workflow)
    with writing() as session:
        if charge.capped:
            check_budget(workflow.config.pulse.budget, worst, _total(in_pass), _total(in_month))
        if charge.upkeep:
            upkeep = col(Charge.upkeep)
            spent = _total(in_pass, upkeep), _total(in_month, upkeep)
            check_budget(workflow.config.pulse.budget, worst, *spent, share=UPKEEP_SHARE)
        session.add(charge)
    return charge


def settle(charge: Charge, tokens: int, usd: float | None) -> None:
    with writing() as session:
        row = session.get_one(Charge, charge.id)
        row.tokens, row.usd = tokens, usd


def of_pass(pass_id: int) -> Spend:
    return _total(col(Charge.pass_id) == pass_id)


def this_month(workflow: Workflow) -> Spend:
    return _total(_this_month(workflow))


def since(workflow_id: str, start: datetime) -> Spend:
    return _total(col(Charge.workflow_id) == workflow_id, col(Charge.at) >= start, col(Charge.capped))


def _this_month(workflow: Workflow) -> ColumnElement[bool]:
    first = clock.now().astimezone(workflow.zone).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return (col(Charge.workflow_id) == workflow.id) & (col(Charge.at) >= first) & col(Charge.capped)


def _total(*conditions: ColumnElement[bool] | Mapped[bool]) -> Spend:
    unpriced_tokens = case((col(Charge.usd).is_(None), Charge.tokens))
    sums = select(func.sum(Charge.usd), func.count(), func.count(unpriced_tokens), func.sum(unpriced_tokens))
    with reading() as session:
        usd, requests, unpriced_requests, tokens = session.exec(sums.where(*conditions)).one()
    return Spend(usd or 0, requests, unpriced_requests, tokens or 0)
