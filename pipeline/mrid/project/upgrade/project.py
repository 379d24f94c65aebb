"""The files of a project: `params.yaml`, `dvc.yaml`, and the copy of `stages/` that format 1 held."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from configparser import ConfigParser
from pathlib import Path
from typing import Any

from mrid.files import write_text
from mrid.params.loading import check_params, flatten, read_mapping, with_values
from mrid.params.schema import RANDOM
from mrid.project.settings import BEFORE_FORMAT_3, preset_params, rewrite
from mrid.project.upgrade import pipeline
from mrid.project.upgrade.pipeline import FORMAT_1, digest
from mrid.workspace import TEMPLATE, Workspace

OLD_SCRIPTS = Path("stages")
DVC_CONFIG, DVC_LOCAL_CONFIG = Path(".dvc/config"), Path(".dvc/config.local")

REMOVED_IN_FORMAT_2 = (
    "model.difference_start",
    "model.change_components",
    "train.image_rate_share",
    "train.finding_repeats",
    "objectives.direction_weight",
    "objectives.swapped_negatives",
)


def upgrade() -> list[str]:
    """Upgrade the project in the working folder, and say what changed. A bad file stops it before any writing."""
    is_format_1 = pipeline.is_format_1()
    notes = [*_upgrade_parameters(), *_stop_automatic_pushes()]
    if is_format_1:
        notes += _remove_copied_scripts()
    # The pipeline comes last, so that an interrupted upgrade is finished by the next.
    return [*notes, *pipeline.replace_pipeline()]


def _upgrade_parameters() -> Iterator[str]:
    values = read_mapping(Workspace.params)
    is_format_1 = "findings" not in values and "plugins" not in values
    params = check_params(from_format_1(values, FORMAT_1["defaults"]) if is_format_1 else completed(values))
    text, changed = rewrite(Workspace.params.read_text(encoding="utf-8-sig"), params)
    if changed:
        write_text(Workspace.params, text)
    old = dict(flatten(values))
    if added := [f"{key}={json.dumps(value)}" for key, value in changed.items() if key not in old]:
        yield f"Added to {Workspace.params}: {', '.join(added)}."
    if removed := [f"{key}={json.dumps(old[key])}" for key in changed if key in old]:
        yield f"Removed from {Workspace.params}, as they no longer exist: {', '.join(removed)}."
    if is_format_1 and params.runtime.device == "auto" and params.model.text_encoder != RANDOM:
        yield "Kept runtime.device=auto, which may take the CPU. Set it to cuda to stop instead, as `paper` does."


def _stop_automatic_pushes() -> Iterator[str]:
    """`dvc studio login` turns them on for every project, and they would upload each experiment and its models."""
    # The clone's own file overrides the project's, and so needs no value of its own.
    for level, config, unset in (("--project", DVC_CONFIG, "true"), ("--local", DVC_LOCAL_CONFIG, "false")):
        saved = ConfigParser(interpolation=None)
        if not saved.read(config, "utf-8") or saved.get("exp", "auto_push", fallback=unset).lower() == "false":
            continue
        subprocess.run([sys.executable, "-m", "dvc", "config", level, "exp.auto_push", "false"], check=True)
        yield f"Set exp.auto_push to false in {config}, so that no experiment is uploaded unasked."


def _remove_copied_scripts() -> Iterator[str]:
    if not OLD_SCRIPTS.is_dir() or Path.cwd().resolve() == TEMPLATE:
        return
    shutil.rmtree(OLD_SCRIPTS / "__pycache__", ignore_errors=True)
    for name, released in FORMAT_1["scripts"].items():
        script = OLD_SCRIPTS / name
        if script.is_file() and digest(script.read_text(encoding="utf-8", errors="replace")) == released:
            script.unlink()
    yield f"Removed the unedited scripts in {OLD_SCRIPTS}/, which now come with the package."
    if own := sorted(path.as_posix() for path in OLD_SCRIPTS.iterdir()):
        yield f"Kept your {', '.join(own)}. The pipeline no longer runs that code: move it into a plugin."
    else:
        OLD_SCRIPTS.rmdir()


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
