import pytest
import torch
from dvc.repo import Repo
from dvc.repo.reproduce import plan_repro

from mrid.cli.project import init
from mrid.errors import MridError
from mrid.project.settings import preset_params
from mrid.workspace import Workspace
from tests.projects import run_stages


@pytest.mark.parametrize("preset", ["gpu", "paper"])
def test_a_preset_for_gpus_stops_without_one_unless_the_cpu_is_named(tmp_path, monkeypatch, preset):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(MridError, match=r"runtime\.device to cpu.*`dvc repro reverse`"):
        run_stages("require_gpu", preset_params(preset))
    assert not Workspace.device_checked.exists()
    run_stages("require_gpu", preset_params(preset, {"runtime.device": "cpu"}))
    assert Workspace.device_checked.exists()


@pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")
def test_it_comes_first_on_the_way_to_training_and_not_at_all_on_the_way_to_the_data(tmp_path):
    init(tmp_path, "gpu")
    with Repo(str(tmp_path)) as repo:
        stages = {stage.name: stage for stage in repo.index.stages}

        def plan(*targets):
            return [stage.name for stage in plan_repro(repo.index.graph, [stages[name] for name in targets])]

        for targets in (stages, ["stage1"], ["evaluate"]):
            assert plan(*targets)[:2] == ["code", "require_gpu"]
        assert "require_gpu" not in plan("reverse", "label_findings", "masking_table", "build_labels", "build_timeline")
