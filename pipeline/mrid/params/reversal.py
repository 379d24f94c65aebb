"""Temporal reversal and its LLM endpoint."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mrid.params.base import Block

CONNECTION_KEYS = ("base_url", "allow_remote", "concurrency", "timeout_seconds", "retries")


class ReversalParams(Block):
    backend: Literal["rules", "llm"] = "rules"
    model: str = "baichuan-inc/Baichuan-M2-32B"
    thinking: bool = True
    temperature: NonNegativeFloat = 0.6
    max_tokens: PositiveInt = 4096

    # How the server is reached. Changing these reruns nothing.
    base_url: str = "http://127.0.0.1:8000/v1"
    allow_remote: bool = False
    concurrency: PositiveInt = 32
    timeout_seconds: PositiveFloat = 600
    retries: NonNegativeInt = 6
