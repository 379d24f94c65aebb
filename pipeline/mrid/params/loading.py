"""Reading and checking `params.yaml`."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from mrid.errors import MridError
from mrid.params.schema import Params


def load_params(path: Path) -> Params:
    try:
        # YAML 1.2, as DVC writes it: 1.1 would read `1e-06` as a string.
        values = YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise MridError(f"There is no {path} here. Go to a project's folder, or make one with `mrid init`.") from None
    except (YAMLError, UnicodeDecodeError) as error:
        raise MridError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    return check_params(values)


def check_params(values: Any) -> Params:
    """Validate `values`, naming every wrong key at once."""
    try:
        return Params.model_validate(values)
    except ValidationError as error:
        problems = "".join(f"\n  - {_describe(problem)}" for problem in error.errors())
        raise MridError(f"Correct these parameters:{problems}") from None


def _describe(problem: Mapping[str, Any]) -> str:
    location = [str(part) for part in problem["loc"]]
    key = ".".join(location)
    if problem["type"] == "extra_forbidden":
        known = Params().model_dump()
        for block in location[:-1]:
            known = known[block]
        similar = get_close_matches(location[-1], known, n=1)
        advice = f"did you mean {similar[0]}?" if similar else f"the keys here are {', '.join(known)}"
        return f"{key} is not a parameter; {advice}"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{key or 'the file'} is {problem['input']!r}: {problem['msg'].replace('Input', 'it', 1)}"
