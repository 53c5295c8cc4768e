"""Notices and copies, against what apprise and fsspec really do."""

import json
from http.server import BaseHTTPRequestHandler

import fsspec

from prefect_pulse.ledger import outbox
from prefect_pulse.tasks.notify import deliver
from prefect_pulse.tasks.publish import publish
from tests.tasks.test_notify import serving


class Mattermost(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        if fits := len(text) <= 4000:
            self.server.got.append(text)
        self.send_response(200 if fits else 400)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_notice_too_long_for_its_service_is_cut_to_fit_and_holds_up_no_other(make):
    with serving(Mattermost) as server:
        make(notify={"to": [f"mmost://127.0.0.1:{server.port}/token"]})
        outbox.post("news", "a", "Long", "word " * 1500)
        outbox.post("news", "b", "Short", "Hello")

        deliver()

    assert [text.split()[1:3] for text in server.got] == [["Long", "word"], ["Short", "Hello"]]


def test_an_output_whose_folder_reads_like_a_pattern_is_published_to_a_store(make, tmp_path):
    step = {"id": "write", "run": "true", "outputs": ["out"]}
    news = make([step], files={"out/[2027]/a*.md": "a"}, publish={"to": f"memory://{tmp_path.name}"})

    publish(news, news.plan.steps)

    assert fsspec.filesystem("memory").find(f"/{tmp_path.name}") == [f"/{tmp_path.name}/out/[2027]/a*.md"]
