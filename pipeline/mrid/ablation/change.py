"""The results of a change: the project with it against the project without, over seeds."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from mrid.ablation.finished import FinishedRuns
from mrid.ablation.plan import BASELINE, CHANGED
from mrid.evaluation.bootstrap import Estimate
from mrid.evaluation.display_names import ABSENT, excludes_zero, interval_text, name_of
from mrid.evaluation.latex import latex_table
from mrid.evaluation.metrics import all_scores
from mrid.evaluation.protocol import digest
from mrid.evaluation.terminal import print_notes, print_table
from mrid.findings.metrics import HEAD_SCORES

LONGEST_NAME = 60
CLASSIFIERS = tuple(f"progression.{setting}" for setting in ("zero_shot", "prompted", "supervised", "heads"))
HEADINGS = ["Task", "Score", "Patients", "Without", "With", "Difference", "95% interval", "Verdict"]


class ChangeResults:
    """`summary` has a line for each task and metric, and `runs` one for each run."""

    def __init__(self, finished: FinishedRuns) -> None:
        self._finished = finished
        self._before, self._after = (finished.runs[side][0] for side in (BASELINE, CHANGED))
        self._lines = list(self._compare())
        self.summary = pd.DataFrame(self._lines)
        self.runs = pd.DataFrame(self._each_run())
        self._notes = self._write_notes()

    def print(self) -> None:
        print_table(self._table(), left_columns=2)
        print_notes(self._notes)

    def write(self, folder: Path) -> list[Path]:
        change = self._after.row.description
        name = re.sub(r"[^\w.=-]+", "_", change).strip("_")
        if len(name) > LONGEST_NAME:
            name = f"{name[:LONGEST_NAME]}_{digest([change])}"
        latex = latex_table(self._table(), " ".join(self._notes), left_columns=2)
        return self._finished.write(folder, name, self.summary, latex, self.runs)

    def _compare(self) -> Iterator[dict[str, Any]]:
        scores = self._finished.scores
        for group in scores[BASELINE].groups:
            for metric, difference in scores[CHANGED].minus(scores[BASELINE], group).items():
                patients = min(self._finished.patients(side, group, metric) for side in (BASELINE, CHANGED))
                line = {"task": group, "metric": metric, "patients": patients, "seeds": len(self._finished.seeds)}
                for side in (BASELINE, CHANGED):
                    values = pd.Series(scores[side].values(group, metric))
                    line |= {side: values.mean(), f"{side}_sd": values.std()}
                line |= {"difference": difference["value"], "low": difference["low"], "high": difference["high"]}
                yield line | {"verdict": _verdict(metric, difference)}

    def _each_run(self) -> Iterator[dict[str, Any]]:
        for side, runs in self._finished.runs.items():
            for place, run in enumerate(runs):
                about = {"side": side, "seed": run.seed, "experiment": run.finished_as(), "steps": run.steps}
                yield about | {
                    f"{task}.{metric}": self._finished.scores[side].values(task, metric)[place]
                    for task, metric in ((line["task"], line["metric"]) for line in self._lines)
                }

    def _table(self) -> pd.DataFrame:
        rows = [
            [
                name_of(line["task"].removeprefix("progression.")),
                "Macro-accuracy" if line["task"] in CLASSIFIERS else name_of(line["metric"]),
                f"{line['patients']:,}",
                *(f"{line[side]:.3f}" for side in (BASELINE, CHANGED)),
                f"{line['difference']:+.3f}",
                interval_text({"value": line["difference"], "low": line["low"], "high": line["high"]}, "+.3f"),
                line["verdict"] or ABSENT,
            ]
            for line in self._lines
            if _is_headline(line["task"], line["metric"])
        ]
        table = pd.DataFrame(rows, columns=HEADINGS)
        return table.assign(Task=table["Task"].mask(table["Task"].duplicated(), ""))

    def _write_notes(self) -> list[str]:
        compared = {(line["task"], line["metric"]) for line in self._lines}
        uncompared = dict.fromkeys(
            f"{group}.{metric}"
            for scores in self._finished.scores.values()
            for group in scores.first.groups
            for metric in scores.draws(group)
            if _is_headline(group, metric)
            and (group, metric) not in compared
            and pd.notna(scores.values(group, metric)).any()
        )
        unclear = "Unclear means that the interval includes 0, and not that the change has no effect."
        return [
            f"The project without and with {self._after.row.description}. "
            f"Its curriculum takes {self._before.steps:,} steps without it, and {self._after.steps:,} with it.",
            *self._finished.notes(),
            self._finished.interval_note(),
            *([unclear] if len(self._finished.seeds) > 1 else []),
            *self._finished.left_out([BASELINE, CHANGED], ["meteor"]),
            *([f"Left out {', '.join(uncompared)}: not every run has a value."] if uncompared else []),
        ]


def _is_headline(group: str, metric: str) -> bool:
    if group.startswith("progression."):
        return group in CLASSIFIERS and metric == "mean"
    score = (all_scores() | HEAD_SCORES).get(metric)
    return bool(score and score.headline)


def _verdict(metric: str, difference: Estimate) -> str:
    if difference["low"] is None:
        return ""
    if not excludes_zero(difference):
        return "same" if difference["low"] == difference["high"] else "unclear"
    # A finding's own score, such as `finding.edema.brier`, goes the same way as their mean.
    score = (all_scores() | HEAD_SCORES).get(metric.rpartition(".")[2])
    return "better" if (difference["value"] < 0) == bool(score and score.lower_is_better) else "worse"
