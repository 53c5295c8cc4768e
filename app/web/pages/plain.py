"""What Pulse stores is written for a terminal and a model too, so the page takes out its ids and commands.

Each pattern quotes a phrase that code writes. tests/web/test_page_phrases.py holds the two together.
"""

import re
from collections.abc import Callable

from prefect_pulse.ledger.views.mentions import LETTERS
from prefect_pulse.wording import one_line, printable

Titles = Callable[[str, int], str | None]
"""From an id's letter and number to the title of what it names."""


_RUN_ENDINGS = {"ok": "went well", "quiet": "had nothing to do", "hollow": "produced nothing", "lost": "was cut off"}
_RUN_ENDINGS |= {"failed": "failed", "cancelled": "was cancelled", "missed": "did not start"}
_NAME = r"[\w.-]+"
# A stored text may hold a model's or the owner's words too, so each pattern is a whole phrase that code writes.
PHRASES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r" ?To (?:take it back|write it): pulse (?:undo|keep) [cf]\d+\.?": "",
    r"To finish the run that stopped: pulse answer d\d+ approve": "You are asked whether to finish the run.",
    r"Once it is deployed, say so: pulse answer d\d+ deployed": "You are asked to say when it is deployed.",
    r"(?<=It is asked again) as d\d+(?=\.$)": "",
    rf"\bRun r\d+: ({'|'.join(_RUN_ENDINGS)})(?=[.;])": lambda found: f"The run {_RUN_ENDINGS[found[1]]}",
    r'\bRun r\d+ (?=stopped at "|was given up as lost)': "The run ",
    r"^Kept the outputs of run r\d+$": "Kept the outputs of a run",
    r"^It is part of f\d+ now\.": "It is part of a later repair now.",
    r"^Undid c\d+:": "Undid:",
    rf"^(Run|Retry) ({_NAME})\?$": r"\1 the step “\2”?",
    rf'(^|^Step "{_NAME}" |; {_NAME} )exited 0(?=,? but | without writing )': r"\1ended with no error",
    rf'(^|^Step "{_NAME}" |; {_NAME} )exited with code (\d+)(?=[:.;]|$)': r"\1stopped with error \2",
    rf'(Pulse asks because step "{_NAME}") does not declare its effects': r"\1 does not say what it can affect",
    rf'^Rewired step "({_NAME})" to need (?=.+ was renamed\.)': r"Step “\1” now reads ",
    r"\bRewired (\d+) need(s?)\.": r"Updated \1 file name\2 in the plan, after a rename.",
    rf'(^Step|^(?:Repair|Repaired|Patched) step|Pulse asks because step) "({_NAME})"': r"\1 “\2”",
    r"^Breakdown: ": "What the numbers show: ",
}
REFUSALS = {
    r" An id looks like \w12\.$": "",
    r"^d\d+ (?=was |has )": "This ",
    r"^c\d+ (?=is |changed )": "This change ",
    r"^f\d+ (?=is )": "This repair ",
    r"(?<=changed after )[cf]\d+(?=\. Undoing)": "this was done",
}
_BEFORE_AN_ID = (
    "(?:A retry|A repair|A change) waits for your yes in |(?:You were|so you are|The owner is) asked (?:about it )?in "
    "|^Your edits in answering |(?:^News: |, | and )the (?:answer to|verdict on|end of test) "
)
_ID = rf"[{LETTERS}][1-9]\d{{0,8}}"
_MENTION = re.compile(
    rf"({_BEFORE_AN_ID})({_ID})(?=[,.](?: |$)| and |$)|\b()({_ID})(?=: (?:worked|no effect|worse|unclear)\b)"
)


def untitled(_letter: str, _number: int) -> None:
    return None


def plain(text: str, titles: Titles = untitled) -> str:
    """For what code wrote. A model's words and the owner's, drafts, diffs and logs are shown as they are."""
    text = printable(text)
    for pattern, replacement in PHRASES.items():
        text = re.sub(pattern, replacement, text)

    def named(found: re.Match[str]) -> str:
        ref = found[2] or found[4]
        title = titles(ref[0], int(ref[1:]))
        return f"{found[1] or ''}“{one_line(plain(title), 80)}”" if title else found[0]

    return _MENTION.sub(named, text).strip()


def refusal(text: str) -> str:
    """An error, which names by its id what the owner has just pressed."""
    for pattern, replacement in REFUSALS.items():
        text = re.sub(pattern, replacement, text)
    return plain(text)
