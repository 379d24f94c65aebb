import json
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from mrid.ablation.results import Results
from mrid.ablation.rows import ROW_NAMES, Row

EVALUATION = Path(__file__).parents[2] / "reports/evaluation.json"


def run(row, seed, f1, accuracy, split="test"):
    evaluation = json.loads(EVALUATION.read_text()) | {"split": split}
    evaluation["reports"]["lrrg"]["metrics"]["ce_rules.f1"]["value"] = f1
    evaluation["reports"]["rrg"]["metrics"]["ce_rules.f1"]["value"] = f1 / 2
    evaluation["progression"]["supervised"]["metrics"]["mean"]["value"] = accuracy
    for task in ("lrrg", "rrg"):
        evaluation["reports"][task]["metrics"].pop("meteor", None)
    evaluation["left_out"]["meteor"] = "50% of Java is missing"
    about = {"table": 4, "row": Row(row, f"Row {row}"), "seed": seed, "steps": 5000, "rg_steps": 4900}
    return SimpleNamespace(**about, evaluation=lambda: evaluation, finished_as=lambda: f"{row}{seed}")


def test_the_table_has_the_mean_and_spread_beside_the_papers_figure(tmp_path, capsys):
    results = Results([run("b", 0, 0.4, 0.7), run("d", 0, 0.2, 0.1), run("b", 1, 0.6, 0.9), run("d", 1, 0.2, 0.1)])
    summary, latex, runs = results.write(tmp_path)
    table = pd.read_csv(summary).set_index(["task", "row"])
    assert list(table.index) == [("rrg", "b"), ("lrrg", "b"), ("lrrg", "d")]
    shown = ["seeds", "f1", "f1_sd", "f1_paper", "accuracy", "accuracy_paper"]
    assert table.loc[("lrrg", "b"), shown].tolist() == pytest.approx([2, 0.5, 0.1414, 0.519, 0.8, 0.658])
    assert table.loc[("rrg", "b"), ["f1", "f1_paper"]].tolist() == [0.25, 0.498]
    assert table["meteor"].isna().all() and pd.isna(table.loc[("rrg", "b"), "accuracy"])
    assert pd.read_csv(runs).query("task == 'lrrg'")["experiment"].tolist() == ["b0", "d0", "b1", "d1"]
    assert "0.141" in latex.read_text() and r"50\% of Java" in latex.read_text()

    results.print()
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("0.500", "0.141", "0.519", "5,000 (4,900)", "Left out meteor", "hantom"))


def test_validation_figures_never_stand_beside_the_papers(tmp_path, capsys):
    results = Results([run("b", 0, 0.4, 0.7, split="val")])
    results.print()
    shown = [capsys.readouterr().out, *(file.read_text() for file in results.write(tmp_path))]
    assert all("0.400" in text and "0.519" not in text for text in shown)


def test_one_seed_shows_no_spread(capsys):
    Results([run("c", 0, 0.4, 0.7)]).print()
    assert "SD" not in capsys.readouterr().out


def test_every_row_has_the_papers_figures():
    paper = pd.read_csv(files("mrid.ablation") / "paper.csv")
    assert {table: tuple(rows["row"].unique()) for table, rows in paper.groupby("table")} == ROW_NAMES
