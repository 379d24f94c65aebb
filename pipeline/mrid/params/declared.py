"""What the stages of a `dvc.yaml` list, in any of the forms that DVC accepts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mrid.errors import MridError
from mrid.params.loading import read_mapping
from mrid.workspace import Workspace

Entry = dict[str, Any]
OUTPUTS = ("outs", "metrics", "plots")
FILES = ("deps", *OUTPUTS)
WHOLE_FILE = ""


def read_stages(file: Path) -> dict[str, Entry]:
    if not isinstance(stages := read_mapping(file).get("stages"), dict):
        raise MridError(f"{file} has no stages. Restore it, for instance with `git checkout {file}`.")
    if empty := [name for name, stage in stages.items() if not isinstance(stage, dict)]:
        raise MridError(f"In {file}, the stage {empty[0]} has no command. Complete it or remove it.")
    return stages


def listed_files(stage: Entry, *keys: str) -> dict[str, Any]:
    """Each path with its entry, which is the path itself or a mapping from it to its options."""
    entries = (entry for key in keys for entry in stage.get(key) or [])
    return {next(iter(entry)) if isinstance(entry, dict) else entry: entry for entry in entries}


def listed_params(stage: Entry) -> Iterator[tuple[Path, str]]:
    """Each parameter's file and its dotted key."""
    for entry in stage.get("params") or []:
        for file, keys in entry.items() if isinstance(entry, dict) else [(Workspace.params, [entry])]:
            yield from ((Path(file), key) for key in keys or [WHOLE_FILE])


def listed_keys(stage: Entry) -> set[str]:
    """Those of `params.yaml`: whole blocks, and dotted keys."""
    return {key for file, key in listed_params(stage) if file == Workspace.params}


def unlisted(wanted: Entry, stage: Entry) -> list[str]:
    """The files and parameters of `wanted` that DVC would not track for `stage`."""
    files, params = listed_files(stage, *FILES), list(listed_params(stage))
    return [path for path in listed_files(wanted, *FILES) if path not in files] + [
        key if file == Workspace.params and key else str(file)
        for file, key in listed_params(wanted)
        if not any(
            file == other and (block == WHOLE_FILE or f"{key}.".startswith(f"{block}.")) for other, block in params
        )
    ]
