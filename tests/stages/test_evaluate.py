"""The evaluate and report stages, on runs small enough to score by hand."""

import csv
import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import yaml
from dvc.compare import show_metrics
from PIL import Image

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.metrics import all_scores
from mrid.evaluation.metrics.radeval import RADEVAL
from mrid.evaluation.published import COLUMNS
from mrid.evaluation.report.meanings import LOSSES, TERMS
from mrid.evaluation.report.render import Aggregates, write_public
from mrid.evaluation.runs.classifiers import HEADLINE_SETTINGS
from mrid.evaluation.runs.comparison import RunComparison
from mrid.evaluation.runs.generated_reports import COHORTS
from mrid.evaluation.runs.run_evaluation import RunEvaluation
from mrid.evaluation.runs.statistics import STATISTICS_FILE, RunStatistics
from mrid.files import read_json, write_json, write_parquet
from mrid.findings.metrics import HEAD_SCORES
from mrid.images.pack import pack_images
from mrid.inference.cohort import FINDING_COLUMNS
from mrid.params.schema import EvaluateParams
from mrid.sources.cohort.accounts import describe_cohort
from mrid.sources.cohort.pairs import find_doubts
from mrid.tables.frames import empty_table
from mrid.text.vocabulary import DIRECTIONS, OPPOSITE
from mrid.workspace import Workspace
from tests import projects
from tests.evaluation.rules import shared_rules  # noqa: F401
from tests.settings import all_params

PARAMS = all_params(evaluate=EvaluateParams(meteor=False, resamples=200))
SAYS = {
    "improving": "The edema has improved.",
    "stable": "The edema is unchanged.",
    "worsening": "The edema has worsened.",
}
MARKUP = 'Quokka <script>alert("x")</script> & <img src=x> {{ 7 * 7 }}.'
LABEL_COLUMNS = ["setting", "patient_id", "study_id", "image_id", "prior_image_id", "finding", "direction", "origin"]


def studies(patients, priors):
    """Three training patients, then `patients` in val. Each has a first study, and a second if `priors`."""
    rows = []
    for number in range(3 + patients):
        for visit in range(1 + priors):
            direction = DIRECTIONS[number % 3] if visit else None
            rows.append(
                {
                    "patient_id": f"patient-{number}",
                    "study_id": f"study-{number}-{visit}",
                    "image_id": f"image-{number}-{visit}",
                    "prior_study_id": f"study-{number}-0" if visit else None,
                    "prior_image_id": f"image-{number}-0" if visit else None,
                    "gap_days": 2.0 if visit else np.nan,
                    "split": "train" if number < 3 else "val",
                    "direction": direction,
                    "text": f"{SAYS.get(direction, 'Mild edema.')} {MARKUP}",
                }
            )
    return pd.DataFrame(rows).astype({"prior_study_id": "str", "prior_image_id": "str"})


def write_inputs(table, source):
    for image_id in table["image_id"]:
        Image.linear_gradient("L").save(f"{image_id}.png")
    files = {image_id: Workspace.here().project / f"{image_id}.png" for image_id in table["image_id"]}
    pack_images(files, Workspace.images, 16, max_unreadable=0, workers=1, resume_folder=Workspace.here().state("pack"))
    pairs, reports = table.drop(columns=["direction", "text"]), table[["study_id", "text"]]
    write_parquet(Workspace.pairs, pairs)
    write_parquet(Workspace.reports, reports)
    images = pairs[["patient_id", "study_id", "image_id", "split"]].assign(view="pa", downloaded=True)
    images, contradicted = images.assign(time=pairs["gap_days"].fillna(0)), empty_table(["image_id", "reason"])
    cohort = describe_cohort(
        images, list(files), reports, pairs, contradicted, find_doubts(images, list(files), reports)
    )
    write_json(Workspace.cohort, {"source": source, **cohort})
    balance = {"before": dict.fromkeys(DIRECTIONS, 1), "after": dict.fromkeys(DIRECTIONS, 2)}
    candidates = 3 if pairs["prior_study_id"].count() else 0
    summary = {"backend": "rules", "candidates": candidates, "accepted": candidates, "rejected": {}, "balance": balance}
    write_json(Workspace.reversal_summary, summary)
    Workspace.curves.mkdir()
    (Workspace.curves / "encoder.csv").write_text("step,loss,presence,side\n1,3,2,1\n2,2,1,1\n")
    for number, rows in enumerate(["", "1,2.5,2.5,\n", "", "1,2,2,\n2,1,1,1.5,4,0.1\n"], start=1):
        (Workspace.curves / f"stage{number}.csv").write_text(f"step,loss,rg,val_rg,val_rg_guess,val_rg_margin\n{rows}")


def write_run(patients=9, priors=True, source="manifest", answer=lambda text: text, state_findings=()):
    """A model that answers `answer(reference)`, and whose controls behave as a perfect model's would."""
    table = studies(patients, priors)
    write_inputs(table, source)
    write_json(Workspace.trained_model / "config.json", {"network": {"state_findings": state_findings}})
    val = table[table["split"] == "val"]
    paired = val.dropna(subset="prior_study_id")
    tasks = pd.concat([paired.assign(task="lrrg"), val.assign(task="rrg")]).rename(columns={"text": "reference"})
    tasks["prediction"] = [answer(text) for text in tasks["reference"]]
    tasks["truncated"] = tasks["study_id"] == "study-3-0"
    write_parquet(Workspace.predictions, tasks[["task", "study_id", "reference", "prediction", "truncated"]])
    heads = val.assign(finding="edema", probability=0.9, threshold=0.5, stated_direction=val["direction"])
    heads = heads.assign(**{way: (val["direction"] == way).where(val["direction"].notna()) * 1.0 for way in DIRECTIONS})
    write_parquet(Workspace.findings, heads[FINDING_COLUMNS].iloc[: None if priors else 0])

    truths = paired["direction"].tolist()
    answers = {"same_image": ["stable"] * len(truths), "swapped": [OPPOSITE[truth] for truth in truths]}
    if patients > 1:
        answers["wrong_prior"] = ["worsening"] * len(truths)
    controls = [paired.assign(control=name, prediction=[SAYS[way] for way in ways]) for name, ways in answers.items()]
    write_parquet(Workspace.controls, pd.concat(controls)[["control", "study_id", "prediction"]])
    settings = [
        paired.assign(setting=name, finding="edema", origin="rule_labeler")[LABEL_COLUMNS].assign(
            **{direction: [float(way == direction) for way in ways] for direction in DIRECTIONS}
        )
        for name, ways in {"zero_shot": truths, "heads": truths, **answers}.items()
    ]
    write_parquet(Workspace.progression, pd.concat(settings))
    write_parquet(Workspace.similarity, pd.DataFrame(columns=["category", "subset", "similarity"]))
    write_parquet(Workspace.retrieval, val[["patient_id"]].assign(report=range(len(val)), recalled=1.0, guess=0.25))
    write_parquet(Workspace.published_predictions, pd.DataFrame(columns=[*COLUMNS, "prediction"]))
    write_json(Workspace.published / "dropped.json", {})


def run_stages():
    projects.run_stages("evaluate report", PARAMS)
    return read_json(Workspace.metrics), read_json(Workspace.evaluation)


def page(folder):
    return (folder / "index.html").read_text()


def section(name, folder):
    return page(folder).partition(f'<section id="{name}">')[2].partition("</section>")[0]


def table_rows(name):
    return list(csv.DictReader((Workspace.public_report / f"{name}.csv").read_text().splitlines()))


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def _empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("DVC_ROOT", raising=False)
        write_run()
        run_stages()
    return folder


@pytest.fixture
def perfect(finished, _empty_project, monkeypatch):
    monkeypatch.chdir(finished)
    return read_json(Workspace.metrics), read_json(Workspace.evaluation)


def test_the_headline_has_the_public_names(perfect):
    metrics, _ = perfect
    one = pytest.approx(1)
    task = dict.fromkeys(["bleu1", "bleu4", "rouge_l", "change_f1", "sided_f1"], one)
    task["ce_rules"] = {"precision": 1, "recall": 1, "f1": 1}
    progression = {"zero_shot": 1, "wrong_prior": pytest.approx(1 / 3), "heads": 1}
    assert metrics == {"split": "val", "source": "manifest", "lrrg": task, "rrg": task, "progression": progression}


def test_dvc_metrics_show_is_at_most_800_characters_wide_with_every_score_present(request, capsys):
    stages = yaml.safe_load((request.config.rootpath / Workspace.pipeline).read_text())["stages"]
    declared = [file for stage in stages.values() for entry in stage.get("metrics", ()) for file in entry]
    assert declared == [Workspace.metrics.as_posix()]
    keys = {*all_scores(), *HEAD_SCORES, "mean"} - RADEVAL.scores.keys()  # Only `mrid score` has RadEval's.
    scored = {"metrics": {key: {"value": 0.123456789} for key in keys}}
    run = RunEvaluation.__new__(RunEvaluation)
    run.details = {"split": "test", "source": "manifest", "reports": dict.fromkeys(COHORTS, scored), "findings": scored}
    run.details["progression"] = dict.fromkeys(HEADLINE_SETTINGS, scored)
    show_metrics({"": {"data": {str(Workspace.metrics): {"data": run.headline}}}}, precision=5, round_digits=True)
    header, row = capsys.readouterr().out.splitlines()
    assert {"lrrg.ce.f1", "rrg.ce_rules.f1", "lrrg.meteor", "findings.auroc"} <= set(header.split())
    assert max(len(header), len(row)) <= 800


def test_controls_and_probes_have_the_values_worked_out_by_hand():
    write_run(patients=12)
    _, details = run_stages()
    lrrg = details["reports"]["lrrg"]
    change_f1 = {name: control["metrics"]["change_f1"]["value"] for name, control in lrrg["controls"].items()}
    assert change_f1["copied_prior"] == 0
    assert change_f1["constant_change"] == change_f1["wrong_prior"] == pytest.approx(1 / 3)
    lead = lrrg["controls"]["wrong_prior"]["model_minus_control"]["change_f1"]
    assert 0 < lead["low"] < lead["value"] == pytest.approx(2 / 3)
    assert lrrg["distinct"]["model"] == 3 / 12
    for probes in (lrrg["probes"], details["progression_probes"]):
        values = {name: estimate["value"] for name, estimate in probes.items()}
        assert values == {"true_prior_stable": pytest.approx(1 / 3), "same_image_stable": 1, "swapped_flipped": 1}
    gain = details["progression"]["wrong_prior"]["model_minus_control"]["mean"]
    assert 0 < gain["low"] <= gain["value"] == pytest.approx(2 / 3)
    assert details["progression"]["swapped"]["metrics"]["mean"]["value"] == 1


def test_the_heads_are_scored_and_truncated_reports_are_counted(perfect):
    _, details = perfect
    heads = details["findings"]["metrics"]
    assert [heads[key]["value"] for key in ("ece", "direction_accuracy", "states_kept")] == [0.1, 1, 1]
    assert "findings.auroc" in details["left_out"]
    assert [details["reports"][task]["truncated"] for task in ("lrrg", "rrg")] == [0, 1]


def test_the_protocol_and_what_was_left_out_are_recorded(perfect):
    _, details = perfect
    lrrg, rrg = (details["reports"][task]["cohort"] for task in ("lrrg", "rrg"))
    assert (lrrg["count"], rrg["count"], lrrg["patients"]) == (9, 18, 9)
    assert lrrg["id_hash"] != rrg["id_hash"]
    assert details["protocol"]["finding_labeler"] == "rules"
    assert "patients, 200 resamples" in details["protocol"]["intervals"]
    assert {"meteor", "sentences", "progression.few_shot", "progression.supervised"} <= details["left_out"].keys()


def test_nothing_that_is_committed_holds_text_images_or_ids(perfect):
    patient_data = re.compile(r"quokka|edema has|(?:patient|study|image)-\d|data:image|<img|<image", re.IGNORECASE)
    committed = [path for path in Workspace.metrics.parent.rglob("*.*") if Workspace.private_report not in path.parents]
    assert {path.name for path in committed} >= {"metrics.json", "evaluation.json", "index.html", "table2.tex"}
    assert [path.name for path in committed if patient_data.search(path.read_text())] == []
    assert {"Quokka", "study-3", "data:image"} <= set(patient_data.findall(page(Workspace.private_report)))


def test_the_private_page_is_self_contained_and_report_text_stays_text(perfect):
    elements = Elements(page(Workspace.private_report))
    assert elements.text.count(MARKUP) == 2 * 9
    assert "script" not in dict(elements.tags)
    links = [attributes[key] for _, attributes in elements.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith(("#", "data:image/jpeg")) for link in links)
    assert sum(tag == "img" for tag, _ in elements.tags) == 2 * 9
    assert "holds patients' images" in elements.text


def test_every_abbreviation_is_explained_and_every_table_counts_its_patients(perfect):
    body = page(Workspace.public_report).partition("<body>")[2]
    explained = " ".join([*TERMS, *(loss.name for loss in LOSSES.values()), "LaTeX"])
    capitals = re.compile(r"\b\w*[A-Z]\w*[A-Z\d]\w*")
    used = set(capitals.findall(re.sub(r"<[^>]*>", " ", body.partition('<section id="terms">')[0])))
    assert used >= {"LRRG", "RG", "F1", "BLEU"}
    assert used <= set(capitals.findall(explained))
    tables = re.findall(r"<table.*?</table>", body, re.DOTALL)
    assert len(tables) > 20
    assert [table for table in tables if not re.search(r"\d patients?\b", table)] == []


def test_the_page_draws_each_stages_losses_and_accounts_for_every_study(perfect):
    training = section("training", Workspace.public_report)
    assert re.findall(r"<h3>(.*?)</h3>", training)[:2] == ["Image encoder", "Stage 1"]
    drawn = re.findall(r"<figcaption><b>(.*?)</b>", training)
    assert drawn == ["Total", "Presence", "Side", "Report generation (RG)", "Report generation (RG)"]
    assert training.count("<circle") == training.count('class="guess"') == 1
    assert "It learned: on the validation split, its loss ends at 1.50, against 4.00" in training
    flow = " ".join(Elements(section("data", Workspace.public_report)).text.split())
    assert "24 studies of 12 patients" in flow
    assert "Validation split, scored here 18 studies of 9 patients 9 with a prior" in flow


def test_an_evaluation_with_no_training_of_a_cohort_made_from_labels_says_so(perfect, tmp_path):
    cohort = read_json(Workspace.cohort) | {
        "from_labels": True,
        "excluded_studies": {"no_frontal_view": 7, "new_cause": 2},
    }
    write_public(tmp_path, Aggregates(perfect[1], cohort, reversal={}, curves={}))
    assert "#training" not in page(tmp_path)
    assert "therefore mean little" in section("summary", tmp_path)
    assert "made from labels" in (tmp_path / "table2.tex").read_text()
    assert "BLEU" not in section("summary", tmp_path)
    flow = " ".join(Elements(section("data", tmp_path).replace("<", " <")).text.split())
    assert "9 studies left out 7 No film is known to be taken from the front 2 New cause" in flow


def test_the_tables_set_only_test_figures_beside_the_papers_rows():
    write_run(patients=12)
    _, details = run_stages()
    methods = {row["method"] for row in table_rows("table2") + table_rows("table3")}
    assert methods == {"This run", "This run (CE by rules)"} and "0.519" not in page(Workspace.public_report)
    write_json(Workspace.evaluation, details | {"split": "test"})
    projects.run_stages("report", PARAMS)
    rows = {(row["setting"], row["method"]): row for row in table_rows("table2") + table_rows("table3")}
    paper, ours = rows["LRRG", "MRID"], rows["LRRG", "This run (CE by rules)"]
    assert (paper["f1"], paper["f1_low"], paper["data"]) == ("0.519", "", "Longitudinal-MIMIC (paper)")
    assert (ours["bleu4"], ours["f1"], ours["f1_low"], ours["meteor"]) == ("1.000", "1.000", "1.000", "")
    assert (rows["Zero-shot", "MRID"]["mean"], rows["Zero-shot", "This run"]["edema"]) == ("55.3", "100.0")
    latex = (Workspace.public_report / "table3.tex").read_text()
    assert r"macro-accuracy in \%" in latex
    assert r" & MRID & MS-CXR-T (paper) & 67.3 & 67.8 & 63.9 & 62.3 & 67.7 & 65.8 \\" in latex
    assert re.search(
        r"This run .* 12 patients.* 100.0 \\\\\n.* 95\\% interval over patients .* \(100.0, 100.0\)", latex
    )


def test_the_same_predictions_under_two_lexicons_are_not_compared():
    def evaluated():
        projects.run_stages("evaluate", PARAMS)
        return RunStatistics.from_bytes((Workspace.scores / STATISTICS_FILE).read_bytes())

    write_run()
    Workspace.lexicon.mkdir(parents=True)
    (Workspace.lexicon / "findings.toml").write_text('[edema]\nfinding = ["boggy lungs"]')
    first = evaluated()
    assert RunComparison(first, evaluated(), Bootstrap(10, 0)).as_json()["groups"]
    (Workspace.lexicon / "findings.toml").write_text('[edema]\nfinding = ["wet lungs"]')
    with pytest.raises(MridError, match="differ in lexicon"):
        RunComparison(first, evaluated(), Bootstrap(10, 0))


def test_a_cases_heat_maps_are_on_the_private_page_alone():
    write_run()
    Workspace.explanations.mkdir()
    Image.linear_gradient("L").save(Workspace.explanations / "2.jpg")
    run_stages()
    shown = section("heat-maps", Workspace.private_report)
    assert re.findall(r"Study ([\w-]+)", shown) == [read_json(Workspace.scores / "cases.json")[2]["study_id"]]
    assert shown.count('<img src="data:image/jpeg') == 1
    assert "heat-maps" not in page(Workspace.public_report)


def test_a_model_that_says_the_opposite_has_good_bleu_and_is_caught():
    write_run(source="phantom", answer=lambda text: text.replace("improved", "worsened"))
    metrics, details = run_stages()
    assert metrics["lrrg"]["bleu1"] > 0.9
    assert metrics["lrrg"]["ce_rules"]["f1"] == 1
    assert metrics["lrrg"]["change_f1"] == pytest.approx(2 / 3)
    assert details["reports"]["lrrg"]["metrics"]["reversal_rate"]["value"] == 0.5
    assert page(Workspace.private_report).count('<mark class="reversed">The edema has worsened.</mark>') == 3
    for path in [*Workspace.public_report.iterdir(), *Workspace.private_report.iterdir()]:
        assert "Phantom" in path.read_text(), path


def test_without_priors_or_labels_only_rrg_is_scored(capsys):
    write_run(priors=False, source="openi")
    metrics, details = run_stages()
    assert metrics.keys() == {"split", "source", "rrg"}
    assert "change_f1" not in metrics["rrg"]
    assert {"lrrg", "findings", "progression", "rrg.change_f1"} <= details["left_out"].keys()
    assert "Left out lrrg: no study of this split has a prior." in capsys.readouterr().err
    assert page(Workspace.private_report).count("<img") == 9
    assert "the model has no finding heads" in section("calibration", Workspace.public_report)


def test_one_patient_and_empty_predictions_score_zero_without_intervals():
    write_run(patients=1, answer=lambda _: "")
    metrics, details = run_stages()
    assert details["reports"]["lrrg"]["metrics"]["change_f1"] == {"value": 0, "low": None, "high": None}
    assert "progression" not in metrics
    assert details["left_out"]["progression.edema"] == "none of its 1 labels is stable or worsening"
    assert "lrrg.wrong_prior" in details["left_out"]
    assert "(empty)" in page(Workspace.private_report)


def test_a_split_without_studies_is_reported_as_such():
    write_run(patients=0)
    metrics, details = run_stages()
    assert metrics == {"split": "val", "source": "manifest"}
    assert {"lrrg", "rrg"} <= details["left_out"].keys()


def test_published_cohorts_and_the_sentence_task_are_scored_when_present():
    write_run(source="mimic")
    cohorts = ["r2gen", "r2gen", "longitudinal_mimic"]
    rows = [(name, "p", "s", f"i{at}", None, "Mild edema.", "Mild edema.") for at, name in enumerate(cohorts)]
    write_parquet(Workspace.published_predictions, pd.DataFrame(rows, columns=[*COLUMNS, "prediction"]))
    write_json(Workspace.published / "dropped.json", {"r2gen": 1})
    sentences = {"category": ["paraphrase", "contradiction"] * 10, "subset": "Swaps", "similarity": [0.9, 0.1] * 10}
    write_parquet(Workspace.similarity, pd.DataFrame(sentences))
    _, details = run_stages()
    assert details["sentences"]["Swaps"]["metrics"]["roc_auc"]["value"] == 1
    assert {row["data"] for row in table_rows("table2")} >= {
        "MIMIC-CXR, published cohort (val, n=2, 1 patient, 1 unreadable left out)",
        "Longitudinal-MIMIC, published cohort (val, n=1, 1 patient)",
    }


@pytest.mark.parametrize("damage", [lambda rows: rows[1:], lambda rows: pd.concat([rows, rows[:1]])])
def test_a_lost_or_repeated_prediction_stops_the_stage(damage):
    write_run(patients=2)
    write_parquet(Workspace.predictions, damage(pd.read_parquet(Workspace.predictions)))
    with pytest.raises(MridError, match="lrrg reports do not cover each study once"):
        projects.run_stages("evaluate", PARAMS)


@pytest.mark.slow
def test_the_stages_import_without_torch_and_another_process_writes_the_same_files(perfect, request):
    outputs = [Workspace.evaluation, Workspace.scores / "statistics.parquet", Workspace.private_report / "index.html"]
    before = [path.read_bytes() for path in outputs]
    script = f"""
import sys
sys.path[:0] = {json.dumps([str(request.config.rootpath / folder) for folder in ("pipeline", ".")])}
from mrid.params.schema import Params
from tests.projects import STAGES, run_stages, runner
names = "published_cohorts evaluate report"
assert all(runner._script(STAGES[name]) for name in names.split()) and "torch" not in sys.modules
run_stages(names, Params.model_validate_json({PARAMS.model_dump_json()!r}))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert [path.read_bytes() for path in outputs] == before


def test_a_run_in_another_language_is_scored_on_its_wording_alone():
    write_run()
    spanish = "Gran derrame en el lado derecho."
    write_parquet(
        Workspace.predictions, pd.read_parquet(Workspace.predictions).assign(reference=spanish, prediction=spanish)
    )
    metrics, evaluation = run_stages()
    assert set(metrics["lrrg"]) == {"bleu1", "bleu4", "rouge_l"}
    assert "not in English" in evaluation["left_out"]["ce_rules"]
    assert "not in English" in page(Workspace.public_report)


@pytest.mark.parametrize("state_findings", [(), ("edema",)])
def test_state_tokens_are_named_wherever_a_score_is_set_beside_the_papers(state_findings):
    write_run(state_findings=state_findings)
    assert run_stages()[1]["state_tokens"] == bool(state_findings)
    for name in ("table2.csv", "table3.csv", "table3.tex"):
        assert ("This run (state tokens" in (Workspace.public_report / name).read_text()) == bool(state_findings)
    assert ("has no zero-shot score" in page(Workspace.public_report)) == bool(state_findings)


def test_drafts_are_scored_if_reports_were_edited_and_one_film_has_no_change_f1_of_0():
    write_run()
    written = pd.read_parquet(Workspace.predictions)
    written["prediction"] = written["prediction"].where(written["task"] == "lrrg", "Mild edema.")
    write_parquet(Workspace.predictions, written.assign(draft=written["prediction"]))
    metrics, details = run_stages()
    assert "drafts" not in metrics and "change_f1" not in metrics["rrg"]
    assert "sided_change_f1" not in details["reports"]["rrg"]["metrics"]
    assert "could only be 0" in details["left_out"]["rrg.change_f1"]
    write_parquet(Workspace.predictions, written.assign(draft=SAYS["stable"]))
    metrics, details = run_stages()
    assert metrics["drafts"] == {"change_f1": pytest.approx(1 / 3), "ce_rules": {"f1": 1}}
    assert metrics["lrrg"]["change_f1"] == 1 and "drafts" not in details["reports"]["lrrg"]["controls"]
    assert "own drafts" in section("reports", Workspace.public_report)


def test_the_final_models_retrieval_stands_beside_a_guess(perfect):
    scores = {key: estimate["value"] for key, estimate in perfect[1]["retrieval"]["metrics"].items()}
    assert scores == {"recall_at_10": 1, "guess": 0.25, "gain": 0.75}
    assert "Recall at 10" in section("retrieval", Workspace.public_report)
