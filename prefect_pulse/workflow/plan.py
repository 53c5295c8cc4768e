"""plan.json: the steps and the routes."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Literal, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from prefect_pulse.errors import InputError
from prefect_pulse.wording import suggest
from prefect_pulse.workflow.fields import Command, Duration, FileModel, FolderPath, Name, Variable

MAX_STEPS = 500

Effects = Literal["none", "outward", "spend"]
Parameters = dict[Variable, str | bool | int | float]


def require_unique(ids: Iterable[str], noun: str) -> None:
    if repeated := [name for name, times in Counter(ids).items() if times > 1]:
        raise ValueError(f'two {noun} have the id "{repeated[0]}"; rename one')


class Step(FileModel):
    """One command, model turn or Prefect deployment."""

    model_config = ConfigDict(
        json_schema_extra={"oneOf": [{"required": [it]} for it in ("run", "prompt", "deployment")]}
    )

    id: Name
    """Its name in routes and commands."""
    title: str | None = None
    """A name for people."""
    run: Command | None = None
    """A shell command, run in the workflow folder."""
    prompt: FolderPath | None = None
    """A file of instructions for the model."""
    deployment: str | None = Field(None, pattern=r"^[^/]+/[^/]+$")
    """A Prefect deployment, as FLOW/NAME."""
    source: str | None = None
    """Where a deployment's code is."""
    needs: list[FolderPath] = []
    """Files that the step reads."""
    outputs: list[FolderPath] = []
    """Files that the step writes on every run."""
    effects: Effects | None = None
    """What running it does. Without this, Pulse never runs the step unasked."""
    secrets: list[Variable] = []
    """The environment variables that the step gets, and whose values are hidden everywhere."""
    variables: list[Variable] = []
    """Those that it gets and that are no secret, if they are set."""
    hosts: list[str] = []
    """The addresses that the step needs."""
    mcp_servers: list[Name] = []
    """The workflow's MCP servers that a prompt step may use."""
    params: Parameters = {}
    """Parameters, with their default values."""
    checks: list[Command] = []
    """Commands that must exit 0 after the step."""
    verify: Command | None = None
    """A command that tries the step with no effect on the world."""
    timeout: Duration = timedelta(hours=1)
    """The time limit, for the step and for each check."""
    quiet_for: Duration | None = None
    """How long the step may go without new output before its runs count as hollow."""
    expect_every: Duration | None = None
    """How long the step may go without a run before one counts as missed."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.run, self.prompt, self.deployment)) != 1:
            raise ValueError('give exactly one of "run", "prompt" and "deployment"')
        if self.mcp_servers and not self.prompt:
            raise ValueError('only a "prompt" step can use "mcp_servers"; remove them')
        return self

    def params_with(self, given: Parameters) -> Parameters:
        """Its parameters for one run. A value typed as text takes the type of its default."""
        values: Parameters = {}
        for name, default in self.params.items():
            value = given.get(name, default)
            try:
                is_typed = isinstance(value, str) and not isinstance(default, str)
                values[name] = (
                    TypeAdapter(bool if isinstance(default, bool) else int | float).validate_python(value)
                    if is_typed
                    else value
                )
            except ValidationError:
                kind = "true or false" if isinstance(default, bool) else "a number"
                raise InputError(f'The parameter "{name}" of step "{self.id}" is {kind}.') from None
        return values


class Plan(FileModel):
    """The steps of a workflow, and the orders in which they run."""

    json_schema: str | None = Field(None, alias="$schema")
    """For your editor. Pulse does not read it."""
    steps: list[Step] = Field([], max_length=MAX_STEPS)
    """At most 500."""
    routes: dict[Name, list[Name]] = {}
    """Named lists of step ids. With none, a run takes every step in order."""

    @model_validator(mode="after")
    def _has_unique_steps(self) -> Self:
        require_unique((step.id for step in self.steps), "steps")
        return self

    def step(self, name: str) -> Step:
        for step in self.steps:
            if step.id == name:
                return step
        raise InputError(f'plan.json: there is no step "{name}". {suggest(name, (step.id for step in self.steps))}')

    def steps_of(self, route: str | None, step: str | None) -> list[Step]:
        """What a run takes: one step, or else a route."""
        if route and step:
            raise InputError("Name a route or a step, not both.")
        steps = [self.step(step)] if step else self.route(route)
        if not steps:
            raise InputError("plan.json: there is no step to run. Add one.")
        return steps

    def route(self, name: str | None) -> list[Step]:
        """The steps of a route. A missing route is an error, and never falls back to another."""
        if name is None and not self.routes:
            return self.steps
        if name is None and len(self.routes) > 1:
            raise InputError(f"plan.json has several routes. Name one of: {', '.join(self.routes)}.")
        name = name or next(iter(self.routes))
        if name not in self.routes:
            raise InputError(f'plan.json: there is no route "{name}". {suggest(name, self.routes)}')
        return [self.step(step) for step in self.routes[name]]
