"""Reading, checking and overriding `params.yaml`. A dotted key names one value, as in `dvc exp run -S`."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from mrid.errors import MridError
from mrid.params.schema import Params


def load_params(path: Path) -> Params:
    return check_params(read_params(path))


def read_params(path: Path) -> Any:
    """The file's values, not yet checked."""
    try:
        return parse_yaml(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise MridError(f"There is no {path} here. Go to a project's folder, or make one with `mrid init`.") from None
    except (YAMLError, UnicodeDecodeError) as error:
        raise MridError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def read_mapping(path: Path) -> dict[str, Any]:
    if not isinstance(values := read_params(path), dict):
        raise MridError(f"{path} is not a YAML mapping. Restore it, for instance with `git checkout {path}`.")
    return values


def parse_yaml(text: str) -> Any:
    """YAML 1.2, as DVC writes it: 1.1 would read `1e-06` as a string."""
    return deepcopy(_parsed(text))


@lru_cache(maxsize=32)
def _parsed(text: str) -> Any:
    """A stage reads the same few files several times."""
    try:
        return YAML(typ="safe").load(text)
    except YAMLError:  # The parser in C is five times as fast, but it refuses a colon in `{url: http://host:80}`.
        return YAML(typ="safe", pure=True).load(text)


def check_params(values: Any) -> Params:
    """Validate `values`, naming every wrong key at once."""
    if missing := list(_missing_keys(values, Params)):
        raise MridError(f"params.yaml lacks {', '.join(missing)}. Run `mrid upgrade`, which keeps your values.")
    try:
        return Params.model_validate(values)
    except ValidationError as error:
        problems = "".join(f"\n  - {_describe(problem)}" for problem in error.errors())
        raise MridError(f"Correct these parameters:{problems}") from None


def _missing_keys(values: Any, block: type[BaseModel], prefix: str = "") -> Iterator[str]:
    if not isinstance(values, dict):
        return
    unknown = [str(name) for name in values if name not in block.model_fields]
    for name, field in block.model_fields.items():
        if name not in values:
            misspelt = "".join(f" (it has {typo})" for typo in get_close_matches(name, unknown, n=1, cutoff=0.8))
            yield prefix + name + misspelt
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _missing_keys(values[name], field.annotation, f"{prefix}{name}.")


def _describe(problem: Mapping[str, Any]) -> str:
    location = [str(part) for part in problem["loc"]]
    key = ".".join(location)
    if problem["type"] == "extra_forbidden":
        block: Any = Params
        for name in location[:-1]:
            block = block.model_fields[name].annotation
        similar = get_close_matches(location[-1], block.model_fields, n=1)
        advice = f"did you mean {similar[0]}?" if similar else f"the keys here are {', '.join(block.model_fields)}"
        return f"{key} is not a parameter; {advice}"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{key or 'the file'} is {problem['input']!r}: {problem['msg'].replace('Input', 'it', 1)}"


def with_overrides(params: Params, overrides: Mapping[str, Any]) -> Params:
    return check_params(with_values(params.model_dump(), overrides))


def with_values(values: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`values` itself, changed. The keys of `overrides` are dotted."""
    for key, value in overrides.items():
        assign_value(values, key, value)
    return values


def differences(old: Params, new: Params) -> dict[str, Any]:
    """The overrides that turn `old` into `new`."""
    before = dict(flatten(old.model_dump()))
    return {key: value for key, value in flatten(new.model_dump()) if key not in before or value != before[key]}


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE`, with the value read as YAML, as in `dvc exp run -S`."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise MridError(f"--set takes KEY=VALUE, such as stage2.midm=0.25, and '{assignment}' has no '='.")
        try:
            overrides[key.strip()] = parse_yaml(value)
        except YAMLError:
            raise MridError(f"The value of --set {key} is not valid YAML. Put it in quotes.") from None
    return overrides


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def assign_value(values: dict[str, Any], key: str, value: Any) -> None:
    block, last = find_key(values, key)
    block[last] = value


def find_key(values: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    *blocks, last = key.split(".")
    for block in blocks:
        if values.get(block) is None:
            values[block] = {}
        values = values[block]
        if not isinstance(values, dict):
            raise MridError(f"{key} is not a parameter: {block} has no keys of its own.")
    return values, last


def value_of(params: Params, key: str) -> Any:
    return reduce(lambda block, name: dict(block)[name], key.split("."), params)
