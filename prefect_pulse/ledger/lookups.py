"""What left the machine in a review: each search, and each address fetched."""

from typing import Literal

from sqlmodel import col, select

from prefect_pulse.errors import Refused
from prefect_pulse.ledger import reviews
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Lookup, Review

MOST_IN_A_REVIEW = 30


def begin(review: Review, kind: Literal["search", "fetch"], text: str) -> Lookup:
    """It is recorded before it leaves."""
    with writing() as session:
        reviews.running(review)
        if len(of_review(review)) >= MOST_IN_A_REVIEW:
            raise Refused(f"A review makes at most {MOST_IN_A_REVIEW} searches and fetches. Work with what you have.")
        lookup = Lookup(workflow_id=review.workflow_id, review_id=review.id, kind=kind, text=text)
        session.add(lookup)
    return lookup


def mark_read(lookup: Lookup, title: str) -> None:
    with writing() as session:
        session.get_one(Lookup, lookup.id).title = title


def of_review(review: Review) -> list[Lookup]:
    with reading() as session:
        return list(session.exec(select(Lookup).where(Lookup.review_id == review.id).order_by(col(Lookup.id))))
