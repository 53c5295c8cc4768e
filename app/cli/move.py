from prefect_pulse.app.cli.terminal import show
from prefect_pulse.ledger import database, moving, workflows
from prefect_pulse.wording import count


def move() -> None:
    """It copies the ledger in PULSE_HOME, whole and with its ids, to the empty database at PULSE_DATABASE_URL."""
    rows = moving.move()
    what = f"{count(len(workflows.registered()), 'workflow')} ({count(rows, 'row')})"
    show(f"Moved {what} to {database.place_of(database.engine())}.")
    show(f"{database.ledger_file()} is as it was, and a command that lacks PULSE_DATABASE_URL is now refused.")
    show("So set that wherever Pulse runs: your shell, your crontab, pulse serve and any workers.")
