from pathlib import Path

import pytest

from benchmarks.history import add_history
from prefect_pulse.app.demo import sample

TEN_YEARS = 3653


def test_the_prompts_together_are_at_most_10000_characters(pytestconfig):
    prompts = list(Path(pytestconfig.rootpath, "flows").rglob("*.md"))

    assert 0 < sum(len(prompt.read_text()) for prompt in prompts) <= 10_000


def test_the_first_request_on_the_demo_is_at_most_14000_characters(pulse, model, tmp_path):
    pulse("demo", tmp_path / "demo", "--no-serve")

    assert 'higher for Topic "testing"' in model.brief
    assert len(model.requests[0]) <= 14_000


@pytest.mark.slow
def test_ten_years_and_a_100_mb_log_leave_the_first_request_at_most_20000_characters(pulse, model, tmp_path):
    demo = sample.set_up(tmp_path / "demo")
    add_history(demo, TEN_YEARS)
    with (tmp_path / "big.log").open("w") as log:
        for number in range(100):
            log.write(f"CONCERNS: feed {chr(0x4E00 + number)} {'is slow ' * 50}\n" + ("." * 99 + "\n") * 10_000)
    pulse("record", demo.id, "collect", "--exit", "0", "--log", tmp_path / "big.log")

    pulse("now", demo.id)

    assert "is slow" in model.brief
    assert len(model.requests[0]) <= 20_000


def test_a_huge_workflow_has_a_bounded_brief_that_says_what_it_left_out(make, pulse, model):
    steps = [{"id": f"step{number}", "run": "true " * 40, "params": {"a": "b" * 500}} for number in range(500)]
    lines = "".join(f"- Line {number} {'word ' * 60} (user request, 2026-01-01)\n" for number in range(200))
    metrics = [{"id": f"metric{number}"} for number in range(50)]
    news = make(steps, soul=f"## Goals\n{lines}\n## Rules\n{lines}", metrics=metrics)
    add_history(news, 60)

    pulse("now", news.id)

    assert "More in soul.md, which you must read." in model.brief
    assert len(model.requests[0]) <= 20_000
