"""Where secret values come from, and the redactor that hides every one of them."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from dotenv import dotenv_values

from prefect_pulse.errors import InputError
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import OWNER_FILES, SECRET_REFERENCE, Workflow
from prefect_pulse.workflow.paths import from_folder
from prefect_pulse.workflow.privacy import Privacy

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH_STRING|DATABASE_URL", re.IGNORECASE)
_WARY_NAME = re.compile(r"PASS|PWD|PIN|AUTH|DSN|HOOK|PRIVATE|SALT|SESSION|COOKIE|SIGN", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"(?:https?://)?[a-z][a-z_./ -]{0,60}|[A-Z][a-z ]{0,30}|\d{1,5}")
# A value's end is looked for only where a run of blanks begins, or each blank would have the rest of its run read.
_SETTING = re.compile(r"""^(?:export\s+)?[\w.-]+ *= *+["']?(.*?)["']?(?:(?<! ) +#.*|(?<!\s)\s*)$""", re.MULTILINE)
_NAMED = re.compile(r"""(?:key|token|secret|passw(?:or)?d)["']?(?:: *| +)["']?([^\s"',]+)""", re.IGNORECASE)
_TOKEN = re.compile(r"(?=[\w+/=.-]{0,100}\d)(?=[\w+/=.-]{0,100}[A-Za-z]{2})[\w+/=.-]{16,}")
TOOL_FOLDERS = re.compile(r"\.git|\.?venv|\.tox|node_modules|__pycache__|\.\w+_cache|site-packages")
_SMALL_FILE_BYTES = 8192
_MOST_FILES = 5000
_MOST_WORDS_A_FILE = 100
_SHORTEST_GUESS = 8


class Secrets:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._from_files: set[str] = set()

    def values(self, names: Iterable[str]) -> dict[str, str]:
        names = list(names)
        if missing := [name for name in names if name not in self._declared]:
            raise InputError(
                f"the secret {missing[0]} is not set. Put it in the environment, in the workflow's env_file, "
                f'or in a Prefect Secret block named "{_block_name(missing[0])}"'
            )
        return {name: self._declared[name] for name in names}

    def settings(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self._local[name] for name in names if name in self._local}

    def redact_input(self, text: str) -> str:
        """For what a prompt step works on, where hiding a site's address or a list's name would spoil the work."""
        files = (read_env_file(path) for path in self._workflow.folder.glob(".env*") if path.is_file())
        plain = {
            value for it in (self._env_file, *files) for name, value in it.items() if value and is_plain(name, value)
        }
        return Redactor([*self._declared.values(), *self._guesses() - plain])(text)

    def fill(self, template: str) -> str:
        """Puts each secret in the place of its ${NAME}."""
        return SECRET_REFERENCE.sub(lambda match: self.values([match[1]])[match[1]], template)

    def redact(self, text: str) -> str:
        return self._redactor(text) if text else text

    def blank(self, raw: bytes) -> bytes:
        return self._redactor.blank(raw)

    def look_again(self) -> None:
        """Learns what the private files hold now, and forgets nothing: a step may renew a token as it runs."""
        self._from_files.update(self._in_private_files())
        vars(self).pop("_redactor", None)

    @cached_property
    def in_blocks(self) -> set[str]:
        """The secrets that only Prefect can have."""
        return {name for name in self._workflow.secret_names if name not in self._local}

    @cached_property
    def _declared(self) -> dict[str, str]:
        found = {name: self._local.get(name) or _from_block(name) for name in self._workflow.secret_names}
        return {name: value for name, value in found.items() if value}

    @cached_property
    def _local(self) -> dict[str, str]:
        return {name: value for source in (self._env_file, os.environ) for name, value in source.items() if value}

    @cached_property
    def _env_file(self) -> dict[str, str | None]:
        name = self._workflow.config.env_file
        return read_env_file(from_folder(self._workflow.folder, name)) if name else {}

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor([*self._declared.values(), *self._guesses()])

    def _guesses(self) -> set[str]:
        """Beyond the declared secrets: whatever a step could print from a private file."""
        guesses = {value for name, value in os.environ.items() if _SECRET_NAME.search(name) and value[:1] != "/"}
        guesses.update(filter(None, self._env_file.values()), self._from_files or self._in_private_files())
        public = "".join(map(self._workflow.text, OWNER_FILES))
        guesses -= set(self.settings(name for step in self._workflow.plan.steps for name in step.variables).values())
        return {value for value in guesses if len(value) >= _SHORTEST_GUESS and value not in public}

    def _in_private_files(self) -> Iterator[str]:
        sources = (Codebase(self._workflow, step) for step in self._workflow.plan.steps if step.source)
        folders = {code.root: code.privacy for code in sources} | {self._workflow.folder: Privacy(self._workflow)}
        for folder, privacy in folders.items():
            yield from self._in_private_files_of(folder, privacy)

    def _in_private_files_of(self, folder: Path, privacy: Privacy) -> Iterator[str]:
        for path in islice(_shallowest_first(folder), _MOST_FILES):
            if path.is_file() and path.stat().st_size <= _SMALL_FILE_BYTES and privacy.is_private(path):
                if (path.name.startswith(".git") and path.name != ".git-credentials") or not os.access(path, os.R_OK):
                    continue
                text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
                alone = [text] if len(text.split()) == 1 else []
                yield from alone
                for shape in (_SETTING, _NAMED, _TOKEN):
                    yield from shape.findall(text)[:_MOST_WORDS_A_FILE]


def is_plain(name: str, value: str) -> bool:
    """Whether neither a variable's name nor its value looks at all like a secret."""
    return not (_SECRET_NAME.search(name) or _WARY_NAME.search(name)) and bool(_PLAIN_VALUE.fullmatch(value))


def read_env_file(path: Path) -> dict[str, str | None]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return dotenv_values(stream=file, interpolate=False)
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeError):
        raise InputError(f"The env_file {path} cannot be read. Save it as UTF-8 text.") from None


def _shallowest_first(folder: Path) -> Iterator[Path]:
    folders = [folder]
    for current in folders:  # grows as it is read
        for path in sorted(current.glob("*")):
            if path.is_dir() and not path.is_symlink() and not TOOL_FOLDERS.fullmatch(path.name):
                folders.append(path)
            yield path


def _block_name(secret: str) -> str:
    return secret.lower().replace("_", "-")


def _from_block(name: str) -> str | None:
    from prefect.blocks.system import Secret

    try:
        value = Secret.load(_block_name(name), _sync=True).get()  # type: ignore[call-arg, union-attr]
    except ValueError:  # Prefect's word for a block that does not exist
        return None
    return value if isinstance(value, str) else json.dumps(value)
