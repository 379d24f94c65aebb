"""Evaluates one run: its reports beside their controls, its finding heads, its classifiers and its embeddings."""

from typing import Any

from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.runs.cases import choose_cases
from mrid.evaluation.runs.classifiers import HEADLINE_SETTINGS, ProgressionEvaluation
from mrid.evaluation.runs.embeddings import score_retrieval, score_similarity
from mrid.evaluation.runs.generated_reports import NO_STUDIES, ReportEvaluation
from mrid.evaluation.runs.outputs import RunOutputs
from mrid.evaluation.runs.statistics import RunStatistics
from mrid.evaluation.scorer import Scorer, headline
from mrid.findings.evaluation import HeadEvaluation

HEADLINE_HEAD_SCORES = ("auroc", "came_or_went")
HEADLINE_DRAFT_SCORES = ("change_f1", "ce.f1", "ce_rules.f1")


class RunEvaluation:
    """Scores a run as it is made. `details` and `headline` are aggregates; `scores` and `cases` are patient data."""

    def __init__(self, tables: RunOutputs, split: str, source: str, scorer: Scorer, bootstrap: Bootstrap) -> None:
        reports = ReportEvaluation(tables, split, scorer, bootstrap)
        progression = ProgressionEvaluation(tables.progression, scorer, bootstrap)
        heads = HeadEvaluation(tables.findings, reports.studies, scorer, bootstrap)
        sentences = score_similarity(tables.similarity, bootstrap)
        self.left_out = reports.left_out | heads.left_out | progression.left_out
        if not sentences:
            self.left_out["sentences"] = "the sentence task needs MS-CXR-T's sentence pairs and evaluate.split: test"
        self.details: dict[str, Any] = {
            "split": split,
            "source": source,
            "protocol": scorer.protocol(bootstrap),
            "observations": scorer.observations.model_dump(mode="json"),
            "reports": reports.details,
            "findings": heads.details,
            "progression": progression.details,
            "progression_probes": progression.probes,
            "retrieval": score_retrieval(tables.retrieval, bootstrap),
            "sentences": sentences,
            "left_out": self.left_out,
        }
        labelers = {key: value for key, value in self.details["protocol"].items() if key.endswith("labeler")}
        groups = reports.groups | heads.groups | progression.groups
        setting = {"split": split, **labelers, "lexicon": scorer.labelers.lexicon_digest}
        self.scores = RunStatistics(groups, setting, source)
        self.cases: list[dict[str, Any]] = []
        if task := next((task for task in NO_STUDIES if task in reports.cohorts), None):
            wording = reports.groups[task].statistics["rouge_l"][:, 0]
            self.cases = choose_cases(reports.cohorts[task], wording, scorer, bootstrap.seed)

    @property
    def headline(self) -> dict[str, Any]:
        """Each value becomes a column of `dvc metrics show` and `dvc exp show`, so there are few."""
        reports, progression = self.details["reports"], self.details["progression"]
        values = {"split": self.details["split"], "source": self.details["source"]}
        values |= {task: headline(reports[task]["metrics"]) for task in NO_STUDIES if task in reports}
        if drafts := next((reports[task].get("drafts") for task in NO_STUDIES if task in reports), None):
            values["drafts"] = headline({key: drafts[key] for key in HEADLINE_DRAFT_SCORES if key in drafts})
        heads = self.details["findings"].get("metrics", {})
        if keys := [key for key in HEADLINE_HEAD_SCORES if key in heads]:
            values["findings"] = {key: heads[key]["value"] for key in keys}
        if settings := [setting for setting in HEADLINE_SETTINGS if setting in progression]:
            values["progression"] = {setting: progression[setting]["metrics"]["mean"]["value"] for setting in settings}
        return values
