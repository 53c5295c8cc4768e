"""Printing for people. Text from files, logs and models is shown as text."""

import os
import shutil
import sys
import textwrap
from collections.abc import Callable
from datetime import tzinfo

from pydantic_core import to_json

from prefect_pulse.errors import InputError
from prefect_pulse.ledger.tables import Change
from prefect_pulse.ledger.views import summary
from prefect_pulse.ledger.views.status import Status
from prefect_pulse.wording import printable

WIDEST = 110


def show(text: str = "", first: str = "", rest: str = "") -> None:
    """Wrapped for a terminal, and left whole for a pipe."""
    width = min(shutil.get_terminal_size().columns, WIDEST)
    wrapper = textwrap.TextWrapper(width, first, rest, break_long_words=False, break_on_hyphens=False)
    for line in printable(text).split("\n"):
        print(wrapper.fill(line) if sys.stdout.isatty() else wrapper.initial_indent + line)
        wrapper.initial_indent = rest


def heading(text: str) -> None:
    bold = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\n\033[1m{printable(text)}\033[0m" if bold else f"\n{printable(text)}")


def show_json(value: object) -> None:
    print(to_json(value, indent=2, by_alias=True).decode())


def show_undo(change: Change | None) -> None:
    show(f"Saved. To take it back: pulse undo {change.ref}" if change else "Nothing changed.")


def show_summary(status: Status, zone: tzinfo, with_rules: bool = False) -> None:
    heading(f"{status.label} ({status.folder})")
    for topic in summary.topics(status, zone, with_rules):
        heading(topic.title)
        for bullet in topic.bullets:
            show(bullet.text, "  - ", "    ")
            for detail in filter(None, bullet.details):
                show(detail, "      ", "        ")
        if not topic.bullets:
            show(topic.when_empty or "", "  ")
    show()
    show(summary.next_line(status, zone))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def ask(question: str, default: str = "", choices: tuple[str, ...] = ()) -> str:
    from rich.prompt import Prompt
    from rich.text import Text

    prompt = Prompt(Text(question), choices=list(choices) or None, case_sensitive=False, show_default=bool(default))
    prompt.prompt_suffix = " " if question.endswith("?") and not (default or choices) else ": "
    return str(prompt(default=default)).strip()


def ask_until_valid(question: str, read: Callable[[str], object]) -> str | None:
    """Asks again after a wrong answer, so that one slip does not cost the answers before it. None if skipped."""
    while text := ask(question):
        try:
            read(text)
        except InputError as error:
            show(str(error))
        else:
            return text
    return None
