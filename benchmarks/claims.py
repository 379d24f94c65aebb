"""The paper's design choices, each undone by `mrid ablate` over three seeds, on lesions painted onto real films."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.painted import NIH
from benchmarks.painting import write_painted_cohort
from benchmarks.projects import timed
from mrid.console import say

SEEDS = 3
BASELINE = (
    "model.dual_layers=2",  # With one, nothing would read the updated prior.
    "stage2.max_steps=300",
    "evaluate.split=test",
    "evaluate.meteor=false",
)
# Every row takes the baseline's 2,750 steps.
CHANGES = {
    "rg_alone": ("stage1.epochs=0", "stage2.epochs=0", "stage3.epochs=0", "stage4.max_steps=2750"),
    "no_reversal": ("stage1.reversed=false", "stage2.reversed=false"),
    "symmetric": ("model.dual_encoder=symmetric",),
    "bidirectional": ("model.dual_encoder=bidirectional",),
    "random_start": ("model.comparison_start=false",),
}
FIGURES = {
    "bleu4": ("lrrg", "bleu4"),
    "clinical_f1": ("lrrg", "ce_rules.f1"),
    "change_f1": ("lrrg", "change_f1"),
    "zero_shot": ("progression.zero_shot", "mean"),
    "supervised": ("progression.supervised", "mean"),
}


def run() -> dict[str, float]:
    if not NIH.is_dir():
        say(f"Skipped the paper's claims: NIH ChestX-ray14 is not in {NIH}.")
        return {}
    with tempfile.TemporaryDirectory() as films, tempfile.TemporaryDirectory() as folder:
        write_painted_cohort(NIH, Path(films))
        timed(Path(folder), "mrid", "init", ".", "--preset=demo", "--data", films, *_options(BASELINE))
        for name in CHANGES:
            ablate(Path(folder), name)
        return dict(measure(Path(folder)))


def ablate(project: Path, name: str) -> None:
    options = f"--seeds={SEEDS}", f"--jobs={SEEDS}", f"--out={_results(project, name)}"
    timed(project, "mrid", "ablate", *options, *_options(CHANGES[name]))


def measure(project: Path) -> Iterator[tuple[str, float]]:
    for name in CHANGES:
        (file,) = (file for file in _results(project, name).glob("*.csv") if not file.stem.endswith("_runs"))
        summary = pd.read_csv(file, index_col=["task", "metric"])
        for figure, key in FIGURES.items():
            line = summary.loc[key]
            yield from ((f"claims_{figure}{end}", line[f"baseline{end}"]) for end in ("", "_sd"))
            yield from ((f"claims_{name}_{figure}_{part}", line[part]) for part in ("difference", "low", "high"))


def _results(project: Path, name: str) -> Path:
    return project / "reports/ablations" / name


def _options(assignments: Sequence[str]) -> list[str]:
    return [f"--set={assignment}" for assignment in assignments]
