import re

from prefect_pulse.app.cli.arguments import Dir, Flag
from prefect_pulse.app.cli.terminal import show
from prefect_pulse.deployments.connection import connected, owners_server
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import database, whereabouts, workflows
from prefect_pulse.wording import count, listing, one_line
from prefect_pulse.workflow.folder import Workflow


def deploy(
    *references: Dir,
    pool: str | None = None,
    queue: str = "pulse",
    leave: Flag = False,
) -> None:
    """It needs ordinary process workers, and pulse serve beside them for all else that it does.

    With no DIR, it deploys every workflow whose folder is on this machine.

    Args:
        pool: A process work pool on your Prefect server. It is created if need be.
        queue: Names the two work queues. Give each machine that has folders of its own another name.
        leave: Take the workflows out of their pool, so that pulse serve runs their flows again.
    """
    if (pool is None) != leave:
        raise InputError("Give either --pool NAME or --leave.")
    _require_names(pool, queue)
    if pool and not owners_server():
        raise InputError("A work pool needs a Prefect server of your own. Set PREFECT_API_URL to its address.")
    chosen = [workflows.open_workflow(reference) for reference in references] or _on_this_machine()
    with connected():
        from prefect.context import SyncClientContext

        from prefect_pulse import blocks
        from prefect_pulse.deployments import pools

        place = pools.Place(pool, queue) if pool else None
        with SyncClientContext.get_or_create():
            blocks.register()
            if place:
                pools.prepare(place)
            for workflow in chosen:
                pools.assign(workflow.id, place)
                show(f"{workflow.id}: {f'in the pool {pool}' if place else 'left to pulse serve'}.")
    if place:
        _say_what_to_run(place.pool, place.queues, len(chosen))


def _require_names(pool: str | None, queue: str) -> None:
    for flag, name in (("--pool", pool), ("--queue", queue)):
        if name is not None and not re.fullmatch(r"(?!(?i:prefect))[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
            raise InputError(
                f'{flag}: "{one_line(name, 70)}" will not do. Use letters, digits and dashes, and not "prefect" first.'
            )


def _on_this_machine() -> list[Workflow]:
    here = filter(whereabouts.is_here, (row.id for row in workflows.registered()))
    found = [workflows.open_by_id(name) for name in here if not workflows.is_gone(name)]
    if not found:
        raise InputError("Pulse knows no workflow on this machine. Name a folder: pulse deploy DIR --pool NAME")
    return found


def _say_what_to_run(pool: str, queues: tuple[str, ...], deployed: int) -> None:
    shared = ["PREFECT_API_URL", "PULSE_HOME", *["PULSE_DATABASE_URL"] * database.is_shared(), "PULSE_MODEL", "keys"]
    show(f"Deployed {count(deployed, 'workflow')}. Where the folders are, keep these running:")
    print(f"  prefect worker start --pool {pool} -q {' -q '.join(queues)} --prefetch-seconds 0\n  pulse serve")
    show(f"Give both the same {listing(shared)}.")
