"""The `judge` section of the settings."""

from typing import Annotated

from msgspec import Meta

from flipgate.suite.model_settings import ModelSettings


class JudgeSettings(ModelSettings):
    samples: Annotated[int, Meta(ge=1)] = 1
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 4
    max_calls: Annotated[int, Meta(ge=0)] | None = None
    max_trace_chars: Annotated[int, Meta(ge=1000)] = 200_000
