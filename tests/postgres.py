"""A throwaway PostgreSQL cluster on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

PASSWORD = "correct-horse-battery"
# Debian keeps the server's programs off the path.
_INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
_OWNER = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __enter__(self):
        if _INITDB is None:
            pytest.skip("PostgreSQL is not installed")
        self.port, self._folder = free_port(), Path(tempfile.mkdtemp(prefix="pulse-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if _OWNER:
            shutil.chown(self._folder, _OWNER)
        self._run("initdb", "-U", "pulse", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        # A zone other than UTC, as many servers have.
        options = f"-h 127.0.0.1 -p {self.port} -k '' -F -c timezone=Asia/Kolkata -c max_connections=200"
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "fast")

    def url(self, database):
        return f"postgresql://pulse:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create(self, options=""):
        """The URL of a new, empty database."""
        name = f"test_{uuid4().hex}"
        self._sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop(self, url):
        self._sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _sql(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [Path(_INITDB).resolve().with_name(program), "-D", "data", *arguments]
        subprocess.run(command, user=_OWNER, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
