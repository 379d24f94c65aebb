"""A user's own objectives, metrics, dataset readers, encoders and decoders. `docs/plugins.md` is the guide."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError, validate_call

from mrid.errors import MridError
from mrid.params.schema import CURRICULUM, Params, StageParams

if TYPE_CHECKING:
    from mrid.evaluation.metrics.metric import Metric
    from mrid.model.backbones.base import Backbone
    from mrid.model.config import NetworkConfig
    from mrid.model.decoders.base import Decoder, DecoderSetup
    from mrid.model.dual_encoder import DualEncoder
    from mrid.sources.reader import Reader
    from mrid.training.objectives.base import Objective, Setup

PACKAGE = "plugins"  # and the folder of a project that holds them


@dataclass(frozen=True)
class Plugin:
    """What a module's `plugin` function returns. Its readers and backbones are tried before mrid's."""

    objectives: "Mapping[str, Callable[[Setup], Objective]]" = field(default_factory=dict)
    metrics: "Sequence[Metric]" = ()
    readers: "Sequence[Reader]" = ()
    backbones: "Sequence[type[Backbone]]" = ()
    dual_encoders: "Mapping[str, Callable[[NetworkConfig], DualEncoder]]" = field(default_factory=dict)
    decoders: "Mapping[str, Callable[[DecoderSetup], Decoder]]" = field(default_factory=dict)
    columns: Sequence[str] = ()  # of the manifest, which its objectives read

    def __post_init__(self) -> None:
        if isinstance(self.columns, str):
            raise MridError(f"A plugin's `columns` is a list of names. Write columns=[{self.columns!r}].")


_loaded: dict[str, tuple[tuple[Path, Mapping[str, Any]], Plugin]] = {}


def use_plugin(file: str | Path, /, **parameters: Any) -> Plugin:
    """Run the Python file, call its `plugin` function with the parameters, and add what that returns to mrid."""
    path = Path(file).expanduser().resolve()
    name, request = path.stem, (path, parameters)
    if path.suffix != ".py" or not name.isidentifier() or not path.is_file():
        raise MridError(f"There is no plugin at {file}. It must be a Python file with a name such as my_loss.py.")
    if name not in _loaded:
        plugin = _call(function := _import(path), name, parameters)
        _register(plugin, name)
        if plugin.dual_encoders or plugin.decoders:
            defaults = {key: one.default for key, one in signature(function).parameters.items()}
            _add_network_parts(plugin, name, defaults | parameters)
        _loaded[name] = request, plugin
    if _loaded[name][0] != request:
        raise MridError(f"A plugin called {name} is already in use, from another file or with other parameters.")
    return _loaded[name][1]


def use_project_plugins(params: Params, root: Path = Path()) -> dict[str, Plugin]:
    """Those that `params.yaml` names. Only then can it be known whether each stage's weights name objectives."""
    if params.plugins and str(root.resolve()) not in sys.path:
        sys.path.append(str(root.resolve()))
    plugins = {}
    for name, parameters in params.plugins.items():
        if not (file := root / PACKAGE / f"{name}.py").is_file():
            raise MridError(
                f"plugins.{name} needs the file {PACKAGE}/{name}.py. "
                "If it is there, `git add` it: a queued or temporary experiment sees only what git tracks."
            )
        plugins[name] = use_plugin(file, **parameters or {})
    for stage in CURRICULUM:
        for key in getattr(params, stage).model_extra:
            _check_objective(stage, key)
    return plugins


def columns_by_stage(params: Params, root: Path) -> dict[str, set[str]]:
    """For each stage of the curriculum, the manifest's columns that its objectives read."""
    plugins, stages = use_project_plugins(params, root).values(), {name: getattr(params, name) for name in CURRICULUM}
    return {
        name: {column for one in plugins if stage.weights.keys() & one.objectives.keys() for column in one.columns}
        for name, stage in stages.items()
    }


def _check_objective(stage: str, key: str) -> None:
    from mrid.training.objectives import OBJECTIVES

    if key not in OBJECTIVES:
        similar = get_close_matches(key, [*OBJECTIVES, *StageParams.model_fields], n=1)
        advice = f"did you mean {similar[0]}?" if similar else "if it is your objective, name its file under plugins"
        raise MridError(f"{stage}.{key} is not a parameter; {advice}")


def _import(path: Path) -> Callable[..., Any]:
    """As part of one package, so that plugins can import the modules beside them."""
    package = sys.modules.setdefault(PACKAGE, module_from_spec(ModuleSpec(PACKAGE, None, is_package=True)))
    package.__path__ = [str(path.parent), *package.__path__]
    function = getattr(import_module(f"{PACKAGE}.{path.stem}"), "plugin", None)
    if not callable(function):
        raise MridError(f"{path.name} has no function called `plugin`. Write one that returns a mrid.Plugin.")
    return function


def _call(function: Callable[..., Any], name: str, parameters: Mapping[str, Any]) -> Plugin:
    try:
        plugin = validate_call(function)(**parameters)
    except ValidationError as error:
        faults = "; ".join(f"plugins.{name}.{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
        raise MridError(f"{faults}. It takes {', '.join(signature(function).parameters) or 'nothing'}.") from None
    if not isinstance(plugin, Plugin):
        raise MridError(f"The `plugin` function of {name}.py must return a mrid.Plugin, not {type(plugin).__name__}.")
    return plugin


def _register(plugin: Plugin, name: str) -> None:
    """Each list is imported only if it gains something, since two of them bring in PyTorch."""
    if plugin.objectives:
        from mrid.training.objectives import OBJECTIVES

        _refuse_taken(name, plugin.objectives, {*OBJECTIVES, *StageParams.model_fields, "loss", "step", "epoch"})
        OBJECTIVES.update(plugin.objectives)
    if plugin.metrics:
        _add_metrics(name, plugin.metrics)
    if plugin.readers:
        from mrid.sources.readers import READERS

        READERS[:0] = plugin.readers
    if plugin.backbones:
        from mrid.model.backbones import BACKBONES

        BACKBONES[:0] = plugin.backbones


def _add_network_parts(plugin: Plugin, name: str, arguments: Mapping[str, Any]) -> None:
    from mrid.model.decoders import DECODERS
    from mrid.model.dual_encoder import DESIGNS
    from mrid.model.plugged import ARGUMENTS, shareable

    _refuse_taken(name, parts := {**plugin.dual_encoders, **plugin.decoders}, {*DESIGNS, *DECODERS})
    DESIGNS.update(plugin.dual_encoders)
    DECODERS.update(plugin.decoders)
    ARGUMENTS.update(dict.fromkeys(parts, shareable(arguments)))


def _add_metrics(name: str, metrics: "Sequence[Metric]") -> None:
    """All of them or none. They go before RadEval's, which end every table."""
    from mrid.evaluation.metrics import METRICS, name_problem

    without = list(METRICS)
    METRICS[-1:-1] = metrics
    for metric in metrics:
        for key in (metric.key, *metric.scores):
            if problem := name_problem(key, metric):
                METRICS[:] = without
                raise MridError(f"The plugin {name} cannot use the name '{key}': {problem}. Choose a new one.")


def _refuse_taken(name: str, own: Mapping[str, Any], taken: set[str]) -> None:
    if clashes := sorted(key for key in own if key in taken or not key.isidentifier()):
        raise MridError(f"The plugin {name} cannot use the name '{clashes[0]}'. Choose a new one of letters and _.")
