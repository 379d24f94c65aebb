"""A run's progression classifiers, scored beside their controls."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from mrid.evaluation.bootstrap import Bootstrap, estimates
from mrid.evaluation.metrics.change_f1 import named_confusion
from mrid.evaluation.results import Scored, paired_results
from mrid.evaluation.runs.macro_accuracy import (
    CHANCE,
    CONFUSION,
    LABEL,
    ScoredDirections,
    flipped_predictions,
    progression_statistics,
    unscorable_findings,
    with_predictions,
)
from mrid.evaluation.runs.outputs import NO_OTHER_PATIENT
from mrid.evaluation.scorer import Scorer
from mrid.text.vocabulary import OPPOSITE

NOT_TUNED = "no classifier was fine-tuned: there are no training labels, or `finetune` has no steps"
# Each with the reason why it may be absent.
HEADLINE_SETTINGS = {
    "zero_shot": "the decoder is given the heads' trained directions, so its answers are scored as `prompted`",
    "prompted": "",
    "few_shot": NOT_TUNED,
    "supervised": NOT_TUNED,
    "wrong_prior": NO_OTHER_PATIENT,
    "heads": "the model has no direction head",
    "heads_wrong_prior": f"the model has no direction head, or {NO_OTHER_PATIENT}",
}


def untuned_setting(settings: Collection[str]) -> str:
    """What the decoder's answers before fine-tuning are called: they are not zero-shot if it has state tokens."""
    return "prompted" if "prompted" in settings else "zero_shot"


def control_of(setting: str) -> str:
    """The same answers, given another patient's prior. Only the heads and the untuned decoder have a control."""
    return "heads_wrong_prior" if setting == "heads" else "wrong_prior"


class ProgressionEvaluation:
    def __init__(self, answers: pd.DataFrame, scorer: Scorer, bootstrap: Bootstrap) -> None:
        self._scorer, self._bootstrap = scorer, bootstrap
        self.groups: dict[str, Scored] = {}
        self.left_out: dict[str, str] = {}
        settings = _progression_settings(answers)
        self.details = self._score_progression(settings)
        self.probes = self._probe_progression(settings)
        for setting in (untuned_setting(settings), "heads"):
            self._set_against_control(setting)

    def _set_against_control(self, setting: str) -> None:
        """If the control was scored on the same labels."""
        model, control = (self.groups.get(f"progression.{name}") for name in (setting, control_of(setting)))
        if model and control and model.ids == control.ids:
            results = paired_results({"control": {setting: control}, "model": {setting: model}}, self._bootstrap)
            self.details[control_of(setting)]["model_minus_control"] = results.differences("model", setting)

    def _score_progression(self, settings: dict[str, pd.DataFrame]) -> dict[str, Any]:
        if not settings:
            self.left_out["progression"] = "this split has no progression labels"
            return {}
        labels = pd.concat(rows for setting, rows in settings.items() if setting != "swapped").drop_duplicates(LABEL)
        unscorable = unscorable_findings(labels)
        self.left_out |= {f"progression.{finding}": reason for finding, reason in unscorable.items()}
        if labels["finding"].isin(unscorable).all():
            self.left_out["progression"] = "no finding has labels of all three directions from two or more patients"
            return {}
        details = {}
        for setting in (*HEADLINE_SETTINGS, "swapped"):
            if setting in settings and (described := self._describe_progression(setting, settings[setting])):
                details[setting] = described
            elif HEADLINE_SETTINGS.get(setting):
                reason = "none of its findings can be scored" if setting in settings else HEADLINE_SETTINGS[setting]
                self.left_out[f"progression.{setting}"] = reason
        return details

    def _describe_progression(self, setting: str, labels: pd.DataFrame) -> dict[str, Any]:
        observations = self._scorer.observations
        statistics = progression_statistics(labels, observations.progression)
        counted = statistics["progression"].any(axis=1)
        if not counted.any():
            return {}
        rows, statistics = labels[counted], {key: cells[counted] for key, cells in statistics.items()}
        ids = ["/".join(key) for key in rows[LABEL].itertuples(index=False)]
        scored = ScoredDirections(ids, list(rows["patient_id"]), list(rows["direction"]), statistics, observations)
        if setting in HEADLINE_SETTINGS:
            self.groups[f"progression.{setting}"] = scored
        metrics = estimates(scored.draws(self._bootstrap))
        if "mixed_change" not in metrics:
            self.left_out["progression.mixed_change"] = (
                "among pairs whose findings go different ways, no finding has all three directions from two patients"
            )
        return {
            "cohort": {
                "origin": ", ".join(sorted(set(rows["origin"]))),
                **scored.cohort(),
                "mixed_change": int(scored.statistics["mixed_change"].sum()),
                "left_out": len(labels) - len(rows),
            },
            "chance": CHANCE,
            "metrics": metrics,
            "confusion": named_confusion(scored.statistics["progression"].reshape(-1, *CONFUSION).sum(axis=0)),
        }

    def _probe_progression(self, settings: dict[str, pd.DataFrame]) -> dict[str, Any]:
        draws, untuned = {}, untuned_setting(settings)
        for key, setting in (("true_prior_stable", untuned), ("same_image_stable", "same_image")):
            if (rows := settings.get(setting)) is not None:
                counts = np.column_stack([rows["predicted"] == "stable", np.ones(len(rows))])
                draws[key] = self._bootstrap.share(counts, rows["patient_id"].tolist())
        if "swapped" in settings and untuned in settings:
            rows = flipped_predictions(settings[untuned], settings["swapped"])
            counts = rows[["flipped", "directional"]].to_numpy(dtype=float)
            draws["swapped_flipped"] = self._bootstrap.share(counts, rows["patient_id"].tolist())
        probes = estimates(draws)
        self.left_out |= {f"progression.{key}": "the model always answers stable" for key in draws if key not in probes}
        return probes


def _progression_settings(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each setting's labels and answers. The right answer for a swapped pair is the opposite of its label."""
    if table.empty:
        return {}
    table = with_predictions(table).sort_values(LABEL)
    table["direction"] = table["direction"].mask(table["setting"] == "swapped", table["direction"].map(OPPOSITE))
    return {str(setting): rows for setting, rows in table.groupby("setting")}
