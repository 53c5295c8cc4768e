"""Settings for the whole installation, from PULSE_* environment variables."""

from pathlib import Path

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from prefect_pulse.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PULSE_", env_ignore_empty=True)

    home: Path = Path("~/.pulse")
    model: str | None = None
    notify: str = ""
    server_idle_seconds: float = Field(300, gt=0)
    reconcile_seconds: float = Field(60, gt=0)


def settings() -> Settings:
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
