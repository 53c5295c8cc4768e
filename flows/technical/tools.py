"""The tools that Technical has."""

from prefect_pulse.flows.seat import Tool
from prefect_pulse.flows.technical import ending, looking, repairing
from prefect_pulse.flows.tools import records, state

TOOLS: list[Tool] = [
    state.get_pulse_state,
    looking.read_code,
    looking.search_code,
    looking.fetch_host,
    looking.try_command,
    repairing.repair,
    ending.record_pulse_issue,
    records.record_pulse_result,
]
