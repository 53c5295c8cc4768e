"""The tools that Goal Work has."""

from prefect_pulse.flows.seat import Tool
from prefect_pulse.flows.tools import asking, changing, folder, records, research, running, state
from prefect_pulse.ledger import rules
from prefect_pulse.workflow.folder import Workflow


def tools_for(workflow: Workflow) -> list[Tool]:
    """Every request carries every schema, so a tool that has nothing to work on is left out."""
    has_unclassified = None in rules.classes(workflow).values()
    return [
        state.get_pulse_state,
        state.get_goal_metrics,
        folder.list_files,
        folder.read_file,
        folder.write_work,
        running.execute_step,
        running.run_full_workflow,
        changing.change_workflow,
        *([changing.use_mcp] if workflow.config.mcp_servers else []),
        research.search_web,
        research.fetch_page,
        asking.ask_owner,
        *([asking.classify_rules] if has_unclassified else []),
        asking.challenge_rule,
        records.record_pulse_goal_work,
        records.record_pulse_result,
    ]
