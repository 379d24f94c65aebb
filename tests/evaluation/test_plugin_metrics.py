"""Whatever a plugin calls its metric, it is refused by name, or it and every other score have the right values."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import mrid
from mrid import plugins
from mrid.ablation.finished import FinishedRuns
from mrid.ablation.results import ChangeResults
from mrid.ablation.rows import Row
from mrid.errors import MridError
from mrid.evaluation.display_names import name_of
from mrid.evaluation.metrics import METRICS
from mrid.evaluation.metrics.metric import COUNT, Metric, Score
from mrid.evaluation.report.paper_tables import generation_table, progression_table
from mrid.evaluation.runs.comparison import RunComparison
from mrid.evaluation.runs.statistics import STATISTICS_FILE, RunStatistics
from tests.evaluation.invented import BOOTSTRAP, evaluate, evaluated, studies

TRUE = studies().rename(columns={"text": "report"}).filter(["study_id", "patient_id", "report"]).assign(system="A")


@pytest.fixture(autouse=True)
def _own_metrics(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours = list(METRICS)
    yield
    METRICS[:] = ours


def add(*metrics):
    plugins._register(mrid.Plugin(metrics=metrics), "mine")


def seven(key, **described):
    return Metric.mean(key, Score("Mine", "", headline=True, **described), lambda pairs: [7] * len(pairs.texts))


def score():
    systems = {"a": TRUE.assign(report="Mild edema."), "b": TRUE}
    return mrid.score(TRUE, systems, by="system", per_study="rows.csv", meteor=False, resamples=10)


def keys_in(tree):
    return set(tree) | {key for one in tree.values() if isinstance(one, dict) for key in keys_in(one)}


def cut_to(tree, shape):
    """`tree` without the keys that `shape` lacks."""
    return {key: cut_to(tree[key], one) for key, one in shape.items()} if isinstance(shape, dict) else tree


def test_any_name_in_our_files_is_refused_or_changes_nothing_else():
    def everything(run):
        run.scores.save(Path())
        stored = RunStatistics.from_bytes(Path(STATISTICS_FILE).read_bytes())
        tables = [table(run.details).as_latex() for table in (generation_table, progression_table)]
        compared = RunComparison(stored, stored, BOOTSTRAP).as_json()
        return {"metrics": run.headline, "run": run.details, "compare": compared, "score": score(), "tables": tables}

    before, rows = everything(evaluated(0.8, 0, False)), pd.read_csv("rows.csv")
    found = [*keys_in(before), *pq.read_schema(STATISTICS_FILE).names, *rows, "n", "bleu_", "rouge", "ce_", "Count"]
    names, accepted = sorted({part for key in found for part in key.split(".")}), []
    for name in names:
        try:
            add(seven(name))
            accepted.append(name)
        except MridError as error:
            assert f"cannot use the name '{name}'" in str(error)
    assert {"n", "patients", "probability", "f1", "mean", "edema", "auroc", "by_system"} <= set(accepted)
    assert {"count", "progression", "id", "cohort", "system", "changes"} <= set(names) - set(accepted)

    after = everything(evaluate(0.8))
    assert cut_to(after, before) == before
    rows, with_plugins = rows.rename(columns={"by_system": "by_by_system"}), pd.read_csv("rows.csv")
    assert with_plugins[list(rows)].equals(rows)
    for name in accepted:
        assert after["metrics"]["lrrg"][name] == after["score"]["systems"]["b"][name] == 7
        assert after["compare"]["groups"]["lrrg"][name]["b"]["value"] == 7
    assert (with_plugins[accepted] == 7).all(axis=None) and name_of("edema") == "Edema"


def test_a_plugin_cannot_turn_round_the_verdict_on_another_score():
    add(*(seven(key, lower_is_better=True) for key in ("f1", "mean", "edema")))
    runs = [
        SimpleNamespace(
            row=Row(side, "change"),
            seed=seed,
            steps=1,
            additions=(),
            evaluation=lambda: {"left_out": {}},
            finished_as=str,
            scores=scores,
        )
        for side, scores in (("baseline", evaluate(0).scores), ("changed", evaluate(1).scores))
        for seed in range(3)
    ]
    summary, *_ = ChangeResults(FinishedRuns(runs, lambda run: run.scores, BOOTSTRAP)).write(Path())
    verdicts = pd.read_csv(summary).set_index(["task", "metric"])["verdict"]
    assert {verdicts["lrrg", "ce_rules.f1"], *verdicts["progression.heads"]} == {"better"}


def test_two_metrics_of_one_plugin_cannot_share_a_name_and_then_neither_is_added():
    with pytest.raises(MridError, match="cannot use the name 'twin'"):
        add(seven("twin"), seven("twin"))
    assert "twin" not in json.dumps(score())


@pytest.mark.parametrize(
    ("statistic", "shape", "drawn", "message"),
    [
        ("count", (1,), "mine", "cannot call a statistic 'count'"),
        ("rouge_l", (1,), "mine", "cannot call a statistic 'rouge_l'"),
        ("mine_too", (1,), "mine", "Call it 'mine.mine_too'"),
        ("mine", (), "mine", "'mine' has the shape"),
        ("mine", (1,), "rouge_l", "cannot call a score 'rouge_l'"),
        ("mine", (1,), "meteor", "cannot call a score 'meteor'"),
        ("mine", (1,), "ce.finding.edema.f1", "cannot call a score 'ce.finding.edema.f1'"),
    ],
)
def test_a_statistic_or_an_undeclared_score_cannot_take_anothers_name(statistic, shape, drawn, message):
    add(
        Metric(
            "mine",
            {},
            statistics=lambda pairs: {statistic: np.ones((len(pairs.texts), *shape))},
            draws=lambda totals, _: {drawn: totals[COUNT][:, 0]},
        )
    )
    with pytest.raises(MridError, match=re.escape(message)):
        score()


def test_a_metric_that_overwrites_its_totals_spoils_no_other():
    def careless(totals, _):
        for values in totals.values():
            values *= 0
        return {}

    add(Metric("careless", {}, lambda pairs: {"careless": np.ones((len(pairs.texts), 1))}, careless), seven("next"))
    scored = score()["systems"]["b"]
    assert (scored["next"], scored["rouge_l"]) == (7, 1) and set(pd.read_csv("rows.csv")["next"]) == {7}
