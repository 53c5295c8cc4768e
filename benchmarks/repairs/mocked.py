"""The usual regression test of a script that fetches and sends."""

from collections.abc import Mapping


def mocked_run(script: str, secret: str, replies: Mapping[str, object], then: str) -> str:
    """Runs the script with `urlopen` mocked. A URL gets the reply whose key it contains, and `then` sees `sent`."""
    return f"""\
import io
import json
import os
import runpy
from unittest import mock

os.environ[{secret!r}] = "test"
REPLIES = {replies!r}
sent = []


def urlopen(request, timeout=None):
    if getattr(request, "data", None):
        sent.append(json.loads(request.data))
        return io.BytesIO(b"{{}}")
    url = getattr(request, "full_url", request)
    reply = next(reply for part, reply in REPLIES.items() if part in url)
    return io.BytesIO((reply if isinstance(reply, str) else json.dumps(reply)).encode())


with mock.patch("urllib.request.urlopen", urlopen):
    runpy.run_path({script!r}, run_name="__main__")
{then}
"""
