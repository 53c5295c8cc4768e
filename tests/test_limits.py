"""Input past a limit is refused by a process that has too little memory to take it in."""

import gzip
import io
import json
import os
import resource
import shutil
import signal
import socket
import sys
import tarfile
import threading
import tracemalloc
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import httpx
import pytest
from openpyxl import Workbook

from prefect_pulse.app.web import credentials
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import outbox, runs
from prefect_pulse.tasks.backup import LEDGER, MANIFEST, back_up
from tests.postgres import free_port
from tests.sandboxed import needs_sandbox, python
from tests.scripted_model import call, finish
from tests.tasks.test_backup import entries
from tests.tasks.test_research import HTML, LOCAL, REPLIES, site  # noqa: F401 - a fixture

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")]

MB = 1_000_000
CAP = 500 * MB
HUGE = 100_000 * MB


@pytest.fixture
def start_capped(spawn, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    return partial(spawn, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)))


@pytest.fixture
def capped(start_capped):
    """Runs a command, and gives its exit code and its words."""

    def run(*arguments):
        process = start_capped(*arguments)
        said = process.communicate()[0]
        assert "Traceback" not in said
        assert "MemoryError" not in said
        return process.returncode, said

    return run


@pytest.fixture
def refusal(capped):
    def run(*arguments):
        code, said = capped(*arguments)
        assert code == 2, said
        return said

    return run


def sparse(path, size=HUGE):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(size)
    return path


def packed(byte, size):
    """Gzip's members may follow one another, so one is packed and repeated."""
    return gzip.compress(byte * MB) * (size // MB)


@pytest.mark.parametrize("name", ["workflow.json", "plan.json", "soul.md"])
def test_each_of_the_three_files_may_hold_1_mb(make, refusal, name):
    assert f"{name} has {HUGE:,} bytes, over the limit of 1 MB" in refusal("check", sparse(make().folder / name).parent)


def test_a_plan_may_have_500_steps(make, refusal):
    folder = make().folder
    (folder / "plan.json").write_text(json.dumps({"steps": [{"id": f"s{it}", "run": "a"} for it in range(30_000)]}))

    assert "30,000 are over the limit of 500" in refusal("check", folder)


def test_a_megabyte_of_mistakes_is_counted_and_not_listed(make, refusal):
    folder = make().folder
    (folder / "workflow.json").write_text('{"id": "news", "schedules": [' + "{}," * 300_000 + "{}]}")

    assert "600,002 problems, too many to list" in refusal("check", folder)


@pytest.fixture
def importing(make, refusal):
    return lambda path: refusal("metric", "import", make(metrics=[{"id": "visits"}]).id, "visits", path)


def test_a_metric_file_may_hold_200_mb(importing, tmp_path):
    assert "over the limit of 200 MB" in importing(sparse(tmp_path / "visits.csv"))


def test_a_line_of_a_metric_file_may_have_a_million_characters(importing, tmp_path):
    (tmp_path / "visits.csv").write_text("Date,Visits\n2024-03-13,5\n" + "," * 80 * MB)

    assert "line 3: this is not valid CSV (a line has over 1,000,000 characters)" in importing(tmp_path / "visits.csv")


def workbook(path, far_cell="B2", **insertions):
    """Each insertion is into the part of that name: the text before which it goes, and its pieces."""
    book, saved = Workbook(), io.BytesIO()
    book.active.append(["Date", "Visits"])
    book.active[far_cell] = 5
    book.save(saved)
    with ZipFile(saved) as plain, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as changed:
        parts = {"xl/sharedStrings.xml": b"<sst></sst>"} | {name: plain.read(name) for name in plain.namelist()}
        for name, content in parts.items():
            marker, pieces = insertions.get(Path(name).stem, (b"<", []))
            before, _, after = content.partition(marker)
            with changed.open(name, "w") as part:
                part.writelines([before, *pieces, marker, after])
    return path


def test_a_small_workbook_may_not_unpack_to_more_than_500_mb(importing, tmp_path):
    path = workbook(tmp_path / "visits.xlsx", sharedStrings=(b"</sst>", [b"<si><t>", *[b"a" * MB] * 501, b"</t></si>"]))

    assert path.stat().st_size < 5 * MB
    assert "over the limit of 500 MB for a workbook" in importing(path)


def test_a_text_counts_as_often_as_a_workbook_repeats_it(importing, tmp_path):
    text = (b"</sst>", [b"<si><t>" + b"a" * 30_000 + b"</t></si>"] * 3)
    cells = (b"</sheetData>", [b'<row><c t="s"><v>2</v></c></row>' * 50_000])

    assert "limit of 500 MB" in importing(workbook(tmp_path / "visits.xlsx", sharedStrings=text, sheet1=cells))


def test_one_stray_cell_may_not_stretch_a_workbook_past_10_million(importing, tmp_path):
    assert "spans 78,000,000 cells" in importing(workbook(tmp_path / "visits.xlsx", far_cell="BZ1000000"))


@pytest.mark.parametrize("name", ["old.json", "old.csv"])
def test_a_backlog_may_hold_10_mb(make, refusal, tmp_path, name):
    assert "over the limit of 10 MB" in refusal("migrate", make().folder, "--issues", sparse(tmp_path / name))


def test_a_backlog_may_hold_5000_issues(make, refusal, tmp_path):
    (tmp_path / "old.csv").write_text("title,status\n" + "Slow,open\n" * 900_000)

    assert "over the limit of 5,000 issues" in refusal("migrate", make().folder, "--issues", tmp_path / "old.csv")


def test_an_old_report_may_hold_1_mb(make, refusal):
    sparse(make().folder / "pulse/report.md")

    assert "1 MB" in refusal("notes", "news", "--report", "report.md")


def archive_with(make, path, name, size, kind=tarfile.REGTYPE):
    """A backup whose last entry is that many spaces, of which a gigabyte at most is really there."""

    def header(name, size, kind=tarfile.REGTYPE):
        entry = tarfile.TarInfo(name)
        entry.size, entry.type = size, kind
        return entry.tobuf(tarfile.GNU_FORMAT)

    real = entries(back_up(make()))
    kept = [MANIFEST] if name == LEDGER else [MANIFEST, LEDGER]
    start = b"".join(header(it, len(real[it])) + real[it] + bytes(-len(real[it]) % 512) for it in kept)
    content = packed(b" ", min(size, 1000 * MB))
    path.write_bytes(gzip.compress(start + header(name, size, kind)) + content + gzip.compress(bytes(2048)))
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (LEDGER, tarfile.REGTYPE),
        ("journal/a", tarfile.REGTYPE),
        ("folder/a", tarfile.REGTYPE),
        ("header", tarfile.XHDTYPE),
        ("name", tarfile.GNUTYPE_LONGNAME),
    ],
)
def test_a_small_archive_that_unpacks_to_something_huge_is_no_backup(make, refusal, tmp_path, name, kind):
    path = archive_with(make, tmp_path / "small.tar.gz", name, HUGE, kind)

    assert "is not a Pulse backup" in refusal("restore", path, tmp_path / "back")
    assert not (tmp_path / "back").exists()


def test_a_backup_is_restored_without_an_earlier_version_that_is_too_large_to_hold(make, capped, tmp_path):
    path = archive_with(make, tmp_path / "small.tar.gz", "journal/a", 600 * MB)

    assert capped("restore", path, tmp_path / "back")[0] == 0


def test_a_steps_output_is_never_held_whole(make, prefect, capped):
    news = make([{"id": "work", "run": f"head -c {2 * CAP} /dev/zero; echo; echo CONCERNS: It was long."}])

    code, said = capped("run", news.id)

    assert (code, "It was long." in said) == (0, True)
    assert len(runs.latest(news.id, "work")[0].excerpt) < 10_000


def test_a_prompt_step_may_be_given_400_kb_and_a_backup_1_gb(make, prefect, capped, model):
    steps = [{"id": "draft", "prompt": "draft.md", "needs": ["items.txt"]}]
    sparse(make(steps, files={"draft.md": "Write."}).folder / "items.txt")

    code, said = capped("run", "news")

    assert (code, model.requests) == (1, [])
    assert "more than 400 KB" in said
    assert "holds over 1 GB. A large file is items.txt" in capped("status", "news")[1]


def test_a_model_may_prepare_1_mb_have_1_gb_copied_and_read_a_page_at_a_time(make, prefect, capped, model):
    (big := make().folder / "big.txt").write_text("word " * 20_000)
    sparse(big)
    too_long = call("write_work", path="pulse/work/a.md", content="a" * (MB + 1))
    model.will([too_long, call("execute_step", step="work"), call("read_file", path="big.txt")], [finish()])

    capped("now", "news")

    prepared, copied, read = model.tool_replies
    assert "at most 1 MB" in prepared
    assert "over 1 GB" in copied
    assert read.endswith("more bytes: offset=16000]")


def test_a_backup_may_have_100_000_files(make, prefect, capped):
    (many := make().folder / "many").mkdir()
    for number in range(100_000):
        (many / str(number)).touch()

    assert capped("run", "news")[0] == 0

    assert "holds over 100,000 files. Look in many/" in outbox.alarms("news")[0].title
    shutil.rmtree(many)


@pytest.mark.parametrize("effects", ["none", "outward"], ids=["in a copy", "in the folder"])
def test_50_mb_of_an_extra_runs_output_are_kept_smallest_first(make, prefect, capped, model, effects):
    sizes = {"small": MB, "medium": 48 * MB, "large": 49 * MB, "huge": 2 * CAP}
    command = "mkdir -p out; " + "; ".join(f"truncate -s {size} out/{name}" for name, size in sizes.items())
    step = {"id": "work", "run": command, "outputs": ["out"], "effects": effects}
    news = make([step], pulse={"autonomy": {"run": "auto", "outward": "auto"}})
    model.will([call("execute_step", step="work", why="To see.")], [finish()])

    capped("now", news.id)

    kept = {file.name: file.stat().st_size for file in news.folder.glob("pulse/work/runs/r1/out/*")}
    assert kept == {"small": MB, "medium": 48 * MB}, model.tool_replies


@needs_sandbox
def test_a_command_in_the_sandbox_is_stopped_at_each_of_its_limits(make, cli, prefect, capped, model):
    hog = python("import time; held = b'x' * 300_000_000; time.sleep(600)")
    with socket.create_server(("127.0.0.1", 0), backlog=300) as host:
        address = host.getsockname()
        connects = f"import socket; held = [socket.create_connection({address}) for _ in range(257)]; held[-1].recv(1)"
        commands = {
            "limit of 20 MB of output": "yes",
            "limit of 256 processes": "for n in $(seq 300); do sleep 600 & done; wait",
            "limit of 2 GB of memory": f"for n in $(seq 7); do {hog} & done; wait",
            "limit of 1 GB of files written": "truncate -s 600MB one two; sleep 600",
            "/tmp and home hold 500 MB each": "head -c 501MB /dev/zero > /tmp/big",
            "limit of 256 at once": python(connects),
        }
        make([{"id": "work", "run": "false", "effects": "none", "hosts": [f"127.0.0.1:{address[1]}"]}])
        cli("record", "news", "work", "--exit", "1")
        model.will([call("try_command", step="work", command=it) for it in commands.values()], [finish()])

        capped("fix", "news")

    replies = model.tool_replies[: len(commands)]
    assert [reply for words, reply in zip(commands, replies, strict=True) if words not in reply] == []


def test_a_requests_body_may_hold_4_mb_and_a_log_64_mb(make, prefect, start_capped):
    make(pulse={"enabled": False})
    service = start_capped("serve", "--port", port := free_port(), start_new_session=True)
    reporter = {"Authorization": f"Bearer {credentials.token('reporter')}", "Content-Type": "application/json"}

    def status(path, size, **headers):
        url = f"http://127.0.0.1:{port}/api/workflows/news/{path}"
        return httpx.post(
            url, content=repeat(b" " * MB, size // MB), headers=reporter | headers, timeout=60
        ).status_code

    try:
        assert any("Serving" in line for line in service.stdout)
        for path in ("fast-requests", "runs?step=work&exit=0"):
            assert status(path, 2 * CAP) == status(path, 2 * CAP, **{"Content-Length": str(2 * CAP)}) == 413
        assert status("runs?step=work&exit=0", 64 * MB) == 201
    finally:
        os.killpg(service.pid, signal.SIGKILL)
    assert runs.last("news").ref == "r1"


def test_a_metrics_url_may_send_10_mb_however_well_it_is_packed(make, prefect, capped):
    once = gzip.compress(bytes(CAP + 100 * MB), compresslevel=1)
    replies = {"/once": ("gzip", once), "/twice": ("gzip, gzip", gzip.compress(once))}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            packing, body = replies[self.path]
            self.send_response(200)
            self.send_header("Content-Encoding", packing)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        make(metrics=[{"id": path[1:], "source": {"url": url + path, "field": "a"}} for path in replies])
        capped("now", "news")
        server.shutdown()

    alarms = " ".join(alarm.title + alarm.body for alarm in outbox.alarms("news"))
    assert "once could not be read: its URL sent more than 10 MB" in alarms
    assert 'twice could not be read: its URL packed its reply as "gzip, gzip"' in alarms


def test_a_fetched_page_may_hold_2_mb_however_well_it_is_packed(site, monkeypatch):  # noqa: F811
    bomb = gzip.compress(bytes(200 * MB), compresslevel=1)
    monkeypatch.setitem(REPLIES, "/big", (200, HTML | {"Content-Encoding": "gzip"}, bomb))
    LOCAL.page(f"{site.url}/old")  # Its imports are not to be counted.
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match="could not be read"):
            LOCAL.page(f"{site.url}/big")
        assert tracemalloc.get_traced_memory()[1] < 20 * MB
    finally:
        tracemalloc.stop()
