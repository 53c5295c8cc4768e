import pytest

SOUL = "## Goals\n- Grow.\n## Rules\n- Be brief.\n"


def test_a_sound_workflow_passes_and_nothing_is_run(cli, make):
    step = {"id": "work", "run": "touch ran", "effects": "none"}
    folder = make([step], metrics=[{"id": "n", "source": {"command": "touch ran"}}], soul=SOUL).folder
    reply = cli("check", folder)

    assert (reply.code, reply.out) == (0, "No problems in news: 1 step, 1 metric and 1 rule.\n")
    assert not (folder / "ran").exists()


def test_every_broken_reference_is_listed_and_fails_the_check(cli, make):
    make(
        [
            {"id": "draft", "run": "python draft.py", "outputs": ["out/digest.md"]},
            {"id": "send", "run": "true", "needs": ["out/issue.md"]},
        ],
        routes={"issue": ["draft", "sned"]},
        metrics=[{"id": "n", "source": {"file": "n.csv"}}],
        files={"n.csv": "Date,Visits,Sales\n2026-01-01,1,2\n"},
    )
    reply = cli("check", "news", "--json")

    expected = ['Did you mean "send"?', "draft.py, which does not exist", "Did you mean out/digest.md", '"Sales"']
    assert reply.code == 1
    assert [text in problem for text, problem in zip(expected, reply.json["problems"], strict=True)] == [True] * 4


def test_what_is_merely_undeclared_is_a_note(cli, make):
    make([{"id": "send", "run": "true", "secrets": ["SMTP_URL"]}])
    reply = cli("check", "news")

    assert reply.code == 0
    assert 'Note: With no "effects" on send' in reply.out
    assert "Secret block is needed: SMTP_URL" in reply.out
    assert "soul.md has no goal" in reply.out


def test_a_wrong_field_is_wrong_input_and_gets_its_file_place_and_remedy(cli, make):
    (make().folder / "plan.json").write_text('{"steps": [{"id": "a", "run": "true", "efects": "none"}]}')
    reply = cli("check", "news")

    assert (reply.code, reply.err) == (2, 'plan.json: step "a": "efects" is not a field. Did you mean "effects"?\n')


def test_a_plan_over_the_limit_is_refused(cli, make):
    steps = ",".join(f'{{"id": "s{number}", "run": "true"}}' for number in range(501))
    (make().folder / "plan.json").write_text(f'{{"steps": [{steps}]}}')

    assert "501 are over the limit of 500" in cli("check", "news").err


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({"steps": [{"id": "a", "run": "true", "hosts": ["example.org:mail"]}]}, "opens nothing"),
        ({"steps": [{"id": "a", "deployment": "sync/nightly"}]}, 'cannot be repaired until its "source"'),
        ({"steps": []}, "nothing to run"),
        ({"pulse": {"schedule": {"mode": "fixed", "cron": "* * * * *"}}}, "will skip some times"),
    ],
)
def test_a_setting_that_will_not_do_what_it_seems_to_is_a_note(cli, make, settings, note):
    make(**settings)
    reply = cli("check", "news", "--json")

    assert (reply.code, note in " ".join(reply.json["hints"])) == (0, True)
