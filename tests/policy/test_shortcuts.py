import pytest

from prefect_pulse.errors import Refused
from prefect_pulse.policy.guesses import defaults, guesses
from prefect_pulse.policy.shortcuts import SKIPS, shortcuts

BEFORE = """\
def load(rows):
    found = []
    for row in rows:
        found.append(float(row["price"]))
    if len(found) < 3:
        raise SystemExit("too few")
    return found
"""
LINE = 'found.append(float(row["price"]))'
RETRY = f"""for _ in range(3):
            try:
                {LINE}
                break
            except OSError:
                pass"""


def judged(old, new, before=BEFORE, name="load.py"):
    assert old in before
    found = shortcuts({name: before}, {name: before.replace(old, new)})
    return " ".join(found.losses), found.doubts + guesses({name: before}, {name: before.replace(old, new)})


def caught(handler):
    return f"try:\n            {LINE}\n        except ValueError:\n            {handler}"


@pytest.mark.parametrize(
    "handler", ["pass", "continue", "print('skipped', row)", "return []", "sys.exit(0)", "found.append(0)"]
)
def test_an_error_that_is_caught_and_dropped_is_a_loss(handler):
    assert "caught and dropped" in judged(LINE, caught(handler))[0]


@pytest.mark.parametrize(
    "new",
    [
        caught('found.append(float(row["price"].replace(",", "")))'),
        caught("raise RuntimeError(row)"),
        RETRY,
        'found.append(float(row["cost"] if "cost" in row else row["price"]))',
    ],
)
def test_a_retry_or_another_reading_is_fair(new):
    assert judged(LINE, new) == ("", [])


def test_a_check_may_not_go_and_one_that_changes_needs_a_yes():
    assert "a check is gone" in judged('raise SystemExit("too few")', 'print("too few")')[0]
    assert judged("< 3", "< 0") == ("", ["it changes a check"])
    assert judged('"too few"', '"too few prices"') == ("", [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (LINE, f'if "price" not in row:\n            continue\n        {LINE}'),
        (LINE, f'if "price" in row:\n            {LINE}'),
        ("in rows:", 'in [it for it in rows if "price" in it]:'),
        ("found = []", "found = []\n    if not rows:\n        return"),
    ],
)
def test_passing_over_records_needs_a_yes(old, new):
    assert judged(old, new) == ("", [SKIPS])


def test_a_stand_in_or_a_shorter_list_needs_a_yes():
    assert "something else in the place" in judged(LINE, caught("found.append(random())"))[1][0]
    assert "takes an item off a list" in judged(', "south"', "", 'FEEDS = ["north", "south"]')[1][0]
    assert "or a filter" in judged("?status=open", "", 'get("/tenders?status=open")')[1][0]


@pytest.mark.parametrize(
    ("new", "is_doubt"), [('row.get("price", 0)', True), ('row.get("price") or row["cost"]', False)]
)
def test_a_default_for_a_missing_key_is_a_doubt_unless_the_value_is_read_elsewhere(new, is_doubt):
    assert bool(defaults({"a.py": BEFORE}, {"a.py": BEFORE.replace('row["price"]', new)})) is is_doubt


def test_an_error_may_not_just_go_quiet():
    before = BEFORE.replace(LINE, caught("log.error('no price')"))

    assert "no longer reported" in judged("log.error", "log.debug", before)[0]


def test_a_shell_script_is_held_to_the_same():
    script = "set -e\ncurl example.org > out\n"

    assert "caught and dropped" in judged("> out", "> out || true", script, "get.sh")[0]
    assert "a check is gone" in judged("set -e\n", "", script, "get.sh")[0]


def test_a_patch_that_breaks_the_syntax_is_refused():
    with pytest.raises(Refused, match="not valid Python"):
        judged("return found", "return (found")
