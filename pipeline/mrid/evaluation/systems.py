"""Scores several systems on the same studies, as a whole and by subgroup, with paired differences from the first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrid.evaluation.bootstrap import Bootstrap, Draws, Statistics, Totals, differences, estimates
from mrid.evaluation.labelers import Labelers
from mrid.evaluation.metrics import all_scores, report_draws, undefined
from mrid.evaluation.metrics.change_f1 import named_confusion
from mrid.evaluation.protocol import describe_cohort, describe_method
from mrid.evaluation.radeval_bridge import RADEVAL_SCORES, RadEvalScorer, radeval_draws, with_inverse_radcliq
from mrid.evaluation.scorer import Scorer, distinct_share, headline
from mrid.evaluation.subgroups import in_order
from mrid.evaluation.submissions import Submission

Results = dict[str, dict[str, Any]]  # by system


class ScoredSystems:
    def __init__(self, submission: Submission, labelers: Labelers, meteor: bool, radeval: Sequence[str] = ()) -> None:
        self._submission, self._labelers = submission, labelers
        references = submission.studies["reference"].tolist()
        self._radeval = RadEvalScorer(radeval, references) if radeval else None
        self._statistics: dict[str, Statistics] = {}
        self._left_out: dict[str, dict[str, str]] = {}
        # One by one, so that no system's language decides what another is scored on. The labelers keep their labels.
        for name, rows in submission.systems.items():
            scorer, predictions = Scorer(labelers, meteor), rows["prediction"].tolist()
            self._statistics |= scorer.measure({name: list(zip(references, predictions, strict=True))})
            self._left_out[name] = scorer.left_out
            if self._radeval:
                self._statistics[name] |= self._radeval.measure(predictions)

    def results(self, bootstrap: Bootstrap, sections: str) -> Results:
        """The headline values, then every metric with its interval, the protocol, and what was left out."""
        submission, classes = self._submission, len(self._labelers.observations.clinical)
        protocol = describe_method(self._labelers.names, bootstrap, submission.unit, classes) | {"sections": sections}
        if self._radeval:
            protocol["radeval"] = self._radeval.description
        whole = self._score(np.ones(len(submission.studies), dtype=bool), bootstrap)
        subgroups = {column: self._by_group(groups, bootstrap) for column, groups in submission.subgroups.items()}
        results = {}
        for name, scored in whole.items():
            changes, predictions = self._statistics[name].get("changes"), submission.systems[name]["prediction"]
            results[name] = {
                **headline(scored["metrics"]),
                **{key: scored["metrics"][key]["value"] for key in RADEVAL_SCORES if key in scored["metrics"]},
                **scored,
                "change_confusion": {} if changes is None else named_confusion(changes.sum(axis=0)),
                "distinct": {
                    "model": distinct_share(predictions),
                    "references": distinct_share(submission.studies["reference"]),
                },
                "cohort": scored["cohort"] | self._counts(name),
                "protocol": protocol,
                "left_out": self._left_out[name] | scored["left_out"],
            }
            if subgroups:
                results[name]["subgroups"] = {
                    column: {group: of_group[name] for group, of_group in groups.items()}
                    for column, groups in subgroups.items()
                }
        return results

    def per_study(self) -> pd.DataFrame:
        """A row for each study and system. A score is that of a cohort of this one study, or NaN if it has none."""
        submission, tables = self._submission, []
        studies = submission.studies
        for name, rows in submission.systems.items():
            draws = self._draws(self._statistics[name])
            scores = pd.DataFrame({key: draws[key] for key in all_scores() | RADEVAL_SCORES if key in draws})
            tables.append(scores.set_index(studies.index).round(4).assign(system=name, prediction=rows["prediction"]))
        table = pd.concat(tables).sort_index(kind="stable")
        scores = table.drop(columns=["system", "prediction"])
        # A column of the user's may share its name with one of ours.
        groups = submission.subgroups.rename(columns=lambda column: f"by_{column}" if column in table else column)
        about = studies.filter(["patient_id"]).join(groups).loc[table.index]
        texts = table[["prediction"]].assign(reference=studies["reference"])[["reference", "prediction"]]
        return pd.concat([about, table["system"], scores, texts], axis=1).rename_axis("study_id").reset_index()

    def _by_group(self, groups: pd.Series, bootstrap: Bootstrap) -> dict[str, Results]:
        return {group: self._score((groups == group).to_numpy(), bootstrap) for group in in_order(groups)}

    def _score(self, chosen: np.ndarray, bootstrap: Bootstrap) -> Results:
        ids = self._submission.resampled_ids[chosen]
        cohort = describe_cohort(ids.index, ids)
        if self._submission.unit != "patients":
            del cohort["patients"]
        results: Results = {}
        first: Draws = {}
        for name, statistics in self._statistics.items():
            totals = bootstrap.totals({key: values[chosen] for key, values in statistics.items()}, ids.tolist())
            draws = with_inverse_radcliq(self._draws(totals))
            metrics = estimates(draws)
            left_out = undefined(statistics, metrics) | {
                key: score.undefined_because for key, score in RADEVAL_SCORES.items() if key in draws.keys() - metrics
            }
            results[name] = {"metrics": metrics, "cohort": cohort, "left_out": left_out}
            if first:
                results[name]["differences"] = differences(draws, first)
            first = first or draws
        return results

    def _draws(self, totals: Totals) -> Draws:
        return report_draws(totals, self._labelers.observations) | radeval_draws(totals)

    def _counts(self, system: str) -> dict[str, Any]:
        submission, rows = self._submission, self._submission.systems[system]
        return {
            "refused_predictions": submission.refused,
            "truncated_predictions": int(rows["truncated"].sum()),
            "empty_references": submission.without_reference,
            "empty_predictions": int((rows["prediction"].str.strip() == "").sum()),
            "split": submission.split,
        }
