"""Reading each metric's source. No model is involved."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path

from prefect_pulse.errors import InputError, Refused
from prefect_pulse.ledger import marks, observations, outbox
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.views import measures
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.metrics.field_path import number_at
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.tasks.process import environment, run_command
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.folder import Workflow, digest
from prefect_pulse.workflow.metric import CommandSource, FileSource, Metric, UrlSource
from prefect_pulse.workflow.paths import from_folder
from prefect_pulse.workflow.privacy import Privacy

TIME_LIMIT_SECONDS = 120
MAX_DOCUMENT_BYTES = 10_000_000


def sample_metrics(workflow: Workflow) -> None:
    """A file is read when it has changed, a command or a URL once a day. Each problem raises one alarm."""
    secrets = Secrets(workflow)
    problems = {}
    for metric in workflow.config.metrics:
        try:
            _sample(workflow, metric, secrets)
        except (InputError, OSError) as error:
            problems[f"metric/{metric.id}"] = secrets.redact(f"{metric.title} could not be read: {error}")
        if (check := measures.check(workflow, metric)).stale:
            problems.setdefault(f"metric/{metric.id}", f"{metric.title} is not measured. {check.reason}")
    outbox.set_alarms(workflow.id, "metric/", problems)


def read_file(
    workflow: Workflow, metric: Metric, source: FileSource, redact: Callable[[str], str]
) -> list[Observation]:
    from prefect_pulse.metrics.exports.reading import read_export

    if source.labels:
        require_shareable(workflow, _path(workflow, source))
    return read_export(_path(workflow, source), source, metric.kind, (metric.id, metric.title), redact).observations


def require_shareable(workflow: Workflow, file: Path) -> None:
    """Labels are the only text that leaves an export, and a model reads them in the breakdown."""
    privacy, paths = Privacy(workflow), {file.parent.resolve() / file.name, file.resolve()}
    if any(path.is_relative_to(workflow.folder) and privacy.is_withheld(path) for path in paths):
        raise Refused(f"{file} is private, and a model can read labels. Read it with no labels, or read a copy.")


def _sample(workflow: Workflow, metric: Metric, secrets: Secrets) -> None:
    source = metric.source
    if not isinstance(source, FileSource | CommandSource | UrlSource):
        return
    version = _stamp(_path(workflow, source)) if isinstance(source, FileSource) else workflow.today()
    mark = digest(f"{version} {metric.kind} {source.model_dump_json()}")
    if marks.get(workflow.id, f"sample/{metric.id}") == mark:
        return
    match source:
        case FileSource():
            found = read_file(workflow, metric, source, secrets.redact)
        case CommandSource():
            found = _from_command(workflow, metric, source, secrets)
        case UrlSource():
            found = [Observation(workflow.today(), number_at(_fetch(source, secrets), source.field))]
    with writing():
        observations.replace_days(workflow.id, metric, found)
        marks.advance(workflow.id, f"sample/{metric.id}", mark)


def _path(workflow: Workflow, source: FileSource) -> Path:
    return from_folder(workflow.folder, source.file)


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ctime_ns, path.stat().st_size) if path.exists() else None


def _from_command(workflow: Workflow, metric: Metric, source: CommandSource, secrets: Secrets) -> list[Observation]:
    evidence = Evidence(secrets.redact)
    variables = environment(workflow.folder, secrets.values(source.secrets))
    trouble = run_command(source.command, workflow.folder, variables, TIME_LIMIT_SECONDS, evidence.feed)
    evidence.close()
    secrets.look_again()
    if trouble:
        raise InputError(f"its command {trouble}. {evidence.cause}")
    if reported := [found for found in evidence.measurements if found.metric == metric.id]:
        return [Observation(workflow.today(), found.value, found.labels) for found in reported]
    if not evidence.last_line:
        raise InputError("its command printed nothing. Make it print one number.")
    return [Observation(workflow.today(), parse_number(evidence.last_line))]


def _fetch(source: UrlSource, secrets: Secrets) -> object:
    import httpx

    headers = {name.lower(): secrets.fill(value) for name, value in source.headers.items()}
    headers["accept-encoding"] = "gzip"
    body, deadline = bytearray(), time.monotonic() + TIME_LIMIT_SECONDS
    try:
        # A redirect is not followed: it would carry the headers to an address that the owner did not name.
        with httpx.stream("GET", secrets.fill(source.url), headers=headers, timeout=30) as response:
            if not response.is_success:
                raise InputError(f"its URL answered {response.status_code} {response.reason_phrase}.")
            # httpx unpacks each piece whole. Gzip's grow a thousandfold at most, and these have no such bound.
            if re.search(r",|\b(?:br|zstd)\b", packing := response.headers.get("content-encoding", "").lower()):
                raise InputError(
                    f'its URL packed its reply as "{one_line(packing, 40)}". Have it use gzip, or nothing.'
                )
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_DOCUMENT_BYTES:
                    raise InputError("its URL sent more than 10 MB. Ask it for less.")
                if time.monotonic() > deadline:
                    raise InputError("its URL was still sending at the time limit. Ask it for less.")
        return json.loads(body)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"its URL could not be fetched ({type(error).__name__}: {error}).") from None
    except UnicodeEncodeError:
        raise InputError("a header holds a character that is not ASCII. Check its secret.") from None
    except (ValueError, RecursionError):
        raise InputError("its URL did not send JSON.") from None
