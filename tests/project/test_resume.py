import threading

import pytest

from mrid.project.settings import preset_params
from mrid.training.resume import forget_finished, inputs_digest, resume_folder
from mrid.workspace import Workspace
from tests.tiny import ALONE

PARAMS = preset_params("smoke")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    (tmp_path / "dvc.yaml").write_text("stages: {stage2: {deps: [code, data], params: [seed, stage2, train.warmup]}}")
    (tmp_path / "data").mkdir()
    for name in ("code", "data/table"):
        (tmp_path / name).write_text("old")


@pytest.mark.parametrize("key", ["seed", "stage2.midm", "train.warmup", "runtime.processes", "stage3.midm"])
def test_only_a_stages_own_parameters_change_its_fingerprint(key):
    changed = preset_params("smoke", {key: 2 if key == "runtime.processes" else 1})
    is_same = inputs_digest("stage2", changed, Workspace.here()) == inputs_digest("stage2", PARAMS, Workspace.here())
    assert is_same == key.startswith(("runtime", "stage3"))


@pytest.mark.parametrize("file", ["code", "data/table", "data/added"])
def test_changed_data_or_code_changes_it(tmp_path, file):
    before = inputs_digest("stage2", PARAMS, Workspace.here())
    (tmp_path / file).write_text("new")
    assert inputs_digest("stage2", PARAMS, Workspace.here()) != before


@pytest.mark.parametrize("entry", ["{mine.yaml: [rate]}", "{mine.yaml: }"])
def test_a_parameter_in_a_file_of_the_users_changes_it(tmp_path, entry):
    (tmp_path / "dvc.yaml").write_text(f"stages: {{stage2: {{deps: [code], params: [seed, {entry}]}}}}")
    (tmp_path / "mine.yaml").write_text("rate: 1")
    before = inputs_digest("stage2", PARAMS, Workspace.here())
    (tmp_path / "mine.yaml").write_text("rate: 2")
    assert inputs_digest("stage2", PARAMS, Workspace.here()) != before


def test_a_second_run_waits_for_the_first():
    entered = threading.Event()

    def second():
        with resume_folder("stage2", PARAMS, Workspace.here(), ALONE):
            entered.set()

    with resume_folder("stage2", PARAMS, Workspace.here(), ALONE):
        threading.Thread(target=second, daemon=True).start()
        assert not entered.wait(0.3)
    assert entered.wait(30)


def test_state_is_forgotten_only_once_finished_and_followed_by_another_stage():
    with pytest.raises(KeyboardInterrupt), resume_folder("stage2", PARAMS, Workspace.here(), ALONE) as folder:
        raise KeyboardInterrupt
    forget_finished(Workspace.here(), except_stage="stage3")
    assert folder.exists()
    with resume_folder("stage2", PARAMS, Workspace.here(), ALONE):
        pass
    forget_finished(Workspace.here(), except_stage="stage2")
    assert folder.exists()
    forget_finished(Workspace.here(), except_stage="stage3")
    assert not folder.exists()


def test_packed_images_are_read_once_until_they_change(tmp_path, monkeypatch):
    (tmp_path / "dvc.yaml").write_text("stages: {stage2: {deps: [data/images], params: []}}")
    (tmp_path / "data/images").mkdir()
    (shard := tmp_path / "data/images/shard").write_text("old")
    before = inputs_digest("stage2", PARAMS, Workspace.here())
    with monkeypatch.context() as patched:
        patched.delattr("hashlib.file_digest")
        assert inputs_digest("stage2", PARAMS, Workspace.here()) == before
    shard.write_text("newer")
    assert inputs_digest("stage2", PARAMS, Workspace.here()) != before
