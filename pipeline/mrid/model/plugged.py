"""The parts of a network that plugins add. A bundle names them, and holds none of their code."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, TypeVar

from mrid.errors import MridError
from mrid.model.config import Arguments, NetworkConfig

BY_PLUGIN = "use its plugin: under `plugins` in a project, and elsewhere with `mrid --plugin` or `mrid.use_plugin`"
Part = TypeVar("Part")

# The arguments of the plugin that added each dual-image encoder and decoder, by the part's name.
ARGUMENTS: dict[str, Arguments] = {}


def shareable(arguments: Mapping[str, Any]) -> Arguments:
    """A text may be a path or a name, so a bundle keeps only its hash."""
    return {
        name: value if isinstance(value, bool | int | float | None) else sha256(repr(value).encode()).hexdigest()[:12]
        for name, value in arguments.items()
    }


def arguments_of(*names: str) -> dict[str, Arguments]:
    return {name: ARGUMENTS[name] for name in names if name in ARGUMENTS}


def find_part(parts: Mapping[str, Part], parameter: str, name: str, config: NetworkConfig) -> Part:
    """Trained weights would load under other arguments, and might silently compute something else."""
    if name not in parts:
        raise MridError(f"{parameter} is '{name}', which is not one of {', '.join(parts)}. Choose one, or {BY_PLUGIN}.")
    trained, given = config.plugin_arguments.get(name, {}), ARGUMENTS.get(name, {})
    if changed := [key for key, value in trained.items() if given.get(key, value) != value]:
        values = ", ".join(key if isinstance(trained[key], str) else f"{key}={trained[key]}" for key in changed)
        raise MridError(
            f"The model's '{name}' was trained with other arguments to its plugin ({values}). "
            "Give the plugin those, in params.yaml or to `mrid.use_plugin`."
        )
    return parts[name]
