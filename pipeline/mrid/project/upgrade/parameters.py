"""An earlier release's `params.yaml`, as today's parameters."""

from collections.abc import Mapping
from typing import Any

from mrid.params.loading import flatten, with_values
from mrid.project.settings import BEFORE_FORMAT_3, preset_params

REMOVED_IN_FORMAT_2 = (
    "model.difference_start",
    "model.change_components",
    "train.image_rate_share",
    "train.finding_repeats",
    "objectives.direction_weight",
    "objectives.swapped_negatives",
)


def from_format_1(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 let keys be left out. Those get the defaults that they had then, which were not the presets'."""
    blocks = {name: defaults["in_a_partial_block"].get(name, {}) for name in values}
    old = dict(flatten(defaults["whole"])) | dict(flatten({name: block for name, block in blocks.items() if block}))
    old |= {key: value for key, value in flatten(values) if value != {}}
    # The trained encoder takes over from these aids. A project without them was following the paper, and still does.
    had_aids = old["model.difference_start"] or old["train.finding_repeats"]
    kept = {key: value for key, value in old.items() if key not in REMOVED_IN_FORMAT_2}
    return with_values(preset_params("cpu" if had_aids else "paper", BEFORE_FORMAT_3).model_dump(), kept)


def completed(values: Mapping[str, Any]) -> dict[str, Any]:
    """With a value for any key that is missing: that of the `cpu` preset, which was the released `demo`."""
    return with_values(
        preset_params("cpu", BEFORE_FORMAT_3).model_dump(),
        {key: one for key, one in flatten(values) if one != {} or key.startswith("plugins.")},
    )
