import email.policy
import json
import logging
import socketserver
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler

import pytest
from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import leases, outbox
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.serving import PURPOSE, Service
from prefect_pulse.ledger.tables import Notice
from prefect_pulse.tasks import notifier, notify
from prefect_pulse.tasks.notify import check_notifier, deliver
from tests.archived import dump
from tests.waiting import eventually

HOOK = "hook-that-is-secret"
DELIVER = "from prefect_pulse.tasks.notify import deliver; deliver()"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked += 1
        self.server.awake.wait()
        is_refused = self.server.refuses in (message.get("topic", ""), message["message"].split()[-1])
        status = 403 if is_refused else self.server.status
        if status == 200:
            self.server.got.append((message["title"], message["message"]))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                raw = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.append(email.message_from_bytes(raw, policy=email.policy.default))
            self.wfile.write(b"250 ok\r\n")


@contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.got, server.asked, server.status, server.awake = [], 0, 200, threading.Event()
        server.refuses = "refused"
        server.port = server.server_address[1]
        server.url = f"json://127.0.0.1:{server.port}/{HOOK}"
        server.awake.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.awake.set()
            server.shutdown()


@pytest.fixture
def listen():
    with ExitStack() as servers:
        yield lambda handler=Webhook: servers.enter_context(serving(handler))


@pytest.fixture
def hook(listen, monkeypatch):
    server = listen()
    monkeypatch.setenv("PULSE_NOTIFY", server.url)
    return server


@pytest.fixture
def wait(time_machine):
    return lambda **time: time_machine.move_to(clock.now() + timedelta(**time))


def titles(server):
    return [title for title, _ in server.got]


def test_a_notice_is_sent_once_under_its_workflows_label(make, hook):
    make(label="Weekly news")
    outbox.post("news", "decision/1", "Needs you: send it?", "The draft is ready.")

    deliver()
    deliver()

    assert hook.got == [("Weekly news: Needs you: send it?", "The draft is ready.")]


@pytest.mark.slow
def test_on_a_shared_ledger_a_command_sends_its_notice_though_another_machine_is_serving(postgres, make, hook, cli):
    make()
    theirs = Service(api_url="http://elsewhere.test/api", model=None, variables=[]).model_dump_json()
    with leases.held(leases.own_lease(PURPOSE), detail=theirs):
        cli("record", "news", "work", "--exit", "3")

    assert ["exited with code 3" in title for title in titles(hook)] == [True]


def test_a_notice_that_is_refused_holds_up_no_other(make, hook):
    make()
    outbox.post("news", "a", "First", "refused")
    outbox.post("news", "b", "Second")

    deliver()

    assert titles(hook) == ["news: Second"]


@pytest.mark.parametrize("options", ["", "&retry=1"])
def test_of_several_recipients_only_the_one_that_failed_is_tried_again(make, listen, wait, options):
    server = listen()
    make(notify={"to": [f"ntfy://127.0.0.1:{server.port}/good/refused?mode=private&image=no{options}"]})
    outbox.post("news", "a", "Hello")

    for _ in range(5):
        deliver()
        wait(hours=2)
    assert server.got == [("news: Hello", "Hello")]
    assert "answered 403 for some of its recipients" in outbox.alarms("news")[0].title

    server.refuses = None
    deliver()
    assert (server.got[1:], outbox.alarms("news")) == ([("news: Hello", f"{notify.REPEAT}\n\nHello")], [])


def test_a_notice_that_is_split_is_not_delivered_until_its_last_piece_is(make, listen, wait):
    server = listen()
    make(notify={"to": [f"ntfy://127.0.0.1:{server.port}/one/two?mode=private&image=no&overflow=split"]})
    outbox.post("news", "a", "Hello", "word " * 1570 + "refused")
    deliver()
    server.refuses = "nothing"
    wait(hours=2)

    deliver()

    assert sum(body.endswith("refused") for _, body in server.got) == 2


def test_a_backlog_for_one_recipient_is_not_listed_to_the_others(make, listen, wait):
    server = listen()
    make(notify={"to": [f"ntfy://127.0.0.1:{server.port}/good/refused?mode=private&image=no"]})

    for numbers in (range(10), [10]):
        for number in numbers:
            outbox.post("news", "a", str(number))
        deliver()
        wait(hours=2)

    assert titles(server) == [f"news: {number}" for number in range(11)]


def test_several_recipients_all_get_a_notice_after_a_long_outage(make, listen, wait):
    server = listen()
    make(notify={"to": [f"ntfy://127.0.0.1:{server.port}/one/two?mode=private&image=no"]})
    outbox.post("news", "a", "Hello")

    for server.status in [503] * 13 + [200]:
        deliver()
        wait(hours=2)

    assert titles(server) == ["news: Hello"] * 2


@pytest.mark.parametrize(("failures", "sent"), [(9, ["news: Hello"]), (10, [])])
def test_a_notice_that_has_waited_over_a_week_still_gets_ten_tries(make, hook, wait, failures, sent):
    make()
    outbox.post("news", "a", "Hello")
    wait(days=8)

    for hook.status in [503] * failures + [200]:
        deliver()
        wait(hours=1)

    assert titles(hook) == sent


def test_fifty_failures_are_one_notice(make, hook):
    make()
    for _ in range(50):
        outbox.raise_alarm("news", "issue/1", "It failed")
        deliver()

    assert titles(hook) == ["news: It failed"]


def test_a_notice_outlives_a_killed_sender_and_a_second_sender_leaves_it_alone(make, hook):
    make()
    outbox.post("news", "a", "Hello")
    hook.awake.clear()
    with subprocess.Popen([sys.executable, "-c", DELIVER]) as sender:
        try:
            eventually(lambda: hook.asked)
            deliver()
        finally:
            sender.kill()
    assert hook.asked == 1

    hook.awake.set()
    deliver()

    assert (hook.asked, outbox.workflows_with_due()) == (2, [])
    assert ("news: Hello", f"{notify.REPEAT}\n\nHello") in hook.got


@pytest.mark.parametrize(("statuses", "may_repeat"), [([429], False), ([504], True), ([504, 429], True)])
def test_a_retry_says_that_it_may_be_a_repeat_unless_every_try_was_turned_away(make, hook, wait, statuses, may_repeat):
    make()
    outbox.post("news", "a", "Hello")

    for hook.status in [*statuses, 200]:
        deliver()
        wait(hours=1)

    assert hook.got == [("news: Hello", f"{notify.REPEAT}\n\nHello" if may_repeat else "Hello")]


def test_with_nothing_due_neither_apprise_nor_prefect_is_imported(make, hook):
    make()
    check = f"{DELIVER}; import sys; print({{'apprise', 'prefect'}} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_a_failure_backs_off_raises_one_alarm_and_is_retried_only_where_it_is_missing(make, listen, wait):
    good, bad = listen(), listen()
    bad.status = 500
    make(notify={"to": [good.url, bad.url]})
    outbox.post("news", "a", "Hello")

    tries = []
    for seconds in (0, 30, 31, 61, 61):
        wait(seconds=seconds)
        deliver()
        tries.append(bad.asked)
    assert tries == [1, 1, 2, 2, 3]
    [alarm] = outbox.alarms("news")
    assert 'Address 2 of "notify" in workflow.json (JSON) answered 500' in alarm.title

    bad.status = 200
    wait(minutes=5)
    deliver()
    assert (titles(good), titles(bad)) == (["news: Hello", f"news: {alarm.title}"], ["news: Hello"])
    assert outbox.alarms("news") == []


def test_an_address_reaches_no_log_error_or_ledger_row(make, hook, caplog):
    workflow = make(notify={"to": [hook.url, f"nonesuch://{HOOK}", HOOK]})
    hook.status = 403
    outbox.post("news", "a", "Hello")

    with caplog.at_level(logging.DEBUG):
        deliver()
        with pytest.raises(PulseError, match=r"Address 2 .* is not an apprise URL") as caught:
            check_notifier(workflow, send_test=True)

    assert "answered 403" in outbox.alarms("news")[0].title
    assert HOOK not in caplog.text + str(caught.value) + b"".join(dump("news")).decode()


def test_a_stalled_notifier_holds_up_no_other(make, listen, hook, monkeypatch):
    monkeypatch.setattr(notifier, "PATIENCE_SECONDS", 1.0)
    stalled = listen()
    stalled.awake.clear()
    make(id="a", notify={"to": [stalled.url, hook.url]})
    make(id="b")
    for workflow_id, title in (("a", "One"), ("a", "Two"), ("b", "Three")):
        outbox.post(workflow_id, "key", title)

    deliver()

    assert (sorted(titles(hook)), stalled.asked) == (["a: One", "a: Two", "b: Three"], 1)
    assert "could not be reached" in outbox.alarms("a")[0].title


def test_a_workflow_with_broken_files_is_still_announced(make, listen, hook):
    own = listen()
    for broken in ("plan.json", "workflow.json"):
        workflow = make(id=broken[:4], notify={"to": [own.url]})
        (workflow.folder / broken).write_text("{")
        outbox.post(workflow.id, "a", "Broken")

    deliver()

    assert (titles(own), titles(hook)) == (["plan: Broken"], ["work: Broken"])


def test_without_a_notifier_old_notices_lapse_and_are_pruned(make, listen, wait, monkeypatch):
    make()
    outbox.raise_alarm("news", "model", "No model")
    outbox.post("news", "a", "Ancient")
    wait(days=31)
    outbox.post("news", "b", "Fresh")
    deliver()

    monkeypatch.setenv("PULSE_NOTIFY", (server := listen()).url)
    deliver()

    assert titles(server) == ["news: Fresh"]
    with reading() as session:
        assert sorted(session.exec(select(Notice.title))) == ["Fresh", "No model"]


def test_a_backlog_goes_as_one_message(make, hook):
    make()
    for number in range(30):
        outbox.post("news", "a", f"Number {number}")

    deliver()

    [(title, body)] = hook.got
    assert (title, body.splitlines()) == ("news: 30 notices", [f"- Number {it}" for it in reversed(range(30))])


def test_a_pass_sends_one_message_which_loses_no_alarm(make, hook):
    make()
    outbox.post("news", "a", "Earlier")
    with leases.held(leases.review_lease("news")):
        started = clock.now()
        outbox.post("news", "decision/1", "Needs you: send it?")
        outbox.raise_alarm("news", "issue/1", "Step one failed")
        outbox.raise_alarm("news", "issue/2", "Step two failed")
        deliver()
        assert hook.got == []
        outbox.post_summary("news", "A pass", "Send it? Step one failed", since=started)

    deliver()

    assert hook.got == [("news: Earlier", "Earlier"), ("news: A pass", "Step two failed\nSend it? Step one failed")]
    assert len(outbox.alarms("news")) == 2


def test_a_summary_however_long_keeps_the_warning_that_an_answer_was_cut_off_during_the_pass(make, hook):
    make()
    started = clock.now()
    outbox.post("news", "unapplied/1", "Your answer was not applied.", "It may have happened.")
    outbox.post_summary("news", "A pass", "Did one thing.\n" * 1000, since=started)

    deliver()

    [(_, body)] = hook.got
    assert body.startswith("Your answer was not applied. It may have happened.\nDid one thing.")


def test_secrets_are_hidden_and_mentions_ping_no_one(make, listen):
    server = listen()
    make(files={".env": f"HOOK={server.url}\nOTHER=tell-no-one"}, env_file=".env", notify={"to": ["${HOOK}"]})
    outbox.post("news", "a", "Saw tell-no-one", f"{server.url} \x1b[31m@everyone <@12> <!here> me@example.org")

    deliver()

    [(title, body)] = server.got
    assert title == "news: Saw [hidden]"
    assert body.replace("\N{ZERO WIDTH SPACE}", "|") == "[hidden] @|everyone <@|12> <|!here> me@example.org"


def test_an_email_is_plain_text_and_its_title_adds_no_header(make, listen):
    server = listen(Smtp)
    make(notify={"to": [f"mailto://127.0.0.1:{server.port}?from=pulse@example.org&to=owner@example.org"]})
    outbox.post("news", "a", "Café\r\nBcc: other@example.org", "<b>1 < 2</b>")

    deliver()

    [message] = server.got
    assert (message["Subject"], message["Bcc"]) == ("news: Café Bcc: other@example.org", None)
    assert (message.get_content_type(), message.get_content().strip()) == ("text/plain", "<b>1 < 2</b>")


def test_the_check_says_what_is_set_up_and_sends_a_test_only_when_asked(make, listen, monkeypatch):
    assert check_notifier(None, send_test=True).startswith("No notifier is set")
    monkeypatch.setenv("PULSE_NOTIFY", (server := listen()).url)

    assert (check_notifier(make(), send_test=False), server.got) == ("Notices go to JSON, from PULSE_NOTIFY.", [])
    assert check_notifier(None, send_test=True).endswith("A test was sent.")
    assert titles(server) == ["Pulse: A test"]


def test_a_test_notice_that_fails_names_each_address_at_fault(hook, monkeypatch):
    monkeypatch.setenv("PULSE_NOTIFY", f"{hook.url} {hook.url}/other")
    hook.status = 403

    with pytest.raises(PulseError, match=r"Address 1 .* answered 403.* Address 2 .* answered 403"):
        check_notifier(None, send_test=True)


def test_a_notifier_can_be_a_block(make, listen, prefect):
    from prefect_pulse.blocks import PulseNotifier

    one, two = listen(), listen()
    PulseNotifier(urls=f"{one.url} {two.url}").save("team", overwrite=True)
    make(notify={"to": ["pulse-notifier/team", "pulse-notifier/absent"]})
    outbox.post("news", "a", "Hello")

    deliver()

    assert titles(one) == titles(two) == ["news: Hello"]
    assert "There is no block pulse-notifier/absent" in outbox.alarms("news")[0].title


def test_a_notice_for_a_block_waits_for_a_process_that_has_a_server(make):
    make(notify={"to": ["pulse-notifier/team"]})
    outbox.post("news", "a", "Hello")

    deliver()

    assert (outbox.workflows_with_due(), outbox.alarms("news")) == (["news"], [])


@pytest.mark.slow
def test_a_new_decision_is_announced_once_and_is_still_answerable_in_later_processes(make, hook, prefect, spawn):
    news = make(soul="## Rules\n- Be brief.")

    assert [spawn("now", news.id).wait() for _ in range(2)] == [0, 0]

    [(_, body)] = hook.got
    assert body.startswith("Did for you")
    assert "pulse answer d1 confirm" in body
    assert spawn("answer", "d1", "confirm").wait() == 0
