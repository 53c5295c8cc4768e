"""The entry point. It exits 0 when a command did its job, 1 when a run, a pass or a check failed, 2 on wrong input."""

import gc
import logging
import os
import sys
from inspect import getdoc
from io import TextIOWrapper
from pkgutil import resolve_name

from cyclopts import App, CycloptsError, Parameter

from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.wording import encodable, printable

COMMANDS = {
    "demo": "Set up a sample workflow, run it, and run a pass.",
    "init": "Make a workflow around a command or a deployment that you already run.",
    "goals": "Set goals, rules and metrics.",
    "check": "Check the three files and their references.",
    "run": "Run a route, or one step.",
    "record": "Report a run that happened elsewhere.",
    "metric": "Import, add and show a metric's values.",
    "effect": "Judge whether a series changed after a date.",
    "now": "Run a pass now.",
    "status": "Show what Pulse did, and what needs you.",
    "issues": "Show issues and their repairs.",
    "answer": "Answer a decision.",
    "feedback": "Tell Goal Work something.",
    "keep": "Write a repair into your files.",
    "undo": "Take back a change or a repair.",
    "reviewed": "Mark steps as reviewed, so that Plan Drift clears them.",
    "autonomy": "Show or set what Pulse may do without asking.",
    "settings": "Show or set on or off, the budget, and what runs automatically.",
    "schedule": "Show, pin or unpin the times of passes.",
    "serve": "Serve the page, and run the schedules, passes and fix runs. Leave this running.",
    "login": "Print a link that logs you in to the page.",
    "token": "Print or replace a token for the HTTP API.",
    "mcp": "Let your own assistant do a pass, over MCP.",
    "fix": "Start a fix run.",
    "doctor": "Check the model, the sandbox, the server and the notifier.",
    "restore": "Restore a backup into an empty folder.",
    "migrate": "Upgrade an older workflow.json, and bring in its backlog.",
    "forget": "Stop looking after a workflow.",
    "notes": "Show past reviews and their notes.",
    "schema": "Print the JSON Schema of workflow.json or plan.json.",
    "deploy": "Have a Prefect work pool run the flows.",
    "move": "Move the ledger from SQLite to PostgreSQL.",
}


def application(arguments: list[str]) -> App:
    app = App(
        name="pulse",
        help="Pulse looks after workflows that run on a timer.",
        default_parameter=Parameter(negative=(), json_list=False),
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        path = f"prefect_pulse.app.cli.{name}:{name}"
        if arguments[:1] == [name]:  # Its own help goes on with its docstring.
            details = (getdoc(resolve_name(path)) or "").partition("Args:")[0] if name != "metric" else ""
            summary = f"{summary}\n\n{details}"
        app.command(path, name=name, help=summary, sort_key=order)
    return app


def run_and_exit() -> None:
    """A command's time goes on imports, which make little garbage. Collecting it, then and at exit, costs a fifth."""
    gc.set_threshold(500_000)
    code = main()
    gc.freeze()
    sys.exit(code)


def main(arguments: list[str] | None = None) -> int:
    # Prefect's own lines go to the flow run's log. The terminal gets Pulse's.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that cannot show every character
    progress = logging.getLogger("prefect_pulse")
    progress.handlers, progress.propagate = [logging.StreamHandler()], False
    progress.setLevel(logging.INFO)
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        if any(encodable(word) != word for word in arguments):
            raise InputError("An argument is not UTF-8 text. Type it again, or rename the file.")
        return int(application(arguments)(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        return 2
    except PulseError as error:
        print(printable(str(error)), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print(printable(f"{error.filename or 'pulse'}: {error.strerror}."), file=sys.stderr)
        return 2 if error.filename else 1
    except (KeyboardInterrupt, EOFError):
        print("\nStopped.", file=sys.stderr)
        return 130
