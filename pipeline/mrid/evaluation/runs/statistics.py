"""A run's per-study statistics on disk."""

import io
import json
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mrid.evaluation.bootstrap import LEAST_PATIENTS, Bootstrap, Draws, Statistics, estimates
from mrid.evaluation.metrics import report_draws
from mrid.evaluation.runs.macro_accuracy import progression_metrics
from mrid.files import atomic_path
from mrid.findings.metrics import HEAD_SCORES, counted_studies, head_draws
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

    def patients(self, metric: str = "") -> int:
        """How many the metric rests on."""
        if "probability" in self.statistics:
            return len(set(compress(self.patient_ids, counted_studies(self.statistics, metric))))
        return len(set(self.patient_ids))

    def fewest_patients(self) -> int:
        """How many the least supported metric rests on, of those that are defined."""
        return min(map(self.patients, estimates(self.draws(Bootstrap(resamples=0)))), default=self.patients())

    def draws(self, bootstrap: Bootstrap) -> Draws:
        if "probability" in self.statistics:
            draws = head_draws(self.statistics, self.patient_ids, self.observations.clinical, bootstrap)
            for metric in HEAD_SCORES:
                if self.patients(metric) < LEAST_PATIENTS:
                    draws[metric][1:] = np.nan
            return draws
        totals = bootstrap.totals(self.statistics, self.patient_ids)
        if "progression" in self.statistics:
            return progression_metrics(totals, self.observations.progression)
        return report_draws(totals, self.observations)


@dataclass(frozen=True)
class RunStatistics:
    """`setting` holds what two runs must share to be compared: the split, the labelers and their lexicon."""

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
    def from_bytes(cls, content: bytes) -> "RunStatistics":
        table = pq.ParquetFile(io.BytesIO(content)).read()
        groups = {}
        for name, rows in table.to_pandas().groupby("group", sort=False):
            columns = rows.drop(columns=ROW_SCHEMA.names).dropna(axis="columns")
            statistics = {key: np.stack(values.tolist()) for key, values in columns.items()}
            ids, patient_ids, truths = (rows[column].tolist() for column in ("id", "patient_id", "truth"))
            observations = Observations.model_validate_json(table.schema.metadata[b"mrid.observations"])
            groups[name] = Scored(ids, patient_ids, truths, statistics, observations)
        return cls(groups, **json.loads(table.schema.metadata[b"mrid"]))
