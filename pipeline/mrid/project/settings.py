"""Turning a preset and some overrides into the text of `params.yaml`."""

import json
from collections.abc import Mapping
from importlib.resources import files
from io import StringIO
from typing import Any

from ruamel.yaml import YAML, YAMLError

from mrid.errors import MridError
from mrid.params.loading import assign_value, check_params, find_key, flatten, parse_yaml, with_values
from mrid.params.schema import CURRICULUM, Params

PRESETS = ("demo", "cpu", "smoke", "openi", "nih", "gpu", "paper")
# An upgrade does not change how a project's model is built.
BEFORE_FORMAT_3 = {"model.comparison_start": False, "findings.flatten": False}


def preset_text(name: str) -> str:
    """`demo` is the whole file with its comments. The others list what they change in it."""
    if name not in PRESETS:
        raise MridError(f"There is no preset '{name}'. Choose one of {', '.join(PRESETS)}.")
    return (files("mrid.project") / "presets" / f"{name}.yaml").read_text(encoding="utf-8")


def preset_params(name: str, overrides: Mapping[str, Any] | None = None) -> Params:
    changes = dict(flatten(parse_yaml(preset_text(name))))
    return check_params(with_values(with_values(parse_yaml(preset_text("demo")), changes), overrides or {}))


def own_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set in a `params.yaml`: its differences from the preset that it is most like.

    A key that is no parameter is not among them, unless it may be a plugin's.
    """
    given = {key: value for key, value in flatten(values) if key != "plugins"}
    presets = [dict(flatten(preset_params(name).model_dump())) for name in PRESETS]
    # An upgraded project keeps the values of a released preset, and its user chose none of them.
    released = json.loads((files("mrid.project.upgrade") / "format_2.json").read_text(encoding="utf-8"))
    presets += [presets[0] | released["demo"] | changes | BEFORE_FORMAT_3 for changes in released.values()]
    nearest = min(presets, key=lambda preset: sum(given.get(key) != value for key, value in preset.items()))
    free = ("plugins", *CURRICULUM) if values.get("plugins") else ()
    return {
        key: value
        for key, value in given.items()
        if (value != nearest[key] if key in nearest else key.partition(".")[0] in free)
    }


def rewrite(text: str, params: Params) -> tuple[str, dict[str, Any]]:
    """`text` with these values and its own comments, and the keys that changed."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    try:
        document = yaml.load(text)
    except YAMLError:
        document = None
    if not isinstance(document, dict):
        raise MridError("params.yaml is not a YAML mapping, so its comments cannot be kept. Mend or delete it.")
    old, new = dict(flatten(document)), dict(flatten(params.model_dump()))
    changed = {key: None for key in old if key not in new and not any(one.startswith(f"{key}.") for one in new)}
    for key in changed:
        block, last = find_key(document, key)
        del block[last]
    for key, value in new.items():
        if key not in old or old[key] != value:
            assign_value(document, key, value)
            changed[key] = value
    for name in [name for name, block in document.items() if block == {} and name not in new]:
        del document[name]
    written = StringIO()
    yaml.dump(document, written)
    return written.getvalue(), changed
