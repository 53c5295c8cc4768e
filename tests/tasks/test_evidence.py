import subprocess
import sys
import tracemalloc
from itertools import product

import pytest

from prefect_pulse.ledger.runs import Measurement
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.policy.runs import RunVerdict
from prefect_pulse.tasks.steps.evidence import Evidence

CAUGHT = """
import logging
for attempt in range(3):
    try:
        try:
            print(f"CONCERNS: {1 / 0}")
        except ZeroDivisionError as error:
            raise OSError(f"feed down, try {attempt}") from error
    except OSError:
        logging.exception("Fetch failed")
"""


def read(*pieces, secrets=()):
    evidence = Evidence(Redactor(secrets))
    for piece in pieces:
        evidence.feed(piece)
    evidence.close()
    return evidence.result(RunVerdict("ok"))


def output_of(source, tmp_path):
    (tmp_path / "step.py").write_text(source)
    return subprocess.run([sys.executable, tmp_path / "step.py"], capture_output=True).stderr


@pytest.mark.parametrize("size", [1, 7, 100_000])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_logged_error_with_its_chained_tracebacks_is_one_concern_however_it_arrives(size, ending, tmp_path):
    log = output_of(CAUGHT, tmp_path).replace(b"\n", ending)
    assert b"CONCERNS:" in log

    result = read(*(log[at : at + size] for at in range(0, len(log), size)))

    assert result.concerns == ["OSError: feed down, try 0 (ERROR:root:Fetch failed)"]


@pytest.mark.parametrize("margin", ["", "    ", "2027-01-02T10:00:00.1234567Z ", "web-1  | "])
def test_a_traceback_gives_its_exception_behind_any_margin(margin, tmp_path):
    lines = output_of("raise KeyError('title')", tmp_path).splitlines(keepends=True)

    [concern] = read(*(margin.encode() + line for line in lines), b"Done\n").concerns

    assert concern == f"{margin}KeyError: 'title'".replace("  ", " ").strip()


def test_an_exception_group_does_not_swallow_the_line_after_it(tmp_path):
    log = output_of("raise ExceptionGroup('feeds', [KeyError(1)])", tmp_path)
    assert read(log, b"Done\n").concerns == ["ExceptionGroup: feeds (1 sub-exception)"]


def test_a_concern_after_a_traceback_that_was_cut_short_is_kept():
    assert "Few items" in read(b'Traceback (most recent call last):\n  File "a.py"\nCONCERNS: Few items').concerns


def test_colours_do_not_hide_an_error():
    assert read(b"\x1b[31mERROR\x1b[0m Feed failed").concerns == ["ERROR Feed failed"]


def test_fifty_concerns_are_kept_and_the_steps_own_come_first():
    errors = [f"ERROR feed {one}{two} failed\n".encode() for one, two in product("ghijklmnop", repeat=2)]

    concerns = read(*errors, b"CONCERNS: Few items").concerns

    assert (len(concerns), concerns[0]) == (50, "Few items")


def test_metric_lines_set_add_and_label():
    result = read(b'METRIC: a=1\nMETRIC: a=0\nMETRIC: b+=2 topic="big data"\nMETRIC: b+=3 topic="big data"\n')
    assert result.measurements == [Measurement("a", 0), Measurement("b", 5, (("topic", "big data"),), adds=True)]


@pytest.mark.parametrize("value", ["many", "nan", "inf", "1e999", ""])
def test_a_metric_line_with_no_number_is_a_concern(value):
    result = read(f"METRIC: a={value}".encode())
    assert result.measurements == []
    assert "has no plain number" in result.concerns[0]


@pytest.mark.parametrize("before", [1995, 50_000])
def test_a_secret_is_not_cut_into_a_readable_half(before):
    result = read(b"x" * before + b"plumtree", b"-river" + b"y" * 5995, secrets=["plumtree-river"])
    assert "plum" not in result.excerpt
    assert "river" not in result.excerpt


@pytest.mark.parametrize("line", [b"fetched one more item, and all is well\n", b"x"], ids=["lines", "no newline"])
def test_a_log_of_100_mb_is_read_in_a_few(line):
    piece = line * (1_000_000 // len(line) + 1)
    tracemalloc.start()
    result = read(b"first\n", *[piece] * 50, b"\nCONCERNS: Halfway\n", *[piece] * 50, b"\nlast")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 8_000_000
    assert len(result.excerpt) < 8100
    assert (result.excerpt[:5], result.excerpt[-4:], result.concerns) == ("first", "last", ["Halfway"])
