"""Whose code `python -m mrid.stage` runs."""

import shutil

from mrid.cli.project import init
from mrid.project import paths
from tests.projects import run


def test_a_project_has_no_stage_scripts_and_a_folder_of_that_name_shadows_nothing(tmp_path):
    init(tmp_path, "smoke")
    (tmp_path / "stages").mkdir()
    (tmp_path / "stages/__init__.py").write_text("raise SystemExit('shadowed')")
    run(tmp_path, "python -m mrid.stage code")
    assert "stages.stage2" in (tmp_path / paths.CODE / "stage2").read_text()


def test_a_copy_of_the_checkout_runs_its_own_stages_and_library(tmp_path):
    for folder in ("pipeline", "stages"):
        shutil.copytree(paths.TEMPLATE / folder, tmp_path / folder)
    shutil.copy(paths.TEMPLATE / paths.PARAMS, tmp_path)
    (tmp_path / "pipeline/mrid/mine.py").write_text("WHOSE = 'the copy'")
    (tmp_path / "stages/mine.py").write_text("from mrid.mine import WHOSE\ndef main(params): print(WHOSE)")
    assert run(tmp_path, "python -m mrid.stage mine") == "the copy\n"
