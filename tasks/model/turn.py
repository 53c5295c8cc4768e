"""One model turn. Everything that the model is shown passes through the redactor here."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import ValidationError
from pydantic_ai import Agent, ModelRetry, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, Caching, RetryOnModelErrors
from pydantic_ai.capabilities.abstract import RawToolArgs, ValidatedToolArgs, WrapToolExecuteHandler
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import (
    AgentRunError,
    ModelAuthenticationError,
    ModelContextWindowExceededError,
    ModelHTTPError,
    ModelNotFoundError,
    ModelQuotaExceededError,
    ToolFailed,
    ToolFailedError,
    ToolRetryError,
)
from pydantic_ai.messages import ModelRequest, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset
from pydantic_ai.usage import UsageLimits

from prefect_pulse.errors import PulseError, Refused
from prefect_pulse.ledger import outbox
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.tasks.model.choice import ModelUnusable, chosen_model
from prefect_pulse.tasks.model.guard import Guard
from prefect_pulse.tasks.model.metered import MAX_OUTPUT_TOKENS, Account, Metered
from prefect_pulse.wording import duration, one_line

ATTEMPTS, FIRST_DELAY_SECONDS = 4, 2.0
_MOST_UNCAPPED_REQUESTS = 50
_GREETING_SECONDS = 60
_ALARM = "model"
# pydantic-ai gives the start of such a reply as if it were the whole.
_CUT_SHORT = {
    "length": f"at the limit of {MAX_OUTPUT_TOKENS:,} tokens, or where its context is full. Ask for less",
    "content_filter": "by the provider's content filter",
    "error": "by an error at the provider",
}


class Watcher(Protocol):
    """Whoever the turn is taken for."""

    def requested(self) -> None: ...
    def called(self, tool: str, refused: bool) -> None: ...
    def is_over(self) -> bool: ...


@dataclass(frozen=True)
class Turn:
    instructions: str
    brief: str
    tools: Sequence[Callable[..., object]]
    seconds: float
    toolsets: Sequence[AbstractToolset[None]] = ()
    closing_tool: str | None = None
    watcher: Watcher | None = None


def take_turn(turn: Turn, account: Account, redact: Callable[[str], str]) -> str:
    """Returns the model's last words. A model that only the owner can mend is tried once, and announced once."""
    workflow_id = account.workflow.id
    try:
        words = _converse(turn, account, redact)
    except ModelUnusable as error:
        outbox.raise_alarm(workflow_id, _ALARM, f"Pulse cannot use its model: {error}")
        raise
    outbox.clear_alarm(workflow_id, _ALARM)
    return words


def _converse(turn: Turn, account: Account, redact: Callable[[str], str]) -> str:
    model = Metered(chosen_model(), account, turn.watcher.requested if turn.watcher else lambda: None)
    agent = Agent(
        model,
        instructions=turn.instructions,
        tools=[Tool(tool, takes_ctx=False, sequential=True, strict=False) for tool in turn.tools],
        toolsets=turn.toolsets,
        retries=5,
        model_settings={"max_tokens": MAX_OUTPUT_TOKENS},
        capabilities=[
            Caching(),
            RetryOnModelErrors(max_attempts=ATTEMPTS, initial_delay=FIRST_DELAY_SECONDS, max_delay=120),
            _Guarded(Guard(redact, turn.watcher.called) if turn.watcher else Guard(redact), turn.closing_tool),
        ],
    )
    limits = UsageLimits(request_limit=None if account.capped else _MOST_UNCAPPED_REQUESTS)
    with _in_plain_words(model, turn.seconds, redact):
        return asyncio.run(_run(agent, redact(turn.brief), turn, limits))


def greet() -> None:
    """The smallest request that shows whether the model answers."""
    model = chosen_model()
    keys = [value for name, value in os.environ.items() if name.endswith("_KEY")]
    with _in_plain_words(model, _GREETING_SECONDS, Redactor(keys)):
        once = ModelSettings(max_tokens=16, max_retries=0)
        request = model_request(model, [ModelRequest.user_text_prompt("Say ok.")], model_settings=once)
        asyncio.run(asyncio.wait_for(request, _GREETING_SECONDS))


@contextmanager
def _in_plain_words(model: Model, seconds: float, redact: Callable[[str], str]) -> Iterator[None]:
    try:
        yield
    except ModelAuthenticationError:  # The provider's own words often quote the key.
        raise ModelUnusable(f"{model.system} refused the key. Check it, and that it may use this model.") from None
    except ModelNotFoundError:
        raise ModelUnusable(f'{model.system} has no model "{model.model_name}". Correct PULSE_MODEL.') from None
    except ModelQuotaExceededError:
        raise ModelUnusable(f"the account at {model.system} is out of credit. Top it up.") from None
    except ModelContextWindowExceededError:
        raise PulseError(f'The turn is too long for "{model.model_name}". Use a model with a larger context.') from None
    except TimeoutError:
        raise PulseError(f"The model's turn was stopped at its time limit of {duration(seconds)}.") from None
    except (AgentRunError, RuntimeError) as error:
        raise PulseError(f"The model's turn failed: {one_line(redact(_words_of(error)), 300)}") from None


def _words_of(error: Exception) -> str:
    match error:
        case ModelHTTPError(body={"message": str(said)} | {"error": {"message": str(said)}}):
            return f"{said} ({error.status_code}) {error.hint or ''}"
    return str(error)


async def _run(agent: Agent[None, str], brief: str, turn: Turn, limits: UsageLimits) -> str:
    async with asyncio.timeout(turn.seconds), agent.iter(brief, usage_limits=limits) as run:
        async for node in run:
            # Once the result is recorded, another request would only buy a farewell.
            if Agent.is_model_request_node(node) and turn.watcher and turn.watcher.is_over():
                return ""
        if run.result and (how := _CUT_SHORT.get(run.result.response.finish_reason or "")):
            raise PulseError(f"The model's reply was cut short {how}.")
        return run.result.output if run.result else ""


@dataclass
class _Guarded(AbstractCapability[None]):
    """Puts every reply through the guard, and turns a refusal into one that the model can act on."""

    guard: Guard
    closing_tool: str | None
    refused_in: int | None = None

    async def on_tool_validate_error(
        self,
        ctx: RunContext[None],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
        error: ValidationError | ModelRetry,
    ) -> ValidatedToolArgs:
        raise self._refusal(ctx, call, error)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[None],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        try:
            if call.tool_name == self.closing_tool and self.refused_in == ctx.run_step:
                raise Refused("Another call in this reply was refused. Mend it or let it go, then finish.")
            reply = await handler(args)
        except (PulseError, ModelRetry, ToolFailed, ToolFailedError, ToolRetryError) as error:
            raise self._refusal(ctx, call, error) from None
        return self.guard.reply(call.tool_name, reply)

    def _refusal(self, ctx: RunContext[None], call: ToolCallPart, error: Exception) -> ToolFailed:
        self.refused_in = ctx.run_step
        return ToolFailed(self.guard.refusal(call.tool_name, error))
