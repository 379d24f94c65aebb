"""The one way in which a stage is run: by DVC, `mrid evaluate`, `mrid check`, a researcher's own code or a test."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrid.errors import SHARED_CARD, MemoryAdviceError, MridError, lack_of_memory
from mrid.imports import importing
from mrid.params.declared import listed_files, read_stages
from mrid.params.loading import load_params, with_overrides
from mrid.params.schema import Params
from mrid.plugins import use_project_plugins
from mrid.privacy import as_private_as
from mrid.project.fingerprints import Fingerprints
from mrid.project.stages import STAGES, Stage
from mrid.training.resume import forget_finished
from mrid.training.start_from import with_parent
from mrid.workspace import TEMPLATE, Workspace

if TYPE_CHECKING:
    from mrid.training.loop import Pace


def run_stage(name: str, project: str | PathLike[str] = ".", overrides: Mapping[str, Any] | None = None) -> None:
    """Run one stage of a project in this process, on the outputs that the earlier stages have left there.

    :param overrides: parameters by their dotted keys, such as `{"stage2.midm": 0.25}`, for this run alone.
    """
    workspace = Workspace(Path(project).expanduser())
    saved = with_overrides(load_params(workspace.params), overrides or {})
    run_in_project(find_stage(name), saved, workspace, in_own_process=False)


def find_stage(name: str) -> Stage:
    if name not in STAGES:
        raise MridError(f"There is no stage called {name}. The stages are {', '.join(STAGES)}.")
    return STAGES[name]


def run_in_project(stage: Stage, saved: Params, workspace: Workspace, in_own_process: bool = True) -> None:
    """With the project's parent and plugins, and under a fingerprint of what is really run."""
    params = with_parent(saved, workspace)
    use_project_plugins(params, workspace.root)
    try:
        if not stage.always_runs:
            with as_private_as(workspace.data):
                Fingerprints(saved, params, workspace).renew(stage, in_own_process)
        run(stage, params, workspace)
    except (FileNotFoundError, MridError) as error:
        inputs = listed_files(read_stages(TEMPLATE / Workspace.pipeline)[stage.name], "deps")
        absent = (name for name in inputs if name in str(error) and not (workspace.root / name).exists())
        if name := next(absent, None):
            remedy = f"Run `dvc repro {stage.name}`."
            raise MridError(f"{stage.name} needs {name}, which an earlier stage makes. {remedy}") from error
        raise


def run(stage: Stage, params: Params, workspace: Workspace) -> "Sequence[Pace]":
    """Under the workspace's limits, a stage that trains returns its pace."""
    with advising_on_memory(stage, params), as_private_as(workspace.data):
        paces = _script(stage)(params, workspace)
    # When a stage that always runs has ended, it is not yet known whether DVC recorded the last one that trained.
    if not stage.always_runs:
        forget_finished(workspace, except_stage=stage.name)
    return paces or ()


def _script(stage: Stage) -> Callable[[Params, Workspace], "Sequence[Pace] | None"]:
    """By location, since the scripts are no package, and a project's own folder `stages` must not stand in."""
    found = spec_from_file_location(f"stages.{stage.name}", TEMPLATE / "stages" / f"{stage.name}.py")
    assert found and found.loader
    with importing():
        found.loader.exec_module(script := module_from_spec(found))
    return script.main


@contextmanager
def advising_on_memory(stage: Stage, params: Params) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryAdviceError) or not (kind := lack_of_memory(error)):
            raise
        raise MemoryAdviceError(memory_advice(stage, params, kind)) from error


def memory_advice(stage: Stage, params: Params, kind: str = "memory") -> str:
    change = stage.saves_memory(params)
    remedy = f"In params.yaml, {change}." if change else "Close other programs, or use a machine with more."
    return f"{stage.name} ran out of {kind}. {remedy}" + (f" {SHARED_CARD}" if kind != "memory" else "")
