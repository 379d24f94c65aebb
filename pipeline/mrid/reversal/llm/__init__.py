"""Steps 2 and 3 of section 5.3 with a language model behind an OpenAI-compatible endpoint."""

from mrid.reversal.llm.inverter import check_endpoint, invert_all

__all__ = ["check_endpoint", "invert_all"]
