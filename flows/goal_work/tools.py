"""The tools that Goal Work has."""

from prefect_pulse.flows.seat import Tool
from prefect_pulse.flows.tools import asking, folder, records, running, state
from prefect_pulse.workflow.folder import Workflow


def tools_for(workflow: Workflow) -> list[Tool]:
    return [
        state.get_pulse_state,
        state.get_goal_metrics,
        folder.list_files,
        folder.read_file,
        folder.write_work,
        running.execute_step,
        running.run_full_workflow,
        asking.ask_owner,
        asking.challenge_rule,
        records.record_pulse_goal_work,
        records.record_pulse_result,
    ]
