import pytest

from prefect_pulse.policy.concerns import CLUES, concern_in, gist, is_error, metric_in


@pytest.mark.parametrize(
    "line",
    [
        "CONCERNS: The feed is slow",
        "concerns:The feed is slow",
        "Concern: The feed is slow",
        "- **CONCERNS:** The feed is slow",
        "* **Concerns**: The feed is slow",
        "`CONCERNS: The feed is slow`",
        "  2. __Concerns:__ The feed is slow\r",
        "> ### CONCERNS : The feed is slow",
        "⚠️ CONCERNS: The feed is slow",
        "2027-01-02T10:00:00.1234567Z CONCERNS: The feed is slow",
    ],
)
def test_a_concern_is_read_however_it_is_dressed(line):
    assert concern_in(line) == "The feed is slow"


@pytest.mark.parametrize(
    "text",
    [
        *("", "None.", "**None**", "(none)", "N/A", "-", "[]", "No.", "No concerns.", "Nothing to report."),
        *("None identified.", "No issues found", "None at this time.", "None — all good!", "No major concerns."),
    ],
)
def test_saying_that_there_is_none_is_not_a_concern(text):
    assert concern_in(f"CONCERNS: {text}") is None


@pytest.mark.parametrize("text", ["None of the feeds answered", "No items found", "Nothing was sent", "0 rows today"])
def test_a_concern_may_begin_with_a_word_for_nothing(text):
    assert concern_in(f"CONCERNS: {text}") == text


@pytest.mark.parametrize("line", ['    print(f"CONCERNS: {why}")', "Readers raised concerns: price", "Concerning: x"])
def test_a_line_that_only_mentions_concerns_reports_none(line):
    assert concern_in(line) is None


@pytest.mark.parametrize(
    "line",
    [
        "ERROR:root:Feed failed",
        "2027-01-02 10:00:00,123 - app.feeds - ERROR - Feed failed",
        "2027-01-02 10:00:00,123 feeds ERROR Feed failed",
        "2027-01-02 10:00:00,123:feeds:ERROR:Feed failed",
        "2027-01-02 10:00:00,123 [CRITICAL] Feed failed",
        "2027-01-02 10:00:00.123 | ERROR    | __main__:fetch:12 - Feed failed",
        "10:00:00.123 | ERROR   | Task run 'fetch-0' - Finished in state Failed('No INFO')",
        "[2027-01-02 10:00:00,123: ERROR/MainProcess] Task failed",
        "[2027-01-02T10:00:00.123+0000] {taskinstance.py:1937} ERROR - Task failed",
        "2027-01-02 10:00:00 [error    ] feed failed    url=x",
        '{"time": "10:00", "level": "error", "msg": "Feed failed"}',
        '{"levelname":"ERROR","message":"Feed failed"}',
        '{"level":50,"time":1798884000,"msg":"Feed failed"}',
        'time="10:00" level=error msg="Feed failed"',
        "Error: connect ECONNREFUSED",
        "TypeError: fetch failed",
        "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'x'",
        "npm ERR! code E404",
        "requests.exceptions.HTTPError: 503 Server Error",
        "Error fetching the feed: timed out",
        "An error occurred: timed out",
        "curl: (22) The requested URL returned error: 500",
        "fatal: not a git repository",
        "psql: error: connection refused",
        "rsync error: some files were not transferred",
        "cp: cannot stat 'a.csv': No such file or directory",
        "/bin/sh: 1: pandoc: not found",
        "make: *** [Makefile:3: all] Error 1",
        "##[error]Process completed with exit code 1.",
    ],
)
def test_an_error_line_is_known_in_the_format_of_any_common_logger(line):
    assert is_error(line)
    assert any(clue in line.lower().encode() for clue in CLUES)


@pytest.mark.parametrize(
    "line",
    [
        "Done, 0 errors",
        "error_rate=0",
        "ERROR_RATE=0.0",
        "ERROR=0 WARNING=2",
        "Errors: 0",
        "error: none",
        "CRITICAL: 0",
        "ERROR count: 0",
        "No ERROR lines were found",
        "Error handling is on",
        "Wrote errors.csv",
        "Title: Trial and error: a memoir",
        "2027-01-02 10:00:00,123 - app - INFO - ERROR mails go to the owner",
        '{"level": "info", "error": null}',
        '    logger.error("Feed failed")',
    ],
)
def test_an_innocent_line_is_not_an_error(line):
    assert not is_error(line)


def test_a_measurement_gives_its_metric_and_whether_it_adds():
    assert metric_in("METRIC: signups=12") == ("signups", False, "12")
    assert metric_in("- **Metric:** sent += 3 topic=python") == ("sent", True, "3 topic=python")
    assert metric_in('print("METRIC: signups=12")') is None


def test_the_gist_ignores_times_counts_and_ids_but_not_words():
    first = gist("10:00:01 ERROR job 3fa85f64-5717-4562-b3fc-2c963f66afa6 lost 3 rows in /tmp/ab12")
    assert first == gist("11:30:59 error: job 9bc85f64-0000-4562-b3fc-2c963f66afa7 lost 41 rows in /tmp/zz")
    assert gist("Feed alpha is down") != gist("Feed beta is down")
