import pytest

from prefect_pulse.policy.gains import fails_more, judge
from prefect_pulse.policy.statistics import StepFigures, Timed, figures, findings
from prefect_pulse.workflow.plan import Plan


def good(*seconds):
    return [Timed("ok", it) for it in seconds]


def found(plan, runs, unneeded=()):
    return [it.text for it in findings(plan, figures(plan, runs), unneeded)]


def test_run_statistics_name_what_is_flaky_slow_costly_duplicated_and_unused():
    steps = [{"id": "fetch", "run": "a"}, {"id": "draft", "run": "b", "timeout": "70s"}, {"id": "again", "run": "a"}]
    plan = Plan(steps=steps, routes={"issue": ["fetch", "draft"]})
    runs = {
        "fetch": [Timed("failed", 1), Timed("ok", 1)] * 2,
        "draft": [Timed("ok", it, 0.25) for it in (5, 6, 7, 50, 55, 60)],
    }

    assert found(plan, runs) == [
        "fetch is flaky: 2 of 4 runs went wrong",
        "draft has slowed from 6 s to 55 s",
        "draft has taken 60 s of its 70 s limit",
        "draft costs the most: $1.50",
        "fetch and again do the same thing",
        "again is in no route",
    ]


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [(90, 10, ["a takes 90 s, 90% of a run"]), (90, 60, []), (9, 1, [])],
)
def test_a_step_stands_out_when_it_takes_most_of_a_run_that_is_long_enough_to_matter(first, second, said):
    plan = Plan(steps=[{"id": "a", "run": "a"}, {"id": "b", "run": "b"}])

    assert found(plan, {"a": good(first) * 6, "b": [Timed("ok", second, 0.01)] * 6}) == said


def test_an_output_is_unused_unless_it_is_the_product_or_its_step_has_effects():
    effects = {"stats": "none", "send": "outward", "report": "none"}
    plan = Plan(steps=[{"id": it, "run": it, "outputs": [f"{it}.txt"], "effects": effects[it]} for it in effects])

    assert found(plan, {}, {f"{it}.txt" for it in effects}) == [
        "stats writes stats.txt, which nothing in the workflow uses"
    ]


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        (good(20) * 5, None),
        (good(20) * 5 + [Timed("quiet", 1)] * 9, None),
        (good(25) * 5 + good(900), ("met", 25)),
        (good(60) * 6, ("partly", 60)),
        (good(85) * 6, ("none", 85)),
        (good(115) * 6, ("none", 115)),
        (good(130) * 6, ("worse", 130)),
    ],
)
def test_a_gain_in_time_is_judged_on_the_median_of_six_good_runs(later, verdict):
    assert judge("seconds", 100, 20, StepFigures("a", later)) == verdict


@pytest.mark.parametrize(
    ("bad", "runs", "verdict"),
    [(0, 13, None), (0, 14, "met"), (1, 14, "partly"), (4, 14, "none"), (8, 14, "worse")],
)
def test_a_flaky_step_is_judged_only_on_more_runs_than_luck_would_explain(bad, runs, verdict):
    judged = judge("bad_share", 0.2, 0, StepFigures("a", [Timed("failed", 1)] * bad + good(1) * (runs - bad)))

    assert judged == (verdict and (verdict, bad / runs))


def test_a_cost_is_judged_on_its_mean():
    assert judge("usd", 1, 0.25, StepFigures("a", [Timed("ok", 1, 0.5), Timed("ok", 1)] * 3)) == ("met", 0.25)


@pytest.mark.parametrize(
    ("earlier", "later", "is_worse"),
    [
        (["ok"] * 30, ["failed"], False),
        (["ok"] * 6, ["failed", "hollow"], True),
        (["ok", "failed"] * 5, ["failed"] * 3, False),
    ],
)
def test_runs_go_wrong_more_often_only_when_chance_would_not_explain_it(earlier, later, is_worse):
    assert fails_more(earlier, later) == is_worse
