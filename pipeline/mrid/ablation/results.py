"""A table's results over seeds, beside the paper's."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from mrid.ablation.plan import Run
from mrid.evaluation.display_names import ABSENT, NOT_ON_TEST, PHANTOM_NOTICE
from mrid.evaluation.latex import latex_table
from mrid.files import write_text

HEADINGS = {
    "bleu1": "BL-1",
    "bleu4": "BL-4",
    "meteor": "MTR",
    "rouge_l": "RL",
    "precision": "Pre.",
    "recall": "Rec.",
    "f1": "F1",
    "accuracy": "Acc.",
    "mixed_change": "MC",
}
LINE = ["task", "row"]


class Results:
    """`runs` has a line for each seed and task, and `summary` one for each line of the paper's table."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._number = runs[0].table
        with (files("mrid.ablation") / "paper.csv").open(encoding="utf-8") as file:
            paper = pd.read_csv(file).query(f"table == {self._number}").dropna(axis=1, how="all")
        self._metrics = [metric for metric in HEADINGS if metric in paper]
        evaluations = [run.evaluation() for run in runs]
        self._notes = _notes(runs, evaluations, self._metrics)
        self.runs = pd.DataFrame(
            [line for run, evaluation in zip(runs, evaluations, strict=True) for line in _lines(run, evaluation)]
        )
        lines = self.runs.groupby([*LINE, "description", "steps", "rg_steps"])
        ours = lines[self._metrics].agg(["mean", "std"]).astype(float)
        ours.columns = [metric if kind == "mean" else f"{metric}_sd" for metric, kind in ours.columns]
        ours.insert(0, "seeds", lines.size())
        theirs = paper.set_index(LINE)[self._metrics].add_suffix("_paper").reset_index()
        self.summary = theirs.merge(ours.reset_index(), on=LINE)[[*lines.keys, *ours, *theirs.columns[len(LINE) :]]]
        self._is_on_test = evaluations[0]["split"] == "test"
        if not self._is_on_test:
            self.summary[theirs.columns[len(LINE) :]] = float("nan")

    def print(self) -> None:
        table = Table(*self._headings(), box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for lines in self._groups():
            for cells in lines:
                table.add_row(*cells)
            table.add_row()
        console = Console(markup=False, highlight=False)
        console.width = max(console.width, 120)  # a narrow terminal would otherwise cut the numbers short
        console.print(table)
        console.print(*self._notes, sep="\n", soft_wrap=True)

    def write(self, folder: Path) -> list[Path]:
        caption = " ".join([f"Table {self._number} of the MRID paper, run again.", *self._notes])
        table = pd.DataFrame([line for lines in self._groups() for line in lines], columns=self._headings())
        texts = {
            ".csv": self.summary.to_csv(index=False, float_format="%.4f"),
            ".tex": latex_table(table, caption, left_columns=3),
            "_runs.csv": self.runs.to_csv(index=False, float_format="%.4f"),
        }
        written = [folder / f"table{self._number}{ending}" for ending in texts]
        for path, text in zip(written, texts.values(), strict=True):
            write_text(path, text)
        return written

    def _headings(self) -> list[str]:
        return ["Row", "Steps (with RG)", "", *(HEADINGS[metric] for metric in self._metrics)]

    def _groups(self) -> Iterator[list[list[str]]]:
        for _, line in self.summary.iterrows():
            mean, spread, paper = (
                [ABSENT if pd.isna(value := line[metric + suffix]) else f"{value:.3f}" for metric in self._metrics]
                for suffix in ("", "_sd", "_paper")
            )
            title = f"{line['task'].upper()} ({line['row']}) {line['description']}"
            yield [
                [title, f"{line['steps']:,} ({line['rg_steps']:,})", "Ours", *mean],
                *([["", "", f"SD of {line['seeds']}", *spread]] if line["seeds"] > 1 else []),
                *([["", "", "Paper", *paper]] if self._is_on_test else []),
            ]


def _lines(run: Run, evaluation: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    about = {"row": run.row.name, "description": run.row.description, "seed": run.seed}
    about |= {"experiment": run.finished_as(), "steps": run.steps, "rg_steps": run.rg_steps}
    for task in run.row.tasks:
        scores = _values(evaluation["reports"], task)
        classified = evaluation["progression"] if task == "lrrg" else {}
        supervised = _values(classified, "supervised")
        yield {
            "task": task,
            **about,
            **{key: scores.get(key) for key in ("bleu1", "bleu4", "meteor", "rouge_l")},
            **{key: scores.get(f"ce.{key}", scores.get(f"ce_rules.{key}")) for key in ("precision", "recall", "f1")},
            "accuracy": supervised.get("mean"),
            "mixed_change": supervised.get("mixed_change"),
            "zero_shot": _values(classified, "zero_shot").get("mean"),
            **{key: scores.get(key) for key in ("change_f1", "reversal_rate")},
        }


def _values(groups: Mapping[str, Any], name: str) -> dict[str, float]:
    return {key: estimate["value"] for key, estimate in groups.get(name, {}).get("metrics", {}).items()}


def _notes(runs: Sequence[Run], evaluations: Sequence[Mapping[str, Any]], metrics: Sequence[str]) -> list[str]:
    first = evaluations[0]
    accuracies = ("progression", "progression.supervised", "progression.mixed_change") if "accuracy" in metrics else ()
    left_out = {
        name: why
        for run, evaluation in zip(runs, evaluations, strict=True)
        for name, why in evaluation["left_out"].items()
        if name == "meteor" or (name in accuracies and "lrrg" in run.row.tasks)
    }
    return [
        f"Ours: the mean over seeds on the {first['split']} split, with findings by "
        f"{first['protocol']['finding_labeler']}.",
        "The paper's figures are from MIMIC-CXR, CheXbert and MS-CXR-T." if first["split"] == "test" else NOT_ON_TEST,
        *(["Acc. is supervised macro-accuracy, and MC the same on mixed changes."] if "accuracy" in metrics else []),
        *([PHANTOM_NOTICE] if first["source"] == "phantom" else []),
        *(f"Left out {name}: {why}." for name, why in left_out.items()),
    ]
