"""Imports are most of a short command's time, so each command has its list of the slow ones."""

import gc
import subprocess
import sys

import pytest

from mrid.imports import importing
from tests.use import write_pair

SLOW = """
    aiohttp dvc dvclive kernels matplotlib mlflow numpy openai openpyxl pandas peft pydicom scipy sklearn spacy
    tensorboard torch transformers wandb
"""
COMMAND = f"""
import atexit, sys
atexit.register(lambda: print(*sorted(set({SLOW.split()}) & set(sys.modules))))
from mrid.cli.app import main
main()
"""
REPORT = "The left effusion is larger."


def last_line(code, *arguments, cwd=None):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], cwd=cwd, text=True).splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "imported"),
    [
        (["--help"], ""),
        (["label", REPORT], "numpy pandas spacy"),
        (["score", "reports.csv", "reports.csv", "--no-meteor"], "numpy pandas spacy"),
        (
            ["predict", "current.png", "--prior=prior.jpg", "--model=starter", "--allow-unfamiliar"],
            "numpy pandas torch transformers",
        ),
    ],
    ids=["help", "label", "score", "predict"],
)
def test_a_command_imports_only_what_it_needs(tmp_path, arguments, imported):
    write_pair(tmp_path)
    (tmp_path / "reports.csv").write_text(f"study_id,report\n1,{REPORT}\n")
    assert last_line(COMMAND, *arguments, cwd=tmp_path) == imported


def test_a_command_can_import_later_what_it_hid():
    code = """
import sys
from mrid.imports import UNUSED, import_lean, own_process
own_process()
UNUSED["json"] = ("_json",)
import_lean("json")
import _json, json
print(json.scanner.c_make_scanner)
"""
    assert last_line(code) == "None"


def test_a_users_program_keeps_spacys_pytorch_models_and_its_garbage_collector():
    code = f"""
import gc, mrid
mrid.label([{REPORT!r}])
from thinc.util import has_torch
print(has_torch, gc.isenabled(), gc.get_freeze_count() < 1000)  # Python 3.12 freezes a few objects of its own.
"""
    assert last_line(code) == "True True True"


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        with importing():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()
