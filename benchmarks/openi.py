"""The `openi` preset on Open-i, scored by the rule labeler and against the MeSH terms that its indexers gave."""

import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from benchmarks.projects import REAL_DATA, finished_project
from mrid.console import say
from mrid.evaluation.metrics.clinical_efficacy import present
from mrid.files import read_json
from mrid.sources.openi import REPORTS_ARCHIVE
from mrid.text.labeler import RuleLabeler
from mrid.workspace import Workspace

OPENI = REAL_DATA / "openi"
# The headings that mean just what one of the 14 findings does.
MESH_HEADINGS = {
    "cardiomegaly": "cardiomegaly",
    "pulmonary atelectasis": "atelectasis",
    "pleural effusion": "pleural_effusion",
    "pulmonary edema": "edema",
    "pneumonia": "pneumonia",
    "consolidation": "consolidation",
    "pneumothorax": "pneumothorax",
    "fractures, bone": "fracture",
}


def run() -> dict[str, float]:
    if not (OPENI / REPORTS_ARCHIVE).is_file():
        say(f"Skipped Open-i: {REPORTS_ARCHIVE} is not in {OPENI}.")
        return {}
    with finished_project("--preset=openi", "--data", str(OPENI)) as (project, cost):
        return {f"openi_{name}": value for name, value in (cost | measure(project)).items()}


def measure(project: Path) -> dict[str, float]:
    scored = read_json(project / Workspace.metrics)
    written = pd.read_parquet(project / Workspace.predictions).query("task == 'rrg'").set_index("study_id")
    indexed = {study: terms for study, terms in _mesh_findings() if study in written.index}
    return {
        "clinical_f1": scored["rrg"]["ce_rules"]["f1"],
        "edited_share": float((written["prediction"] != written["draft"]).mean()),
        "plain_sentence_share": float((written["plain_sentences"] > 0).mean()),
        **{f"mesh_f1_{name}": _f1(written[name], indexed) for name in ("prediction", "draft", "reference")},
        "mesh_f1_best_constant": max(
            _f1(pd.Series(f"There is {name.replace('_', ' ')}.", list(indexed)), indexed)
            for name in MESH_HEADINGS.values()
        ),
    }


def _f1(reports: pd.Series, indexed: Mapping[str, set[str]]) -> float:
    """Micro, over the eight findings. Calling a film normal earns nothing here."""
    labels = RuleLabeler().label_many(reports[list(indexed)])
    stated = [present(one.findings) & set(MESH_HEADINGS.values()) for one in labels]
    agreed = sum(len(said & true) for said, true in zip(stated, indexed.values(), strict=True))
    return 2 * agreed / sum(map(len, [*stated, *indexed.values()]))


def _mesh_findings() -> Iterator[tuple[str, set[str]]]:
    with tarfile.open(OPENI / REPORTS_ARCHIVE) as archive:
        for member in archive:
            if member.name.endswith(".xml") and (file := archive.extractfile(member)):
                terms = {
                    (one.text or "").split("/")[0].strip().lower() for one in ElementTree.parse(file).iter("major")
                }
                if "no indexing" not in terms:
                    yield f"CXR{Path(member.name).stem}", {MESH_HEADINGS[term] for term in terms & set(MESH_HEADINGS)}
