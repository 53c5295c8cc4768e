"""Pulse looks after workflows that run on a timer."""

import os

# Nothing phones home. Prefect and pydantic-ai read these when they are imported, so they are set first.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
