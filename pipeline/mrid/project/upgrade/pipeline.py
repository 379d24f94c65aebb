"""A project's `dvc.yaml`, held against the one that this mrid would write."""

import json
import shutil
from collections.abc import Iterator
from hashlib import sha256
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from mrid.errors import MridError
from mrid.files import read_json, write_text
from mrid.params.loading import read_mapping
from mrid.project import paths

# That release's defaults, and a digest of each of its scripts and stages.
FORMAT_1 = read_json(Path(__file__).with_name("format_1.json"))
COMMAND, OLD_COMMAND = "python -m mrid.stage ", "python -m stages "
TRACKED = ("deps", "params", "outs", "metrics", "plots")


def is_format_1() -> bool:
    return _stages(paths.PIPELINE).get("code", {}).get("cmd") == f"{OLD_COMMAND}code"


def require_current() -> None:
    """DVC reruns a stage only for what `dvc.yaml` lists, so a shorter list would pass old results off as new.

    A user may still add to a stage, freeze it or remove it.
    """
    if is_format_1():
        raise MridError("An earlier mrid made this project. Run `mrid upgrade`, which keeps your values.")
    current = _stages(paths.TEMPLATE / paths.PIPELINE)
    for name, stage in _stages(paths.PIPELINE).items():
        if missing := sorted(_tracked(current.get(name, {})) - _tracked(stage)):
            raise MridError(
                f"In {paths.PIPELINE}, the stage {name} does not list {', '.join(missing)}, so its results could go "
                "stale. Run `mrid upgrade`, which keeps your values and your own stages."
            )


def replace_pipeline() -> Iterator[str]:
    """The user's own stages and top-level keys are carried over."""
    template = paths.TEMPLATE / paths.PIPELINE
    old, current = _stages(paths.PIPELINE), _stages(template)
    released = FORMAT_1["stages"] if is_format_1() else {}
    own = {
        name: stage
        for name, stage in old.items()
        if name not in released | current and stage.get("cmd") != COMMAND + name
    }
    if old == current | own:
        return
    if digest(paths.PIPELINE.read_text(encoding="utf-8-sig")) != FORMAT_1["pipeline"]:
        copy = next(path for n in count(1) if not (path := Path(f"{paths.PIPELINE}.before-upgrade-{n}")).exists())
        shutil.copyfile(paths.PIPELINE, copy)
        yield f"Kept your {paths.PIPELINE} as {copy}."
    write_text(paths.PIPELINE, _with_own(template.read_text(encoding="utf-8"), own))
    yield f"Replaced {paths.PIPELINE}" + (f", and kept your stages {', '.join(own)}." if own else ".")
    if not released:
        changed = [name for name in old | current if name not in own and old.get(name) != current.get(name)]
        yield f"That changed the stages {', '.join(changed)}. If you had edited them, make those changes again."
    elif edited := [name for name in released | current if released.get(name) != _stage_digest(old.get(name))]:
        yield f"You had changed the stages {', '.join(edited)}. Make those changes again if you still need them."
    if stranded := [name for name, stage in own.items() if OLD_COMMAND in str(stage)]:
        yield f"`{OLD_COMMAND.strip()}` is gone, so give {', '.join(stranded)} a command of its own."


def _with_own(text: str, stages: dict[str, Any]) -> str:
    others = {key: value for key, value in read_mapping(paths.PIPELINE).items() if key != "stages"}
    if not stages and not others:
        return text
    yaml, written = YAML(), StringIO()
    yaml.width = 4096
    document = yaml.load(text)
    document["stages"].update(stages)
    document.update(others)
    yaml.dump(document, written)
    return written.getvalue()


def _stages(file: Path) -> dict[str, dict[str, Any]]:
    stages = read_mapping(file).get("stages")
    if not isinstance(stages, dict) or not all(isinstance(stage, dict) for stage in stages.values()):
        raise MridError(f"{file} has no valid list of stages. Restore it, for instance with `git checkout {file}`.")
    return stages


def _tracked(stage: dict[str, Any]) -> set[str]:
    """An entry is a name, or a mapping from the name to its options."""
    entries = (entry for key in TRACKED for entry in stage.get(key) or [])
    return {name for entry in entries for name in (entry if isinstance(entry, dict) else [entry])}


def _stage_digest(stage: Any) -> str | None:
    return None if stage is None else digest(json.dumps(stage, sort_keys=True, default=str))


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
