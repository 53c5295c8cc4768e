from prefect_pulse.app.cli.terminal import show
from prefect_pulse.app.web import credentials
from prefect_pulse.errors import PulseError
from prefect_pulse.tasks.links import page_url


def login() -> None:
    """The link works for a day, in any browser, and that browser stays logged in for 90 days.

    To log every browser out: pulse token owner --rotate
    """
    url = page_url()
    if url is None:
        raise PulseError("The page is not being served. Start it with: pulse serve")
    show(credentials.login_link(url))
