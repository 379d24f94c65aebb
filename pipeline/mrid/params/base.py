"""What every block of parameters has in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]


class Block(BaseModel):
    """Unknown and ill-typed keys are errors, and the values come from a preset.

    Only blocks that are also used outside a project have defaults. `params.yaml` must list those keys too.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
