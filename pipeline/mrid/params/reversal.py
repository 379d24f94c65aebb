"""Temporal reversal and its LLM endpoint."""

from typing import Literal

from mrid.params.base import Block


class ReversalParams(Block):
    backend: Literal["rules", "llm"] = "rules"
    model: str = "baichuan-inc/Baichuan-M2-32B"
    base_url: str = "http://127.0.0.1:8000/v1"
    allow_remote: bool = False
