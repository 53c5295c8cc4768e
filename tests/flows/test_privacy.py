from prefect.blocks.system import Secret
from prefect.client.schemas.filters import LogFilter
from prefect.logging.handlers import APILogHandler

from prefect_pulse.ledger import runs
from tests.scripted_model import call, finish
from tests.waiting import eventually

FILES = {
    ".gitignore": "token*",
    ".env": "DATABASE=quince-meadow # the live one\n",
    "token.txt": "damson-harbour\n",
    "token.json": '{"refresh_token": "medlar-orchard"}',
    "leak.sh": """
        echo "CONCERNS: refused $SMTP"; echo "METRIC: sent=1 via=$SMTP"; echo "METRIC: $SMTP=1"
        cat .env token.txt token.json; . ./.env; echo "$DATABASE"; echo "$SMTP" > out.txt
        echo "sloe-$(echo lantern)" > token.txt; cat token.txt
        echo "ERROR could not log in with $SMTP"; exit 1
    """,
}
VALUES = ["plumtree-river", "quince-meadow", "damson-harbour", "medlar-orchard", "sloe-lantern"]


def test_a_step_gets_the_secrets_that_it_names_from_any_source_and_no_others(make, pulse, monkeypatch):
    monkeypatch.setenv("FROM_SHELL", "one-1")
    monkeypatch.setenv("UNNAMED", "four-4")
    Secret(value="three-3").save("from-block", overwrite=True)
    show = "echo $FROM_SHELL,$FROM_FILE,$FROM_BLOCK,$UNNAMED,$PREFECT_API_AUTH_STRING >> got.txt"
    steps = [
        {"id": "all", "run": show, "secrets": ["FROM_SHELL", "FROM_FILE", "FROM_BLOCK"]},
        {"id": "none", "run": show},
        {"id": "unset", "run": show, "secrets": ["NOT_SET"]},
    ]
    news = make(steps, files={"keys": "export FROM_FILE='two-$2'\nFROM_SHELL=older"}, env_file="keys")

    run = pulse("run", news.id, "--json").json

    assert (news.folder / "got.txt").read_text().split() == ["one-1,two-$2,three-3,,", ",,,,"]
    assert "the secret NOT_SET is not set" in run["steps"][2]["reason"]
    assert '"not-set"' in run["steps"][2]["reason"]


def test_what_a_step_leaks_reaches_no_model_terminal_log_artifact_or_ledger(
    make, pulse, prefect, model, home, monkeypatch
):
    monkeypatch.setenv("SMTP", VALUES[0])
    steps = [{"id": "greet", "run": "echo Hello"}, {"id": "leak", "run": "sh leak.sh", "secrets": ["SMTP"]}]
    metrics = [{"id": "sent"}, {"id": "visits", "source": {"command": "cat token.json; exit 1"}}]
    news = make(steps, files=FILES, metrics=metrics, id="leaky")
    reads = [call("read_file", path=path) for path in (".env", "token.txt", "out.txt")]
    model.will([*reads, call("list_files"), call("get_pulse_state", view="step_concerns")], [finish()], "No.")

    replies = [pulse(command, news.id) for command in ("run", "now", "status")]

    def logs():
        APILogHandler().flush()
        of_run = LogFilter(flow_run_id={"any_": [runs.get(news.id, "r1").flow_run_id]})
        text = "\n".join(log.message for log in prefect.read_logs(of_run))
        return "could not log in" in text and text

    places = {
        "terminal": "".join(reply.out + reply.err for reply in replies),
        "model": "".join(model.requests),
        "log": eventually(logs),
        "artifact": "".join(str(it.data) for it in prefect.read_artifacts() if it.key == "pulse-leaky"),
        "ledger": "".join(file.read_text("latin-1") for file in home.rglob("*") if file.is_file()),
    }
    for place, text in places.items():
        assert "hidden" in text, place
        assert [value for value in VALUES if value in text] == [], place
    assert model.requests[1].count("is private") == 2
