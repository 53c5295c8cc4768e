import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.policy.faults import Fault, abridged, crash_in
from prefect_pulse.policy.runs import RunVerdict


def traceback(error, line="price = row['price']", file="/srv/shop/sync.py"):
    frames = f'  File "{file}", line 7, in parse\n    {line}\n            ~~~^^^^^^^^^\n'
    return f"Traceback (most recent call last):\n{frames}{error}\n"


def failed(error, **place):
    return RunVerdict("failed", f"exited with code 1: {error}"), traceback(error, **place)


@pytest.mark.parametrize(
    ("logged", "met", "is_same"),
    [
        (failed("KeyError: 'price'"), failed("KeyError: 'price'", file="/elsewhere/sync.py"), True),
        (failed("KeyError: 'price'"), failed("KeyError: 'name'"), False),
        (failed("KeyError: 'price'"), failed("KeyError: 'prices'"), False),
        (failed("ValueError: time data '3 Jan' is bad"), failed("ValueError: time data '9 Feb' is bad"), True),
        (failed("ValueError: bad date"), failed("ValueError: bad price", line="float(price)"), False),
        (failed("HTTPError: HTTP Error 429: Too Many"), failed("URLError: refused", line="get()"), False),
        (failed("KeyError: 'price'"), (RunVerdict("ok"), traceback("KeyError: 'price'")), False),
        (failed("KeyError: 'price'"), failed("AssertionError", line="assert not KeyError('price')"), False),
        (
            (RunVerdict("hollow", "exited 0 but left a.csv empty"), ""),
            (RunVerdict("hollow", "exited 0 but left a.csv empty"), ""),
            True,
        ),
        ((RunVerdict("hollow", "exited 0 but left a.csv empty"), ""), failed("KeyError: 'a'"), False),
    ],
)
def test_only_the_logged_fault_itself_counts(logged, met, is_same):
    assert Fault(*logged).shows_in(*met) is is_same


def test_a_logged_error_is_known_again_under_another_log_format():
    fault = Fault(RunVerdict("ok"), "", concern="2030-01-02 03:10:00 ERROR could not read row 7: 'price'")

    assert fault.shows_in(RunVerdict("ok"), "ERROR:root:could not read row 12: 'price'")
    assert not fault.shows_in(RunVerdict("ok"), "INFO read 12 rows")


def test_a_deployments_traceback_is_read_past_prefects_own_words():
    error = "KeyError: 'price'"
    log = f"ERROR Encountered exception during execution: KeyError('price')\n{traceback(error)}"
    fault = Fault(RunVerdict("failed", f"ended as Failed in Prefect: {error} (ERROR Encountered exception)"), log)

    assert (fault.error, fault.is_a_bug, fault.is_the_platforms) == (error, True, False)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.text(), st.text())
def test_a_traceback_is_found_whatever_came_before_and_other_text_raises_nothing(before, other):
    assert crash_in(f"{before}\n{traceback('KeyError: 1')}").exception == "KeyError: 1"
    assert crash_in(other) is None


def test_a_log_is_abridged_to_the_projects_frames_and_the_last_of_a_library():
    deep = "".join(f'  File "/usr/lib/python3.11/urllib.py", line {n}, in f{n}\n    f{n + 1}()\n' for n in range(9))
    log = traceback(f"{deep}OSError: refused")

    lines = abridged(log * 2).splitlines()

    assert [line.split()[-1] for line in lines] == ["last):", "parse", "row['price']", "…", "f8", "f9()", "refused"]


def test_a_crash_that_a_task_logs_and_then_its_flow_is_shown_in_full_once():
    def logged(said, *functions, error="KeyError: 'price'"):
        frames = "".join(f'  File "/app/sales.py", line 9, in {it}\n    {it}()\n' for it in functions)
        return f"ERROR {said}\nTraceback (most recent call last):\n{frames}{error}\n"

    other, flow = logged("Skipped one", "parse", error="ValueError: no"), logged("The flow failed", "sales", "total")

    assert abridged(other + logged("The task failed", "total") + flow) == (
        f"{other}ERROR The task failed\nTraceback (most recent call last):\n  [as below]\nKeyError: 'price'\n{flow}"
    )
