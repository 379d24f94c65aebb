"""What `mrid score` gives: several systems on the same studies, as a whole and by subgroup, against the first."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrid.evaluation.bootstrap import Bootstrap, too_few_patients
from mrid.evaluation.display_names import left_out_notes, name_of, size_text
from mrid.evaluation.labelers import Labelers
from mrid.evaluation.metrics import all_scores, report_draws
from mrid.evaluation.metrics.change_f1 import stated_confusion
from mrid.evaluation.metrics.radeval import INVERSE_RADCLIQ, RADEVAL, RadEvalScorer
from mrid.evaluation.results import ScoredReports, paired_results
from mrid.evaluation.scorer import OUR_SECTIONS, Scorer, distinct_share, headline
from mrid.evaluation.subgroups import in_order
from mrid.evaluation.submissions import Submission
from mrid.evaluation.table import ABSENT, DIFFERENCE, VALUE, Table, side_by_side, stacked

WHOLE = ""  # the group of all studies; a subgroup is called like `sex = F`
LINES_PER_PAGE = 40


class ScoredSystems:
    def __init__(
        self, submission: Submission, labelers: Labelers, meteor: bool, radeval: Sequence[str], bootstrap: Bootstrap
    ) -> None:
        self._submission, self._bootstrap = submission, bootstrap
        self._baseline, *self._others = submission.systems
        self._subgroups = {
            column: {name: f"{column} = {name}" for name in in_order(names)}
            for column, names in submission.subgroups.items()
        }
        references = submission.studies["reference"].tolist()
        self._protocol = Scorer(labelers).protocol(bootstrap, submission.unit)
        self._protocol["sections"] = "whole cells" if submission.whole_cells else OUR_SECTIONS
        if radeval_scorer := RadEvalScorer(radeval, references) if radeval else None:
            self._protocol["radeval"] = radeval_scorer.description
        self._scored: dict[str, dict[str, ScoredReports]] = {system: {} for system in submission.systems}
        self._left_out: dict[str, dict[str, str]] = {}
        # One by one, so that no system's language decides what another is scored on. The labelers keep their labels.
        for system, rows in submission.systems.items():
            scorer, predictions = Scorer(labelers, meteor), rows["prediction"].tolist()
            statistics = scorer.measure({system: list(zip(references, predictions, strict=True))})[system]
            statistics |= radeval_scorer.measure(predictions) if radeval_scorer else {}
            for group, chosen in self._members():
                ids, own = submission.resampled_ids[chosen], {key: values[chosen] for key, values in statistics.items()}
                self._scored[system][group] = ScoredReports(list(ids.index), list(ids), [], own, labelers.observations)
            self._left_out[system] = scorer.left_out | self._scored[system][WHOLE].undefined(bootstrap)
        self.results = paired_results(self._scored, bootstrap)

    def as_json(self, by_system: bool) -> dict[str, Any]:
        systems = {system: self._system_json(system) for system in self._scored}
        return {"baseline": self._baseline, "systems": systems} if by_system else systems[self._baseline]

    def per_study(self) -> pd.DataFrame:
        """A row for each study and system. A score is that of a cohort of this one study, or NaN if it has none."""
        studies, tables = self._submission.studies, []
        for system, rows in self._submission.systems.items():
            draws = report_draws(self._scored[system][WHOLE].statistics, self._scored[system][WHOLE].observations)
            scores = pd.DataFrame({key: draws[key] for key in all_scores() if key in draws and key != INVERSE_RADCLIQ})
            tables.append(scores.set_index(studies.index).round(4).assign(system=system, prediction=rows["prediction"]))
        table = pd.concat(tables).sort_index(kind="stable")
        scores, about = table.drop(columns=["system", "prediction"]), studies.filter(["patient_id"])
        for column, names in self._submission.subgroups.items():
            while column in table or column in about:  # A column of the user's may share its name with one of ours.
                column = f"by_{column}"
            about[column] = names
        texts = table[["prediction"]].assign(reference=studies["reference"])[["reference", "prediction"]]
        parts = [about.loc[table.index], table["system"], scores, texts]
        return pd.concat(parts, axis=1).rename_axis("study_id").reset_index()

    def print(self) -> None:
        groups = list(self._scored[self._baseline])
        notes = [
            *(f"{name_of(key)}: {value}" for key, value in self._protocol.items()),
            *([f"Split: {self._submission.split}"] if self._submission.split else []),
            *self._cautions(groups),
            *self.left_out_notes(),
        ]
        for group in groups:
            title = f"{group}: " * bool(group) + self._size(group)
            lines = [[title, "System", "Value", "95% interval", "Difference", "95% interval"], *self._lines(group)]
            headings, *lines = lines if self._others else [[name, value, span] for name, _, value, span, *_ in lines]
            Table(headings, lines, 2 if self._others else 1, notes if group == groups[-1] else ()).print()

    def as_latex(self) -> str:
        """One table of all studies, and one for each page of each column's groups."""
        protocol, split, shown = self._protocol, self._submission.split, self._shown(headline_only=True)
        about, headings = self._size(WHOLE) + f" in the {split} split" * bool(split), ["System", *shown.values()]
        notes = [
            f"Below each score is its interval, a {protocol['intervals']}.",
            f"Findings are by {protocol['finding_labeler']}.",
            *([f"Also used: {protocol['radeval']}."] if "radeval" in protocol else []),
            f"Scored text: {protocol['sections']}.",
        ]
        whole = Table(headings, self._stacked_lines(WHOLE, list(shown)), 1, notes + self._cautions([WHOLE]))
        tables = [whole.as_latex(f"Scores on {about}.")]
        for column, groups in self._subgroups.items():
            pages: list[list[list[str]]] = [[]]
            for name, group in groups.items():
                lines, (count, patients) = self._stacked_lines(group, list(shown)), self._counts(group)
                if pages[-1] and len(pages[-1]) + len(lines) > LINES_PER_PAGE:
                    pages.append([])
                size = [name, f"{count:,}", f"{patients:,}" if patients else ABSENT]
                pages[-1] += [[*([""] * len(size) if place else size), *line] for place, line in enumerate(lines)]
            title, cautions = f"Scores by {column}, on {about}.", self._cautions(groups.values())
            grouped = ["Group", "Reports", "Patients", *headings]
            tables += [Table(grouped, page, 4, notes + cautions).as_latex(title) for page in pages]
        return "\n".join(tables)

    def left_out_notes(self) -> list[str]:
        """Once if it holds for every system, and otherwise under the name of each."""
        notes = {system: left_out_notes(reasons) for system, reasons in self._left_out.items()}
        shared = [note for note in notes[self._baseline] if all(note in own for own in notes.values())]
        return shared + [f"{system}: {note}" for system, own in notes.items() for note in own if note not in shared]

    def _members(self) -> Iterator[tuple[str, np.ndarray]]:
        yield WHOLE, np.ones(len(self._submission.studies), dtype=bool)
        for column, groups in self._subgroups.items():
            for name, group in groups.items():
                yield group, (self._submission.subgroups[column] == name).to_numpy()

    def _system_json(self, system: str) -> dict[str, Any]:
        """The headline values, then every score with its interval, the protocol, and what was left out."""
        submission, whole, flawed = self._submission, self._group_json(system, WHOLE), self._flawed(system)
        whole["left_out"] = self._left_out[system]
        whole["cohort"] |= {
            "refused_predictions": submission.refused,
            "truncated_predictions": flawed["truncated"],
            "empty_references": submission.without_reference,
            "empty_predictions": flawed["empty"],
            "split": submission.split,
        }
        subgroups = {
            column: {name: self._group_json(system, group) for name, group in groups.items()}
            for column, groups in self._subgroups.items()
        }
        return {
            **headline(whole["metrics"], *RADEVAL.scores),
            **whole,
            "change_confusion": stated_confusion(self._scored[system][WHOLE].statistics),
            "distinct": {
                "model": self._distinct(system),
                "references": distinct_share(submission.studies["reference"]),
            },
            "protocol": self._protocol,
            **({"subgroups": subgroups} if subgroups else {}),
        }

    def _group_json(self, system: str, group: str) -> dict[str, Any]:
        scored = self._scored[system][group]
        return {
            "metrics": self.results.estimates(system, group),
            "cohort": {key: value for key, value in scored.cohort().items() if key != "patients" or self._has_patients},
            "left_out": scored.undefined(self._bootstrap),
            **({"differences": self.results.differences(system, group)} if system in self._others else {}),
        }

    def _lines(self, group: str) -> Iterator[list[str]]:
        """A line for each score and system."""
        for key, name in self._shown(headline_only=group != WHOLE).items():
            yield [name, self._baseline, *side_by_side(self.results.estimates(self._baseline, group).get(key)), "", ""]
            for system in self._others:
                row = self.results.of(system, group).get(key)
                estimate, difference = (row.estimate, row.difference) if row else (None, None)
                yield ["", system, *side_by_side(estimate), *side_by_side(difference, DIFFERENCE)]
        for place, system in enumerate(self._scored if group == WHOLE else ()):
            yield ["" if place else "Distinct reports", system, f"{self._distinct(system):{VALUE}}", "", "", ""]

    def _stacked_lines(self, group: str, keys: Sequence[str]) -> list[list[str]]:
        """Lines for each system, and then for each difference."""
        results = self.results
        rows = [(system, results.estimates(system, group), VALUE) for system in self._scored]
        rows += [(f"{one} minus {self._baseline}", results.differences(one, group), DIFFERENCE) for one in self._others]
        return [line for title, found, form in rows for line in stacked([title], list(map(found.get, keys)), form)]

    def _shown(self, headline_only: bool) -> dict[str, str]:
        """The names of the scores that any system has. The other averages of clinical efficacy are only in the JSON."""
        return {
            key: score.name
            for key, score in all_scores().items()
            if (score.headline or not headline_only) and any(key in self.results.of(one, WHOLE) for one in self._scored)
        }

    def _cautions(self, groups: Iterable[str]) -> list[str]:
        """What a reader must know to read these groups' scores and intervals rightly."""
        notes = [] if self._has_patients else ["The number of patients is unknown, so each study counts as one."]
        if self._others:
            notes.append(
                f"Differences are from {self._baseline}, and are paired. Their intervals cover the choice of patients, "
                "and not of training seed. They are not corrected for the number of scores."
            )
        if refused := self._submission.refused:
            notes.append(f"Studies that a system refused are left out: {refused:,}.")
        if empty := self._submission.without_reference:
            notes.append(f"Studies whose reference is empty are left out: {empty:,}.")
        notes += [
            f"{kind.capitalize()} reports{f' of {system}' * bool(self._others)} are scored as they are: {count:,}."
            for system in self._scored
            for kind, count in self._flawed(system).items()
            if count
        ]
        return notes + too_few_patients(self._scored[self._baseline][group].patients() for group in groups)

    @property
    def _has_patients(self) -> bool:
        return self._submission.unit == "patients"

    def _counts(self, group: str) -> tuple[int, int | None]:
        scored = self._scored[self._baseline][group]
        return len(scored.ids), scored.patients() if self._has_patients else None

    def _size(self, group: str) -> str:
        count, patients = self._counts(group)
        return size_text(count, "report", patients)

    def _flawed(self, system: str) -> dict[str, int]:
        rows = self._submission.systems[system]
        return {"empty": int((rows["prediction"].str.strip() == "").sum()), "truncated": int(rows["truncated"].sum())}

    def _distinct(self, system: str) -> float:
        return distinct_share(self._submission.systems[system]["prediction"])
