"""Another modality, from its manifest to a report page and a prediction, with nothing changed but data files."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import mrid
from mrid.evaluation.runs.statistics import STATISTICS_FILE, RunStatistics
from mrid.files import read_json
from mrid.project.settings import preset_params
from mrid.text.labeler import RuleLabeler
from mrid.text.masking import WordMasker, masking_table
from mrid.text.vocabulary import Vocabulary
from mrid.workspace import Workspace
from tests.cohorts import quick_params
from tests.projects import run_stages, stages_from
from tests.use import write_film

RETINA = {
    "changes.json": json.dumps({"improving": ["faded"], "stable": ["quiescent"], "worsening": ["flared"]}),
    "observations.toml": 'clinical = ["drusen", "hard_exudate", "no_finding"]\nprogression = ["hard_exudate"]',
    "findings.toml": '[drusen]\nfinding = ["drusen"]\n[hard_exudate]\nfinding = ["(hard|) exudate"]',
    "views.toml": 'used = ["macula", "disc"]\nrefused = ["blurred"]',
}


def write_lexicon(folder, **replaced):
    folder.mkdir()
    for name, text in RETINA.items():
        (folder / name).write_text(replaced.get(name.partition(".")[0], text))
    return folder


def test_a_retina_project_runs_on_its_own_words_with_every_addition_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lexicon(tmp_path / "retina")
    Path("films").mkdir()
    rows = [
        (f"p{patient}", f"{patient}-{visit}", write_film(Path(f"films/{patient}-{visit}-{index}.png")), view, visit)
        for patient in range(6)
        for visit in range(4)
        for index, view in enumerate(("Macula, blurred", "disc", "PA", "macula" if patient % 2 else "wide"))
    ]
    manifest = pd.DataFrame(rows, columns=["patient_id", "study_id", "image", "view", "day_offset"])
    words = manifest["day_offset"].map(dict(enumerate(("seen", "faded", "quiescent", "flared"))))
    manifest["report"] = "Indication: diabetes.\nFindings: The exudate is " + words + ". No drusen."
    manifest["split"] = manifest["patient_id"].isin(["p0", "p1"]).map({True: "val", False: "train"})
    manifest.to_csv("manifest.csv", index=False)
    additions = {"model.priors": 3}
    additions |= {f"model.{name}": True for name in ("intervals", "prior_report", "indication")}
    additions |= {"data.lexicon": "retina", "finetune.max_steps": 1}
    run_stages(stages_from("source", "report"), quick_params("manifest.csv", additions))

    pairs = pd.read_parquet(Workspace.pairs)
    assert pairs.groupby("patient_id")["image_id"].first().str[-5].tolist() == list("131313")
    assert set(pd.read_parquet(Workspace.timeline)["indication"]) == {"diabetes."}
    labels = pd.read_parquet(Workspace.labels).value_counts(["finding", "direction"]).to_dict()
    assert labels == {("hard_exudate", direction): 6 for direction in ("improving", "stable", "worsening")}
    evaluation = read_json(Workspace.evaluation)
    assert evaluation["reports"]["lrrg"]["controls"]["constant_clinical"]["metrics"]["ce_rules.f1"]["value"] == 1
    assert "ce_rules.uncertain_positive.3.micro.f1" in evaluation["reports"]["lrrg"]["metrics"]
    assert set(evaluation["progression"]["supervised"]["metrics"]) == {"mean", "hard_exudate"}
    assert "Hard exudate" in (Workspace.public_report / "index.html").read_text()
    scores = RunStatistics.from_bytes((Workspace.scores / STATISTICS_FILE).read_bytes())
    assert scores.groups["lrrg"].observations.progression == ("hard_exudate",)

    for folder in ("retina", "data"):
        shutil.rmtree(folder)
    model = mrid.load(Workspace.trained_model)
    assert list(model.classify("films/0-1-1.png", "films/0-0-1.png")) == ["hard_exudate"]
    predicted = model.predict_manifest("manifest.csv")
    assert predicted["image"].tolist() == pairs["image_id"].tolist() and "hard_exudate_stable" in predicted
    assert predicted["hard_exudate_present"].count() == 24


def test_chexbert_with_other_findings_is_refused_at_the_start(tmp_path):
    settings = {"data.lexicon": str(write_lexicon(tmp_path / "retina")), "evaluate.chexbert": "chexbert.pth"}
    with pytest.raises(mrid.MridError, match="CheXbert labels its own 14"):
        run_stages("source", preset_params("smoke", settings))


def test_masking_favours_the_lexicons_change_words(tmp_path):
    text, vocabulary = "the exudate has flared and increased", Vocabulary.read(write_lexicon(tmp_path / "retina"))
    spans, rates = WordMasker(masking_table([text]), vocabulary).rates(text)
    assert (text[slice(*spans[0])], rates[0]) == ("flared", 0.8)
    assert text[slice(*spans[-1])] == "increased" and rates[-1] < 0.8


@pytest.mark.parametrize(
    ("replaced", "message"),
    [
        ({"changes": "{"}, "changes.json is not JSON"),
        ({"changes": '{"improving": ["a"], "stable": ["b"]}'}, "changes.json: worsening: Field required"),
        ({"changes": '{"improving": ["a"], "stable": ["b"], "worsening": ["a"]}'}, "listed twice"),
        ({"changes": '{"improving": ["a("], "stable": ["b"], "worsening": ["c"]}'}, "must be words"),
        ({"observations": 'clinical = ["drusen"]\nprogression = ["scar"]'}, "progression lists .scar., which is not"),
        ({"observations": 'clinical = ["Hard exudate"]\nprogression = []'}, "snake case"),
        ({"findings": '[drusen]\nfinding = ["drusen"]'}, "no words for hard_exudate"),
        ({"views": 'used = ["("]'}, "not a regular expression"),
        ({"views": 'used = ["a", "b", "c", "d"]'}, "one to three"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, replaced, message):
    with pytest.raises(mrid.MridError, match=message):
        RuleLabeler(write_lexicon(tmp_path / "retina", **replaced))
