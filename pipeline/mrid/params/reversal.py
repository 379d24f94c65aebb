"""Temporal reversal and its LLM endpoint."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mrid.params.base import Block

CONNECTION_KEYS = ("base_url", "allow_remote", "concurrency", "timeout_seconds", "retries")


class ReversalParams(Block):
    backend: Literal["rules", "llm"]
    model: str
    thinking: bool
    temperature: NonNegativeFloat
    max_tokens: PositiveInt

    # How the server is reached. Changing these reruns nothing.
    base_url: str
    allow_remote: bool
    concurrency: PositiveInt
    timeout_seconds: PositiveFloat
    retries: NonNegativeInt
