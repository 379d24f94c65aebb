"""A run's per-study statistics on disk, from which any two runs can be compared."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mrid.errors import MridError
from mrid.evaluation.results import Scored, ScoredReports
from mrid.evaluation.runs.macro_accuracy import ScoredDirections
from mrid.files import atomic_path
from mrid.findings.metrics import ScoredHeads
from mrid.text.vocabulary import Observations

STATISTICS_FILE = "statistics.parquet"
ROW_SCHEMA = pa.schema([(name, pa.string()) for name in ("group", "id", "patient_id", "truth")])
# By the first part of a group's name. Any other group is a cohort of reports.
KINDS: dict[str, type[Scored]] = {"findings": ScoredHeads, "progression": ScoredDirections}


@dataclass(frozen=True)
class RunStatistics:
    """`setting` holds what two runs must share to be compared: the split, the labelers and their lexicon."""

    groups: dict[str, Scored]
    setting: dict[str, str]
    source: str

    def require_same_setting(self, other: "RunStatistics") -> None:
        for key in self.setting | other.setting:
            ours, theirs = (run.setting.get(key, "unrecorded") for run in (self, other))
            if ours != theirs:
                raise MridError(
                    f"The runs differ in {key.replace('_', ' ')}: {ours} against {theirs}. "
                    "Evaluate both with the same `evaluate` parameters, the same lexicon and the same version of mrid."
                )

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
            kind = KINDS.get(name.partition(".")[0], ScoredReports)
            groups[name] = kind(ids, patient_ids, truths, statistics, observations)
        return cls(groups, **json.loads(table.schema.metadata[b"mrid"]))
