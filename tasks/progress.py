"""Saying what is going on, to the terminal and to the flow run's log."""

import logging

from prefect.context import FlowRunContext
from prefect.logging import get_run_logger

from prefect_pulse.wording import printable


def say(text: str) -> None:
    """The text must be free of secrets already."""
    logging.getLogger("prefect_pulse").info("%s", printable(text))
    log(text)


def log(text: str) -> None:
    """For the flow run's log alone."""
    if text and FlowRunContext.get():
        get_run_logger().info("%s", text)
