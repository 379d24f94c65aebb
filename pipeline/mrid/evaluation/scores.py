"""A run's per-study statistics on disk, and the paired comparison of two runs."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, Draws, Statistics, differences, estimates
from mrid.evaluation.progression import progression_metrics
from mrid.evaluation.scoring import report_metrics
from mrid.files import atomic_path
from mrid.text.vocabulary import CHEST, Observations

STATISTICS_FILE = "statistics.parquet"
ROW_SCHEMA = pa.schema([(name, pa.string()) for name in ("group", "id", "patient_id", "truth")])


@dataclass(frozen=True)
class Scored:
    """One task's or setting's rows, in the order of their ids. `truths` are hashes of references, or labels."""

    ids: list[str]
    patient_ids: list[str]
    truths: list[str]
    statistics: Statistics
    observations: Observations = CHEST.observations

    def draws(self, bootstrap: Bootstrap) -> Draws:
        totals = bootstrap.totals(self.statistics, self.patient_ids)
        if "progression" in self.statistics:
            return progression_metrics(totals, self.observations.progression)
        return report_metrics(totals, self.observations.clinical)


@dataclass(frozen=True)
class RunScores:
    """`setting` holds what two runs must share to be compared: the split and the labelers."""

    groups: dict[str, Scored]
    setting: dict[str, str]
    source: str

    def save(self, folder: Path) -> None:
        tables = [ROW_SCHEMA.empty_table()]
        for name, group in self.groups.items():
            rows = [[name] * len(group.ids), group.ids, group.patient_ids, group.truths]
            statistics = {key: values.tolist() for key, values in group.statistics.items()}
            tables.append(pa.table({**dict(zip(ROW_SCHEMA.names, rows, strict=True)), **statistics}))
        table = pa.concat_tables(tables, promote_options="default")
        metadata = {"mrid": json.dumps({"setting": self.setting, "source": self.source})}
        if first := next(iter(self.groups.values()), None):
            metadata["mrid.observations"] = first.observations.model_dump_json()
        with atomic_path(folder / STATISTICS_FILE) as partial:
            pq.write_table(table.replace_schema_metadata(metadata), partial)

    @classmethod
    def from_bytes(cls, content: bytes) -> "RunScores":
        table = pq.ParquetFile(io.BytesIO(content)).read()
        named = table.schema.metadata.get(b"mrid.observations")
        groups, observations = {}, Observations.model_validate_json(named) if named else CHEST.observations
        for name, rows in table.to_pandas().groupby("group", sort=False):
            columns = rows.drop(columns=ROW_SCHEMA.names).dropna(axis="columns")
            statistics = {key: np.stack(values.tolist()) for key, values in columns.items()}
            ids, patient_ids, truths = (rows[column].tolist() for column in ("id", "patient_id", "truth"))
            groups[name] = Scored(ids, patient_ids, truths, statistics, observations)
        return cls(groups, **json.loads(table.schema.metadata[b"mrid"]))


def compare_runs(first: RunScores, second: RunScores, bootstrap: Bootstrap) -> dict[str, Any]:
    """Per group and metric: each run's estimate (`a`, `b`) and `difference`, b minus a, on the same resamples."""
    for key, value in first.setting.items():
        if second.setting[key] != value:
            raise MridError(
                f"The runs differ in {key.replace('_', ' ')}: {value} against {second.setting[key]}. "
                "Evaluate both with the same `evaluate` parameters and the same version of mrid."
            )
    shared = [name for name in first.groups if name in second.groups]
    if not shared:
        raise MridError("The runs have no task in common. Compare runs that were made on the same data.")
    groups = {}
    left_out = {name: "only one run has it" for name in first.groups | second.groups if name not in shared}
    for name in shared:
        _require_same_cohort(name, first.groups[name], second.groups[name])
        draws_a, draws_b = first.groups[name].draws(bootstrap), second.groups[name].draws(bootstrap)
        a, b = estimates(draws_a), estimates(draws_b)
        groups[name] = {
            metric: {"a": a[metric], "b": b[metric], "difference": difference}
            for metric, difference in differences(draws_b, draws_a).items()
        }
        left_out |= {f"{name}.{metric}": "only one run has it" for metric in sorted(a.keys() ^ b.keys())}
    return {**first.setting, "source": first.source, "groups": groups, "left_out": left_out}


def _require_same_cohort(name: str, first: Scored, second: Scored) -> None:
    fix = "A paired comparison needs the same data, split and references."
    if first.observations != second.observations:
        raise MridError("The runs' lexicons list different findings. Evaluate both with the same data.lexicon.")
    if (first.ids, first.patient_ids) != (second.ids, second.patient_ids):
        shared = set(zip(first.ids, first.patient_ids, strict=True)) & set(
            zip(second.ids, second.patient_ids, strict=True)
        )
        raise MridError(
            f"The runs were scored on different {name} cohorts: {len(first.ids)} and {len(second.ids)} cases, "
            f"{len(shared)} in both. {fix}"
        )
    if changed := sum(a != b for a, b in zip(first.truths, second.truths, strict=True)):
        raise MridError(
            f"The runs' {name} cohorts have the same ids, but {changed} references differ or were labelled "
            f"differently. {fix}"
        )
