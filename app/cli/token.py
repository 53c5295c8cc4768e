from prefect_pulse.app.cli.arguments import Flag
from prefect_pulse.app.cli.terminal import show
from prefect_pulse.app.web import credentials


def token(role: credentials.Role, /, *, rotate: Flag = False) -> None:
    """Send it in the header "Authorization: Bearer TOKEN".

    Args:
        role: The owner's can do everything. The reporter's can report runs and metric values, and file fast requests.
        rotate: Replace it first. The old one stops working at once, and with the owner's, every session and login link.
    """
    if rotate:
        credentials.rotate(role)
    show(credentials.token(role))
