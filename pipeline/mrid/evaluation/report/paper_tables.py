"""The paper's Tables 2 and 3 with this run's rows added, as CSV and LaTeX."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby
from typing import Any

from mrid.evaluation.bootstrap import Estimate
from mrid.evaluation.display_names import NOT_ON_TEST, counted, name_of
from mrid.evaluation.metrics.clinical_efficacy import MEASURES, clinical_prefix
from mrid.evaluation.report.meanings import NOT_ZERO_SHOT, STATE_TOKENS
from mrid.evaluation.runs.classifiers import untuned_setting
from mrid.evaluation.table import VALUE, Table, stacked

THIS_RUN = "This run"
INTERVALS = "95% interval over patients"
PAPER_COHORTS = {"rrg": ("r2gen", "MIMIC-CXR"), "lrrg": ("longitudinal_mimic", "Longitudinal-MIMIC")}


@dataclass(frozen=True)
class PaperRow:
    """`cells` are in the order of the columns, and in the paper's units. Its own rows have no intervals."""

    group: str
    method: str
    data: str
    cells: Sequence[Estimate | None]

    @property
    def ours(self) -> bool:
        return self.method.startswith(THIS_RUN)


@dataclass(frozen=True)
class PaperTable:
    """`columns` maps keys to headings."""

    caption: str
    columns: Mapping[str, str]
    rows: list[PaperRow]
    form: str

    def as_csv(self) -> str:
        lines = []
        for row in self.rows:
            values = [cell["value"] if cell else None for cell in row.cells]
            values += [bound for cell in row.cells for bound in ((cell["low"], cell["high"]) if cell else (None, None))]
            lines.append(
                [row.group, row.method, row.data, *(one if one is None else f"{one:{self.form}}" for one in values)]
            )
        bounds = [f"{column}_{bound}" for column in self.columns for bound in ("low", "high")]
        return Table(["setting", "method", "data", *self.columns, *bounds], lines).as_csv()

    def as_latex(self) -> str:
        lines = [
            line
            for group, rows in groupby(self.rows, key=lambda row: row.group)
            for place, row in enumerate(rows)
            for line in stacked(["" if place else group, row.method, row.data], row.cells, self.form, INTERVALS)
        ]
        return Table(["Setting", "Method", "Data", *self.columns.values()], lines, 3).as_latex(self.caption)


def generation_table(evaluation: Mapping[str, Any], from_labels: bool = False) -> PaperTable:
    """Table 2. Rows that the rule labeler scored say so, since the paper's CE columns are CheXbert's."""
    columns = {key: name_of(key) for key in ("bleu1", "bleu4", "meteor", "rouge_l")}
    columns |= {measure: name_of(f"ce.{measure}") for measure in MEASURES}
    rows: list[PaperRow] = []
    for task, (published, dataset) in PAPER_COHORTS.items():
        if _is_on_test(evaluation):
            rows += _paper_rows("paper_table2.csv", task, task.upper(), dataset, columns)
        for cohort, description in ((published, f"{dataset}, published cohort"), (task, _own_cohort(evaluation))):
            if scored := evaluation["reports"].get(cohort):
                metrics = scored["metrics"]
                cells = [
                    metrics.get(f"{clinical_prefix(metrics)}.{key}" if key in MEASURES else key) for key in columns
                ]
                method = _method(evaluation, *([] if "ce.f1" in metrics else ["CE by rules"]))
                if cohort == published and evaluation["source"] == "phantom":
                    description = "Phantom, published rule"
                rows.append(PaperRow(task.upper(), method, _with_size(description, evaluation, scored), cells))
    paper = _about_the_paper(
        evaluation,
        "Table 2, which does not name its CE averaging; they compare with this run only on the published cohorts, "
        "scored by CheXbert",
    )
    averaging = evaluation["protocol"]["averaging"].partition(", unless")[0]
    caption = f"Report generation. {paper} This run's clinical efficacy (CE) is {averaging}.{_notice(evaluation)}"
    if evaluation.get("state_tokens"):
        caption += f" {STATE_TOKENS} Its reports are then edited to state them."
    if from_labels:
        caption += " This run's references were made from labels, so its scores of text mean little."
    return PaperTable(caption, columns, rows, VALUE)


def progression_table(evaluation: Mapping[str, Any]) -> PaperTable:
    """Table 3, in percent."""
    findings = ("consolidation", "pleural_effusion", "pneumonia", "pneumothorax", "edema", "mean")
    rows: list[PaperRow] = []
    for setting in ("zero_shot", "few_shot", "supervised"):
        if _is_on_test(evaluation):
            rows += _paper_rows("paper_table3.csv", setting, name_of(setting), "MS-CXR-T", findings)
        setting = untuned_setting(evaluation["progression"]) if setting == "zero_shot" else setting
        if scored := evaluation["progression"].get(setting):
            data = _with_size(
                f"{name_of(evaluation['source'])}, {label_origin(evaluation, scored)}", evaluation, scored
            )
            cells = [_in_percent(scored["metrics"].get(key)) for key in findings]
            rows.append(PaperRow(name_of(setting), _method(evaluation), data, cells))
    paper = _about_the_paper(evaluation, "Table 3; they compare with this run only on the real MS-CXR-T")
    caption = f"Progression classification, macro-accuracy in %. {paper}{_notice(evaluation)}"
    if evaluation.get("state_tokens"):
        caption += f" {STATE_TOKENS} {NOT_ZERO_SHOT}"
    return PaperTable(caption, {key: name_of(key) for key in findings}, rows, ".1f")


def label_origin(evaluation: Mapping[str, Any], scored: Mapping[str, Any]) -> str:
    """Where a setting's labels are from. The phantom borrows real datasets' layouts, but not their names."""
    origin = scored["cohort"]["origin"]
    if origin == "rule_labeler":
        return "labels by rules"
    return "drawn labels" if evaluation["source"] == "phantom" else f"{name_of(origin)} labels"


def _method(evaluation: Mapping[str, Any], *departures: str) -> str:
    departures = (*(["state tokens"] if evaluation.get("state_tokens") else []), *departures)
    if decoder := evaluation.get("decoder"):
        departures = (f"{decoder.replace('_', ' ')} decoder", *departures)
    return f"{THIS_RUN} ({', '.join(departures)})" if departures else THIS_RUN


def _is_on_test(evaluation: Mapping[str, Any]) -> bool:
    return evaluation["split"] == "test"


def _about_the_paper(evaluation: Mapping[str, Any], source: str) -> str:
    return f"Rows marked (paper) are copied from the MRID paper's {source}." if _is_on_test(evaluation) else NOT_ON_TEST


def _paper_rows(file: str, key: str, group: str, dataset: str, columns: Iterable[str]) -> Iterator[PaperRow]:
    """Those whose first cell is `key`."""
    for line in csv.DictReader((files("mrid.evaluation.report") / file).read_text("utf-8").splitlines()):
        if next(iter(line.values())) == key:
            cells = [Estimate(value=float(line[one]), low=None, high=None) if line[one] else None for one in columns]
            yield PaperRow(group, line["method"], f"{dataset} (paper)", cells)


def _in_percent(estimate: Estimate | None) -> Estimate | None:
    if not estimate:
        return None
    low, high = (None if bound is None else 100 * bound for bound in (estimate["low"], estimate["high"]))
    return Estimate(value=100 * estimate["value"], low=low, high=high)


def _own_cohort(evaluation: Mapping[str, Any]) -> str:
    return f"{name_of(evaluation['source'])}, own cohort"


def _with_size(description: str, evaluation: Mapping[str, Any], scored: Mapping[str, Any]) -> str:
    cohort = scored["cohort"]
    lost = f", {cohort['unreadable']} unreadable left out" if cohort.get("unreadable") else ""
    patients = counted(cohort["patients"], "patient")
    return f"{description} ({evaluation['split']}, n={cohort['count']}, {patients}{lost})"


def _notice(evaluation: Mapping[str, Any]) -> str:
    return (
        " This run is on the phantom, whose drawn films say nothing about patients."
        if evaluation["source"] == "phantom"
        else ""
    )
