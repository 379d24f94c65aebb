import json

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from mrid.cli.scoring import score
from mrid.files import write_parquet
from tests.evaluation.rules import shared_rules  # noqa: F401

TEXTS = {"007": "Edema has improved.", "7": "New left effusion."}


@pytest.mark.parametrize("name", ["predictions.parquet", "predictions.jsonl"])
def test_the_pipelines_own_predictions_and_json_lines_are_scored(tmp_path, name):
    rows = [(task, study, text, text, False) for task in ("lrrg", "rrg") for study, text in TEXTS.items()]
    table = pd.DataFrame(rows, columns=["task", "study_id", "reference", "prediction", "truncated"])
    write_parquet(tmp_path / "predictions.parquet", table)
    table.to_json(tmp_path / "predictions.jsonl", orient="records", lines=True)
    app = typer.Typer()
    app.command()(score)
    result = CliRunner().invoke(app, [*[str(tmp_path / name)] * 2, "--no-meteor", "--json"], catch_exceptions=False)
    scored = json.loads(result.stdout)
    assert (scored["cohort"]["count"], scored["change_f1"], scored["rouge_l"]) == pytest.approx((2, 1, 1))
