"""Fingerprint the code and the local weights of each stage, so that an edit reruns just the stages that use it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import mrid
from mrid.console import say
from mrid.files import write_json
from mrid.params.loading import load_params
from mrid.params.schema import STAGES, Params
from mrid.plugins import PACKAGE, Plugin, use_project_plugins
from mrid.project import paths
from mrid.project.fingerprints import fingerprint
from mrid.project.outside_files import outside_digests
from mrid.project.start_from import describe_overrides
from mrid.project.upgrade.pipeline import require_current


def main(params: Params) -> None:
    require_current()
    if params.model.start_from:
        say(describe_overrides(load_params(paths.PARAMS)))
    roots = {"mrid": Path(mrid.__file__).parent, "stages": Path(__file__).parent}
    plugins, outside = use_project_plugins(params), outside_digests(params)
    for script in roots["stages"].glob("[!_]*.py"):
        modules = fingerprint(f"stages.{script.stem}", roots)
        own: dict[str, Any] = {
            f"{PACKAGE}.{name}": [params.plugins[name] or {}, fingerprint(f"{PACKAGE}.{name}", roots, project=Path())]
            for name, plugin in plugins.items()
            if _is_used(plugin, script.stem, modules, params)
        }
        write_json(paths.CODE / script.stem, modules | own | outside.get(script.stem, {}))


def _is_used(plugin: Plugin, stage: str, modules: Collection[str], params: Params) -> bool:
    lists = {
        "mrid.evaluation.metrics": plugin.metrics,
        "mrid.sources.readers": plugin.readers,
        "mrid.model.backbones": plugin.backbones,
    }
    weighted = getattr(params, stage).weights if stage in STAGES else {}
    return any(name in weighted for name in plugin.objectives) or any(lists[name] for name in lists if name in modules)
