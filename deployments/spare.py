"""A flow's process, started early. It does its imports, waits for a flow run's id, and is then Prefect's engine."""

import gc
import os
import runpy
import sys
from importlib import import_module

from prefect_pulse.workflow.deployments import FLOWS


def main() -> None:
    gc.disable()
    for module in ("prefect.flow_engine", *(f"prefect_pulse.flows.{name}" for name in FLOWS.values())):
        import_module(module)
    gc.freeze()
    gc.enable()
    if flow_run_id := sys.stdin.readline().strip():  # Nothing comes if the service stops first.
        os.environ["PREFECT__FLOW_RUN_ID"] = flow_run_id
        runpy.run_module("prefect.engine", run_name="__main__")


if __name__ == "__main__":
    main()
