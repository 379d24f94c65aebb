"""Evaluates one run: its reports beside their controls, its progression classifiers, and the sentence task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, Statistics, differences, estimates
from mrid.evaluation.cases import choose_cases
from mrid.evaluation.changes import flipped_counts, named_confusion, stable_counts
from mrid.evaluation.controls import constant_reports, shuffled
from mrid.evaluation.progression import (
    CONFUSION,
    LABEL,
    chance,
    flipped_predictions,
    progression_statistics,
    with_predictions,
)
from mrid.evaluation.protocol import COHORTS, describe_cohort, describe_method, digest
from mrid.evaluation.scores import RunScores, Scored
from mrid.evaluation.scoring import HEADLINE, Scorer, distinct_share, headline, undefined
from mrid.evaluation.similarity import score_similarity
from mrid.text.vocabulary import OPPOSITE

MODEL = "model"
HEADLINE_SETTINGS = ("zero_shot", "few_shot", "supervised", "wrong_prior")
CONTROL_METRICS = (*HEADLINE, "reversal_rate", "tem", "temporal_f1")
NO_STUDIES = {"lrrg": "no study of this split has a prior", "rrg": "this split has no study with an image and text"}
NO_OTHER_PATIENT = "this split has no other patient to take a prior from"
NOT_TUNED = "no classifier was fine-tuned: there are no training labels, or `finetune` has no steps"


@dataclass(frozen=True)
class RunTables:
    """What the earlier stages wrote. All but `pairs` and `reports` cover the evaluated split only."""

    pairs: pd.DataFrame
    reports: pd.DataFrame
    predictions: pd.DataFrame
    controls: pd.DataFrame
    published: pd.DataFrame
    published_dropped: dict[str, int]
    progression: pd.DataFrame
    similarity: pd.DataFrame


class RunEvaluation:
    """Scores a run as it is made. `details` and `headline` are aggregates; `scores` and `cases` are patient data."""

    def __init__(self, tables: RunTables, split: str, source: str, scorer: Scorer, bootstrap: Bootstrap) -> None:
        self._tables, self._scorer, self._bootstrap = tables, scorer, bootstrap
        self._texts = tables.reports.dropna(subset="text").set_index("study_id")["text"]
        self._cohorts = self._gather_cohorts(split)
        self._groups: dict[str, Scored] = {}
        self.left_out = {task: reason for task, reason in NO_STUDIES.items() if task not in self._cohorts}

        settings = _progression_settings(tables.progression)
        self.details: dict[str, Any] = {
            "split": split,
            "source": source,
            "protocol": describe_method(scorer.labelers, bootstrap, classes=len(scorer.observations.clinical)),
            "observations": scorer.observations.model_dump(mode="json"),
            "reports": self._score_reports(),
            "progression": self._score_progression(settings),
            "progression_probes": self._probe_progression(settings),
            "sentences": self._score_sentences(),
            "left_out": self.left_out,
        }
        labelers = {key: value for key, value in self.details["protocol"].items() if key.endswith("labeler")}
        self.scores = RunScores(self._groups, {"split": split, **labelers}, source)
        shown = self._cohorts.get("lrrg", self._cohorts.get("rrg"))
        self.cases = [] if shown is None else choose_cases(shown, scorer, bootstrap.seed)

    @property
    def headline(self) -> dict[str, Any]:
        reports, progression = self.details["reports"], self.details["progression"]
        values = {"split": self.details["split"], "source": self.details["source"]}
        values |= {task: headline(reports[task]["metrics"]) for task in NO_STUDIES if task in reports}
        if settings := [setting for setting in HEADLINE_SETTINGS if setting in progression]:
            values["progression"] = {setting: progression[setting]["metrics"]["mean"]["value"] for setting in settings}
        return values

    def _gather_cohorts(self, split: str) -> dict[str, pd.DataFrame]:
        """Each cohort's rows in the order of their `id`, once it is sure that every study has one prediction."""
        pairs, predictions, published = self._tables.pairs, self._tables.predictions, self._tables.published
        studies = pairs[pairs["split"] == split].assign(id=lambda rows: rows["study_id"])
        cohorts = {}
        for task, rows in (("lrrg", studies.dropna(subset="prior_image_id")), ("rrg", studies)):
            written = _one_per_study(predictions[predictions["task"] == task], rows["study_id"], task)
            cohorts[task] = rows.assign(**{column: written[column].tolist() for column in ("reference", "prediction")})
        # No prior is shown to the model in RRG, so none is shown beside its cases.
        cohorts["rrg"] = cohorts["rrg"].assign(prior_image_id=None)
        for name, rows in published.groupby("cohort"):
            cohorts[str(name)] = rows.assign(id=rows["image_id"])
        return {name: cohorts[name].sort_values("id") for name in COHORTS if len(cohorts.get(name, ()))}

    def _score_reports(self) -> dict[str, Any]:
        systems = {name: self._systems(name, rows) for name, rows in self._cohorts.items()}
        statistics = self._scorer.measure(
            {
                f"{name}/{system}": list(zip(rows["reference"], predictions, strict=True))
                for name, rows in self._cohorts.items()
                for system, predictions in systems[name].items()
            }
        )
        if self._scorer.meteor_problem:
            self.left_out["meteor"] = self._scorer.meteor_problem
        return {
            name: self._describe_reports(name, written, {system: statistics[f"{name}/{system}"] for system in written})
            for name, written in systems.items()
        }

    def _systems(self, name: str, rows: pd.DataFrame) -> dict[str, list[str]]:
        """The model's reports for a cohort, then each control's."""
        systems = {MODEL: rows["prediction"].tolist()}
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
        training = self._tables.pairs[self._tables.pairs["split"] == "train"]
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
        return _one_per_study(rows, self._cohorts["lrrg"]["study_id"], control)["prediction"].tolist()

    def _describe_reports(
        self, name: str, systems: dict[str, list[str]], statistics: dict[str, Statistics]
    ) -> dict[str, Any]:
        rows = self._cohorts[name]
        ids, patient_ids = rows["id"].tolist(), rows["patient_id"].tolist()
        # With the changes in the hash, runs from before and after an edit to the rules are not compared.
        references = rows["reference"].tolist()
        truths = [
            digest([reference, *map(" ".join, changes)])
            for reference, changes in zip(references, self._scorer.changes(references), strict=True)
        ]
        self._groups[name] = Scored(ids, patient_ids, truths, statistics[MODEL], self._scorer.observations)
        draws = self._groups[name].draws(self._bootstrap)
        metrics = estimates(draws)
        self.left_out |= {f"{name}.{metric}": reason for metric, reason in undefined(metrics).items()}

        controls: dict[str, dict[str, Any]] = {}
        for control in list(systems)[1:]:
            everything = replace(self._groups[name], statistics=statistics[control]).draws(self._bootstrap)
            kept = {metric: values for metric, values in everything.items() if metric in CONTROL_METRICS}
            controls[control] = {"metrics": estimates(kept), "model_minus_control": differences(draws, kept)}
        rule, sections = COHORTS[name]
        described: dict[str, Any] = {
            "cohort": {"rule": rule, "sections": sections, **describe_cohort(ids, patient_ids)},
            "metrics": metrics,
            "change_confusion": named_confusion(statistics[MODEL]["changes"].sum(axis=0)),
            "distinct": {MODEL: distinct_share(systems[MODEL]), "references": distinct_share(rows["reference"])},
            "controls": controls,
        }
        if name not in NO_STUDIES:
            described["cohort"]["unreadable"] = self._tables.published_dropped.get(name, 0)
        if name == "lrrg":
            controls["copied_prior"]["priors_without_text"] = systems["copied_prior"].count("")
            described["probes"] = self._probe_reports(systems[MODEL], patient_ids)
        return described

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

    def _score_progression(self, settings: dict[str, pd.DataFrame]) -> dict[str, Any]:
        if not settings:
            self.left_out["progression"] = "this split has no progression labels"
            return {}
        for setting in HEADLINE_SETTINGS:
            if setting not in settings:
                reason = NO_OTHER_PATIENT if setting == "wrong_prior" else NOT_TUNED
                self.left_out[f"progression.{setting}"] = reason
        scored = [setting for setting in (*HEADLINE_SETTINGS, "swapped") if setting in settings]
        return {setting: self._describe_progression(setting, settings[setting]) for setting in scored}

    def _describe_progression(self, setting: str, rows: pd.DataFrame) -> dict[str, Any]:
        ids = ["/".join(key) for key in rows[LABEL].itertuples(index=False)]
        observations = self._scorer.observations
        statistics = progression_statistics(rows, observations.progression)
        scored = Scored(ids, rows["patient_id"].tolist(), rows["direction"].tolist(), statistics, observations)
        if setting in HEADLINE_SETTINGS:
            self._groups[f"progression.{setting}"] = scored
        metrics = estimates(scored.draws(self._bootstrap))
        if "mixed_change" not in metrics:
            self.left_out["progression.mixed_change"] = "no pair has findings that go different ways"
        return {
            "cohort": {
                "origin": ", ".join(sorted(set(rows["origin"]))),
                **describe_cohort(ids, scored.patient_ids),
                "mixed_change": int(scored.statistics["mixed_change"].sum()),
            },
            "chance": chance(rows),
            "metrics": metrics,
            "confusion": named_confusion(scored.statistics["progression"].reshape(-1, *CONFUSION).sum(axis=0)),
        }

    def _probe_progression(self, settings: dict[str, pd.DataFrame]) -> dict[str, Any]:
        draws = {}
        for key, setting in (("true_prior_stable", "zero_shot"), ("same_image_stable", "same_image")):
            if (rows := settings.get(setting)) is not None:
                counts = np.column_stack([rows["predicted"] == "stable", np.ones(len(rows))])
                draws[key] = self._bootstrap.share(counts, rows["patient_id"].tolist())
        if "swapped" in settings and "zero_shot" in settings:
            rows = flipped_predictions(settings["zero_shot"], settings["swapped"])
            counts = rows[["flipped", "directional"]].to_numpy(dtype=float)
            draws["swapped_flipped"] = self._bootstrap.share(counts, rows["patient_id"].tolist())
        probes = estimates(draws)
        self.left_out |= {f"progression.{key}": "the model always answers stable" for key in draws if key not in probes}
        return probes

    def _score_sentences(self) -> dict[str, Any]:
        scored = score_similarity(self._tables.similarity, self._bootstrap)
        if not scored:
            self.left_out["sentences"] = "the sentence task needs MS-CXR-T's sentence pairs and evaluate.split: test"
        return scored


def _progression_settings(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each setting's labels and answers. The right answer for a swapped pair is the opposite of its label."""
    if table.empty:
        return {}
    table = with_predictions(table).sort_values(LABEL)
    table["direction"] = table["direction"].mask(table["setting"] == "swapped", table["direction"].map(OPPOSITE))
    return {str(setting): rows for setting, rows in table.groupby("setting")}


def _one_per_study(rows: pd.DataFrame, study_ids: Sequence[str], name: str) -> pd.DataFrame:
    """`rows` in the order of `study_ids`. Scoring whatever is there would silently change the cohort."""
    if sorted(rows["study_id"]) != sorted(study_ids):
        raise MridError(
            f"The {name} reports do not cover each study once: there are {len(rows)}, for "
            f"{len(set(rows['study_id']) & set(study_ids))} of the {len(study_ids)} studies. Run `dvc repro` again."
        )
    return rows.set_index("study_id").loc[study_ids]
