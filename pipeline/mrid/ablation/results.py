"""What `mrid ablate` gives: the project with a change against the project without, or one of the paper's tables."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from mrid.ablation.finished import FinishedRuns, Record, mean_and_sd
from mrid.ablation.plan import BASELINE, CHANGED, Run
from mrid.ablation.rows import PAPERS_OWN_ROW
from mrid.evaluation.bootstrap import Estimate, Lead, lead_of
from mrid.evaluation.display_names import NOT_ON_TEST, name_of
from mrid.evaluation.metrics.clinical_efficacy import MEASURES, clinical_prefix
from mrid.evaluation.results import ResultRow, unordered_hash
from mrid.evaluation.table import ABSENT, DIFFERENCE, Table, number_text, side_by_side

LONGEST_NAME = 60
CLASSIFIERS = tuple(f"progression.{setting}" for setting in ("zero_shot", "prompted", "supervised", "heads"))
VERDICTS = {Lead.AHEAD: "better", Lead.BEHIND: "worse", Lead.UNCLEAR: "unclear"}

WORDING = {"bleu1": "BL-1", "bleu4": "BL-4", "meteor": "MTR", "rouge_l": "RL"}
HEADINGS = WORDING | {"precision": "Pre.", "recall": "Rec.", "f1": "F1", "accuracy": "Acc.", "mixed_change": "MC"}
SUPERVISED = "progression.supervised"
# The group and the score of each column that is not a score of the task's reports.
CLASSIFIED = {
    "accuracy": (SUPERVISED, "mean"),
    "mixed_change": (SUPERVISED, "mixed_change"),
    "zero_shot": ("progression.zero_shot", "mean"),
    "prompted": ("progression.prompted", "mean"),
}
# The paper has no column for these, so only the CSV files do.
OUR_OWN = ("zero_shot", "change_f1", "reversal_rate", "prompted")


class ChangeResults:
    """A line for each task and score that every run has."""

    def __init__(self, finished: FinishedRuns) -> None:
        self._finished, self._change = finished, finished.runs[CHANGED][0].row.description
        self._results = results = finished.results(BASELINE, CHANGED)
        self._pairs = [(results.of(BASELINE, row.group)[row.key], row) for row in results if row.difference]
        self._table = self._headline_table()

    def print(self) -> None:
        self._table.print()

    def write(self, folder: Path) -> list[Path]:
        name = re.sub(r"[^\w.=-]+", "_", self._change).strip("_")
        if len(name) > LONGEST_NAME:
            name = f"{name[:LONGEST_NAME]}_{unordered_hash([self._change])}"
        return self._finished.write(folder, name, self._summary(), self._table.as_latex(), self._each_run())

    def _summary(self) -> Iterator[Record]:
        for before, after in self._pairs:
            line: Record = {"task": after.group, "metric": after.key, "patients": after.patients}
            line["seeds"] = len(after.values)
            for row in (before, after):
                line[row.system], line[f"{row.system}_sd"] = mean_and_sd(row)
            line["difference"], line["low"], line["high"] = _figures(after.difference)
            yield line | {"verdict": _verdict(after)}

    def _each_run(self) -> Iterator[Record]:
        for side, runs in self._finished.runs.items():
            rows = [self._results.of(side, row.group)[row.key] for _, row in self._pairs]
            for place, run in enumerate(runs):
                about: Record = {"side": side, "seed": run.seed, "experiment": run.finished_as(), "steps": run.steps}
                yield about | {f"{row.group}.{row.key}": row.values[place] for row in rows}

    def _headline_table(self) -> Table:
        lines, tasks = [], set()
        for before, after in self._pairs:
            if name := _headline_name(after):
                task = "" if after.group in tasks else name_of(after.group.removeprefix("progression."))
                tasks.add(after.group)
                means = [number_text(mean_and_sd(row)[0]) for row in (before, after)]
                difference = side_by_side(after.difference, DIFFERENCE)
                lines.append([task, name, f"{after.patients:,}", *means, *difference, _verdict(after) or ABSENT])
        headings = ["Task", "Score", "Patients", "Without", "With", "Difference", "95% interval", "Verdict"]
        return Table(headings, lines, 2, self._notes())

    def _notes(self) -> list[str]:
        finished, compared = self._finished, {(row.group, row.key) for _, row in self._pairs}
        uncompared = dict.fromkeys(
            f"{row.group}.{row.key}"
            for row in self._results
            if _headline_name(row) and (row.group, row.key) not in compared
        )
        before, after = (finished.runs[side][0].steps for side in (BASELINE, CHANGED))
        unclear = "Unclear means that the interval includes 0, and not that the change has no effect."
        return [
            f"The project without and with {self._change}. "
            f"Its curriculum takes {before:,} steps without it, and {after:,} with it.",
            *finished.notes(),
            finished.interval_note(),
            *([unclear] if len(finished.seeds) > 1 else []),
            *finished.left_out([BASELINE, CHANGED], ["meteor"]),
            *([f"Left out {', '.join(uncompared)}: not every run has a value."] if uncompared else []),
        ]


def _headline_name(row: ResultRow) -> str | None:
    """None for a score that only the CSV files have."""
    if row.group in CLASSIFIERS and row.key == "mean":
        return "Macro-accuracy"
    return row.score.name if row.score and row.score.headline else None


def _verdict(row: ResultRow) -> str:
    if not row.difference or row.difference["low"] is None:
        return ""
    if row.difference["low"] == row.difference["high"] == 0:
        return "same"
    return VERDICTS[lead_of(row.difference, bool(row.score and row.score.lower_is_better))]


def _figures(estimate: Estimate | None) -> tuple[float | None, float | None, float | None]:
    return (estimate["value"], estimate["low"], estimate["high"]) if estimate else (None, None, None)


@dataclass(frozen=True)
class _Line:
    """A line of the paper's table. `ours` and `paper` are by column, and `against` is the row that is subtracted."""

    task: str
    run: Run
    against: str | None
    ours: dict[str, ResultRow | None]
    paper: dict[str, float | None]

    @property
    def title(self) -> str:
        return f"{self.task.upper()} ({self.run.row.name}) {self.run.row.description}"

    def difference(self, column: str) -> Estimate | None:
        return row.difference if (row := self.ours[column]) else None


class TableResults:
    """A line for each of the paper's that was run, beside the paper's figures if it was scored on the test split."""

    def __init__(self, number: int, finished: FinishedRuns) -> None:
        self._number, self._finished = number, finished
        self._is_on_test, self._seeds = finished.first.setting["split"] == "test", len(finished.seeds)
        every = csv.DictReader((files("mrid.ablation") / "paper.csv").read_text("utf-8").splitlines())
        table = [line for line in every if line["table"] == str(number)]
        self._shown = [column for column in HEADINGS if any(line[column] for line in table)]
        table, self._lines = [line for line in table if line["row"] in finished.runs], []
        for line in table:
            task, row = line["task"], line["row"]
            rows = [other["row"] for other in table if other["task"] == task]
            against = PAPERS_OWN_ROW[number] if PAPERS_OWN_ROW[number] in rows else rows[0]
            paper = {name: float(line[name]) if line[name] and self._is_on_test else None for name in self._shown}
            ours = self._columns(task, row, against)
            self._lines.append(_Line(task, finished.runs[row][0], None if row == against else against, ours, paper))
        self._tables = [self._scores(), *self._differences()]

    def print(self) -> None:
        for table in self._tables:
            table.print()

    def write(self, folder: Path) -> list[Path]:
        latex = "\n".join(one.as_latex(f"Table {self._number} of the MRID paper, run again.") for one in self._tables)
        return self._finished.write(folder, f"table{self._number}", self._summary(), latex, self._each_run())

    def _columns(self, task: str, row: str, against: str) -> dict[str, ResultRow | None]:
        """Directions need a prior, so a line of RRG has no classifier's scores."""
        classified = CLASSIFIED if task == "lrrg" else {}
        results = self._finished.results(against, row, only=[task, *(group for group, _ in classified.values())])
        reports = results.of(row, task)
        found = {column: results.of(row, group).get(key) for column, (group, key) in classified.items()}
        found |= {measure: reports.get(f"{clinical_prefix(reports)}.{measure}") for measure in MEASURES}
        found |= {key: reports.get(key) for key in (*WORDING, *OUR_OWN) if key not in CLASSIFIED}
        return {column: found.get(column) for column in (*HEADINGS, *OUR_OWN)}

    def _summary(self) -> Iterator[Record]:
        for line in self._lines:
            run = line.run
            record: Record = {"task": line.task, "row": run.row.name, "description": run.row.description}
            record |= {"steps": run.steps, "rg_steps": run.rg_steps, "seeds": self._seeds}
            record |= {"patients": self._patients(line, line.task), "against": line.against}
            for column in (*self._shown, *OUR_OWN):
                names = [column + suffix for suffix in ("", "_sd", "_difference", "_low", "_high")]
                figures = *mean_and_sd(line.ours[column]), *_figures(line.difference(column))
                record.update(zip(names, figures, strict=True))
            yield record | {f"{column}_paper": value for column, value in line.paper.items()}

    def _each_run(self) -> Iterator[Record]:
        for name, runs in self._finished.runs.items():
            tasks = {task: self._columns(task, name, against=name) for task in runs[0].row.tasks}
            for place, run in enumerate(runs):
                about: Record = {"row": name, "description": run.row.description, "seed": run.seed}
                about |= {"experiment": run.finished_as(), "steps": run.steps, "rg_steps": run.rg_steps}
                for task, columns in tasks.items():
                    values = {column: row.values[place] if row else None for column, row in columns.items()}
                    yield {"task": task, **about, **values}

    def _scores(self) -> Table:
        finished, lines = self._finished, []
        for line in self._lines:
            means, sds = zip(*(mean_and_sd(line.ours[column]) for column in self._shown), strict=True)
            lines.append([line.title, f"{line.run.steps:,} ({line.run.rg_steps:,})", "Ours", *map(number_text, means)])
            if self._seeds > 1:
                lines.append(["", "", f"SD of {self._seeds}", *map(number_text, sds)])
            if self._is_on_test:
                lines.append(["", "", "Paper", *map(number_text, line.paper.values())])
        notes = [
            *finished.notes(),
            self._patients_note(),
            "The paper's figures are from MIMIC-CXR, CheXbert and MS-CXR-T." if self._is_on_test else NOT_ON_TEST,
            *finished.left_out(finished.runs, ["meteor"]),
        ]
        if "accuracy" in self._shown:
            classified = [line.run.row.name for line in self._lines if line.task == "lrrg"]
            mixed = ", and MC the same on mixed changes" if "mixed_change" in self._shown else ""
            notes.append(f"Acc. is supervised macro-accuracy{mixed}.")
            notes += finished.left_out(classified, ["progression", SUPERVISED, "progression.mixed_change"])
        return self._table("Steps (with RG)", lines, notes)

    def _differences(self) -> Iterator[Table]:
        lines = []
        for line in (line for line in self._lines if line.against):
            differences = list(map(line.difference, self._shown))
            texts = [[number_text(figure, DIFFERENCE) for figure in _figures(one)] for one in differences]
            values, lows, highs = zip(*texts, strict=True)
            stars = ["*" if one and lead_of(one) != Lead.UNCLEAR else "" for one in differences]
            lines.append([line.title, f"({line.against})", "Difference", *map(str.__add__, stars, values)])
            if self._seeds > 1:
                lines += [["", "", "95% from", *lows], ["", "", "to", *highs]]
        if lines:
            star = ["A star marks an interval that leaves out 0."] if self._seeds > 1 else []
            yield self._table("Minus row", lines, [self._finished.interval_note(), *star, self._patients_note()])

    def _table(self, second_heading: str, lines: list[list[str]], notes: list[str]) -> Table:
        return Table(["Row", second_heading, "", *(HEADINGS[column] for column in self._shown)], lines, 3, notes)

    def _patients(self, line: _Line, group: str) -> int:
        scored = self._finished.groups[line.run.row.name].get(group)
        return scored.patients() if scored else 0

    def _patients_note(self) -> str:
        counts = {}
        for line in self._lines:
            counts[line.task.upper()] = self._patients(line, line.task)
            if "accuracy" in self._shown and line.ours["accuracy"]:
                counts["Acc."] = self._patients(line, SUPERVISED)
        return f"Patients: {', '.join(f'{count:,} for {name}' for name, count in counts.items()).rstrip('.')}."
