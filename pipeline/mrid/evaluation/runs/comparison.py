"""What `mrid compare` gives: two runs on the same patients, and the second minus the first."""

from dataclasses import replace
from typing import Any

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, too_few_patients
from mrid.evaluation.display_names import PHANTOM_NOTICE, left_out_notes, name_of, size_text
from mrid.evaluation.metrics.clinical_efficacy import MEASURES
from mrid.evaluation.results import paired_results
from mrid.evaluation.runs.statistics import RunStatistics
from mrid.evaluation.table import DIFFERENCE, Table, number_text, side_by_side

A, B = "a", "b"
ONE_RUN_EACH = (
    "The intervals cover the choice of patients for these two trained models. Another training seed can move a score "
    "by more, so they cannot show that one setting is better. For that, run `mrid ablate --set KEY=VALUE --seeds 3`."
)


class RunComparison:
    def __init__(self, first: RunStatistics, second: RunStatistics, bootstrap: Bootstrap) -> None:
        first.require_same_setting(second)
        self._run = first
        self._groups = {group: scored for group, scored in first.groups.items() if group in second.groups}
        if not self._groups:
            raise MridError("The runs have no task in common. Compare runs that were made on the same data.")
        self.results = paired_results({A: first.groups, B: second.groups}, bootstrap)
        self._fewest = {
            name: min(run.groups[name].fewest_patients() for run in (first, second)) for name in self._groups
        }
        unshared = [group for group in first.groups | second.groups if group not in self._groups]
        for group in self._groups:
            keys = self.results.of(A, group).keys() ^ self.results.of(B, group).keys()
            unshared += [f"{group}.{key}" for key in sorted(keys)]
        self._left_out = dict.fromkeys(unshared, "only one run has it")

    def as_json(self) -> dict[str, Any]:
        results = self.results
        return {
            **self._run.setting,
            "source": self._run.source,
            "cohorts": {group: scored.cohort() for group, scored in self._groups.items()},
            "fewest_patients": self._fewest,
            "groups": {
                group: {
                    key: {A: results.of(A, group)[key].estimate, B: row.estimate, "difference": row.difference}
                    for key, row in results.of(B, group).items()
                    if row.difference
                }
                for group in self._groups
            },
            "left_out": self._left_out,
            "caution": ONE_RUN_EACH,
        }

    def print(self) -> None:
        setting = self._run.setting
        notes = [
            f"Split: {setting['split']}. Findings by {setting['finding_labeler']}; "
            f"changes by {setting['change_labeler']}.",
            ONE_RUN_EACH,
            *too_few_patients(self._fewest.values()),
            *([PHANTOM_NOTICE] if self._run.source == "phantom" else []),
            *left_out_notes({name: why for name, why in self._left_out.items() if ".finding." not in name}),
        ]
        *tables, last = map(self._table, self._groups)
        for table in (*tables, replace(last, notes=notes)):
            table.print()

    def _table(self, group: str) -> Table:
        """Each finding's scores, and the other averages of clinical efficacy, are only in the JSON."""
        lines = [
            [
                row.score.name if row.score else name_of(key),
                *(number_text(self.results.of(run, group)[key].estimate["value"]) for run in (A, B)),
                *side_by_side(row.difference, DIFFERENCE),
            ]
            for key, row in self.results.of(B, group).items()
            if row.difference and key.partition(".")[2] in ("", *MEASURES)
        ]
        scored = self._groups[group]
        size = size_text(len(scored.ids), "label" if group.startswith("progression") else "case", scored.patients())
        return Table([f"{': '.join(map(name_of, group.split('.')))}\n{size}", "A", "B", "B - A", "95% interval"], lines)
