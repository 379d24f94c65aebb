"""A run's finding heads, scored against the references' labels and against the reports that they led to."""

from typing import Any

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, Statistics, estimates
from mrid.evaluation.metrics.change_f1 import named_confusion, stated_changes
from mrid.evaluation.metrics.clinical_efficacy import present
from mrid.evaluation.results import Scored, unordered_hash
from mrid.evaluation.runs.macro_accuracy import CONFUSION, confusion_cells, unscorable_findings, with_predictions
from mrid.evaluation.scorer import Scorer
from mrid.findings.metrics import STATE_SCORES, ScoredHeads, calibration_curve, can_be_ranked
from mrid.text.labels import OVERALL
from mrid.text.vocabulary import DIRECTIONS, NO_FINDING


class HeadEvaluation:
    """
    :param answers: a row for each study and finding, with the columns of `inference.cohort.FINDING_COLUMNS`.
    :param studies: a row for each study, with its `prior_study_id`, `reference` and `prediction`.
    """

    def __init__(self, answers: pd.DataFrame, studies: pd.DataFrame, scorer: Scorer, bootstrap: Bootstrap) -> None:
        self._scorer, self._findings = scorer, scorer.observations.clinical
        self.groups: dict[str, Scored] = {}
        self.left_out: dict[str, str] = {}
        self.details: dict[str, Any] = {}
        if answers.empty:
            self.left_out["findings"] = (
                "the model has no finding heads" if len(studies) else "this split has no study to score"
            )
            return
        self._answers, self._studies = answers, studies.sort_values("study_id").set_index("study_id")
        self._check_answers()
        labels, statistics = self._stated_directions(), self._presence()
        statistics |= self._directions(labels) | self._came_or_went(labels, statistics["present"]) | self._states()
        ids, patient_ids = self._studies.index.tolist(), self._studies["patient_id"].tolist()
        truths = [unordered_hash([reference]) for reference in self._studies["reference"]]
        self.groups["findings"] = scored = ScoredHeads(ids, patient_ids, truths, statistics, scorer.observations)
        self.left_out |= {f"findings.{key}": reason for key, reason in scored.undefined(bootstrap).items()}
        self.details = {
            "cohort": scored.cohort(),
            "came_or_went_patients": scored.patients("came_or_went"),
            "direction_patients": scored.patients("direction_accuracy"),
            "metrics": estimates(scored.draws(bootstrap)),
            "present": dict(zip(self._findings, statistics["present"].sum(axis=0).astype(int).tolist(), strict=True)),
            "calibration": calibration_curve(statistics["probability"], statistics["present"]),
            "confusion": named_confusion(statistics["direction"].reshape(-1, *CONFUSION).sum(axis=0)),
        }

    def _check_answers(self) -> None:
        answers, rerun = self._answers, "Run `dvc repro` again."
        if unknown := set(answers["finding"]) - {*self._findings, OVERALL}:
            raise MridError(f"The model predicts {min(unknown)}, which the lexicon lacks. Use the model's lexicon.")
        if (
            set(answers["study_id"]) != set(self._studies.index)
            or answers.duplicated(["study_id", "finding"]).any()
            or len(answers) != len(self._studies) * answers["finding"].nunique()
        ):
            raise MridError(f"The predicted findings do not cover each of {len(self._studies)} studies once. {rerun}")
        if broken := int((~answers.loc[answers["finding"] != OVERALL, "probability"].between(0, 1)).sum()):
            raise MridError(f"{broken} findings have no probability from 0 to 1. The model diverged: train it again.")

    def _by_study(self, column: str) -> np.ndarray:
        table = self._answers.pivot(index="study_id", columns="finding", values=column)
        return table.reindex(index=self._studies.index, columns=self._findings).to_numpy(dtype=float)

    def _presence(self) -> Statistics:
        found = map(present, self._scorer.labelers.findings(self._studies["reference"].tolist()))
        truth = np.array([[finding in stated for finding in self._findings] for stated in found], dtype=float)
        ranked, has_head = can_be_ranked(truth, self._studies["patient_id"].tolist()), set(self._answers["finding"])
        self.left_out |= {
            f"findings.finding.{finding}.auroc": "fewer than two patients have it, or fewer than two lack it"
            for finding, enough in zip(self._findings, ranked, strict=True)
            if finding in has_head and not enough
        }
        return {"probability": self._by_study("probability"), "present": truth}

    def _stated_directions(self) -> pd.DataFrame:
        """A finding that goes two ways in one reference has no label."""
        changes = zip(self._studies.index, self._scorer.changes(self._studies["reference"].tolist()), strict=True)
        return pd.DataFrame(
            [(study_id, *change) for study_id, stated in changes for change in stated],
            columns=["study_id", "finding", "direction"],
            dtype="str",
        ).drop_duplicates(["study_id", "finding"], keep=False)

    def _came_or_went(self, labels: pd.DataFrame, present: np.ndarray) -> Statistics:
        """A finding counts if just one of the two references has it, and the later one states that direction.

        The answer is the likelier of improving and worsening, and a tie is half right.
        """
        rows = labels[labels["finding"] != OVERALL].merge(self._answers.dropna(subset="worsening"))
        now = self._studies.index.get_indexer(rows["study_id"])
        before = self._studies.index.get_indexer(self._studies["prior_study_id"].iloc[now])
        finding = pd.Index(self._findings).get_indexer(rows["finding"])
        growth = np.where(before >= 0, present[now, finding] - present[before, finding], 0)
        right, right_with_wrong_prior = ((1 + _answered(rows, prior) * growth) / 2 for prior in ("", "wrong_prior_"))
        counts = np.column_stack([np.ones(len(rows)), right, right_with_wrong_prior])
        statistics = {}
        for name, sign, direction in (("came", 1, "worsening"), ("went", -1, "improving")):
            chosen = (growth == sign) & (rows["direction"] == direction).to_numpy()
            statistics[name] = np.zeros((len(self._studies), counts.shape[1]))
            if rows.loc[chosen, "patient_id"].nunique() > 1:  # With one, every resample would agree.
                np.add.at(statistics[name], now[chosen], counts[chosen])
        return statistics

    def _directions(self, labels: pd.DataFrame) -> Statistics:
        rows = with_predictions(self._answers.dropna(subset=list(DIRECTIONS), how="all")).merge(labels)
        unscorable = unscorable_findings(rows)
        self.left_out |= {f"findings.finding.{finding}.direction": why for finding, why in unscorable.items()}
        rows = rows[~rows["finding"].isin(unscorable)]
        cells = confusion_cells(rows, (*self._findings, OVERALL))
        per_study = np.zeros((len(self._studies), cells.shape[1]))
        np.add.at(per_study, self._studies.index.get_indexer(rows["study_id"]), cells)
        return {"direction": per_study}

    def _states(self) -> Statistics:
        """Numerators and denominators of each of `STATE_SCORES`."""
        # A report is normal when it states no disease, whatever the head for normal films says.
        answers, has_head = self._answers, set(self._answers["finding"]) - {OVERALL, NO_FINDING}
        predicted: dict[str, set[str]] = {study_id: set() for study_id in self._studies.index}
        handed: dict[str, set[tuple[str, str]]] = {study_id: set() for study_id in self._studies.index}
        is_present = (answers["probability"] >= answers["threshold"]) & answers["finding"].isin(has_head)
        for study_id, finding in answers.loc[is_present, ["study_id", "finding"]].to_numpy():
            predicted[study_id].add(finding)
        for study_id, finding, direction in answers[["study_id", "finding", "stated_direction"]].dropna().to_numpy():
            handed[study_id].add((finding, direction))
        counts: dict[str, list[tuple[int, int]]] = {key: [] for key in STATE_SCORES}
        written = self._scorer.labelers.labels(self._studies["prediction"].tolist())
        for findings, directions, labels in zip(predicted.values(), handed.values(), written, strict=True):
            stated, changes = present(labels.findings) & has_head, stated_changes(labels)
            directed = {finding for finding, _ in directions}
            kept = stated == findings and {change for change in changes if change[0] in directed} == directions
            counts["states_kept"].append((kept, 1))
            counts["findings_kept"].append((len(findings & stated), len(findings)))
            counts["findings_added"].append((len(stated - findings), len(stated)))
            counts["directions_kept"].append((len(directions & changes), len(directions)))
        return {key: np.array(fractions, dtype=float) for key, fractions in counts.items()}


def _answered(rows: pd.DataFrame, prefix: str) -> np.ndarray:
    """1 where worsening is the likelier, -1 where improving is, and 0 for a tie. NaN if there are no such columns."""
    worsening, improving = rows.reindex(columns=[f"{prefix}worsening", f"{prefix}improving"]).to_numpy(dtype=float).T
    return np.sign(worsening - improving)
