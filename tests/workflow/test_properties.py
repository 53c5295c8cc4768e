"""What holds for any text in the owner's files."""

import json
import re
import shlex
from contextlib import suppress
from datetime import date, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.dates import parse_date
from prefect_pulse.workflow.fields import parse_duration, write_duration
from prefect_pulse.workflow.json_syntax import decode
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files, entry_files
from prefect_pulse.workflow.soul import parse_soul
from prefect_pulse.workflow.soul_edit import add_rule, remove_rule
from prefect_pulse.workflow.soul_markers import Marked, split_markers
from prefect_pulse.workflow.suggestions import suggest_for
from prefect_pulse.workflow.upgrade import upgrade

seeded = settings(derandomize=True, deadline=None, database=None)

ENDINGS = st.sampled_from(["\n", "\r\n", "\r"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\{]:,é\n', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab":', max_size=2), inner, max_size=3),
    max_leaves=6,
)
DOCUMENTS = st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1)


def jumbles(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


SOULS = st.lists(
    jumbles(
        *("## Rules", "# Goals", "Primary:", "Notes", "- ", "  ", "1. ", "> ", "**", "---", "```", "<!--", "-->", "`"),
        *("Never lie.", "be brief", "Never mention:", "[choice] ", " (user request, 2026-09-01)", "\\", "\0", "|"),
        most=3,
    ),
    max_size=8,
)


@settings(seeded, max_examples=200)
@given(SOULS, ENDINGS, st.sampled_from(["", " ", "\t"]))
def test_a_soul_means_the_same_with_any_line_endings_and_trailing_space(lines, ending, space):
    lines = ["## Rules", *lines, ""]
    plain, saved = parse_soul("\n".join(lines)), parse_soul((space + ending).join(lines))

    assert saved.model_dump(exclude={"notes"}) == plain.model_dump(exclude={"notes"})


@seeded
@given(SOULS, ENDINGS)
def test_an_edit_to_any_soul_is_refused_or_touches_no_other_rule(lines, ending):
    def rules(text):
        return sorted((rule.text, rule.kind or "", rule.confirmed) for rule in parse_soul(text).rules)

    text = ending.join(lines)
    with suppress(InputError):
        added = add_rule(text, "Cite sources.", "boundary", date(2027, 1, 1))
        assert rules(added) == sorted([*rules(text), ("Cite sources.", "boundary", True)])
        assert rules(remove_rule(added, "Cite sources.")) == rules(text)


@seeded
@given(DOCUMENTS, st.sampled_from([None, 2, "\t"]), ENDINGS, st.booleans())
def test_json_is_read_back_in_any_layout(document, indent, ending, is_ascii):
    text = json.dumps(document, indent=indent, ensure_ascii=is_ascii).replace("\n", ending)

    assert decode(text, "plan.json") == document


@seeded
@given(DOCUMENTS, ENDINGS, st.sampled_from(["// note", "“", "\u00a0", "<<<<<<< HEAD"]), st.data())
def test_a_slip_at_the_start_of_any_line_is_placed_exactly(document, ending, slip, data):
    lines = json.dumps(document, indent=2, ensure_ascii=False).split("\n")
    number = data.draw(st.integers(0, len(lines) - 1))
    margin = len(lines[number]) - len(lines[number].lstrip())
    lines[number] = " " * margin + slip + lines[number].lstrip()

    assert refusal(ending.join(lines)).startswith(f"plan.json line {number + 1}, column {margin + 1}: ")


@settings(seeded, max_examples=200)
@given(DOCUMENTS, jumbles(*'{}[]",:\\\n-.e', "NaN", "\\ud800", "9" * 5000, "[" * 2000, most=2), st.data())
def test_damaged_json_is_read_as_python_reads_it_or_refused_at_a_place_in_the_file(document, damage, data):
    text = json.dumps(document, indent=1)
    start = data.draw(st.integers(1, len(text)))
    text = text[:start] + damage + text[start + data.draw(st.integers(0, 2)) :]

    if message := refusal(text):
        line, column = map(int, re.match(r"plan\.json line (\d+), column (\d+): ", message).groups())
        assert column <= len(text.split("\n")[line - 1]) + 1
    else:
        assert decode(text, "plan.json") == json.loads(text)


def refusal(text):
    try:
        decode(text, "plan.json")
    except InputError as error:
        return str(error)
    return ""


UNITS = {"s": 1, " sec": 1, "m": 60, " Minutes": 60, "H": 3600, "hrs": 3600, "d": 86400, " day": 86400}


@seeded
@given(st.integers(1, 40_000), st.sampled_from(list(UNITS)))
def test_a_length_of_time_is_read_in_any_unit_and_written_so_that_it_reads_back(quarters, unit):
    length = parse_duration(f"{quarters / 4}{unit}")

    assert length.total_seconds() == quarters / 4 * UNITS[unit]
    assert parse_duration(write_duration(length)) == length


@seeded
@given(jumbles("0", "0.0000001", "999999", "-", ".", "٣", "e9", most=3), st.sampled_from([*UNITS, ""]))
def test_any_length_of_time_is_above_zero_or_is_refused(number, unit):
    with suppress(ValueError):
        assert parse_duration(number + unit) > timedelta(0)


@seeded
@given(
    st.dates(date(1900, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y%m%d", "%d %B %Y", "%a, %b %d, %Y at 9:30", "%Y-%m-%dT10:00Z", "%d/%m/%Y", "%m/%d/%Y"]
    ),
)
def test_a_typed_date_is_read_right_unless_day_and_month_could_be_swapped(day, form):
    try:
        read = parse_date(day.strftime(form))
    except ValueError:
        read = None
    assert read == (None if "/" in form and day.month != day.day <= 12 else day)


@seeded
@given(
    st.text("ab '\"#;&|()<é\\", min_size=1, max_size=6), st.sampled_from(["python {}", "A=1 uv run python -u {} | wc"])
)
def test_a_script_is_found_under_any_quoted_name(tmp_path_factory, name, command):
    step = Step(id="work", run=command.format(shlex.quote(f"{name}.py")))

    assert entry_files(step, tmp_path_factory.getbasetemp()) == ([] if "<<" in name else [f"{name}.py"])


@settings(seeded, max_examples=200)
@given(jumbles("python ", "-m ", "cd ", "a.py", "..", "/", ".", "a" * 300, *" ;()'\"\n\\$=", "http://", "sh "))
def test_any_command_gives_only_files_that_exist(tmp_path_factory, command):
    folder = tmp_path_factory.getbasetemp()
    (folder / "a.py").write_text(f"import {'b' * 300}, a\nfrom . import (\nfrom .. import a")
    step = Step(id="work", run=f"true; {command}")

    assert all((folder / name).is_file() for name in code_files(step, folder))
    assert suggest_for(step, folder).effects == "none"


@seeded
@given(
    jumbles(" not lie", " (ever)", " [sic]", " about a choice", ", ok", most=3).map("Do{}".format),
    st.sampled_from(["boundary", "choice"]),
    st.sampled_from(["[{}]", "({})", "**[{}]**", "`[{}]`"]),
    st.sampled_from([str.lower, str.upper]),
    st.permutations(range(3)),
)
def test_a_rules_markers_are_found_in_any_order_and_dress(words, kind, dress, case, order):
    parts = [words, case(dress.format(kind)), case("(user request, 2026-09-01)")]

    assert split_markers(" ".join(parts[place] for place in order)) == Marked(words, kind, "2026-09-01")


@seeded
@given(st.lists(st.sampled_from(["off", "basic", "full", "pulse_review_only"]), max_size=4), st.sampled_from([None, 2]))
def test_an_upgrade_keeps_every_schedule_that_does_work_and_a_second_changes_nothing(modes, indent):
    schedules = [{"id": f"s{number}", "cron": "0 7 * * *", "pulse_mode": mode} for number, mode in enumerate(modes)]

    upgraded = upgrade(json.dumps({"id": "old", "schedules": schedules}, indent=indent))

    assert [(each.id, each.pulse_mode) for each in upgraded.config.schedules] == [
        (f"s{number}", mode.replace("full", "basic")) for number, mode in enumerate(modes) if "review" not in mode
    ]
    assert upgrade(upgraded.after).after == upgraded.after
