"""Settings for the whole installation, from PULSE_* environment variables."""

import os
from functools import lru_cache
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from prefect_pulse.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PULSE_", env_ignore_empty=True, frozen=True)

    home: Path = Path("~/.pulse")
    database_url: SecretStr | None = None
    model: str | None = None
    notify: str = ""
    server_idle_seconds: float = Field(300, gt=0)
    reconcile_seconds: float = Field(60, gt=0)
    keep_flow_runs_days: int = Field(30, ge=1, le=36500)


_VARIABLES = [f"PULSE_{name.upper()}" for name in Settings.model_fields]


def settings() -> Settings:
    return _read(*map(os.environ.get, _VARIABLES))


@lru_cache(maxsize=1)
def _read(*_values: str | None) -> Settings:
    """Every query of the ledger asks for these, and reading them takes longer than most queries do."""
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"PULSE_{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None


def home() -> Path:
    """The folder for Pulse's state. Only its owner may enter: it holds the server's password and blocks."""
    folder = settings().home.expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise InputError(f"PULSE_HOME: cannot use {folder}: {error.strerror}. Name a folder of your own.") from None
    return folder
