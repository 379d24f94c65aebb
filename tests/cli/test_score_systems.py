"""`mrid score` with several systems, subgroups and its two files."""

import json
import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import mrid
from mrid.cli.app import app
from mrid.errors import MridError
from mrid.evaluation.labelers import Labelers
from mrid.tables.read import read_table
from tests.evaluation.rules import shared_rules  # noqa: F401
from tests.latex import compile_latex

RIGHT, WRONG = "Edema is improving.", "Atelectasis is worse."
IDS = [f"{number:03}" for number in range(60)]
# 30 patients: 15 women, 13 men, and 2 whose sex is not given.
SEXES = ["F"] * 29 + ["f"] + ["M"] * 26 + ["", "", "NA", "NA"]
REFERENCES = pd.DataFrame({"study_id": IDS, "patient_id": [n // 2 for n in range(60)], "report": RIGHT, "Sex": SEXES})
QUICK = {"meteor": False, "resamples": 200}


def system(right):
    return pd.DataFrame({"study_id": IDS, "report": [RIGHT] * right + [WRONG] * (60 - right)})


def run(line):
    return CliRunner().invoke(app, ["score", *line.split(), "--no-meteor", "--resamples=200"], catch_exceptions=False)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"true": REFERENCES, "old": system(15), "new": system(45)[::-1], "same": system(15)}.items():
        table.to_csv(f"{name}.csv", index=False)


def test_each_system_scores_as_it_does_alone_and_differences_are_paired():
    scored = json.loads(run("true.csv old.csv new.csv same.csv --json").stdout)
    assert scored == mrid.score("true.csv", "old.csv", "new.csv", "same.csv", **QUICK)
    old, new, same = (scored["systems"][name] for name in ("old", "new", "same"))
    assert scored["baseline"] == "old" and old == mrid.score(REFERENCES, system(15), **QUICK)
    gain = new["differences"]["ce_rules.f1"]
    assert 0 < gain["low"] < gain["value"] == 0.5 < gain["high"]
    assert same["differences"]["ce_rules.f1"] == {"value": 0, "low": 0, "high": 0}


def test_a_study_with_no_reference_is_left_out_and_counted_so_that_silence_cannot_win():
    references = REFERENCES.assign(report=[RIGHT] * 40 + [""] * 20)
    silent = system(60).assign(report=[RIGHT] * 30 + [""] * 30)
    scored = mrid.score(references, {"true": system(60), "silent": silent}, latex="t.tex", **QUICK)["systems"]
    assert [one["ce_rules"]["recall"] for one in scored.values()] == [1, 0.75]
    assert [scored["silent"]["cohort"][key] for key in ("count", "empty_references", "empty_predictions")] == [
        40,
        20,
        10,
    ]
    caption = " ".join(Path("t.tex").read_text().split())
    assert "reference is empty are left out: 20" in caption and "of silent are scored as they are: 10" in caption
    with pytest.raises(MridError, match="no reference in"):
        mrid.score(REFERENCES.assign(report=""), system(60), **QUICK)


def test_a_patient_id_of_na_is_blank_and_not_one_patient():
    with pytest.raises(MridError, match="has no patient_id for study 058"):
        mrid.score(REFERENCES.assign(patient_id=[*IDS[:58], "NA", "NA"]), system(15), **QUICK)


@pytest.mark.parametrize(("studies", "has_interval"), [(18, False), (20, True)])
def test_a_whole_cohort_needs_ten_patients_for_an_interval(studies, has_interval):
    scored = mrid.score(REFERENCES[:studies], system(0)[:studies], system(9)[:studies], latex="t.tex", **QUICK)
    assert (list(scored["systems"].values())[1]["differences"]["bleu1"]["low"] is not None) == has_interval
    assert ("fewer than 10 patients" in Path("t.tex").read_text()) != has_interval


def test_a_subgroup_scores_as_its_studies_do_alone():
    scored = mrid.score(REFERENCES, {"old": system(15), "new": system(45)}, by="SEX", **QUICK)
    groups = scored["systems"]["new"]["subgroups"]["sex"]
    assert {name: group["cohort"]["patients"] for name, group in groups.items()} == {"F": 15, "M": 13, "(blank)": 2}
    assert groups["M"]["metrics"] == mrid.score(REFERENCES[30:56], system(45)[30:56], **QUICK)["metrics"]
    assert groups["F"]["differences"]["ce_rules.f1"]["value"] == 0.5
    assert groups["(blank)"]["differences"]["ce_rules.f1"] == {"value": 0, "low": None, "high": None}


def test_the_terminal_shows_every_system_and_group_with_its_patients():
    output = run("true.csv old.csv new.csv --by sex").stdout
    assert re.search(r"CE F1 \(rules\) +old +0.250 .*\n +new +0.750 .* \+0.500 +\+0.\d+ to \+0.\d+", output)
    assert "60 reports of 30 patients" in output and "sex = M: 26 reports of 13 patients" in output
    assert "fewer than 10 patients" in output and "not of training seed" in output and "*" not in output


def test_a_group_with_no_stated_change_keeps_the_line_of_change_f1():
    REFERENCES.assign(report=[RIGHT] * 30 + ["Edema."] * 30).to_csv("true.csv", index=False)
    assert re.search(r"Change F1 +- *\n", run("true.csv old.csv --by sex").stdout.partition("sex = M")[2])


def test_groups_come_in_order_and_a_study_whose_rows_differ_is_in_a_group_of_both():
    rows = [(1, "PA", "10-14"), (1, "LL", ""), (2, "PA", "5-9"), (2, "PA", "5-9")]
    references = pd.DataFrame(rows, columns=["study_id", "view", "age"]).assign(report=RIGHT)
    scored = mrid.score(references, references, by=["view", "age"], **QUICK)
    assert {column: list(groups) for column, groups in scored["subgroups"].items()} == {
        "view": ["LL + PA", "PA"],
        "age": ["5-9", "10-14"],
    }


def test_one_value_is_one_group_however_it_was_typed():
    cells = ["St. Mary's", "St. Mary's", "ST. MARY\u2019S", "1", "1.0", "\uff11", "ER+", "ER-"]
    references = pd.DataFrame({"study_id": range(8), "report": RIGHT, "site": cells})
    groups = mrid.score(references, references, by="site", **QUICK)["subgroups"]["site"]
    sizes = {name: group["cohort"]["count"] for name, group in groups.items()}
    assert sizes == {"1": 3, "ER+": 1, "ER-": 1, "St. Mary's": 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "site"}, "no column named `site`. Give --by one of study_id, patient_id, report, sex, age"),
        ({"by": "age"}, "`age` has 60 different values"),
        ({"by": "note"}, "`note` has values of over 100 characters"),
        ({"by": "Patient ID"}, "use --per-study"),
        ({"by": 3}, "cannot be of the type int"),
        ({"per_study": "old.csv"}, "would overwrite the input"),
        ({"per_study": "scores.xlsx"}, r"name of a \.csv file"),
        ({"latex": "old.csv/table.tex"}, "Cannot write --latex"),
        ({"radeval": "radgraph,crimson"}, "send reports to another host are never run"),
    ],
)
def test_a_bad_option_is_refused_before_any_scoring(options, message, monkeypatch):
    monkeypatch.delattr(Labelers, "labels")
    with pytest.raises(MridError, match=message):
        mrid.score(REFERENCES.assign(age=range(60), note="word " * 30), "old.csv", **options, **QUICK)


def test_systems_are_never_compared_on_different_studies():
    with pytest.raises(MridError, match="system 2 lacks 1 of the study ids in references: 000"):
        mrid.score(REFERENCES, system(15), system(45)[1:], **QUICK)
    with pytest.raises(MridError, match="system 1 and system 2 give a different split"):
        mrid.score(REFERENCES, system(15).assign(split="test"), system(45).assign(split="train"), **QUICK)
    refusing = system(45).assign(refused="")
    refusing.loc[:9, ["report", "refused"]] = "", "a lateral view"
    old = mrid.score(REFERENCES, {"old": system(15), "new": refusing}, **QUICK)["systems"]["old"]
    assert (old["cohort"]["count"], old["cohort"]["refused_predictions"], old["ce_rules"]["f1"]) == (50, 10, 0.1)


def test_one_tables_split_holds_for_every_system():
    splits = ["train"] * 30 + ["test"] * 30
    scored = mrid.score(REFERENCES, system(15).assign(split=splits), system(45), split="test", **QUICK)
    assert [one["ce_rules"]["f1"] for one in scored["systems"].values()] == [0, 0.5]


def test_two_columns_that_could_each_be_the_split_are_refused():
    with pytest.raises(MridError, match="`set` and `partition` could each be the split"):
        mrid.score(REFERENCES.assign(set="test", partition="train"), system(15), **QUICK)


def test_a_system_in_another_language_loses_only_its_own_clinical_scores():
    system(0).assign(report="Sin hallazgos.").to_csv("spanish.csv", index=False)
    result = run("true.csv old.csv new.csv spanish.csv --json")
    assert ["ce_rules" in one for one in json.loads(result.stdout)["systems"].values()] == [True, True, False]
    assert "spanish: Left out ce_rules" in result.stderr


def test_files_of_one_name_are_told_apart():
    Path("other").mkdir()
    system(45).to_csv("other/old.csv", index=False)
    names = [
        list(mrid.score("true.csv", "old.csv", other, **QUICK)["systems"]) for other in ("other/old.csv", "old.csv")
    ]
    assert names == [["old.csv", "other/old.csv"], ["1: old.csv", "2: old.csv"]]


def test_the_table_of_studies_is_readable_stays_text_and_stays_out_of_git():
    subprocess.run(["git", "init", "--quiet"], check=True)
    systems = {"old": system(15), "=new": system(45).replace(WRONG, "=HYPERLINK(1)")}
    scored = mrid.score(REFERENCES.assign(system="Philips"), systems, by="system", per_study="out/rows.csv", **QUICK)
    table = read_table(Path("out/rows.csv"), ["study_id"])
    assert list(table)[:5] == ["study_id", "patient_id", "by_system", "system", "bleu1"]
    shown = ["study_id", "patient_id", "system", "ce_rules_f1", "reference", "prediction"]
    assert table[shown][40:42].to_numpy().tolist() == [
        ["020", "10", "old", "0.0", RIGHT, WRONG],
        ["020", "10", "=new", "1.0", RIGHT, RIGHT],
    ]
    means = table["rouge_l"].astype(float).groupby(table["system"]).mean().to_dict()
    assert means == pytest.approx({name: one["rouge_l"] for name, one in scored["systems"].items()}, abs=1e-4)
    assert '"=' not in Path("out/rows.csv").read_text()
    assert "rows.csv" not in subprocess.check_output(["git", "status", "--porcelain", "-uall"], text=True)


def test_the_latex_has_the_intervals_and_compiles_whatever_the_names(tmp_path):
    sites = [f"[{number % 20}] \u2265 50% & Z\u00fcrich_\u80ba" for number in range(60)]
    systems = {"a_b #1": system(45), r"*\end{table}": system(15), "x" * 5000: system(30)}
    scored = mrid.score(REFERENCES.assign(site=sites), systems, by=["site", "sex"], latex="t.tex", **QUICK)
    latex, loss = Path("t.tex").read_text(), scored["systems"][r"*\end{table}"]["differences"]["ce_rules.f1"]
    assert f"($-${-loss['low']:.3f}, $-${-loss['high']:.3f})" in latex
    assert "60 reports of 30 patients" in latex and r"M & 26 & 13 & a\_b \#1" in latex
    compile_latex(tmp_path / "t.tex")


def test_chexbert_reads_each_report_once():
    read = []

    class CheXbert:
        name = "CheXbert"

        def findings(self, reports):
            read.extend(reports)
            return [{report: "positive"} for report in reports]

    labelers = Labelers(CheXbert())
    assert labelers.findings(["a", "b"])[1] == labelers.findings(["a", "c", "b"])[2] == {"b": "positive"}
    assert read == ["a", "b", "c"]
