"""Telling Prefect what the ledger has recorded."""

from prefect.events import emit_event

from prefect_pulse.ledger import events
from prefect_pulse.ledger.tables import Event


def send_events() -> list[Event]:
    sent = events.take()
    for event in sent:
        resource = {
            "prefect.resource.id": events.resource_id(event.workflow_id),
            "prefect.resource.name": event.workflow_id,
        }
        emit_event(event.name, resource, payload=event.payload)
    return sent
