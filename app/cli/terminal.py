"""Printing for people. Text from files, logs and models is shown as text."""

import os
import shutil
import sys
import textwrap
from datetime import tzinfo

from pydantic_core import to_json

from prefect_pulse.ledger.views import summary
from prefect_pulse.ledger.views.status import Status
from prefect_pulse.wording import printable

WIDEST = 110


def show(text: str = "", first: str = "", rest: str = "") -> None:
    """Wrapped for a terminal, and left whole for a pipe."""
    text = printable(text)
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, WIDEST)
        indents = {"initial_indent": first, "subsequent_indent": rest}
        lines = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
        print("\n".join(lines.fill(line) for line in text.splitlines()))
    else:
        print(first + text.replace("\n", f"\n{rest}"))


def heading(text: str) -> None:
    bold = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\n\033[1m{printable(text)}\033[0m" if bold else f"\n{printable(text)}")


def show_json(value: object) -> None:
    print(to_json(value, indent=2, by_alias=True).decode())


def show_summary(status: Status, zone: tzinfo, with_rules: bool = False) -> None:
    heading(f"{status.label} ({status.folder})")
    for section in summary.sections(status, zone, with_rules):
        heading(section.title)
        for entry in section.entries:
            show(entry.text, "  - ", "    ")
            for detail in filter(None, entry.details):
                show(detail, "      ", "        ")
        if not section.entries:
            show(section.when_empty or "", "  ")
    show()
    show(summary.next_line(status, zone))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def ask(question: str, default: str = "", choices: tuple[str, ...] = ()) -> str:
    from rich.prompt import Prompt
    from rich.text import Text

    options = list(choices) or None
    return Prompt.ask(
        Text(question), default=default, show_default=bool(default), choices=options, case_sensitive=False
    ).strip()
