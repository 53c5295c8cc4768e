"""The page rewords and takes apart phrases that code elsewhere writes. Each is quoted here as its source has it."""

import ast
import re
from pathlib import Path

import pytest

from prefect_pulse.app.web.pages import plain as rewording
from prefect_pulse.app.web.pages.payload import Piece, pieces, without_excerpt
from prefect_pulse.app.web.pages.plain import plain, refusal

ROOT = Path(__file__).parents[2]
TITLES = {("d", 3): "Send it?", ("w", 7): "A footer"}
QUOTED = set()


def said(literal, *values):
    """A string of the code, with {} for each of its holes."""
    QUOTED.add(literal)
    return literal.format(*values)


FAILED, HOLLOW = said("exited with code {}", 1), said("exited 0 but left {}", "a.md empty")
UNDECLARED = said("{} does not declare its effects", said('step "{}"', "a"))
WENT_WELL = said("Run {}: {}", "r12", "ok")
NEWS = [said("the answer to {}", "d3"), said("the verdict on {}", "w7"), said("the end of test {}", "w7")]
PHRASES = {
    said("Changed {}. {}To take it back: pulse undo {}", "a.md", f"{WENT_WELL}. ", "c1"): (
        "Changed a.md. The run went well."
    ),
    said("{} To take it back: pulse undo {}", "Done.", "c1"): "Done.",
    said("Wrote the repair into {}. To take it back: pulse undo {}", "a.py", "f1"): "Wrote the repair into a.py.",
    said("That run did not go through Pulse, so it lacked the repair. To write it: pulse keep {}", "f1"): (
        "That run did not go through Pulse, so it lacked the repair."
    ),
    said("{}\nTo finish the run that stopped: pulse answer {} approve", "Done.", "d3"): (
        "Done.\nYou are asked whether to finish the run."
    ),
    said("Once it is deployed, say so: pulse answer {} deployed", "d3"): "You are asked to say when it is deployed.",
    said("{} It is asked again as {}.", "It changed.", "d9"): "It changed. It is asked again.",
    said('Run {} stopped at "{}", which {}.', "r2", "a", "is mended"): 'The run stopped at "a", which is mended.',
    said("Run {} was given up as lost, so it starts no more steps.", "r2"): (
        "The run was given up as lost, so it starts no more steps."
    ),
    said("Kept the outputs of run {}", "r2"): "Kept the outputs of a run",
    said("It is part of {} now.", "f2"): "It is part of a later repair now.",
    said("Undid {}: {}", "c1", "Wrote a.md"): "Undid: Wrote a.md",
    said("{}?", said("{} {}", said("Retry"), "a")): "Retry the step “a”?",
    said('Step "{}" {}', "a", FAILED): "Step “a” stopped with error 1",
    said('Step "{}" {}', "a", HOLLOW): "Step “a” ended with no error but left a.md empty",
    said("exited 0 without writing {}", "a.md"): "ended with no error without writing a.md",
    said('Step "{}" exited 0, but reported: {}', "a", "Slow"): "Step “a” ended with no error, but reported: Slow",
    said("{} Pulse asks because {}.", "Why.", UNDECLARED): (
        "Why. Pulse asks because step “a” does not say what it can affect."
    ),
    said('Rewired step "{}" to need {}, since {} was renamed.', "a", "new", "old"): (
        "Step “a” now reads new, since old was renamed."
    ),
    said("Rewired {}.", "1 need"): "Updated 1 file name in the plan, after a rename.",
    said('Repair step "{}"{}?', "a", ""): "Repair step “a”?",
    said("Breakdown: {}", "Tuesdays are higher"): "What the numbers show: Tuesdays are higher",
    said("A retry waits for your yes in {}.", "d3"): "A retry waits for your yes in “Send it?”.",
    said("A repair waits for your yes in {}.", "d3"): "A repair waits for your yes in “Send it?”.",
    said("A change waits for your yes in {}.", "d3"): "A change waits for your yes in “Send it?”.",
    said("{} You were asked in {}.", "Why.", "d3"): "Why. You were asked in “Send it?”.",
    said("The owner is asked in {}.", "d3"): "The owner is asked in “Send it?”.",
    said("{}, so you are asked in {}.", "It is over 12 hours late", "d3"): (
        "It is over 12 hours late, so you are asked in “Send it?”."
    ),
    said("It came from the old backlog. You were asked about it in {}.", "d3"): (
        "It came from the old backlog. You were asked about it in “Send it?”."
    ),
    said("Your edits in answering {}", "d3"): "Your edits in answering “Send it?”",
    said("News: {}.", ", ".join(NEWS)): (
        "News: the answer to “Send it?”, the verdict on “A footer”, the end of test “A footer”."
    ),
    said("{}: {}", "w7", "worked"): "“A footer”: worked",
}
REFUSALS = {
    said('There is no {} "{}". An id looks like {}12.', "run", "x", "r"): 'There is no run "x".',
    said("{} has no draft to edit.", "d3"): "This has no draft to edit.",
    said("{} {}. {}", "d3", said("was withdrawn"), "It changed."): "This was withdrawn. It changed.",
    said("{} changed no file, so it cannot be undone.", "c1"): "This change changed no file, so it cannot be undone.",
    said("{} is {}, so there is nothing to undo.", "c1", "undone"): (
        "This change is undone, so there is nothing to undo."
    ),
    said("{} is {}. {}", "f2", "dropped", "It broke."): "This repair is dropped. It broke.",
    said("{} changed after {}. Undoing it discards those edits too.", "a.py", "c1"): (
        "a.py changed after this was done. Undoing it discards those edits too."
    ),
}
COMMAND = said("{} runs: {}", "send", "cat issue.md")
EXCERPT = [
    said("It reads {}", "new.md") + said(" in place of {}", "issue.md"),
    said("> {}", "Hello."),
    said("The rest is in {}.", "new.md"),
]
# The templates look for these.
said("Cost: {}", ""), said("Evidence: {}", ""), said("New since then: {}", "")
said('Pulse will skip some times of "{}", because {}.', "", "")
said('Pulse will add passes between the times of "{}", because {}.', "", "")


def literals(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        elif isinstance(node, ast.Constant):
            yield node.value


def test_every_quoted_phrase_is_still_written_by_the_code():
    files = (file for top in ("app", "flows", "tasks", "prefect_pulse") for file in (ROOT / top).rglob("*.py"))

    assert (
        QUOTED - {it for file in files if not file.is_relative_to(ROOT / "app/web") for it in literals(file)} == set()
    )


def test_every_pattern_is_for_a_quoted_phrase():
    unused = [it for it in rewording.PHRASES if not any(re.search(it, text) for text in PHRASES)]

    assert unused + [it for it in rewording.REFUSALS if not any(re.search(it, text) for text in REFUSALS)] == []


def test_ids_and_commands_become_words():
    assert {stored: plain(stored, lambda *ref: TITLES.get(ref)) for stored in PHRASES} == PHRASES


def test_a_refusal_names_what_was_pressed_and_not_its_id():
    assert {stored: refusal(stored) for stored in REFUSALS} == REFUSALS


def test_a_card_picks_out_the_command_and_can_leave_out_the_drafts_excerpt():
    assert without_excerpt(pieces([COMMAND, *EXCERPT]), "new.md") == [
        Piece("command", ["send", "cat issue.md"]),
        Piece("fact", ["It reads new.md in place of issue.md"]),
    ]


@pytest.mark.parametrize(
    "prose",
    [
        "the f1 score and d3 charts",
        "we run r5 instances",
        "Run r5 instances",
        "f1 is low",
        "It exited 0 times in w7.",
        "The p95 of d3.js on r2, in out/d3, i18n and w8.",
    ],
)
def test_prose_that_only_looks_like_pulses_own_is_left_alone(prose):
    assert plain(prose, lambda *_: "A title") == prose
