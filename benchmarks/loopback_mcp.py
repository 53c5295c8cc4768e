"""`pulse mcp`, with a site on loopback as its whole web. Only code can supply that, so this starts the command.

python benchmarks/loopback_mcp.py HOST WORKFLOW
"""

import sys
from contextvars import ContextVar
from functools import partial

import httpx

from prefect_pulse.app.cli.main import run_and_exit
from prefect_pulse.deployments.connection import set_prefect_home


def main(host: str, workflow_id: str) -> None:
    set_prefect_home()

    from prefect_pulse.flows.tools import research
    from prefect_pulse.tasks.research import Hit, Web, download

    engine = httpx.Client(base_url=f"http://{host}", trust_env=False)

    def search(query: str) -> list[Hit]:
        return [Hit(**hit) for hit in engine.get("/search", params={"q": query}).json()]

    # As the default, since a pass runs in a thread of its own, which would not see a value that was set here.
    research.web = ContextVar("web", default=Web(search, partial(download, allow_local=True)))  # noqa: B039
    sys.argv[1:] = ["mcp", workflow_id]
    run_and_exit()


if __name__ == "__main__":
    main(*sys.argv[1:])
