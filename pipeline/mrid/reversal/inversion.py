"""What a back end makes of one sentence."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Inversion:
    text: str | None
    """None when the back end gave no sentence."""
    llm_verdict: bool | None = None
    """The LLM's own check (step 3 of section 5.3); None when it gave none."""
    failure: str | None = None
    """Why there is no sentence or no approval. A fixed name, never report text."""
