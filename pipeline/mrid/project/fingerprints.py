"""`data/code/<stage>`: a fingerprint of all that decides a stage's result and that DVC cannot see.

That is its code, its plugins, the values that a parent model settles, the local files that its parameters name, and
the LLM's weights. The stage `code` writes every fingerprint, so that DVC knows what to rerun. `dvc repro -s` skips
that stage, so each stage also takes its own as it starts, and DVC records it under that one.
"""

import json
import sys
from hashlib import sha256
from pathlib import Path
from typing import Any

from mrid.errors import MridError
from mrid.files import read_json, remembered_digests, write_json
from mrid.locations import locate_model
from mrid.params.declared import listed_files, listed_keys, read_stages
from mrid.params.loading import differences, value_of, with_values
from mrid.params.schema import CURRICULUM, NAMED_FILES, Params, StageParams
from mrid.plugins import PACKAGE, Plugin, use_project_plugins
from mrid.project.code import SCRIPTS, Code
from mrid.project.stages import STAGES, Stage
from mrid.training.start_from import equalizes_all, inherited_values
from mrid.workspace import TEMPLATE, Workspace

LLM = "reversal.model"
NETWORKS = {Workspace.initial_model, *(Workspace.models / stage for stage in CURRICULUM[1:])}

_first_seen: dict[str, str] = {}


class Fingerprints:
    """`params` are those that the stages run with, and `saved` those from before a parent settled any."""

    def __init__(self, saved: Params, params: Params, workspace: Workspace) -> None:
        self._saved, self._params, self._workspace = saved, params, workspace
        self._declared = read_stages(TEMPLATE / Workspace.pipeline)
        self._plugins = use_project_plugins(params, workspace.root)
        self._code = Code(workspace.root, workspace.state("code.json"))

    def write_all(self) -> None:
        """Before DVC decides what to rerun."""
        self._write({name: self._take(stage, deciding=True) for name, stage in STAGES.items() if not stage.always_runs})

    def renew(self, stage: Stage, in_own_process: bool) -> None:
        """Before a stage runs: also what `source` has taken for it, which is quick to take or to check again."""
        taken = self._take(stage, deciding=False)
        if not in_own_process:
            _require_imported(self._code.sources)
            taken["run from Python"] = True  # so that DVC's run never continues from this one's checkpoint
        self._write({stage.name: taken})
        inputs, workspace = set(map(Path, listed_files(self._declared[stage.name], "deps"))), self._workspace
        if Workspace.lexicon in inputs:
            from mrid.sources.lexicon import copy_lexicon

            copy_lexicon(self._params.data, workspace)
        if parts := {path.name for path in inputs if path.parent == Workspace.source} - {"lexicon", "studies"}:
            from mrid.sources.stored import require_unchanged

            require_unchanged(workspace.source, parts)

    def _write(self, taken: dict[str, dict[str, Any]]) -> None:
        files = {self._workspace.code / name: fingerprint for name, fingerprint in taken.items()}
        # Under a key, since DVC keeps no run of a stage that depends on an empty file of parameters.
        files[self._workspace.inherited] = {"inherited": with_values({}, inherited_values(self._saved, self._params))}
        for file, value in files.items():
            if not file.is_file() or read_json(file) != value:
                write_json(file, value)
        self._code.remember()

    def _take(self, stage: Stage, deciding: bool) -> dict[str, Any]:
        params, keys = self._params, listed_keys(self._declared[stage.name])
        # The runner hands these to the stage, so its own code need not name them.
        handed: set[type] = {Workspace, *(type(getattr(params, key.partition(".")[0])) for key in keys)}
        used = [f"{SCRIPTS}.{stage.name}.main", *(f"{one.__module__}.{one.__name__}" for one in handed)]
        taken: dict[str, Any] = dict(self._code.fingerprint(used))
        for name, plugin in self._plugins.items():
            if self._is_used(plugin, stage, taken) or self._builds_on(plugin, stage):
                taken[f"{PACKAGE}.{name}"] = [params.plugins[name] or {}, self._code.fingerprint([f"{PACKAGE}.{name}"])]

        def is_read(key: str) -> bool:
            return key in keys or key.partition(".")[0] in keys

        taken |= {key: one for key, one in differences(self._saved, params).items() if is_read(key)}
        for key in filter(is_read, NAMED_FILES):
            if (name := value_of(params, key)) and (path := self._local_path(name)):
                taken[key] = _digest(list(remembered_digests(path, self._workspace.state("digests"))))
        if stage.packs_films and not equalizes_all(params, self._workspace):
            taken["equalize_all"] = False
        if is_read(LLM) and params.reversal.backend == "llm":
            taken[LLM] = self._served_weights(deciding)
        return taken

    def _is_used(self, plugin: Plugin, stage: Stage, modules: dict[str, Any]) -> bool:
        lists = {
            "mrid.evaluation.metrics": plugin.metrics,
            "mrid.sources.readers": plugin.readers,
            "mrid.model.backbones": plugin.backbones,
        }
        block = getattr(self._params, stage.name, None)
        weighted = block.weights if isinstance(block, StageParams) else {}
        return any(name in weighted for name in plugin.objectives) or any(lists[one] for one in lists if one in modules)

    def _builds_on(self, plugin: Plugin, stage: Stage) -> bool:
        """Whether the stage makes or opens a network with the plugin's dual-image encoder or decoder."""
        model, declared = self._params.model, self._declared[stage.name]
        opens = not NETWORKS.isdisjoint(map(Path, listed_files(declared, "deps", "outs")))
        is_chosen = model.dual_encoder in plugin.dual_encoders or model.decoder in plugin.decoders
        return is_chosen and (opens or "model.decoder" in listed_keys(declared))

    def _local_path(self, name: str) -> Path | None:
        path = locate_model(name, self._workspace.project)
        return path if path.exists() else None

    def _served_weights(self, deciding: bool) -> str:
        """While the server is down, a finished reversal stands. Git has its summary, so that holds in a clone too."""
        from mrid.reversal.llm.server import connect  # The openai client takes a second to import.

        with connect(self._params.reversal, self._workspace.state("llm")) as served:
            if deciding and served.down and (summary := self._workspace.reversal_summary).is_file():
                return read_json(summary).get("weights", served.digest)
            return served.digest


def _require_imported(sources: dict[str, str]) -> None:
    """Python goes on running a module as it was when it was imported."""
    for module, source in sources.items():
        if _first_seen.setdefault(module, source) != source and module in sys.modules:
            raise MridError(f"{module} was edited after Python had imported it. Restart Python, and run again.")


def _digest(value: Any) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:16]
