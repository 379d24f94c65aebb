"""The files and tables that users keep, pinned byte for byte. To accept a change, delete its file in `golden/`."""

import json
import sys
from hashlib import sha256
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from mrid.ablation.finished import FinishedRuns
from mrid.ablation.results import ChangeResults, TableResults
from mrid.ablation.rows import Row
from mrid.cli.app import app
from mrid.evaluation.metrics import radeval
from mrid.evaluation.report.paper_tables import generation_table, progression_table
from mrid.workspace import Workspace
from tests.evaluation.invented import BOOTSTRAP, evaluated, studies, written

GOLDEN = Path(__file__).with_name("golden")
LINES_KEPT = 9


@pytest.fixture
def pin(request, tmp_path, monkeypatch):
    """Of each output, the golden file has the hash of the whole, and its first lines to show what it is."""
    monkeypatch.chdir(tmp_path)

    def check(**outputs):
        text = "".join(
            f"==> {name}, sha256 {sha256(output.encode()).hexdigest()[:16]}\n"
            + "".join(f"{line[:160].rstrip()}\n" for line in output.splitlines()[:LINES_KEPT])
            for name, output in outputs.items()
        )
        for name, output in outputs.items():
            Path(f"{name}.whole").write_text(output)
        file = GOLDEN / f"{request.node.name.removeprefix('test_').replace('[', '_').rstrip(']')}.txt"
        if not file.is_file():
            file.write_text(text)
            pytest.fail(f"Wrote {file}. Check the whole outputs in {tmp_path}, and commit it.")
        assert text == file.read_text(), f"The whole outputs are in {tmp_path}."

    return check


def printed(line):
    return CliRunner().invoke(app, line, catch_exceptions=False).stdout


def stand_in(refs, hyps):
    """A report's score depends on its place, as RadCliQ's depends on the other references."""
    keys = ("bertscore", "radcliq_v1", "radgraph_simple", "radgraph_partial", "radgraph_complete")
    return {key: [(len(text) + place) / len(key) / 9 for place, text in enumerate(hyps)] for key in keys}


@pytest.mark.parametrize(
    "options",
    [
        pytest.param("old.csv", id="one"),
        pytest.param("old.csv new.csv spanish.csv --by sex", id="several"),
        pytest.param("old.csv new.csv --radeval radgraph,radcliq,bertscore", id="radeval"),
    ],
)
def test_score(options, pin, monkeypatch):
    for name in ("radeval", "RadEval"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(RadEval=lambda *_, **__: stand_in))
    monkeypatch.setattr(radeval, "find_spec", bool)
    monkeypatch.setattr(radeval, "version", lambda _: "2.2.1")
    true = studies().rename(columns={"text": "report"}).filter(["study_id", "patient_id", "report"])
    true.assign(sex=["F"] * 22 + ["M"] * 8).to_csv("true.csv", index=False)
    systems = {name: written(true["report"], skill, Random(0)) for name, skill in (("old", 0.3), ("new", 0.8))}
    systems["new"][0] = ""
    for name, reports in (systems | {"spanish": "Sin hallazgos."}).items():
        true[["study_id"]].assign(report=reports).to_csv(f"{name}.csv", index=False)
    line = f"score true.csv {options} --no-meteor --resamples 40"
    pin(
        terminal=printed(line),
        json=printed(f"{line} --json --per-study rows.csv --latex table.tex"),
        per_study=Path("rows.csv").read_text(),
        latex=Path("table.tex").read_text(),
    )


@pytest.mark.parametrize("state_tokens", [False, True], ids=["paper", "state_tokens"])
def test_run(state_tokens, pin):
    run = evaluated(0.8, 0, state_tokens)
    table2, table3 = generation_table(run.details), progression_table(run.details)
    pin(
        metrics=json.dumps(run.headline),
        evaluation=json.dumps(run.details),
        table2_csv=table2.as_csv(),
        table2_tex=table2.as_latex(),
        table3_csv=table3.as_csv(),
        table3_tex=table3.as_latex(),
    )


def test_compare(pin):
    evaluated(0.3, 0, False).scores.save("a" / Workspace.scores)
    evaluated(0.8, 0, True).scores.save("b" / Workspace.scores)
    pin(terminal=printed("compare a b --resamples 40"), json=printed("compare a b --resamples 40 --json"))


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("table", [None, 4], ids=["change", "table4"])
def test_ablate(table, seeds, pin, capsys):
    rows = ("b", "c") if table else ("baseline", "changed")
    runs = [
        SimpleNamespace(
            row=Row(row, f"key={row}"),
            seed=seed,
            steps=5000,
            rg_steps=4900,
            additions=("state tokens and editing",) * state_tokens,
            evaluation=lambda run=run: run.details,
            finished_as=lambda name=f"{row}{seed}": name,
            scores=run.scores,
        )
        for seed in range(seeds)
        for row, skill, state_tokens in zip(rows, (0.3, 0.8), (False, True), strict=True)
        for run in [evaluated(skill, seed, state_tokens)]
    ]
    finished = FinishedRuns(runs, lambda run: run.scores, BOOTSTRAP)
    results = TableResults(table, finished) if table else ChangeResults(finished)
    capsys.readouterr()
    results.print()
    pin(terminal=capsys.readouterr().out, **{file.name: file.read_text() for file in results.write(Path())})
