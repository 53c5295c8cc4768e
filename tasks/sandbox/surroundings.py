"""What a command finds around it in a sandbox: its variables, its /etc and its mounts."""

import os
import pwd
import re
from collections.abc import Mapping
from pathlib import Path

from prefect_pulse.tasks.process import environment
from prefect_pulse.tasks.sandbox.interpreters import programs_for
from prefect_pulse.tasks.sandbox.mounts import Mounts, private_home

_LOCALE = re.compile(r"TZ|LANG|LANGUAGE|LC_\w+|PYTHON(UTF8|IOENCODING)")
_CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)")
_DEFAULTS = {
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "UV_NO_SYNC": "1",  # The environment is read-only, and the index out of reach.
    "UV_OFFLINE": "1",
}


def surroundings(command: str, copy: Path, origin: Path) -> tuple[Mounts, dict[str, str]]:
    programs, real = programs_for(command, origin), environment(origin, {})
    locale = {name: value for name, value in real.items() if _LOCALE.fullmatch(name)}
    certificates = {name: value for name, value in real.items() if _CERTIFICATES.fullmatch(name)}
    trusted = (Path(path) for value in certificates.values() for path in value.split(os.pathsep))
    mounts = Mounts(copy.absolute(), origin, [*programs.paths, *filter(Path.is_absolute, trusted)])
    identity = {"HOME": str(private_home()), "USER": _user()}
    return mounts, _DEFAULTS | identity | locale | certificates | programs.variables


def written_files(mounts: Mounts, names: Mapping[str, str]) -> dict[Path, str]:
    """The text of each file that stands in for the machine's own. `names` are hosts, with their addresses inside."""
    addresses = {"localhost": "127.0.0.1", "sandbox": "127.0.0.1", **names}
    return dict.fromkeys(mounts.token_files(), "") | {
        Path("/etc/hosts"): "".join(f"{address} {name}\n" for name, address in addresses.items()),
        Path("/etc/passwd"): f"{_user()}:x:{os.getuid()}:{os.getgid()}::{private_home()}:/bin/sh\n",
        Path("/etc/group"): f"{_user()}:x:{os.getgid()}:\n",
        Path("/etc/nsswitch.conf"): "passwd: files\ngroup: files\nhosts: files\n",
    }


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return "pulse"
