"""What a request may hold, and what comes back."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from tkcast.config.fields import Quantiles
from tkcast.forecasting.ahead import LONGEST_HORIZON

# These bound a worker's memory and time for one request: its body, its parsed rows, and its reply.
MAX_BODY_BYTES, MAX_CELLS, MAX_FORECAST_VALUES = 2**24, 5_000_000, 1_000_000
MAX_QUANTILES = 99  # every percentile
MAX_WAITING = 256  # requests, or MiB of them, since each is held in memory until it is answered
# A refusal repeats the client's own names, and must stay short whatever was sent.
MOST_PROBLEMS, LONGEST_NAME = 5, 80
Name = Annotated[str, Field(max_length=LONGEST_NAME)]
Rows = Annotated[list[dict[str, Any]], Field(fail_fast=True)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    horizon: Annotated[int, Field(ge=1, le=LONGEST_HORIZON)] | None = Field(
        None, description="Steps to forecast. By default, the model's own horizon."
    )
    day: Annotated[str, Field(max_length=40)] | None = Field(
        None, description="One local day in place of a horizon: tomorrow, or a date such as 2024-03-09."
    )
    quantiles: Annotated[Quantiles, Field(max_length=MAX_QUANTILES)] | None = Field(
        None, description="Such as 0.05, 0.5 and 0.95. By default, intervals.quantiles of params.yaml."
    )
    by: (
        Annotated[
            list[Name],
            BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
            Field(max_length=32),
        ]
        | None
    ) = Field(None, description="Totals by these id or static columns, or `all` for the grand total.")
    cumulative: bool | None = Field(
        None, description="Whether each row is the sum from the first step through its own."
    )
    samples: Annotated[int, Field(ge=1, le=MAX_FORECAST_VALUES)] | None = Field(
        None, description="This many sample paths, in place of quantiles."
    )
    scenario: Name | None = Field(None, description="Names `future` as a what-if, which is compared and never logged.")

    @field_validator("quantiles", mode="before")
    @classmethod
    def _with_commas(cls, given: Any) -> Any:
        """Join a list of texts for parsing, since a query's `quantiles=0.1,0.9` comes as a list of one text."""
        return ",".join(given) if isinstance(given, list) and all(isinstance(part, str) for part in given) else given


class RequestBody(Options):
    rows: Rows | None = Field(
        None,
        description="The history: an object for each row, with the columns of your data. Trailing rows with a null "
        "target give the known covariates ahead. By default, the workspace's raw data.",
    )
    future: Rows | None = Field(None, description="Rows of known covariates for the steps ahead.")


class ForecastRow(BaseModel):
    model_config = ConfigDict(extra="allow")

    series: str = Field(description="The series' id, or `all` if there is one series. Each id column follows.")
    target: str = Field(description="The column that is forecast.")
    origin: str | int = Field(description="The last time whose value may be used: ISO 8601, or a numbered step.")
    time: str | int = Field(description="The time forecast, likewise.")
    step: int = Field(description="Its distance from the origin.")
    forecast: float = Field(
        description="In the target's own units. The quantiles, as q0.1 and so on, and `mean` follow."
    )


class ForecastReply(BaseModel):
    model: str = Field(description="The registered model's name.")
    version: int | None = Field(description="Its version; null for a model that is not registered.")
    notices: list[str] = Field(description="What `tkcast forecast` would warn of, such as a series left out.")
    forecasts: list[ForecastRow] = Field(description="A row for each series, target and step.")


class Health(BaseModel):
    status: str = Field(description="`ok`, or `degraded` while the champion cannot be checked or loaded.")
    version: int | None = Field(description="The version that is being served.")


class Description(BaseModel):
    model: str = Field(description="The registered model's name.")
    version: int | None = Field(description="The version that is being served.")
    problem: str | None = Field(description="Why the health is degraded.")
    columns: dict[str, list[str]] = Field(description="Those that rows need, by role.")
    freq: str = Field(description="The step, as a pandas alias.")
    history: int = Field(description="The steps of history that the model reads. Correction reads 8 weeks more.")
    gap: int = Field(description="Steps skipped after the origin.")
    horizon: int = Field(description="Steps forecast.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and what to do.")


class TooLarge(ValueError):
    """A request past one of the limits."""


def describe_problems(problems: Any) -> str:
    """Describe pydantic's errors without the values at fault, which may be whole tables."""
    return " ".join(
        f"{'.'.join(map(str, p['loc']))[:LONGEST_NAME] or 'the body'}: {p['msg']}." for p in problems[:MOST_PROBLEMS]
    )
