"""`dvc repro` on a tree of MIMIC's size: the data stages' seconds and memory."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.mimic_tree import write_mimic_tree
from benchmarks.projects import timed, watch_stages
from mrid.text.sentences import split_sentences
from mrid.workspace import Workspace

# The tree has no Chest ImaGenome, so build_labels takes its slowest path: it labels every pair's report.
STAGES = ("source", "parse_reports", "build_pairs", "build_labels", "masking_table", "reverse")


def run() -> dict[str, float]:
    tenth, full = measure(0.1), measure(1.0)
    return {
        **{f"data_tenth_{name}": value for name, value in tenth.items() if name.startswith(("total", "peak"))},
        **{f"data_full_{name}": value for name, value in full.items()},
        "data_full_over_tenth_seconds": full["total_seconds"] / tenth["total_seconds"],
    }


def measure(share: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        project, tree = Path(folder) / "project", Path(folder) / "download"
        write_mimic_tree(tree, share)
        timed(tree, "mrid", "init", str(project), "--preset=smoke", "--data=.")
        seconds, gigabytes = watch_stages(project, *STAGES)
        texts = pd.read_parquet(project / Workspace.reports)["text"].dropna()
        return {
            **{f"{stage}_seconds": seconds[stage] for stage in STAGES},
            "total_seconds": sum(seconds[stage] for stage in STAGES),
            "peak_gigabytes": max(gigabytes[stage] for stage in STAGES),
            "distinct_sentences": len({sentence for text in texts for sentence in split_sentences(text)}),
        }
