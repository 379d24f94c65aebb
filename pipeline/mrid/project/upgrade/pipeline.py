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
from mrid.params.declared import FILES, OUTPUTS, Entry, listed_files, read_stages, unlisted
from mrid.workspace import TEMPLATE, Workspace

# That release's defaults, and a digest of each of its scripts and stages.
FORMAT_1 = read_json(Path(__file__).with_name("format_1.json"))
COMMAND, OLD_COMMAND = "python -m mrid.stage ", "python -m stages "
CURRENT = TEMPLATE / Workspace.pipeline
DESTINATION = {"push", "remote"}


def is_format_1() -> bool:
    return read_stages(Workspace.pipeline).get("code", {}).get("cmd") == f"{OLD_COMMAND}code"


def require_current(workspace: Workspace) -> None:
    """DVC reruns a stage only for what `dvc.yaml` lists, so a shorter list would pass old results off as new.

    And it uploads every output that the file does not hold back.
    """
    if fault := next(_faults(read_stages(workspace.pipeline), read_stages(CURRENT)), None):
        raise MridError(
            f"In {Workspace.pipeline}, {fault}. Run `mrid upgrade`, which keeps your values and your stages."
        )


def _faults(stages: dict[str, Entry], current: dict[str, Entry]) -> Iterator[str]:
    for name, stage in stages.items():
        if exposed := _exposed(stage, current):
            yield f"the stage {name} lets `dvc push` upload {', '.join(exposed)}, which may hold patient data"
        elif name not in current and _is_ours(name, stage):
            yield f"the stage {name} no longer exists"
        elif not stage.get("frozen") and (missing := unlisted(current.get(name, {}), stage)):
            yield f"the stage {name} does not list {', '.join(missing)}, so its results could go stale"


def _exposed(stage: Entry, current: dict[str, Entry]) -> list[str]:
    """The outputs that ought to be held back, unless the user has said where they go."""
    private = {path for ours in current.values() for path, chosen in _options(ours).items() if "push" in chosen}
    return [path for path, chosen in _options(stage).items() if path in private and not chosen.keys() & DESTINATION]


def _options(stage: Entry) -> dict[str, dict[str, Any]]:
    outputs = listed_files(stage, *OUTPUTS).items()
    return {path: (entry[path] or {}) if isinstance(entry, dict) else {} for path, entry in outputs}


def _set_options(stage: Entry, options: dict[str, dict[str, Any]]) -> None:
    for key in OUTPUTS:
        for position, path in enumerate(listed_files(stage, key)):
            if path in options and options[path] != _options(stage)[path]:
                stage[key][position] = {path: options[path]} if options[path] else path


def replace_pipeline() -> Iterator[str]:
    """The user's own stages and top-level keys are carried over. A file with no fault is left as it is."""
    old, current = read_stages(Workspace.pipeline), read_stages(CURRENT)
    released = FORMAT_1["stages"] if is_format_1() else {}
    if not released and not any(_faults(old, current)):
        return
    own = [name for name, stage in old.items() if name not in released | current and not _is_ours(name, stage)]
    if digest(Workspace.pipeline.read_text(encoding="utf-8-sig")) != FORMAT_1["pipeline"]:
        copy = next(path for n in count(1) if not (path := Path(f"{Workspace.pipeline}.before-upgrade-{n}")).exists())
        shutil.copyfile(Workspace.pipeline, copy)
        yield f"Kept your {Workspace.pipeline} as {copy}."
    write_text(Workspace.pipeline, _merged(own, current))
    yield f"Replaced {Workspace.pipeline}" + (f", and kept your stages {', '.join(own)}." if own else ".")
    if any(_exposed(stage, current) for stage in old.values()):
        yield (
            "`dvc push` and `dvc exp push` now send only models. Older commits and experiments keep their own "
            f"{Workspace.pipeline}, so push those experiments with --no-cache, and no commit but the new one."
        )
    if not released:
        yield from _changes(old, read_stages(Workspace.pipeline))
    elif edited := [name for name in released | current if released.get(name) != _stage_digest(old.get(name))]:
        yield f"You had changed the stages {', '.join(edited)}. Their options are kept; make any other change again."
    if stranded := [name for name in own if OLD_COMMAND in str(old[name])]:
        yield f"`{OLD_COMMAND.strip()}` is gone, so give {', '.join(stranded)} a command of its own."


def _merged(own: list[str], current: dict[str, Entry]) -> str:
    yaml, written = YAML(), StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    old, document = (yaml.load(file.read_text(encoding="utf-8-sig")) for file in (Workspace.pipeline, CURRENT))
    before, stages = old.pop("stages"), document["stages"]
    own_outputs = {path for name in own for path in listed_files(before[name], *OUTPUTS)}
    for name, stage in list(stages.items()):
        if name not in before and own_outputs & listed_files(stage, *OUTPUTS).keys():
            del stages[name]  # one of the user's stands in for it
        else:  # such as `frozen`
            stage.update(
                {key: one for key, one in before.get(name, {}).items() if key not in (*stage, *FILES, "params")}
            )
    stages.update({name: before[name] for name in own})
    # An output keeps the user's options, even if it has moved to another stage.
    options = {path: chosen for stage in before.values() for path, chosen in _options(stage).items()}
    for stage in before.values():
        options |= {path: {**options[path], "push": False} for path in _exposed(stage, current)}
    for name in stages:
        _set_options(stages[name], options)
    document.update(old)
    yaml.dump(document, written)
    return written.getvalue()


def _changes(old: dict[str, Entry], new: dict[str, Entry]) -> Iterator[str]:
    if added := [name for name in new if name not in old]:
        yield f"Added the stages {', '.join(added)}."
    if removed := [name for name in old if name not in new]:
        yield f"Removed the stages {', '.join(removed)}, as they no longer exist."
    for name in (name for name in old if name in new):
        lost = unlisted(old[name], new[name])
        if old[name].get("cmd") != new[name].get("cmd"):
            lost.append(f"the command `{old[name].get('cmd')}`")
        if lost:
            yield f"The stage {name} no longer has {', '.join(lost)}. Put back any that you had added."


def _is_ours(name: str, stage: Entry) -> bool:
    return stage.get("cmd") == COMMAND + name


def _stage_digest(stage: Any) -> str | None:
    return None if stage is None else digest(json.dumps(stage, sort_keys=True, default=str))


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
