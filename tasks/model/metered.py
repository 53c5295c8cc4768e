"""A model whose every request, retries included, is reserved in the ledger before it is sent."""

from collections.abc import Callable
from dataclasses import dataclass

from genai_prices import Usage, calc_price
from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError, ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage
from pydantic_core import to_json

from prefect_pulse.ledger import charges
from prefect_pulse.ledger.tables import Charge
from prefect_pulse.workflow.folder import Workflow

MAX_OUTPUT_TOKENS = 16_000
_FRAMING_TOKENS = 1000
"""What a provider adds around the messages and the tools."""


@dataclass(frozen=True)
class Account:
    """Whose budget a turn draws on."""

    workflow: Workflow
    pass_id: int | None
    step: str | None = None
    capped: bool = True
    upkeep: bool = False


class Metered(WrapperModel):
    def __init__(self, wrapped: Model, account: Account, on_request: Callable[[], None]) -> None:
        super().__init__(wrapped)
        self._account, self._on_request = account, on_request

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        charge = self._reserve(_most_input_tokens(messages, model_request_parameters))
        self._on_request()
        try:
            response = await super().request(messages, model_settings, model_request_parameters)
        except ModelAPIError as error:
            if _cost_nothing(error):
                charges.settle(charge, 0, None if charge.usd is None else 0)
            raise
        if response.usage.total_tokens:
            charges.settle(charge, response.usage.total_tokens, self._price(response.usage))
        return response

    def _reserve(self, input_tokens: int) -> Charge:
        # Writing the whole prompt to the cache is the dearest way to send it, where that has a price of its own.
        plain = Usage(input_tokens=input_tokens, output_tokens=MAX_OUTPUT_TOKENS)
        cached = Usage(input_tokens=input_tokens, cache_write_tokens=input_tokens, output_tokens=MAX_OUTPUT_TOKENS)
        prices = [price for usage in (plain, cached) if (price := self._price(usage)) is not None]
        account = self._account
        charge = Charge(
            workflow_id=account.workflow.id,
            pass_id=account.pass_id,
            step=account.step,
            capped=account.capped,
            upkeep=account.upkeep,
            tokens=input_tokens + MAX_OUTPUT_TOKENS,
            usd=max(prices, default=0) or None,
        )
        return charges.reserve(account.workflow, charge)

    def _price(self, usage: Usage | RequestUsage) -> float | None:
        """None for a model with no known price, and for one listed as free: both are capped in tokens."""
        for provider in ({"provider_api_url": self.base_url}, {"provider_id": self.system}):
            try:
                return float(calc_price(usage, self.model_name, **provider).total_price) or None
            except (LookupError, ValueError):
                continue
        return None


def _cost_nothing(error: ModelAPIError) -> bool:
    """A request that was refused, or never sent. After a time-out the provider may have done the work."""
    if isinstance(error, ModelConnectionError):
        return error.phase in ("pool", "connect")
    return isinstance(error, ModelHTTPError)


def _most_input_tokens(messages: list[ModelMessage], parameters: ModelRequestParameters) -> int:
    """No token is shorter than a byte. Up to the last reply, the provider's own count is used instead."""
    for index, message in reversed(list(enumerate(messages))):
        if isinstance(message, ModelResponse) and message.usage.input_tokens:
            since = sum(len(to_json(later.parts)) for later in messages[index + 1 :])
            return message.usage.total_tokens + since + _FRAMING_TOKENS
    tools = [(tool.name, tool.description, tool.parameters_json_schema) for tool in parameters.function_tools]
    return len(ModelMessagesTypeAdapter.dump_json(messages)) + len(to_json(tools)) + _FRAMING_TOKENS
