"""A run's reports, scored beside their controls. A model has learned something only where it beats them."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, Statistics, estimates
from mrid.evaluation.metrics.change_f1 import flipped_counts, stable_counts, stated_confusion
from mrid.evaluation.metrics.clinical_efficacy import present
from mrid.evaluation.metrics.metric import clean
from mrid.evaluation.results import Results, Scored, ScoredReports, paired_results, unordered_hash
from mrid.evaluation.runs.outputs import NO_OTHER_PATIENT, RunOutputs
from mrid.evaluation.scorer import OUR_SECTIONS, Scorer, distinct_share

MODEL, DRAFTS, CONTROL = "model", "drafts", "control"
COHORTS = {
    "lrrg": "studies with a frontal image, report text and an earlier frontal image of that patient",
    "rrg": "studies with a frontal image and report text; one image each",
    "r2gen": "every image in R2Gen's annotation.json, lateral ones included",
    "longitudinal_mimic": "consecutive studies in R2Gen's annotation.json by date: a study's first image, "
    "the previous one's last",
}
TRAINING_REPORTS_CONSIDERED = 1000
FROM_ONE_FILM = ("rrg", "r2gen")
NO_CHANGE_STATED = "no report from one film states a change, so it could only be 0"
NO_STUDIES = {"lrrg": "no study of this split has a prior", "rrg": "this split has no study with an image and text"}


class ReportEvaluation:
    def __init__(self, tables: RunOutputs, split: str, scorer: Scorer, bootstrap: Bootstrap) -> None:
        self._tables, self._scorer, self._bootstrap = tables, scorer, bootstrap
        self._texts = tables.reports.dropna(subset="text").set_index("study_id")["text"]
        self.cohorts = self._gather_cohorts(split)
        self.groups: dict[str, Scored] = {}
        self.left_out = {task: reason for task, reason in NO_STUDIES.items() if task not in self.cohorts}
        self.details = self._score_reports()

    @property
    def studies(self) -> pd.DataFrame:
        """Each study once, with the report that was written with its prior if it has one."""
        tasks = [self.cohorts[task] for task in NO_STUDIES if task in self.cohorts]
        return pd.concat(tasks).drop_duplicates("study_id") if tasks else pd.DataFrame()

    def _gather_cohorts(self, split: str) -> dict[str, pd.DataFrame]:
        """Each cohort's rows in the order of their `id`, once it is sure that every study has one prediction."""
        pairs, predictions, published = self._tables.pairs, self._tables.predictions, self._tables.published
        studies = pairs[pairs["split"] == split].assign(id=lambda rows: rows["study_id"])
        cohorts = {}
        for task, rows in (("lrrg", studies.dropna(subset="prior_image_id")), ("rrg", studies)):
            written = _one_per_study(predictions[predictions["task"] == task], rows["study_id"], task)
            answers = written.filter(["reference", "prediction", "draft", "truncated"])
            cohorts[task] = rows.assign(**{column: values.tolist() for column, values in answers.items()})
        # No prior is shown to the model in RRG, so none is shown beside its cases.
        cohorts["rrg"] = cohorts["rrg"].assign(prior_image_id=None)
        for name, rows in published.groupby("cohort"):
            cohorts[str(name)] = rows.assign(id=rows["image_id"])
        return {name: cohorts[name].sort_values("id") for name in COHORTS if len(cohorts.get(name, ()))}

    def _score_reports(self) -> dict[str, Any]:
        systems = {name: self._systems(name, rows) for name, rows in self.cohorts.items()}
        statistics = self._scorer.measure(
            {
                f"{name}/{system}": list(zip(rows["reference"], predictions, strict=True))
                for name, rows in self.cohorts.items()
                for system, predictions in systems[name].items()
            }
        )
        self.left_out |= self._scorer.left_out
        return {
            name: self._describe_reports(name, written, {system: statistics[f"{name}/{system}"] for system in written})
            for name, written in systems.items()
        }

    def _systems(self, name: str, rows: pd.DataFrame) -> dict[str, list[str]]:
        """The model's reports for a cohort, its drafts if any were edited, and each control's reports."""
        systems = {MODEL: rows["prediction"].tolist()}
        if "draft" in rows and self._tables.predictions["draft"].ne(self._tables.predictions["prediction"]).any():
            systems[DRAFTS] = rows["draft"].tolist()
        if name in NO_STUDIES:
            systems |= {kind: [report] * len(rows) for kind, report in self._constants(name).items()}
        if name == "rrg" and len(rows) > 1:
            systems["shuffled"] = shuffled(systems[MODEL], self._bootstrap.seed)
        if name == "lrrg":
            systems["copied_prior"] = self._texts.reindex(rows["prior_study_id"]).fillna("").tolist()
            if wrong_prior := self._control("wrong_prior", NO_OTHER_PATIENT):
                systems["wrong_prior"] = wrong_prior
        return systems

    def _constants(self, task: str) -> dict[str, str]:
        """Chosen among training studies like the task's own, which makes them harder to beat."""
        training = self._tables.pairs[self._tables.pairs["split"] == self._tables.constants_from]
        if task == "lrrg":
            training = training.dropna(subset="prior_image_id")
        if training.empty:
            self.left_out[f"{task}.constant"] = "there is no training report to choose it from"
        reports = self._texts.loc[training["study_id"]].sort_index().tolist()
        constants = constant_reports(reports, self._scorer, self._bootstrap.seed)
        return {kind: report for kind, report in constants.items() if task == "lrrg" or kind != "constant_change"}

    def _control(self, control: str, reason_if_absent: str = "no reports were generated for it") -> list[str]:
        rows = self._tables.controls[self._tables.controls["control"] == control]
        if rows.empty:
            self.left_out[f"lrrg.{control}"] = reason_if_absent
            return []
        return _one_per_study(rows, self.cohorts["lrrg"]["study_id"], control)["prediction"].tolist()

    def _describe_reports(
        self, name: str, systems: dict[str, list[str]], statistics: dict[str, Statistics]
    ) -> dict[str, Any]:
        rows = self.cohorts[name]
        ids, patient_ids = rows["id"].tolist(), rows["patient_id"].tolist()
        reasons = {}
        if name in FROM_ONE_FILM and "changes" in statistics[MODEL] and not any(self._scorer.changes(systems[MODEL])):
            reasons = dict.fromkeys(("change_f1", "sided_change_f1"), NO_CHANGE_STATED)
            for measured in statistics.values():
                del measured["changes"]
                measured["sides.changes"] = np.zeros_like(measured["sides.changes"])
        # With the labels in the hash, runs from before and after an edit to the rules are not compared.
        references = rows["reference"].tolist()
        truths = [
            unordered_hash([reference, *map(str, (*labels.findings.items(), *labels.sides.items(), *labels.changes))])
            for reference, labels in zip(references, self._scorer.labelers.labels(references), strict=True)
        ]
        self.groups[name] = model = ScoredReports(
            ids, patient_ids, truths, statistics[MODEL], self._scorer.observations
        )
        self.left_out |= {f"{name}.{key}": why for key, why in (model.undefined(self._bootstrap) | reasons).items()}
        controls = {control: self._beside_model(name, statistics[control]) for control in list(systems)[1:]}
        drafts = {DRAFTS: controls.pop(DRAFTS)["metrics"]} if DRAFTS in controls else {}
        described: dict[str, Any] = {
            "cohort": {"rule": COHORTS[name], "sections": OUR_SECTIONS, **model.cohort()},
            "metrics": estimates(model.draws(self._bootstrap)),
            "change_confusion": stated_confusion(model.statistics),
            "distinct": {MODEL: distinct_share(systems[MODEL]), "references": distinct_share(rows["reference"])},
            "controls": controls,
            **drafts,
        }
        if "truncated" in rows:
            described["truncated"] = int(rows["truncated"].sum())
        if name not in NO_STUDIES:
            described["cohort"]["unreadable"] = self._tables.published_dropped.get(name, 0)
        if name == "lrrg":
            controls["copied_prior"]["priors_without_text"] = systems["copied_prior"].count("")
            described["probes"] = (
                self._probe_reports(systems[MODEL], patient_ids) if "changes" in model.statistics else {}
            )
        return described

    def _beside_model(self, name: str, statistics: Statistics) -> dict[str, Any]:
        """A control's scores and the model's lead, without the many averages that only the model's JSON has."""
        model = self.groups[name]
        systems = {CONTROL: {name: replace(model, statistics=statistics)}, MODEL: {name: model}}
        results = Results(row for row in paired_results(systems, self._bootstrap) if row.score)
        return {"metrics": results.estimates(CONTROL, name), "model_minus_control": results.differences(MODEL, name)}

    def _probe_reports(self, predictions: list[str], patient_ids: list[str]) -> dict[str, Any]:
        """An image compared with itself should be stable, and a swapped pair should change the other way."""
        forward = self._scorer.changes(predictions)
        counts = {"true_prior_stable": [stable_counts(changes) for changes in forward]}
        if same_image := self._control("same_image"):
            counts["same_image_stable"] = [stable_counts(changes) for changes in self._scorer.changes(same_image)]
        if swapped := self._control("swapped"):
            counts["swapped_flipped"] = list(map(flipped_counts, forward, self._scorer.changes(swapped)))
        probes = estimates({key: self._bootstrap.share(np.array(rows), patient_ids) for key, rows in counts.items()})
        self.left_out |= {f"lrrg.{key}": "the reports state no such change" for key in counts if key not in probes}
        return probes


def _one_per_study(rows: pd.DataFrame, study_ids: Sequence[str], name: str) -> pd.DataFrame:
    """`rows` in the order of `study_ids`. Scoring whatever is there would silently change the cohort."""
    if sorted(rows["study_id"]) != sorted(study_ids):
        raise MridError(
            f"The {name} reports do not cover each study once: there are {len(rows)}, for "
            f"{len(set(rows['study_id']) & set(study_ids))} of the {len(study_ids)} studies. Run `dvc repro` again."
        )
    return rows.set_index("study_id").loc[study_ids]


def constant_reports(training_reports: Sequence[str], scorer: Scorer, seed: int) -> dict[str, str]:
    """The training reports that would score best on training text, by wording, by findings and by changes."""
    if not training_reports:
        return {}
    order = np.random.default_rng(seed).permutation(len(training_reports))
    sample = [training_reports[index] for index in order[:TRAINING_REPORTS_CONSIDERED]]
    return {
        "constant": sample[_most_typical([set(pairwise(clean(report).split())) for report in sample])],
        "constant_clinical": sample[
            _most_typical([present(findings) for findings in scorer.labelers.findings(sample)])
        ],
        "constant_change": sample[_most_typical(scorer.changes(sample))],
    }


def _most_typical(sets: Sequence[Set[Hashable]]) -> int:
    """The index of the set with the best micro F1 when it is given as the answer for all of them."""
    frequency = Counter(item for items in sets for item in items)
    total = max(frequency.total(), 1)
    return int(np.argmax([sum(frequency[item] for item in items) / (len(sets) * len(items) + total) for items in sets]))


def shuffled(predictions: Sequence[str], seed: int) -> list[str]:
    """Give every study another one's prediction, as shuffling the images would."""
    order = np.random.default_rng(seed).permutation(len(predictions))
    donor = dict(zip(order, np.roll(order, 1), strict=True))
    return [predictions[donor[index]] for index in range(len(predictions))]
